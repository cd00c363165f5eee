"""Whole rewrites of a sentence. The rewriter reads and writes stand-ins, and the user's own text is put back after."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import chain, combinations, filterfalse

from paranet_jax.text.edits import Change
from paranet_jax.text.passages import MAX_CHARACTERS, PassageReader
from paranet_jax.text.sentences import FIRST_PERSON, OPENING, Sentence, stem
from paranet_jax.text.spans import STAND_IN_NAMES, Keep, Span, Speller, blanked
from paranet_jax.text.words import TYPOGRAPHY, WORD, Memo, Pair, as_typed, has_words, plain_words, wording

_NUMBER_WORDS = (
    r"one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w{3,6}teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|(?:m|b|tr)illion"
)
_UNITS = (
    r"(?:(?:kilo|centi|milli|micro|nano|mega|giga|tera)?(?:met(?:re|er)|gram(?:me)?|lit(?:re|er)|byte|bit|watt|volt)"
    r"|mile|yard|league|fathom|knot|acre|hectare|pound|ounce|ton(?:ne)?|kilo|gallon|pint|quart|barrel|cup|calorie"
    r"|t(?:ea|able)spoon|degree|second|minute|hour|day|week|month|year|decade|percentage point"
    r"|dollar|cent|euro|franc|crown|ro?uble|rupee|peso|shilling|dinar|dirham|forint|zloty|shekel|ringgit|bitcoin)s?"
    r"|f(?:oo|ee)t|inch(?:es)?|stone|centur(?:y|ies)|per ?cent|pence|yen|yuan|rand|baht|naira|lira|kron(?:er?|a|or)"
    r"|[kcmµ]?m|[kmµ]?g|[mc]?l|[kmgt]i?b|[kmg]?wh?|[kmg]?hz|ms|mph|km/h|ft|lbs?|oz|psi|rpm|mah|°? ?[cf]"
    r"|usd|eur|gbp|czk|chf"
)
QUANTITY = re.compile(
    r"(?<!\w)(?:every )?"
    rf"(?:(?<![\w.,])\d[\d.,]{{0,20}}(?: (?:thousand|(?:m|b|tr)illion))?|\b(?:{_NUMBER_WORDS}))[ \u00a0\u202f-]"
    rf"(?:(?:square|cubic|nautical|light) )?(?:{_UNITS})(?: (?:celsius|centigrade|fahrenheit))?(?![\w'’])",
    re.IGNORECASE,
)
"""A number with its unit or currency."""
_POSITIONAL = re.compile(r"%[-+#0]?[\d.]*l*[a-zA-Z@]|\{(?:[:!][^{}]*)?\}|</?[A-Za-z].*>|\{%.*%\}", re.DOTALL)
"""Spans whose order carries meaning: placeholders with no name, and tags."""
_OTHER_STAND_INS = {"12": "{}", "example.com": "example{}.com", "info@example.com": "info{}@example.com"}
_ENDING = re.compile(r"""([.?!:;,]*)(["')\]]*)$""")
_QUOTE = re.compile('["“”„]')
_GOES_ON = re.compile(r"\. [a-z]")
_PAIRED_SIGNS = '"()[]'
_CONTENT_LENGTH = 4
_SAME_WORDS = {
    r"(?<=\w{3})is(?=e|ing|ation)": "iz",
    r"(?<=\w{3})our": "or",
    r"(?<=[tb])re(?=s?\b)": "er",
    r"\bwon't": "will not",
    r"\bcan't": "can not",
    "n't": " not",
    "'m": " am",
    "'re": " are",
    "'ve": " have",
    "'ll": " will",
    r"'d\b|\b(would|had)\b": " d",
    r"'s\b|\b(is|has|us)\b": " s",
}
_VARIANTS = [(re.compile(variant), usual) for variant, usual in _SAME_WORDS.items()]


class RewriteReader(PassageReader):
    """Also protects units, and gives every span a stand-in of its own, so that each can be found in a rewrite."""

    _also_protected = (QUANTITY,)

    def __init__(
        self,
        tokenizer: Speller,
        language: str,
        limit: int,
        keep: Iterable[Keep] = (),
        avoid: Iterable[str] = (),
        reorder: bool = False,
    ) -> None:
        super().__init__(tokenizer, language, limit, keep, avoid)
        self.reorder = reorder

    def _boundaries(self, text: str, spans: Sequence[Span]) -> Iterable[tuple[int, int]]:
        """The full stop of "5 p.m. on Friday" ends no sentence, so such a span takes in the space after it."""
        widened = [span._replace(end=span.end + bool(_GOES_ON.match(text, span.end - 1))) for span in spans]
        return super()._boundaries(text, widened)

    def sentence(self, text: str, spans: Sequence[Span] | None = None) -> Sentence:
        distinct, taken = [], set[str]()
        for span in self._protector.find(text) if spans is None else spans:
            original, usual = text[span.start : span.end], span.stand_in or ""
            # A word in another script is no markup, and may move as a name does.
            unreadable = (
                span.stand_in == "" and has_words(original) and not original.startswith(("<", "&", "\\", "{%", "```"))
            )
            if original == "&amp;" and text[span.start - 1 : span.end + 1] == " &amp; ":
                span = span._replace(stand_in="and")
            elif unreadable or usual in _OTHER_STAND_INS:
                options = STAND_IN_NAMES if unreadable else [usual, *map(_OTHER_STAND_INS[usual].format, range(13, 99))]
                rest = text[: span.start] + text[span.end :]
                span = span._replace(
                    stand_in=next((new for new in options if new not in taken and new not in rest), options[0])
                )
            taken.add(span.stand_in or "")
            distinct.append(span)
        return super().sentence(text, distinct)

    def protected(self, text: str) -> list[str]:
        spans = super().protected(text)
        return [*sorted(spans), *filter(_POSITIONAL.fullmatch, spans)] if self.reorder else spans

    def training_pair(self, source: str, target: str) -> Pair:
        """As the rewriter reads and writes them: in ordinary case, and with the same stand-in for the same span."""
        if not all(has_words(text) and len(text) <= MAX_CHARACTERS for text in (source, target)):
            return source, target
        read = self.sentence(source)
        return read.shown, self.as_written(read, target)

    def as_written(self, read: Sentence, target: str) -> str:
        source, stand_ins = read.text, defaultdict(list)
        for span in read.spans:
            stand_ins[source[span.start : span.end]].append(span.stand_in)
        spans = [
            span._replace(stand_in=known.pop(0)) if (known := stand_ins[target[span.start : span.end]]) else span
            for span in self._protector.find(target)
        ]
        return super().sentence(target, spans).shown

    def restored(self, sentence: Sentence, rewrite: str) -> str | None:
        """With the user's spans, case, quotes and end punctuation. None if one of them has no sure place."""
        if not WORD.search(rewrite) or not (rewrite := _with_ending(sentence, as_typed(rewrite))):
            return None
        if all(span.stand_in is None for span in sentence.spans):
            return _with_quotes(sentence.text, _cased(sentence, _with_first_letter(sentence, rewrite)))
        spans, gaps = _span_changes(sentence, rewrite, self.reorder), _gap_changes(sentence, rewrite)
        if spans is None or gaps is None:
            return None
        rewrite, pieces, done = _with_first_letter(sentence, rewrite), [], 0
        for start, end, text in [*sorted(spans + gaps), (len(rewrite), len(rewrite), "")]:
            if start < done:
                return None
            pieces += [_cased(sentence, rewrite[done:start]), text]
            done = end
        return _with_quotes(sentence.text, "".join(pieces))


def _with_ending(sentence: Sentence, rewrite: str) -> str:
    """Empty if a question has become a statement or the reverse."""
    if sentence.shown[-2:] == rewrite[-2:] and rewrite[-2:-1].isalnum():
        return rewrite
    old, new = (next(_ENDING.finditer(text, len(text.rstrip(".?!:;,\"')]\n")))) for text in (sentence.shown, rewrite))
    if old[1] == new[1]:
        return rewrite
    if old[1] and new[1] and ("?" in old[1]) != ("?" in new[1]):
        return ""
    return rewrite[: new.start()] + old[1] + new[2]


def _with_first_letter(sentence: Sentence, rewrite: str) -> str:
    """It has the case of the source's, unless either starts with a name."""
    first, word = sentence.words[0], next(WORD.finditer(rewrite))
    if first.locked or word[0] in sentence.names or FIRST_PERSON.match(word[0]) or FIRST_PERSON.match(first.shown):
        return rewrite
    letter = word[0][0].upper() if first.shown[0].isupper() else word[0][0].lower()
    return rewrite[: word.start()] + letter + rewrite[word.start() + 1 :] if len(letter) == 1 else rewrite


def _span_changes(sentence: Sentence, rewrite: str, reorder: bool) -> list[Change] | None:
    """Each stand-in must come back as often as it was read, and in the same order unless its span may move."""
    text, patterns = sentence.text, {}
    spans = [span for span in sentence.spans if span.stand_in and WORD.search(span.stand_in)]
    if not spans:
        return []
    for start, end, stand_in in spans:
        glued = [bool(re.fullmatch(r"\w", beside)) for beside in (text[:start][-1:], text[end : end + 1])]
        body = r"\s*".join(map(re.escape, str(stand_in).split()))
        patterns[wording(str(stand_in))] = r"(?<!\w)" * (not glued[0]) + body + r"(?!\w)" * (not glued[1])
    pattern = re.compile("|".join(sorted(patterns.values(), key=len, reverse=True)) or "(?!)", re.IGNORECASE)
    # The text may have a stand-in's words as plain words too. Those stay as the rewrite has them.
    read = [(match.start(), wording(match[0]), "") for match in pattern.finditer(blanked(text, spans))]
    read = sorted(read + [(start, wording(str(stand_in)), text[start:end]) for start, end, stand_in in spans])
    written = list(pattern.finditer(rewrite))
    old, new = [key for _, key, _ in read], [wording(match[0]) for match in written]
    fixed = {key for _, key, original in read if not reorder or _POSITIONAL.fullmatch(original)}
    if sorted(old) != sorted(new) or [key for key in old if key in fixed] != [key for key in new if key in fixed]:
        return None
    read.sort(key=lambda place: place[1])
    pairs = list(zip(read, sorted(written, key=lambda match: wording(match[0])), strict=True))
    if _may_be_swapped(text, rewrite, pairs):
        return None
    return [Change(*match.span(), original) for (_, _, original), match in pairs if original]


def _may_be_swapped(text: str, rewrite: str, pairs: Sequence[tuple[tuple[int, str, str], re.Match[str]]]) -> bool:
    """Equal words are taken in their order, as in "from Paris to Paris". The words beside them must bear that out."""

    def beside(whole: str, start: int, key: str) -> tuple[list[str], list[str]]:
        after = plain_words(whole[start:])
        inside = next((count for count in range(len(after) + 1) if "".join(after[:count]) == key), 1)
        return plain_words(whole[:start])[-1:], after[inside : inside + 1]

    repeats = Counter(place[1] for place, _ in pairs)
    contexts = [
        (key, original, beside(text, start, key), beside(rewrite, match.start(), key))
        for (start, key, original), match in pairs
        if repeats[key] > 1
    ]
    for (key, original, a, new_a), (other_key, other, b, new_b) in combinations(contexts, 2):
        if key == other_key and original != other:
            gains = [(a[i] == new_a[i]) + (b[i] == new_b[i]) - (a[i] == new_b[i]) - (b[i] == new_a[i]) for i in (0, 1)]
            if min(gains) < 0 or not any(gains):
                return True
    return False


def _gap_changes(sentence: Sentence, rewrite: str) -> list[Change] | None:
    """Tags, emoji and signs that the models do not read go back between the same words, which nothing may cross."""
    unread = [span for span in sentence.spans if span.stand_in is not None and not WORD.search(span.stand_in)]
    if not unread:
        return []
    words, written = sentence.words, list(WORD.finditer(rewrite))
    gaps = sorted({sum(word.end <= span.start for word in words) for span in unread})
    old, new = [word.shown.lower() for word in words], [word[0].lower() for word in written]
    blocks = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()[:-1]
    changes = []
    for gap in gaps:
        places = [block.b + gap - block.a for block in blocks if block.a <= gap <= block.a + block.size]
        place = 0 if gap == 0 else len(new) if gap == len(old) else places[0] if places else None
        if place is None or _crosses(old[:gap], old[gap:], new[place:]) or _crosses(old[gap:], old[:gap], new[:place]):
            return None
        between = sentence.text[words[gap - 1].end if gap else 0 : words[gap].start if gap < len(old) else None]
        start, end = (
            written[place - 1].end() if place else 0,
            written[place].start() if place < len(new) else len(rewrite),
        )
        changes.append(Change(start, end, between))
    return changes if len({change.start for change in changes}) == len(changes) else None


def _crosses(side: list[str], other_side: list[str], new_other_side: list[str]) -> bool:
    return any(len(word) >= _CONTENT_LENGTH for word in (set(side) - set(other_side)) & set(new_other_side))


def _cased(sentence: Sentence, words: str) -> str:
    """Protected words keep their spelling, and the others take the sentence's style."""
    if sentence.style == "plain" and not ("'" in words and "’" in sentence.text):
        return words
    kept = {
        word.shown for word in sentence.words if any(span.overlaps(word.start, word.end) for span in sentence.spans)
    }
    return WORD.sub(lambda word: word[0] if word[0] in kept else sentence.cased(word[0]), words)


def _with_quotes(source: str, text: str) -> str | None:
    """In the source's typography. None if a quote or a bracket is lost or added."""
    plain_source, plain_text = as_typed(source), as_typed(text)
    if list(map(plain_source.count, _PAIRED_SIGNS)) != list(map(plain_text.count, _PAIRED_SIGNS)):
        return None
    if source.isascii() and text.isascii():
        return text
    quotes = iter(_QUOTE.findall(source))
    text = _QUOTE.sub(lambda _: next(quotes), text)
    if "‘" in source and "'" not in source:
        text = re.sub(r"(?<![^\s(“])'", "‘", text).replace("'", "’")
    for spaced in re.findall(r"\S+[\u00a0\u202f]\S+", source) if "\u00a0" in source or "\u202f" in source else ():
        text = text.replace(spaced.translate(TYPOGRAPHY), spaced)
    return text


def keeps_names(sentence: Sentence, rewrite: str) -> bool:
    """Every name is still there, and no capitalised word inside the sentence is new."""
    written, plain = set(chain.from_iterable(map(_stems.__getitem__, rewrite.split()))), sentence.style == "plain"
    exact, in_any_case, read = sentence.stems
    if not (exact <= written and (not in_any_case or in_any_case <= set(map(str.lower, written)))):
        return False
    # A capital after an apostrophe is not in a stem.
    if not plain or ("'" not in rewrite and read.issuperset(map(str.lower, filterfalse(str.islower, written)))):
        return True
    words = list(WORD.finditer(rewrite))[1:]
    new = [word for word in words if word[0] != word[0].lower() and stem(word[0]).lower() not in read]
    return all(OPENING.search(rewrite[: word.start()]) or sentence.is_noun(rewrite, word.start()) for word in new)


@Memo
def _stems(chunk: str) -> list[str]:
    return list(map(stem, WORD.findall(chunk)))


def essential_words(text: str) -> str:
    """Equal for texts that differ only in case, punctuation, articles, "that", contractions and British spelling."""
    return "".join(map(_essential.__getitem__, text.split()))


@Memo
def _essential(chunk: str) -> str:
    text = as_typed(chunk.lower())
    for variant, usual in _VARIANTS:
        text = variant.sub(usual, text)
    return "".join(word for word in plain_words(text) if word not in ("a", "an", "the", "that"))
