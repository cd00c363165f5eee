"""Which verse of a reference each verse of a version is. Both keep their order.

Verses in any two languages are compared by a lexicon that is learned from the two versions.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.ndimage import uniform_filter1d
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

Places = Int[np.ndarray, "pair"]

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_PIECE = re.compile(f"[{_UNSPACED}]|[^\\s'’{_UNSPACED}-]+")
_STEM = 5
_COMMON_SHARE, _COMMON_COUNT = 0.08, 50
_TRANSLATIONS = 3
_LEAST_DICE = 0.05
_LEAST_CONTRAST = 0.06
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


class Bags:
    """Each verse as its set of word stems, without those that are too common to tell verses apart."""

    def __init__(self, texts: Sequence[str], books: Sequence[int]) -> None:
        self.books = np.array(books)
        counter = CountVectorizer(analyzer=_stems, binary=True, dtype=np.float32)
        present = counter.fit_transform(texts)
        telling = np.flatnonzero(present.getnnz(axis=0) <= max(_COMMON_COUNT, _COMMON_SHARE * len(texts)))
        self.present, self.stems = present[:, telling], counter.get_feature_names_out()[telling]
        self.rarity = sparse.diags(np.log((1 + len(texts)) / self.present.getnnz(axis=0)), dtype=np.float32)
        self.log_lengths = np.log([len(text) for text in texts], dtype=np.float32)


class Likeness:
    """0 is typical of unrelated verses, and 1 of true pairs. It needs most of the given pairs to be true."""

    def __init__(self, version: Bags, reference: Bags, rows: Places, columns: Places) -> None:
        # Even verses are read with a lexicon from the odd ones, and the reverse, so no wrong pair vouches for itself.
        halves = [
            sparse.diags(np.arange(len(version.books)) % 2 != half, dtype=np.float32)
            @ version.present
            @ _lexicon(version, reference, rows[rows % 2 == half], columns[rows % 2 == half])
            for half in (0, 1)
        ]
        self._version = ((halves[0] + halves[1]) @ reference.rarity).tocsr()
        self._reference = reference.present @ reference.rarity
        self._units = _unit(self._version), _unit(self._reference)
        self._unrelated = float(np.median(self._cosines(rows, np.roll(columns, len(columns) // 2))))
        contrast = float(np.median(self._cosines(rows, columns))) - self._unrelated
        self.informative = contrast > _LEAST_CONTRAST
        self._scale = 1 / contrast if self.informative else 0.0
        self._lengths = version.log_lengths - np.median(version.log_lengths[rows] - reference.log_lengths[columns])
        self._reference_lengths = reference.log_lengths

    def of_pairs(self, rows: Places, columns: Places) -> Float[np.ndarray, "pair"]:
        return (self._cosines(rows, columns) - self._unrelated) * self._scale

    def of_block(self, rows: slice, columns: slice) -> Float[np.ndarray, "row column"]:
        return ((self._units[0][rows] @ self._units[1][columns].T).toarray() - self._unrelated) * self._scale

    def length_gaps(self, rows: slice, columns: slice) -> Float[np.ndarray, "row column"]:
        return abs(self._lengths[rows, None] - self._reference_lengths[columns])

    def of_joined(self, rows: Sequence[int], columns: Sequence[int]) -> tuple[float, float]:
        """The likeness and the gap in log length, with each side's verses read as one."""
        left = np.asarray(self._version[list(rows)].sum(axis=0))[0]
        right = np.asarray(self._reference[list(columns)].sum(axis=0))[0]
        cosine = left @ right / (np.linalg.norm(left) * np.linalg.norm(right) or 1)
        lengths = np.logaddexp.reduce(self._lengths[rows]), np.logaddexp.reduce(self._reference_lengths[columns])
        return float(cosine - self._unrelated) * self._scale, float(abs(lengths[0] - lengths[1]))

    def _cosines(self, rows: Places, columns: Places) -> Float[np.ndarray, "pair"]:
        return np.asarray(self._units[0][rows].multiply(self._units[1][columns]).sum(axis=1))[:, 0]


