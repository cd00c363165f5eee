"""The mean of Extra-Trees and a ridge regression, which can also use the encoder's many small dimensions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy.lib.recfunctions import structured_to_unstructured

from paranet_jax.learned.forest import Forest, grow

VECTORS = "vectors"
"""The field of a table that holds many numbers. The trees do not get it."""
DISCOUNT = "discount"
"""A feature that also scales the prediction, because few examples could teach what it says."""

_FOLDS = 5
_PENALTY = 3.0
_SPREAD = 0.3
"""The standard deviation that a named feature is scaled to, beside parts of unit vectors."""


class Linear(NamedTuple):
    """Inputs and output are held to the ranges of the fitting, so that an odd pair cannot run away with it."""

    lowest: Float[np.ndarray, "input+1"]
    highest: Float[np.ndarray, "input+1"]
    weights: Float[np.ndarray, "input+1"]
    """The last is the intercept, and the last bounds are the output's."""

    def predict(self, rows: Float[np.ndarray, "row input"]) -> Float[np.ndarray, "row"]:
        values = (rows.clip(self.lowest[:-1], self.highest[:-1]) * self.weights[:-1]).sum(axis=1) + self.weights[-1]
        return values.clip(self.lowest[-1], self.highest[-1])

    def is_sound(self) -> bool:
        return all(
            own.shape == (self.weights.size,) and own.dtype.kind == "f" and np.isfinite(own).all() for own in self
        )


class Regressor(NamedTuple):
    forest: Forest
    linear: Linear

    @classmethod
    def fit(cls, table: np.ndarray, targets: Float[np.ndarray, "row"], trees: int, seed: int, leaf: int) -> "Regressor":
        """`table` has a named field for each feature."""
        from sklearn.linear_model import Ridge

        names = named(table)
        rows = _inputs(table, names)
        scales = np.ones(rows.shape[1], np.float32)
        scales[: len(names)] = _SPREAD / np.maximum(rows[:, : len(names)].std(axis=0), 1e-3)
        ridge = Ridge(_PENALTY).fit(rows * scales, targets)
        bounds = (np.append(end(rows, axis=0), end(targets)) for end in (np.min, np.max))
        linear = Linear(next(bounds), next(bounds), np.append(ridge.coef_ * scales, float(ridge.intercept_)))
        return cls(grow(table[names], targets, trees, seed, leaf), linear)

    @classmethod
    def from_arrays(cls, names: Sequence[str], arrays: Mapping[str, np.ndarray]) -> "Regressor":
        forest, linear = ([arrays[key] for key in own] for own in (Forest._fields[1:], Linear._fields))
        return cls(Forest(names, *forest), Linear(*linear))

    def arrays(self) -> dict[str, np.ndarray]:
        return {key: own for part in self for key, own in part._asdict().items() if key != "names"}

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
