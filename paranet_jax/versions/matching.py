"""Which verse of a reference each verse of a version is, judged by the texts. Both keep their order."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int
from scipy.ndimage import uniform_filter1d

from paranet_jax.versions.likeness import Bags, Likeness

NONE = -1
Partners = Int[np.ndarray, "verse"]
"""A place in the reference for each verse, or `NONE`."""

_REACH = 200
"""How far a verse is sought from where its id would put it. The longest psalm has 176."""
_BLOCK = 256
_PASSES, _SETTLED_SHARE = 3, 0.1
# What a match gains beside its likeness, so that weak verses between strong ones are still paired.
_ANY_MATCH, _SAME_ID, _LENGTH = 0.5, 0.25, 0.35
_WEAK, _RUN = 0.3, 9


class Matching(NamedTuple):
    partners: Partners
    divided: Bool[np.ndarray, "verse"]
    """It is only part of a verse of the reference, or holds two."""
    checked: bool
    """If not, the texts said too little, and the ids were trusted."""


def match(own: Bags, reference: Bags, by_id: Partners) -> Matching:
    """`by_id` pairs the verses whose ids are equal."""
    partners, likeness = by_id, None
    for _ in range(_PASSES):
        if not len(rows := np.flatnonzero(partners != NONE)):
            break
        likeness = Likeness(own, reference, rows, partners[rows])
        before, partners = partners, _best_path(likeness, by_id, own.books, reference.books)
        if (before != partners).mean() < _SETTLED_SHARE:
            break
    if not (likeness and likeness.informative):
        return Matching(by_id, np.zeros(len(by_id), bool), False)
    partners = _without_weak(likeness, partners, by_id)
    return Matching(partners, _divided(likeness, partners, len(reference.books)), True)


def _best_path(
    likeness: Likeness, by_id: Partners, books: Int[np.ndarray, "verse"], their_books: Int[np.ndarray, "place"]
) -> Partners:
    """The pairs with the highest total gain, as for a longest common subsequence. No verse leaves its book."""
    known, size = np.flatnonzero(by_id != NONE), len(their_books)
    centres = np.interp(np.arange(len(by_id)), known, by_id[known]).astype(int)
    best, trail = np.zeros(size + 1), []  # best[j] is for the verses so far and the reference's first j.
    for start in range(0, len(by_id), _BLOCK):
        rows = slice(start, start + _BLOCK)
        low, high = max(0, centres[rows].min() - _REACH), min(size, centres[rows].max() + _REACH)
        gains = _ANY_MATCH + likeness.of_block(rows, slice(low, high))
        gains -= _LENGTH * np.minimum(likeness.length_gaps(rows, slice(low, high)), 1)
        gains += _SAME_ID * likeness.informative * (by_id[rows, None] == np.arange(low, high))
        gains[books[rows, None] != their_books[low:high]] = -np.inf
        window = best[low : high + 1]
        for own in gains:
            paired = window[:-1] + own
            reached = np.maximum(window[1:], np.maximum.accumulate(paired))
            trail.append((low, reached > window[1:], reached == paired))
            window[1:] = reached
        best[high:] = best[high]
    partners, end = np.full(len(by_id), NONE), size
    for row, (low, improved, paired) in reversed(list(enumerate(trail))):
        reach = min(end - low, len(improved))
        if reach > 0 and improved[reach - 1]:
            partners[row] = end = low + np.flatnonzero(paired[:reach])[-1]
    return partners


def _without_weak(likeness: Likeness, partners: Partners, by_id: Partners) -> Partners:
    """A weak pair stands only within an unbroken run of good ones, or where it and its neighbours keep their ids."""
    rows = np.flatnonzero(partners != NONE)
    scores = likeness.of_pairs(rows, partners[rows])
    joined = (np.diff(rows) == 1) & (np.diff(partners[rows]) == 1)
    moved = partners[rows] != by_id[rows]
    at_a_break = ~(np.r_[True, joined] & np.r_[joined, True]) & (moved | np.r_[0, moved[:-1]] | np.r_[moved[1:], 0] > 0)
    weak = (at_a_break & (scores < _WEAK)) | (uniform_filter1d(scores, _RUN) < np.where(moved, _WEAK, _WEAK / 2))
    return np.where(np.isin(np.arange(len(partners)), rows[weak]), NONE, partners)


def _divided(likeness: Likeness, partners: Partners, size: int) -> Bool[np.ndarray, "verse"]:
    """Beside a verse that has no partner, a pair may be better with that verse joined to it."""

    def gain(rows: list[int], columns: list[int]) -> float:
        score, length_gap = likeness.of_joined(rows, columns)
        return score - _LENGTH * length_gap

    divided, taken = np.zeros(len(partners), bool), set(partners.tolist())
    for row, column in enumerate(places := partners.tolist()):
        for step in (-1, 1) if column != NONE else ():
            if 0 <= row + step < len(places) and places[row + step] == NONE:
                divided[[row, row + step]] |= gain([row, row + step], [column]) > gain([row], [column])
            if 0 <= column + step < size and column + step not in taken:
                divided[row] |= gain([row], [column, column + step]) > gain([row], [column])
    return divided
