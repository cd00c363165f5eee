"""Finding the sentences of a text. What lies between them is layout, which a paraphrase keeps."""

import re
from collections.abc import Iterator, Sequence

import sentencex

from paranet_jax.text.spans import Span, blanked
from paranet_jax.text.wording import has_words

# A stretch up to a line break or a tab, after any bullets, numbering, heading marks and check boxes.
_RUN = re.compile(
    r"(?:(?:[-*+•◦▪‣–—>|]+|#{1,6}|\(?(?:\d{1,3}(?:\.\d{1,3})*|[A-Za-z]|[ivxIVX]{2,4})[.)]|\[[ xX]\]) +| )*+"
    r"([^\n]*)"
)
_BREAK = re.compile(r"[\t\v\f\r\x85\u2028\u2029]")
_SPACE = re.compile(r"[^\S\n]")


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
