"""How alike the verses of two versions are, in any two languages, by a lexicon that is learned from them."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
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

    def __init__(self, own: Bags, reference: Bags, rows: Places, columns: Places) -> None:
        # Even verses are read with a lexicon from the odd ones, and the reverse, so no wrong pair vouches for itself.
        halves = [
            sparse.diags(np.arange(len(own.books)) % 2 != half, dtype=np.float32)
            @ own.present
            @ _lexicon(own, reference, rows[rows % 2 == half], columns[rows % 2 == half])
            for half in (0, 1)
        ]
        self._own = ((halves[0] + halves[1]) @ reference.rarity).tocsr()
        self._reference = reference.present @ reference.rarity
        self._units = _unit(self._own), _unit(self._reference)
        self._unrelated = float(np.median(self._cosines(rows, np.roll(columns, len(columns) // 2))))
        contrast = float(np.median(self._cosines(rows, columns))) - self._unrelated
        self.informative = contrast > _LEAST_CONTRAST
        self._scale = 1 / contrast if self.informative else 0.0
        self._lengths = own.log_lengths - np.median(own.log_lengths[rows] - reference.log_lengths[columns])
        self._reference_lengths = reference.log_lengths

    def of_pairs(self, rows: Places, columns: Places) -> Float[np.ndarray, "pair"]:
        return (self._cosines(rows, columns) - self._unrelated) * self._scale

    def of_block(self, rows: slice, columns: slice) -> Float[np.ndarray, "row column"]:
        return ((self._units[0][rows] @ self._units[1][columns].T).toarray() - self._unrelated) * self._scale

    def length_gaps(self, rows: slice, columns: slice) -> Float[np.ndarray, "row column"]:
        return abs(self._lengths[rows, None] - self._reference_lengths[columns])

    def of_joined(self, rows: Sequence[int], columns: Sequence[int]) -> tuple[float, float]:
        """The likeness and the gap in log length, with each side's verses read as one."""
        own, other = (np.asarray(a[list(b)].sum(axis=0))[0] for a, b in ((self._own, rows), (self._reference, columns)))
        cosine = own @ other / (np.linalg.norm(own) * np.linalg.norm(other) or 1)
        lengths = np.logaddexp.reduce(self._lengths[rows]), np.logaddexp.reduce(self._reference_lengths[columns])
        return float(cosine - self._unrelated) * self._scale, float(abs(lengths[0] - lengths[1]))

    def _cosines(self, rows: Places, columns: Places) -> Float[np.ndarray, "pair"]:
        return np.asarray(self._units[0][rows].multiply(self._units[1][columns]).sum(axis=1))[:, 0]


def _unit(vectors: sparse.csr_matrix) -> sparse.csr_matrix:
    return normalize(vectors) if vectors.shape[1] else vectors


def _lexicon(own: Bags, reference: Bags, rows: Places, columns: Places) -> sparse.csr_matrix:
    """Each stem's likeliest counterparts by Dice's coefficient, and any stem that is spelled the same."""
    left, right = own.present[rows], reference.present[columns]
    together = (left.T @ right).tocoo()
    # One meeting is mostly chance.
    dice = 2 * (together.data - 0.75) / (left.getnnz(axis=0)[together.row] + right.getnnz(axis=0)[together.col])
    strong = np.flatnonzero(dice > _LEAST_DICE)
    ranked = strong[np.lexsort((-dice[strong], together.row[strong]))]
    stems = together.row[ranked]
    best = ranked[np.arange(len(ranked)) - np.searchsorted(stems, stems) < _TRANSLATIONS]
    learned = sparse.csr_matrix((dice[best], (together.row[best], together.col[best])), together.shape, np.float32)
    _, *places = np.intersect1d(own.stems, reference.stems, assume_unique=True, return_indices=True)
    return learned.maximum(sparse.csr_matrix((np.full(len(places[0]), 0.5, np.float32), places), together.shape))


def _stems(text: str) -> list[str]:
    return list(map(_stem, _PIECE.findall(text) or [text]))


@cache
def _stem(piece: str) -> str:
    """Letters and digits alone, so accents and punctuation do not matter."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", piece.casefold())))[:_STEM]
