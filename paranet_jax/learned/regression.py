"""Fitting a regressor to a table of features, and measuring how well its predictions agree with ratings and labels.

It is the mean of Extra-Trees (Geurts et al. 2006) and a ridge regression, which also reads the encoder's vectors.
scikit-learn grows the trees, and they are kept as plain arrays: its own tree objects load only in the release that
saved them, and trust the indices that they hold.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.lib.recfunctions import structured_to_unstructured

PairValues = Float[np.ndarray, "pair"]

VECTORS = "vectors"
"""The field of a table that holds many numbers. The trees do not get it."""
DISCOUNT = "discount"
"""A feature that also scales the prediction, because few examples could teach what it says."""

_LEAF = -1
_ROWS_AT_A_TIME = 256
_FOLDS = 5
_PENALTY = 3.0
_SPREAD = 0.3
"""The standard deviation that a named feature is scaled to, beside parts of unit vectors."""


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
        return np.concatenate([self._walk(block) for block in np.array_split(rows, 1 + len(rows) // _ROWS_AT_A_TIME)])

    def _walk(self, rows: Float[np.ndarray, "row feature"]) -> Float[np.ndarray, "row"]:
        nodes = np.repeat(self.roots, len(rows))
        moving = np.arange(len(nodes))
        while len(moving := moving[self.features[nodes[moving]] != _LEAF]):
            at = nodes[moving]
            goes_first = rows[moving % len(rows), self.features[at]] <= self.values[at]
            nodes[moving] = np.where(goes_first, at + 1, self.seconds[at])
        return self.values[nodes].reshape(len(self.roots), -1).mean(axis=0)

    def is_sound(self) -> bool:
        """Whether every walk stays in the arrays and ends."""
        arrays = (self.roots, self.features, self.values, self.seconds)
        if [(array.ndim, array.dtype.kind) for array in arrays] != [(1, "i"), (1, "i"), (1, "f"), (1, "i")]:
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
    grown = [tree.tree_ for tree in extra_trees(trees, seed, leaf).fit(structured_to_unstructured(table), targets)]
    roots = np.cumsum([0, *(tree.node_count for tree in grown[:-1])])
    return Forest(
        list(table.dtype.names or ()),
        roots,
        np.concatenate([np.maximum(tree.feature, _LEAF) for tree in grown], dtype=np.int16),
        np.concatenate([np.where(tree.feature < 0, tree.value.ravel(), tree.threshold) for tree in grown]),
        np.concatenate([tree.children_right + root for tree, root in zip(grown, roots, strict=True)], dtype=np.int32),
    )


class RidgeModel(NamedTuple):
    """Inputs and output are held to the ranges of the fitting, so that an odd pair cannot run away with it."""

    lowest: Float[np.ndarray, "input+1"]
    highest: Float[np.ndarray, "input+1"]
    weights: Float[np.ndarray, "input+1"]
    """The last is the intercept, and the last bounds are the output's."""

    def predict(self, rows: Float[np.ndarray, "row input"]) -> Float[np.ndarray, "row"]:
        values = (rows.clip(self.lowest[:-1], self.highest[:-1]) * self.weights[:-1]).sum(axis=1) + self.weights[-1]
        return values.clip(self.lowest[-1], self.highest[-1])

    def is_sound(self) -> bool:
        shape = (self.weights.size,)
        return all(array.shape == shape and array.dtype.kind == "f" and np.isfinite(array).all() for array in self)


