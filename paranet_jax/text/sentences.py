"""Finding a text's sentences, and each as the models read it. What lies between them is layout, which is kept."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import sentencex

from paranet_jax.text.labelled import unmarked
from paranet_jax.text.languages import Language
from paranet_jax.text.spans import Span, Speller, blanked
from paranet_jax.text.words import WORD, as_typed, has_words

# A stretch up to a line break or a tab, after any bullets, numbering, heading marks and check boxes.
_RUN = re.compile(
    r"(?:(?:[-*+•◦▪‣–—>|]+|#{1,6}|\(?(?:\d{1,3}(?:\.\d{1,3})*|[A-Za-z]|[ivxIVX]{2,4})[.)]|\[[ xX]\]) +| )*+"
    r"([^\n]*)"
)
_BREAK = re.compile(r"[\t\v\f\r\x85\u2028\u2029]")
_SPACE = re.compile(r"[^\S\n]")
FIRST_PERSON = re.compile(r"I(?:'\w+)?(?![\w.-])")
OPENING = re.compile(r"""[.?!:"“‘]\s*$""")


def sentences(text: str, spans: Sequence[Span], language: str) -> Iterator[tuple[int, int]]:
    """The start and end of each sentence that has a word to change. No span is cut."""
    # sentencex panics on some spaces outside ASCII.
    free, solid = blanked(text, spans), list(_SPACE.sub(" ", _BREAK.sub("\n", text)))
    within = set[int]()
    for span in spans:
        within.update(range(span.start + 1, span.end))
        for place in range(span.start, span.end):
            # A full stop that closes a span, as in "5 p.m.", may still end a sentence.
            if text[place].isspace() or (text[place] in ".?!" and place < span.end - 1):
                solid[place] = "_"
    for run in _RUN.finditer("".join(solid)):
        start, cuts = run.start(1), sentencex.get_sentence_boundaries(language, run[1])[:-1]
        for end in [*(run.start(1) + cut["end_index"] for cut in cuts), run.end(1)]:
            if end in within:
                continue
            if has_words(free[start:end]):
                yield end - len(text[start:end].lstrip()), start + len(text[start:end].rstrip())
            start = end


def stem(word: str) -> str:
    return word.partition("'")[0]


class Word(NamedTuple):
    shown: str
    start: int
    end: int
    """Its place in the user's text. The words of a stand-in all have the whole span's."""
    locked: bool
    """It is part of a span, or looks like a name."""


class Sentence:
    """`shown` has stand-ins for the spans, and ordinary case. `style` is the case of the user's text.

    A name that is to be `avoided` is not locked.
    """

    def __init__(
        self, text: str, spans: Sequence[Span], tokenizer: Speller, avoided: re.Pattern[str], language: Language
    ) -> None:
        self.text, self.spans, self._tokenizer, self._language = text, spans, tokenizer, language
        shown, starts, ends = as_typed(text), list(range(len(text))), list(range(1, len(text) + 1))
        for start, end, stand_in in reversed(spans):
            if stand_in is not None:
                stand_in = stand_in or " "  # The space keeps the words on both sides of a tag apart.
                shown = shown[:start] + stand_in + shown[end:]
                starts[start:end], ends[start:end] = [start] * len(stand_in), [end] * len(stand_in)
        found = [(word[0], starts[word.start()], ends[word.end() - 1]) for word in WORD.finditer(shown)]
        words = [
            Word(word, start, end, bool(spans) and any(span.overlaps(start, end) for span in spans))
            for word, start, end in found
        ]
        self.style = self._style(words)
        self.words = [word if word.locked else self._read(word, first=not i) for i, word in enumerate(words)]
        for match in avoided.finditer(text):
            for index, word in enumerate(words):
                if Span(*match.span()).overlaps(word.start, word.end):
                    self.words[index] = self.words[index]._replace(locked=word.locked)

        if self.style != "plain":
            recased = iter(self.words)
            shown = WORD.sub(lambda _: next(recased).shown, shown)
        self.shown = re.sub(r" (?=[.,;:?!](?: |$))", "", " ".join(shown.split()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sentence) and (self.text, self.spans) == (other.text, other.spans)

    def __hash__(self) -> int:
        return hash(self.text)

    @cached_property
    def lower_words(self) -> list[str]:
        return [word.shown.lower() for word in self.words]

    @cached_property
    def names(self) -> set[str]:
        return {word.shown for word in self.words if word.locked}

    @cached_property
    def stems(self) -> tuple[set[str], set[str], set[str]]:
        """Those that a rewrite must have as they are, those that it must have in any case, and all in lower case."""
        exact, in_any_case = set(), set()
        for word in filter(lambda word: word.locked, self.words):
            # A capital shows a name only inside a sentence, and in ordinary case.
            if self.style == "plain" and word.shown != word.shown.lower() and word is not self.words[0]:
                exact.add(stem(word.shown))
            else:
                in_any_case.add(stem(word.shown).lower())
        return exact, in_any_case, {"i", *(stem(word.shown).lower() for word in self.words)}

    def _style(self, words: Sequence[Word]) -> str:
        free = [word.shown for word in words if not word.locked]
        if "".join(free).isupper() and (len(free) > 1 or len("".join(free)) > 4):
            return "upper"
        if "".join(free).islower() and unmarked(self.text)[0][0].islower():
            return "lower"
        long = [word for word in free[1:] if len(word) > 3]
        if not self._language.before_noun and len(long) > 1 and all(word[0].isupper() for word in long):
            return "title" if 2 * sum(self._is_common(word) for word in long) > len(long) else "plain"
        return "plain"

    def _is_common(self, word: str) -> bool:
        return self._tokenizer.count(stem(word.lower())) == 1

    def is_proper(self, word: str) -> bool:
        """Where case does not mark names, the vocabulary does: it has a name as one piece only with a capital."""
        lower, count = stem(word.lower()), self._tokenizer.count
        return count(lower.capitalize()) == 1 < count(lower) and lower != "i"

    def is_noun(self, text: str, start: int) -> bool:
        """German gives every noun a capital. One that follows a determiner is taken for a common noun."""
        before_noun = self._language.before_noun
        return bool(before_noun and before_noun.search(text, max(0, start - 48), start))

    def _read(self, word: Word, first: bool) -> Word:
        shown, count = word.shown, self._tokenizer.count
        if self.style in ("upper", "lower"):
            lower, name = stem(shown.lower()), self.is_proper(shown)
            shown = (
                shown.capitalize() if name or lower == "i" or (first and count(lower.capitalize())) else shown.lower()
            )
        elif (
            shown == shown.lower()
            or FIRST_PERSON.match(shown)
            or (shown.istitle() and self.is_noun(self.text, word.start))
        ):
            name = False
        elif first or self.style == "title" or OPENING.search(self.text[max(0, word.start - 4) : word.start]):
            name = any(map(str.isupper, shown[1:])) or not self._is_common(shown)
            shown = shown.lower() if self.style == "title" and not (name or first) else shown
        else:
            name = True
        return Word(shown, word.start, word.end, name)

    def cased(self, words: str) -> str:
        """New words in this sentence's style."""
        if "’" in self.text:
            words = words.replace("'", "’")
        if self.style == "title":
            return WORD.sub(lambda word: word[0][0].upper() + word[0][1:] if len(word[0]) > 3 else word[0], words)
        return words.upper() if self.style == "upper" else words.lower() if self.style == "lower" else words
