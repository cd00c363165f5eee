"""Word alignment in the manner of fast_align (Dyer et al. 2013), in both directions, joined by grow-diag-final-and."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.optimize import minimize_scalar
from scipy.special import digamma

from paranet_jax.smt.corpus import Links, Side

_ROUNDS = 5
_NULL_SHARE = 0.08
_TENSION = 4.0
_SPARSITY = 0.01
"""Of the Dirichlet prior, which keeps a rare word from collecting the words that nothing else explains."""
_BLOCK_CELLS = 2**20
_NEIGHBOURS = ((-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1))


class _Block(NamedTuple):
    """Sentences with the same two lengths. Each word that is `written` comes from one that is `given`, or from none."""

    given: Int[np.ndarray, "sentence given"]
    written: Int[np.ndarray, "sentence written"]
    """Both hold places in their side's `ids`."""
    pairs: Int[np.ndarray, "pair"]
    """The numbers of its distinct pairs of words."""
    cells: Int[np.ndarray, "sentence given written"]
    """Indices into `pairs`."""

    def reversed(self) -> "_Block":
        return _Block(self.written, self.given, self.pairs, self.cells.swapaxes(1, 2))


def align(source: Side, target: Side) -> Links:
    """Sentences with an empty side get no links."""
    blocks = list(_blocks(source, target))
    pairs = np.unique(np.concatenate([block.pairs for block in blocks]))
    blocks = [block._replace(pairs=np.searchsorted(pairs, block.pairs)) for block in blocks]
    sources, targets = np.divmod(pairs, len(target.words))
    forward = _best_places(blocks, sources, target)
    backward = _best_places([block.reversed() for block in blocks], targets, source)
    found = []
    for i, m, j, n in np.column_stack([source.starts, source.lengths, target.starts, target.lengths]).tolist():
        there = {(a, b) for b, a in enumerate(forward[j : j + n], j) if a >= 0}
        back = {(a, b) for a, b in enumerate(backward[i : i + m], i) if b >= 0}
        found.append(np.array(symmetrised(there, back), np.int64).reshape(-1, 2))
    return Links(*np.concatenate(found).T)


def _blocks(source: Side, target: Side) -> Iterator[_Block]:
    """With each pair of words as one key."""
    by_shape = defaultdict(list)
    for number, shape in enumerate(zip(source.lengths.tolist(), target.lengths.tolist(), strict=True)):
        if all(shape):
            by_shape[shape].append(number)
    for (m, n), numbers in by_shape.items():
        for group in np.array_split(numbers, -(-len(numbers) * m * n // _BLOCK_CELLS)):
            given, written = source.starts[group, None] + np.arange(m), target.starts[group, None] + np.arange(n)
            keys = source.ids[given][:, :, None] * len(target.words) + target.ids[written][:, None]
            pairs, cells = np.unique(keys, return_inverse=True)
            yield _Block(given, written, pairs, cells.reshape(keys.shape).astype(np.int32))


def _best_places(blocks: Sequence[_Block], given_words: Int[np.ndarray, "pair"], written: Side) -> list[int]:
    """After EM, the place that each written token most likely comes from, or -1."""
    table, nulls, tension = np.ones(len(given_words)), np.ones(len(written.words)), _TENSION
    best = np.full(len(written.ids), -1)
    for turn in range(_ROUNDS):
        counts, unexplained, by_place = np.zeros_like(table), np.zeros(len(written.ids)), []
        for block in blocks:
            _, m, n = block.cells.shape
            odds = table[block.pairs][block.cells] * ((1 - _NULL_SHARE) * _diagonal(m, n, tension))
            null = _NULL_SHARE * nulls[written.ids[block.written]]
            if turn == _ROUNDS - 1:
                places = np.take_along_axis(block.given, odds.argmax(axis=1), axis=1)
                best[block.written] = np.where(odds.max(axis=1) > null, places, -1)
                continue
            total = odds.sum(axis=1) + null
            odds /= total[:, None]
            counts[block.pairs] += np.bincount(block.cells.ravel(), odds.ravel(), len(block.pairs))
            unexplained[block.written] = null / total
            by_place.append(odds.sum(axis=0))
        if by_place:
            table = _estimate(counts, given_words)
            nulls = _estimate(np.bincount(written.ids, unexplained, len(nulls)), np.zeros(len(nulls), int))
            tension = _fitted_tension(by_place) if turn else tension
    return best.tolist()


def _estimate(counts: Float[np.ndarray, "pair"], given: Int[np.ndarray, "pair"]) -> Float[np.ndarray, "pair"]:
    """Variational Bayes."""
    return np.exp(digamma(counts + _SPARSITY) - digamma(np.bincount(given, counts + _SPARSITY))[given])


def _diagonal(given: int, written: int, tension: float) -> Float[np.ndarray, "given written"]:
    odds = np.exp(-tension * np.abs((np.arange(given)[:, None] + 1) / given - (np.arange(written) + 1) / written))
    return odds / odds.sum(axis=0)


def _fitted_tension(by_place: Sequence[Float[np.ndarray, "given written"]]) -> float:
    def loss(tension: float) -> float:
        return -sum((counts * np.log(_diagonal(len(counts), counts.shape[1], tension))).sum() for counts in by_place)

    return minimize_scalar(loss, bounds=(0.1, 14), options={"xatol": 0.1}).x


def symmetrised(there: set[tuple[int, int]], back: set[tuple[int, int]]) -> list[tuple[int, int]]:
    """Grow-diag-final-and (Koehn et al. 2005)."""
    links, spare = there & back, sorted(there ^ back)
    left, right = {a for a, _ in links}, {b for _, b in links}

    def add(a: int, b: int) -> None:
        links.add((a, b))
        left.add(a)
        right.add(b)

    size = 0
    while size < len(links):
        size = len(links)
        for a, b in spare:
            if (a not in left or b not in right) and any((a + i, b + j) in links for i, j in _NEIGHBOURS):
                add(a, b)
    for a, b in spare:
        if a not in left and b not in right:
            add(a, b)
    return sorted(links)