class Regressor(NamedTuple):
    forest: Forest
    linear: RidgeModel

    @classmethod
    def fit(cls, table: np.ndarray, targets: Float[np.ndarray, "row"], trees: int, seed: int, leaf: int) -> "Regressor":
        """`table` has a named field for each feature."""
        from sklearn.linear_model import Ridge

        names = named(table)
        rows = _inputs(table, names)
        scales = np.ones(rows.shape[1], np.float32)
        scales[: len(names)] = _SPREAD / np.maximum(rows[:, : len(names)].std(axis=0), 1e-3)
        ridge = Ridge(_PENALTY).fit(rows * scales, targets)
        lowest, highest = (np.append(end(rows, axis=0), end(targets)) for end in (np.min, np.max))
        linear = RidgeModel(lowest, highest, np.append(ridge.coef_ * scales, np.float64(ridge.intercept_)))
        return cls(grow(table[names], targets, trees, seed, leaf), linear)

    @classmethod
    def from_arrays(cls, names: Sequence[str], arrays: Mapping[str, np.ndarray]) -> "Regressor":
        forest, linear = ([arrays[key] for key in keys] for keys in (Forest._fields[1:], RidgeModel._fields))
        return cls(Forest(names, *forest), RidgeModel(*linear))

    def arrays(self) -> dict[str, np.ndarray]:
        return {key: array for part in self for key, array in part._asdict().items() if key != "names"}

    def suits(self, table: np.ndarray) -> bool:
        names = list(self.forest.names)
        return set(names) <= set(named(table)) and _inputs(table[:1], names).size + 1 == len(self.linear.weights)

    def predict(self, table: np.ndarray) -> Float[np.ndarray, "row"]:
        mean = (self.forest.predict(table) + self.linear.predict(_inputs(table, self.forest.names))) / 2
        lowest = self.linear.lowest[-1]
        return lowest + (mean - lowest) * table[DISCOUNT] if DISCOUNT in named(table) else mean


def named(table: np.ndarray) -> list[str]:
    return [name for name in table.dtype.names or () if name != VECTORS]


def _inputs(table: np.ndarray, names: Sequence[str]) -> Float[np.ndarray, "row input"]:
    vectors = [table[VECTORS]] if VECTORS in (table.dtype.names or ()) else []
    return np.hstack([structured_to_unstructured(table[list(names)], np.float32), *vectors])


def fold_numbers(groups: Iterable[Any], folds: int, seed: int) -> Int[np.ndarray, "row"]:
    """Each group stays whole, and the folds have equally many."""
    numbers: dict[Any, int] = {}
    numbered = [numbers.setdefault(group, len(numbers)) for group in groups]
    return np.random.default_rng(seed).permutation(len(numbers))[numbered] % folds


def held_out(
    table: np.ndarray, targets: Float[np.ndarray, "row"], groups: Iterable[Any], trees: int, seed: int, leaf: int
) -> Float[np.ndarray, "row"]:
    """Each row's prediction by a fit that saw nothing of its group. There must be two groups or more."""
    fold, predictions = fold_numbers(groups, _FOLDS, seed), np.empty(len(table))
    for held in (fold == number for number in np.unique(fold)):
        predictions[held] = Regressor.fit(table[~held], targets[~held], trees, seed, leaf).predict(table[held])
    return predictions


def pearson(scores: PairValues, ratings: PairValues) -> float:
    """0 if either is constant."""
    return float(np.corrcoef(scores, ratings)[0, 1]) if np.ptp(scores) and np.ptp(ratings) else 0.0


def spearman(scores: PairValues, ratings: PairValues) -> float:
    from scipy.stats import rankdata

    return pearson(rankdata(scores), rankdata(ratings))


def f1(guesses: Bool[np.ndarray, "pair"], labels: PairValues) -> float:
    """Of the yes class. A label is 1, 0, or NaN if it is left out."""
    return float(2 * np.sum(guesses & (labels == 1)) / max(1, np.sum(guesses & (labels >= 0)) + np.sum(labels == 1)))


def best_threshold(scores: PairValues, labels: PairValues) -> float:
    """The one with the highest F1, halfway between two scores."""
    levels, level_of = np.unique(scores[labels >= 0], return_inverse=True)
    guessed, right = (np.bincount(level_of, weights)[::-1].cumsum()[::-1] for weights in (None, labels[labels >= 0]))
    best = np.argmax(right / (guessed + right[0]))
    return float(levels[max(0, best - 1) : best + 1].mean())
