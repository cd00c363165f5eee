"""One input text, cut into the sentences to reword, with the rules that its paraphrases must obey."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from paranet_jax.errors import ParaNetError, require_items
from paranet_jax.text.languages import LANGUAGES, Language, short_code
from paranet_jax.text.sentences import Sentence, sentences
from paranet_jax.text.spans import Keep, Protector, Span, Speller, blanked
from paranet_jax.text.words import any_term, has_words

MAX_CHARACTERS = 20_000
_REMEMBERED_TEXTS = 2**14
_EMPHASIS = str.maketrans("*", " ")


class PlacedSentence(NamedTuple):
    start: int
    end: int
    sentence: Sentence | None
    """`None` if it is over the length limit."""


class Passage(NamedTuple):
    text: str
    parts: Sequence[PlacedSentence] = ()
    warnings: Sequence[str] = ()

    def rebuilt(self, sentences: Sequence[str | None]) -> str:
        """With these in place of its sentences. `None` leaves one as it is."""
        text = self.text
        for part, new in reversed(list(zip(self.parts, sentences, strict=True))):
            text = text if new is None else text[: part.start] + new + text[part.end :]
        return text


def terms(name: str, given: Any) -> list[Any]:
    """What `keep` or `avoid` holds."""
    if given is None or isinstance(given, str | re.Pattern):
        return [] if given is None else [given]
    require_items(name, list(given) if isinstance(given, Mapping) else given, "a text or a list of texts")
    return list(given)


class PassageReader:
    """`limit` is the most tokens that a sentence may have."""

    _also_protected: Sequence[re.Pattern[str]] = ()

    def __init__(
        self, tokenizer: Speller, language: str, limit: int, keep: Keep | Iterable[Keep], avoid: str | Iterable[str]
    ) -> None:
        self.keep, self.avoid = terms("keep", keep), terms("avoid", avoid)
        for word in self.avoid:
            if not isinstance(word, str) or not word.strip():
                raise ParaNetError(f"Cannot avoid {word!r}; give a word or a phrase")
            if word.strip().casefold() in (term.strip().casefold() for term in self.keep if isinstance(term, str)):
                raise ParaNetError(f"{word!r} is to be both kept and avoided; choose one")
        self._tokenizer, self._code, self._limit = tokenizer, short_code(language), limit
        self.language = LANGUAGES.get(self._code, Language())
        self._protector, self._avoided = Protector(self.keep, tokenizer, self._also_protected), any_term(self.avoid)
        self._protected: dict[str, list[str]] = {}

    def read(self, text: str) -> Passage:
        if len(text) > MAX_CHARACTERS:
            return Passage(text, (), [f"the text is over the limit of {MAX_CHARACTERS:,} characters; split it"])
        if not has_words(text):
            return Passage(text, (), ["the line has no words" if text.strip() else "the line is empty"])
        spans, parts = self._protector.find(text), []
        starts, reach = [span.start for span in spans], list(accumulate((span.end for span in spans), max))
        for start, end in self._boundaries(text, spans):
            near = spans[bisect_right(reach, start) : bisect_left(starts, end)]
            inside = [span for span in near if span.overlaps(start, end)]
            local = [Span(max(0, span.start - start), min(end, span.end) - start, span.stand_in) for span in inside]
            parts.append(PlacedSentence(start, end, self._within_limit(text[start:end], local)))
        return Passage(text, parts, [] if parts else ["every word of it is protected"])

    def _boundaries(self, text: str, spans: Sequence[Span]) -> Iterable[tuple[int, int]]:
        return sentences(text, spans, self._code)

    def _within_limit(self, text: str, spans: Sequence[Span]) -> Sentence | None:
        if len(spans) > self._limit or len(text.split()) > 4 * self._limit:
            return None  # Far past the limit, it is not even read.
        sentence = self.sentence(text, spans)
        return sentence if len(self._tokenizer.encode(sentence.shown)) <= self._limit else None

    def sentence(self, text: str, spans: Sequence[Span] | None = None) -> Sentence:
        spans = self._protector.find(text) if spans is None else spans
        return Sentence(text, spans, self._tokenizer, self._avoided, self.language)

    def protected(self, text: str) -> list[str]:
        """The guarantee is that a paraphrase has the same list as its source."""
        if (found := self._protected.get(text)) is None:
            if len(self._protected) >= _REMEMBERED_TEXTS:
                self._protected = {}
            found = self._protected[text] = [text[span.start : span.end] for span in self._protector.find(text)]
        return found

    def may_become(self, source: str, text: str) -> bool:
        return self.language.is_sound(source, text) and self.protected(text) == self.protected(source)

    def avoided(self, text: str) -> int:
        """How often it has a banned word or phrase that is not wholly protected."""
        if not self.avoid or not (matches := list(self._avoided.finditer(text.translate(_EMPHASIS)))):
            return 0
        free = blanked(text, self._protector.find(text))
        return sum(bool(free[match.start() : match.end()].strip()) for match in matches)
