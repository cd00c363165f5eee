"""A rewrite as edits to its source. What no edit touches stays byte for byte."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from paranet_jax.text.differences import Difference, differences
from paranet_jax.text.sentences import FIRST_PERSON, Sentence
from paranet_jax.text.words import MARKS, TYPOGRAPHY, WORD, as_typed, plain_words, wording

# Only the user's own quotes, brackets and sentence ends may stand in a paraphrase.
_PLAIN = re.compile(rf"(?:[\w{MARKS}]|(?<=\w)[-'’](?=\w)|[ ,])*")
_STEM = 5
_MOST_WORDS_LOST_OR_ADDED = 8
"""A back-translation may stop early or ramble, and the score was not fitted to edits of that size."""
# They come and go all over a rewrite, so seeing one in two differences does not show a move.
_JOINING_WORDS = frozenset(["a", "an", "the", "of", "in", "on", "at", "to", "for", "and", "s"])


class Change(NamedTuple):
    start: int
    end: int
    text: str


class Edit(NamedTuple):
    """Changes that make sense only together, such as the two ends of a move."""

    changes: tuple[Change, ...]
    first: int
    last: int
    """The source words before `first` and from `last` on are untouched."""

    def fits(self, others: Iterable["Edit"]) -> bool:
        """Edits of different rewrites can be combined if a word that both left alone lies between them."""
        return all(self.last < other.first or other.last < self.first for other in others)


def applied(text: str, edits: Iterable[Edit]) -> str:
    for start, end, new in sorted((change for edit in edits for change in edit.changes), reverse=True):
        text = text[:start] + new + text[end:]
    return text


def edits_between(sentence: Sentence, rewrite: str) -> list[Edit]:
    """An edit is rejected if it touches a locked word or punctuation other than commas, brings in a name, loses or
    adds more than eight words, or changes no wording.
    """
    rewrite = as_typed(rewrite)
    words = list(WORD.finditer(rewrite))
    old, new = sentence.lower_words, [word[0].lower() for word in words]
    edits = []
    for group in _grouped(differences(old, new), old, new):
        if abs(sum(d.last - d.first - d.end + d.begin for d in group)) > _MOST_WORDS_LOST_OR_ADDED:
            continue
        changes = tuple(change for d in group if (change := _change(sentence, rewrite, words, d)))
        edit = Edit(changes, group[0].first, group[-1].last)
        if len(changes) == len(group) and _rewords(sentence.text, edit):
            edits.append(edit)
    return edits


@lru_cache(256)
def _rewords(text: str, edit: Edit) -> bool:
    return wording(applied(text, [edit])) != wording(text)


def partly_undone(source: str, rewrite: str) -> Iterator[str]:
    """The rewrite with each of its differences, and each whole move, taken back in turn."""
    old, new = source.split(), rewrite.split()
    found = differences(old, new)
    for group in (*([difference] for difference in found), *_grouped(found, old, new)):
        yield " ".join([*new[: group[0].begin], *old[group[0].first : group[-1].last], *new[group[-1].end :]])


def _grouped(differences: Sequence[Difference], old: list[str], new: list[str]) -> Iterator[Sequence[Difference]]:
    if len(differences) < 2:
        yield from [differences] * len(differences)
        return
    removed = {d: _stems(" ".join(old[d.first : d.last])) for d in differences}
    added = {d: _stems(" ".join(new[d.begin : d.end])) for d in removed}

    def linked(a: Difference, b: Difference) -> bool:
        one_sided = a.first == a.last or a.begin == a.end or b.first == b.last or b.begin == b.end
        return bool(removed[a] & added[b] or removed[b] & added[a]) or (one_sided and b.first - a.last <= 2)

    start = 0
    for cut in range(1, len(differences) + 1):
        if not any(linked(a, b) for a in differences[start:cut] for b in differences[cut:]):
            yield differences[start:cut]
            start = cut


@lru_cache(1024)
def _stems(words: str) -> set[str]:
    return {word[:_STEM] for word in plain_words(words) if word not in _JOINING_WORDS}


def _change(sentence: Sentence, rewrite: str, words: list[re.Match[str]], difference: Difference) -> Change | None:
    first, last, begin, end = difference
    old, text = sentence.words, sentence.text
    for place, word in enumerate(words[begin:end], begin):
        capital = word[0] != word[0].lower() and not (
            FIRST_PERSON.match(word[0]) or sentence.is_noun(rewrite, word.start())
        )
        # The vocabulary has "Moreover" and its like only with a capital, but a comma follows them.
        is_name = capital and (place > 0 or (sentence.is_proper(word[0]) and not rewrite.startswith(",", word.end())))
        if is_name and word[0].lower() not in {known.shown.lower() for known in old if not known.locked}:
            return None
    if any(word.locked for word in old[first:last]):
        return None

    # An insertion or a deletion takes in the next word, or else the one before, so that both sides have a word.
    options = [(0, 0)] if first < last and begin < end else [(0, 1), (1, 0)]
    for before, after in options:
        if min(first, begin) < before or last + after > len(old) or end + after > len(words):
            continue
        start, stop = old[first - before].start, old[last + after - 1].end
        new = rewrite[words[begin - before].start() : words[end + after - 1].end()]
        if before:
            start, new = old[first - 1].end, new[len(words[begin - 1][0]) :]
        elif after and (first > 0 or old[last].locked):
            stop, new = old[last].start, new[: -len(words[end][0])]
        if not (_PLAIN.fullmatch(text[start:stop].translate(TYPOGRAPHY)) and _PLAIN.fullmatch(new)):
            continue
        if ("," in text[start:stop]) != ("," in new) and (before or after):
            continue
        if any(span.overlaps(start, stop) for span in sentence.spans) or (start == stop and _crowded(sentence, first)):
            continue
        if not before and first < len(old) and (first == 0 or begin == 0) and not FIRST_PERSON.match(new):
            new = (new[:1].upper() if text[old[first].start].isupper() else new[:1].lower()) + new[1:]
        return Change(start, stop, sentence.cased(new))
    return None


def _crowded(sentence: Sentence, place: int) -> bool:
    """Whether a sign or a quote stands before that word, so that it is unclear where an insertion belongs."""
    words = sentence.words
    start = words[place - 1].end if place else 0
    end = words[place].start if place < len(words) else start
    return start > end or not _PLAIN.fullmatch(sentence.text[start:end])
