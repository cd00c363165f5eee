"""Extra-Trees (Geurts et al. 2006). scikit-learn grows them; they are kept as plain arrays.

Its own tree objects load only in the release that saved them, and trust the indices that they hold.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy.lib.recfunctions import structured_to_unstructured

_LEAF = -1
_ROWS_AT_A_TIME = 256


class Forest(NamedTuple):
    """The nodes of all trees, end to end. A node's first child follows it."""

    names: Sequence[str]
    roots: Int[np.ndarray, "tree"]
    features: Int[np.ndarray, "node"]
    values: Float[np.ndarray, "node"]
    """A leaf's prediction, or the most that goes to a node's first child."""
    seconds: Int[np.ndarray, "node"]

    def predict(self, table: np.ndarray) -> Float[np.ndarray, "row"]:
        """`table` has a named field for each feature."""
        rows = structured_to_unstructured(table[list(self.names)], np.float32)
        return np.concatenate([self._walk(own) for own in np.array_split(rows, 1 + len(rows) // _ROWS_AT_A_TIME)])

    def _walk(self, rows: Float[np.ndarray, "row feature"]) -> Float[np.ndarray, "row"]:
        nodes = np.repeat(self.roots, len(rows))
        moving = np.arange(len(nodes))
        while len(moving := moving[self.features[nodes[moving]] != _LEAF]):
            at = nodes[moving]
            first = rows[moving % len(rows), self.features[at]] <= self.values[at]
            nodes[moving] = np.where(first, at + 1, self.seconds[at])
        return self.values[nodes].reshape(len(self.roots), -1).mean(axis=0)

    def is_sound(self) -> bool:
        """Whether every walk stays in the arrays and ends."""
        arrays = (self.roots, self.features, self.values, self.seconds)
        if [(own.ndim, own.dtype.kind) for own in arrays] != [(1, "i"), (1, "i"), (1, "f"), (1, "i")]:
            return False
        size = len(self.features)
        if not len(self.roots) or not size == len(self.values) == len(self.seconds):
            return False
        (inner,) = np.nonzero(self.features != _LEAF)
        return bool(
            np.all((self.roots >= 0) & (self.roots < size))
            and np.all((self.features >= _LEAF) & (self.features < len(self.names)))
            and np.all((inner < self.seconds[inner]) & (self.seconds[inner] < size))
            and np.isfinite(self.values).all()
        )


def extra_trees(trees: int, seed: int, leaf: int) -> Any:
    from sklearn.ensemble import ExtraTreesRegressor

    return ExtraTreesRegressor(trees, min_samples_leaf=leaf, max_features=1 / 3, random_state=seed, n_jobs=-1)


def grow(table: np.ndarray, targets: Float[np.ndarray, "row"], trees: int, seed: int, leaf: int) -> Forest:
    """`leaf` is the fewest rows that a leaf may have."""
    grown = [own.tree_ for own in extra_trees(trees, seed, leaf).fit(structured_to_unstructured(table), targets)]
    roots = np.cumsum([0, *(own.node_count for own in grown[:-1])])
    return Forest(
        list(table.dtype.names or ()),
        roots,
        np.concatenate([np.maximum(own.feature, _LEAF) for own in grown], dtype=np.int16),
        np.concatenate([np.where(own.feature < 0, own.value.ravel(), own.threshold) for own in grown]),
        np.concatenate([own.children_right + root for own, root in zip(grown, roots, strict=True)], dtype=np.int32),
    )