def _unit(vectors: sparse.csr_matrix) -> sparse.csr_matrix:
    return normalize(vectors) if vectors.shape[1] else vectors


def _lexicon(version: Bags, reference: Bags, rows: Places, columns: Places) -> sparse.csr_matrix:
    """Each stem's likeliest counterparts by Dice's coefficient, and any stem that is spelled the same."""
    left, right = version.present[rows], reference.present[columns]
    together = (left.T @ right).tocoo()
    # One meeting is mostly chance.
    dice = 2 * (together.data - 0.75) / (left.getnnz(axis=0)[together.row] + right.getnnz(axis=0)[together.col])
    strong = np.flatnonzero(dice > _LEAST_DICE)
    ranked = strong[np.lexsort((-dice[strong], together.row[strong]))]
    stems = together.row[ranked]
    best = ranked[np.arange(len(ranked)) - np.searchsorted(stems, stems) < _TRANSLATIONS]
    learned = sparse.csr_matrix((dice[best], (together.row[best], together.col[best])), together.shape, np.float32)
    _, *places = np.intersect1d(version.stems, reference.stems, assume_unique=True, return_indices=True)
    return learned.maximum(sparse.csr_matrix((np.full(len(places[0]), 0.5, np.float32), places), together.shape))


def _stems(text: str) -> list[str]:
    return list(map(_stem, _PIECE.findall(text) or [text]))


@cache
def _stem(piece: str) -> str:
    """Letters and digits alone, so accents and punctuation do not matter."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", piece.casefold())))[:_STEM]


class Matching(NamedTuple):
    partners: Partners
    divided: Bool[np.ndarray, "verse"]
    """It is only part of a verse of the reference, or holds two."""
    checked: bool
    """If not, the texts said too little, and the ids were trusted."""


def match(version: Bags, reference: Bags, by_id: Partners) -> Matching:
    """`by_id` pairs the verses whose ids are equal."""
    partners, likeness = by_id, None
    for _ in range(_PASSES):
        if not len(rows := np.flatnonzero(partners != NONE)):
            break
        likeness = Likeness(version, reference, rows, partners[rows])
        before, partners = partners, _best_path(likeness, by_id, version.books, reference.books)
        if (before != partners).mean() < _SETTLED_SHARE:
            break
    if not (likeness and likeness.informative):
        return Matching(by_id, np.zeros(len(by_id), bool), False)
    partners = _without_weak(likeness, partners, by_id)
    return Matching(partners, _divided(likeness, partners, len(reference.books)), True)


def _best_path(
    likeness: Likeness, by_id: Partners, books: Int[np.ndarray, "verse"], reference_books: Int[np.ndarray, "place"]
) -> Partners:
    """The pairs with the highest total gain, as for a longest common subsequence. No verse leaves its book."""
    known, size = np.flatnonzero(by_id != NONE), len(reference_books)
    centres = np.interp(np.arange(len(by_id)), known, by_id[known]).astype(int)
    best, trail = np.zeros(size + 1), []  # best[j] is for the verses so far and the reference's first j.
    for start in range(0, len(by_id), _BLOCK):
        rows = slice(start, start + _BLOCK)
        low, high = max(0, centres[rows].min() - _REACH), min(size, centres[rows].max() + _REACH)
        gains = _ANY_MATCH + likeness.of_block(rows, slice(low, high))
        gains -= _LENGTH * np.minimum(likeness.length_gaps(rows, slice(low, high)), 1)
        gains += _SAME_ID * likeness.informative * (by_id[rows, None] == np.arange(low, high))
        gains[books[rows, None] != reference_books[low:high]] = -np.inf
        window = best[low : high + 1]
        for row_gains in gains:
            paired = window[:-1] + row_gains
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
