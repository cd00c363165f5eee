"""Choosing paraphrases that are safe, reworded and unlike each other: among whole rewrites, or by combining edits."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from paranet_jax.config import DIVERSITY
from paranet_jax.paraphrasing.results import Choice
from paranet_jax.text.edits import Edit, applied
from paranet_jax.text.metrics import REWORDED, are_apart, overlap
from paranet_jax.text.words import wording

_ENOUGH = REWORDED - 0.02
"""A little lower, because tokenisers disagree on what a word is."""
_TOO_CLOSE = 1.0
_NOVELTY = 6.0
_ALIKE = 0.5
_BANDS = 20
_DEPTH_BONUS = (0.0, 0.15, 0.8)
"""What a sure change of structure is worth, in nats of soundness, at a diversity of 0, the default and 1."""
_NOVELTY_BONUS = (0.0, 0.15, 0.6)
"""The same for sharing no wording with the source, and with the paraphrases above."""


class RatedEdit(NamedTuple):
    edit: Edit
    safety: float
    """The estimated probability that it keeps the meaning."""
    fluency: float = 0.0
    """The nats that it gains as English. This counts in a paraphrase's rank, but not in its score."""
    clears: int = 0
    """How many banned words it removes."""


class RatedRewrite(NamedTuple):
    """Each number is a probability."""

    text: str
    meaning: float
    grammar: float
    """That it is good, if the meaning is the same."""
    deep: float
    """That its structure has changed, if it is sound."""

    @property
    def sound(self) -> float:
        return self.meaning * self.grammar


class _Draft(NamedTuple):
    """Edits that fit together. Being apart, their risks are taken as independent, and their novelty to add up."""

    edits: tuple[Edit, ...] = ()
    score: float = 1.0
    awkwardness: float = 0.0
    overlap: float = 1.0
    clears: int = 0

    def merit(self, diversity: float) -> float:
        closeness = _TOO_CLOSE * (self.overlap >= _ENOUGH) + _NOVELTY * diversity**2 * self.overlap
        return math.log(self.score) - self.awkwardness - closeness


def _awkwardness(fluency: float) -> float:
    """A small loss is noise, a large one is usually bad grammar, and a gain counts for little."""
    return 0.1 * max(0, -fluency - 1) - 0.02 * min(max(fluency, 0), 6)


def choose_rewrites(source: str, rated: Sequence[RatedRewrite], n: int, diversity: float) -> list[Choice]:
    """Up to `n`, best first, each more than a word away from the others.

    Avoiding risk alone would pick the smallest change, so depth and new wording earn a bonus.
    """
    depth, novelty = _bonuses(diversity)
    left, chosen = {rewrite: overlap(rewrite.text, source) for rewrite in rated}, list[Choice]()
    while left and len(chosen) < n:
        best = max(
            left, key=lambda rewrite: math.log(rewrite.sound + 1e-9) + depth * rewrite.deep - novelty * left[rewrite]
        )
        chosen.append(Choice(best.text, best.sound, best.meaning, best.grammar))
        left = {
            rewrite: max(closest, overlap(rewrite.text, best.text))
            for rewrite, closest in left.items()
            if len(chosen) < n and are_apart(rewrite.text, best.text, 1)
        }
    return chosen


@lru_cache
def _bonuses(diversity: float) -> list[float]:
    return [float(np.interp(diversity, (0, DIVERSITY, 1), bonus)) for bonus in (_DEPTH_BONUS, _NOVELTY_BONUS)]


def combine_edits(
    source: str,
    rated: Sequence[RatedEdit],
    n: int,
    diversity: float,
    min_score: float,
    allowed: Callable[[str], bool],
    banned: int = 0,
) -> list[Choice]:
    """Up to `n`, best first. Each is `allowed`, and is rid of the source's `banned` words."""
    drafts = [draft for draft in _drafts(source, rated, n, diversity, min_score) if draft.clears >= banned]
    chosen: list[tuple[_Draft, str]] = []
    seen = {wording(source)}

    def worth(draft: _Draft) -> float:
        edits = set(draft.edits)
        shared = (len(edits.intersection(other.edits)) / min(len(edits), len(other.edits)) for other, _ in chosen)
        return draft.merit(diversity) - _ALIKE * (1 + diversity) * max(shared, default=0)

    # BLEU is slow, so an estimated overlap is measured only once its draft leads.
    queue = [(-draft.merit(diversity), index, draft) for index, draft in enumerate(drafts) if draft.edits]
    heapq.heapify(queue)
    texts: dict[int, str] = {}
    while queue and len(chosen) < n:
        _, index, draft = heapq.heappop(queue)
        if index not in texts:
            texts[index] = applied(source, draft.edits)
            draft = draft._replace(overlap=overlap(texts[index], source))
        if queue and -worth(draft) > queue[0][0]:
            heapq.heappush(queue, (-worth(draft), index, draft))
        elif wording(texts[index]) not in seen and allowed(texts[index]):
            seen.add(wording(texts[index]))
            chosen.append((draft, texts[index]))
    return [Choice(text, draft.score) for draft, text in chosen]


def _drafts(source: str, rated: Sequence[RatedEdit], n: int, diversity: float, min_score: float) -> list[_Draft]:
    """The best few in each band of overlap, so that a draft that is still too close is not pruned."""
    drafts = [_Draft()]
    for edit, safety, fluency, clears in sorted(rated, key=lambda rated: (-rated.safety, rated.edit)):
        alone = overlap(applied(source, [edit]), source)
        drafts += [
            _Draft(
                (*old.edits, edit),
                old.score * safety,
                old.awkwardness + _awkwardness(fluency),
                max(0, old.overlap + alone - 1),
                old.clears + clears,
            )
            for old in drafts
            if old.score * safety >= max(min_score, 1e-300) and edit.fits(old.edits)
        ]
        bands = defaultdict(list)
        for draft in drafts:
            bands[int(draft.overlap * _BANDS), draft.clears].append(draft)
        drafts = [kept for band in bands.values() for kept in heapq.nlargest(n + 5, band, lambda d: d.merit(diversity))]
    return drafts
