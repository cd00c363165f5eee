"""Finding the stretches of a text that a paraphrase must not change."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, cycle, repeat
from operator import contains
from typing import Any, NamedTuple, Protocol

from paranet_jax.errors import ParaNetError
from paranet_jax.text.labelled import MARKED, OPENING_LENGTH, unmarked
from paranet_jax.text.patterns import TimedPattern
from paranet_jax.text.words import LETTERS, Memo, any_term, as_typed

Keep = str | re.Pattern[str]

_TAG = r"</?[A-Za-z][\w:.-]{0,40}(?:\s[^<>]{0,500})?/?>|<!--.{0,500}?-->"
_FEW_WORDS = r"[^<>\s]{1,60}(?: [^<>\s]{1,60}){0,2}"
_URL_PART = r"""(?:[^\s<>"“”()]|\([^\s()]{0,200}\))"""
_URL_END = r"(?<![.,;:!?'’\]])"

# Markup, which the models never see. Lengths are bounded so that no text takes quadratic time.
_MARKUP = re.compile(
    "|".join(
        [
            r"(?P<block>(?s:```.{0,20000}?```|<(?:script|style|pre)\b.{0,20000}?</(?:script|style|pre)>))",
            r"(?P<code>``[^\n]{1,500}?``|`[^`\n]{1,500}`|<code>.{0,500}?</code>)",
            r"!?\[(?P<slot>[^\[\]\n]{0,200})\](?:\((?:[^()\n]|\([^()\n]{0,200}\)){0,2000}\)|\{[^{}\n]{0,500}\})",
            r"\[\w{1,40} ?: (?P<labelled>[^\[\]\n]{1,200})\]",
            rf"(?P<url>\b(?:[a-zA-Z][a-zA-Z+]{{1,15}}://|www\.|mailto:){_URL_PART}+{_URL_END})",
            r"(?P<email>(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+)",
            rf"<(?P<tag_name>[A-Za-z][\w:.-]{{0,40}})(?:\s[^<>]{{0,500}})?>(?P<tagged>{_FEW_WORDS})</(?P=tag_name)>",
            r"(?P<capital_slot><[A-Z][A-Z_\d]{1,40}>|\[[A-Z][A-Z_\d]{1,40}\])",
            rf"(?P<tag>{_TAG}|&(?:[a-zA-Z]{{2,10}}|#x?[\da-fA-F]{{1,6}});|\{{%[^\n]{{0,200}}?%\}}|\\[nrt])",
            r"\[\[?(?![xX]\])(?P<bracketed>[^\[\]\s]{1,40}(?: [^\[\]\s]{1,40}){0,2})\]\]?",
            r"(?<![\w*])(?P<marks>\*{1,3}|_{1,2})(?P<stressed>[^*_\s]{1,60}(?: [^*_\s]{1,60}){0,2})(?P=marks)(?![\w*])",
            r"(?P<count>(?<!\d)%(?:\(\w{1,40}\)|\d{1,2}\$)?[-+#0]?\d{0,3}(?:\.\d{1,2})?l{0,2}[difuxXeg](?!\w))",
            r"(?P<placeholder>[$#%]?\{(?:[^{}\n]|\{[^{}\n]{0,200}\}){0,300}\}|%[A-Za-z_]\w{1,40}%|\$[A-Za-z_]\w*"
            r"|(?<!\d)%(?:\(\w{1,40}\)|\d{1,2}\$)?-?\d{0,3}[csr@](?!\w)|(?<![\w&])[@#][A-Za-z_]\w*"
            r"|(?<![\w:]):[a-z_]\w*:?)",
            rf"(?P<path>(?<![\w/.~])(?:~|\.{{1,2}})?/[\w.]{_URL_PART}*{_URL_END}|\b[A-Za-z]:\\{_URL_PART}*{_URL_END}"
            r"|(?<![\w-])--?[a-z][\w-]*|\b(?=\w{0,60}_)\w+(?:\.\w+)*(?:\(\))?|\b\w{1,60}\(\)|(?<!\S)\.[a-z]\w+)",
            rf"(?P<site>(?<![\w./-])(?:[\w-]{{2,60}}[./]){{0,8}}(?:[\w-]{{2,60}}|\w(?=\.\w+/))\.[a-z]{{2,7}}\b(?:/{_URL_PART}*{_URL_END})?)",
        ]
    )
)
_MARKUP_HINT = re.compile(r"[`<\[{%$@#*_&\\/]|www\.|mailto:|\(\)|(?<![\w:]):[a-z]|(?<![\w-])--?[a-z]|\.[a-z]")
"""All markup has one of these between two spaces."""
_NUMBER = re.compile(
    r"(?<!\w)(?:[-+−±~#]?(?:[$£€¥₹] ?)?\.?[^\W\d]{0,20}\d\w*(?:[.,:/–-]\d\w*)*(?: ?(?:[%€°]|[ap]\.m\.|[ap]m\b))?"
    r"|(?:zero|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty(?:-one)?|hundred|thousand|(?:m|b|tr)illion)\b)",
    re.IGNORECASE,
)
_NUMBER_HINT = re.compile(rf"{_NUMBER.pattern}|\d|\b(?:one|\w{{3,6}}teen)\b", re.IGNORECASE)
_HINTS = _MARKED_UP, _NUMBERED, _UNSPELLED = "m", "n", "u"
_BEFORE_A_NUMBER = len("every ")
_STREET = re.compile(
    r"\b\d{1,6}[A-Za-z]? (?:[A-Z\d][\w'’.-]{0,30} ){1,4}"
    r"(?:Street|St|Road|Rd|Avenue|Ave|Lane|Ln|Drive|Dr|Boulevard|Blvd|Way|Court|Place|Square|Terrace)\b"
)
_WORD_OR_SIGN = re.compile(rf"{LETTERS}|\S")

_STAND_INS = {"url": "example.com", "site": "example.com", "email": "info@example.com", "count": "12"}
STAND_IN_NAMES = ("Alex", "Maria", "Oscar", "Laura", "Victor", "Sofia", "Hugo", "Clara")


class Speller(Protocol):
    """What reading a text needs to know of the models."""

    def encode(self, text: str, /) -> Sequence[Any]: ...

    def count(self, word: str) -> int: ...


class Span(NamedTuple):
    start: int
    end: int
    stand_in: str | None = None
    """What the models read in its place. `None` if they read the span itself."""

    def overlaps(self, start: int, end: int) -> bool:
        return self.start < end and start < self.end


class Protector:
    """Finds markup, numbers, street addresses, what `tokenizer` cannot spell, and what the user wants kept."""

    def __init__(self, keep: Iterable[Keep], tokenizer: Speller, of_numbers: Iterable[re.Pattern[str]] = ()) -> None:
        """`of_numbers` are further patterns, each of whose matches holds a number in digits or in words."""
        keep = list(keep)
        for item in keep:
            if not (isinstance(item, re.Pattern) or (isinstance(item, str) and item.strip())):
                raise ParaNetError(f"Cannot keep {item!r}; give text that is not blank, or a compiled pattern")
        terms = any_term(item for item in keep if isinstance(item, str))
        given = [TimedPattern(item) for item in keep if isinstance(item, re.Pattern)]
        self._given: list[re.Pattern[str] | TimedPattern] = [*[terms] * (len(given) < len(keep)), *given]
        self._of_numbers = [_NUMBER, _STREET, *of_numbers]
        self._tokenizer, self._hints = tokenizer, Memo(self._hint)

    def find(self, text: str) -> list[Span]:
        """In order of their starts. Those with a stand-in never overlap each other."""
        return self._around_labelled(text) if MARKED.search(text) else self._unlabelled(text)

    def _around_labelled(self, text: str) -> list[Span]:
        """The models read a labelled span's own words. Whatever is protected and touches one takes in all of it."""
        plain, places = unmarked(text)
        labelled, found = list(places.values()), self._unlabelled(plain)
        stand_ins = {span[:2]: span.stand_in for span in found if span.stand_in is not None}
        merged: list[tuple[int, int]] = []
        for start, end in sorted({*labelled, *stand_ins}):
            joins = merged and start < merged[-1][1]
            merged += [(merged[-1][0], max(end, merged.pop()[1])) if joins else (start, end)]
        starts, ends = [start for start, _ in labelled], [end for _, end in labelled]

        def with_marks(start: int, end: int, stand_in: str | None) -> Span:
            first, last = bisect_right(ends, start), bisect_left(starts, end)
            if first < last:
                start, end = min(start, starts[first]), max(end, ends[last - 1])
            return Span(start + first * (OPENING_LENGTH + 1), end + last * (OPENING_LENGTH + 1), stand_in)

        spans = [with_marks(*at, stand_ins.get(at, self._readable(plain[slice(*at)]))) for at in merged]
        taken, others = {span[:2] for span in spans}, (with_marks(*span) for span in found if span.stand_in is None)
        spans += [span for span in others if span[:2] not in taken]
        return sorted(spans, key=lambda span: (span.start, -span.end))

    def _unlabelled(self, text: str) -> list[Span]:
        hints = list(map(self._hints.__getitem__, chunks := text.split()))
        spans, kinds = list[Span](), "".join(hints)
        if _MARKED_UP in kinds:
            spans += self._markup(text)
        if spans or _UNSPELLED in kinds:
            spans += self._unspelled(blanked(text, spans))
        if _NUMBERED in kinds:
            first = next(compress(chunks, map(contains, hints, repeat(_NUMBERED))))
            start = max(0, text.index(first) - _BEFORE_A_NUMBER)
            spans += [Span(*match.span()) for pattern in self._of_numbers for match in pattern.finditer(text, start)]
        spans += [Span(*match.span()) for pattern in self._given for match in pattern.finditer(text) if match[0]]
        return sorted(spans, key=lambda span: (span.start, -span.end))

    def _hint(self, chunk: str) -> str:
        """What a text with this between two spaces may hold. Most words rule out all three, and save the search."""
        if chunk.isalpha() and self._tokenizer.count(chunk):
            return _NUMBERED * bool(_NUMBER_HINT.match(chunk))
        found = _MARKUP_HINT.search(chunk), _NUMBER_HINT.search(chunk), self._unspelled(chunk)
        return "".join(compress(_HINTS, found))

    def _unspelled(self, text: str) -> list[Span]:
        words = _WORD_OR_SIGN.finditer(text)
        return [
            Span(*word.span(), self._readable(word[0]))
            for word in words
            if not self._tokenizer.count(as_typed(word[0]))
        ]

    def _markup(self, text: str) -> Iterator[Span]:
        names = cycle([name for name in STAND_IN_NAMES if name not in text] or STAND_IN_NAMES)
        for match in _MARKUP.finditer(text):
            kind = match.lastgroup or ""
            if kind in ("slot", "labelled", "tagged", "bracketed", "stressed"):
                stand_in = self._readable(match[kind])
            else:
                stand_in = "" if kind in ("tag", "block") else _STAND_INS.get(kind) or next(names)
            yield Span(*match.span(), stand_in)

    def _readable(self, text: str) -> str:
        """With no accents, and without the characters that are still unknown."""
        return "".join(c for c in unicodedata.normalize("NFKD", text) if c == " " or self._tokenizer.count(c))


def blanked(text: str, spans: Iterable[Span]) -> str:
    """The text with spaces in place of the spans."""
    pieces, done = [], 0
    for start, end in sorted(span[:2] for span in spans):
        if end > done:
            pieces += [text[done:start], " " * (end - max(start, done))]
            done = end
    return "".join(pieces) + text[done:]
