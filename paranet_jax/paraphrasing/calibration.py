"""From a rewrite's signals to probabilities, by logistic regressions that are fitted to a reader's marks."""

import math
from collections.abc import Callable, Mapping, Sequence
from operator import mul

import numpy as np
from jaxtyping import Float

from paranet_jax.checkpoints.critics import Calibration, Regression
from paranet_jax.files.marks import Mark
from paranet_jax.similarity.critic import expit

Signals = Mapping[str, float]

_STIFFNESS = 30.0
"""The penalty for moving a weight from where it was, for a signal of unit variance. So a few marks move it little."""
_OUTCOMES: dict[str, Callable[[Mark], bool | None]] = {
    "meaning": lambda mark: mark.meaning == "S",
    "grammar": lambda mark: mark.grammar == "G" if mark.meaning == "S" else None,
    "deep": lambda mark: mark.depth == 2 if mark.sound else None,
}
"""None where a mark says nothing. Grammar is judged given the meaning, so that their product is P(sound)."""


def probabilities(calibration: Calibration, signals: Signals) -> dict[str, float]:
    known = {**signals, "intercept": 1}
    return {
        outcome: 0.5 + math.tanh(sum(map(mul, regression.values(), map(known.__getitem__, regression))) / 2) / 2
        for outcome, regression in calibration.items()
    }


def refitted(start: Calibration, signals: Sequence[Signals], marks: Sequence[Mark]) -> Calibration:
    """With a weight for each of these signals."""
    names = list(signals[0])
    table, fitted = np.array([[row[name] for name in names] for row in signals], float), {}
    for outcome, label in _OUTCOMES.items():
        labels = np.array(list(map(label, marks)), float)
        fitted[outcome] = _regression(start[outcome], names, table[~np.isnan(labels)], labels[~np.isnan(labels)])
    return fitted


def _regression(
    start: Regression, names: Sequence[str], table: Float[np.ndarray, "row signal"], labels: Float[np.ndarray, "row"]
) -> Regression:
    from scipy.optimize import minimize

    if not len(labels):
        return start
    before = np.array([start.get(name, 0) for name in names])
    offset, mean, spread = table @ before + start.get("intercept", 0), table.mean(axis=0), table.std(axis=0)
    spread[spread < 1e-6] = 1
    inputs = np.column_stack([np.ones(len(table)), (table - mean) / spread])
    stiffness = np.array([1, *[_STIFFNESS] * len(names)])

    def loss(change: Float[np.ndarray, "weight"]) -> tuple[float, Float[np.ndarray, "weight"]]:
        logits = offset + inputs @ change
        value = (np.logaddexp(0, logits) - labels * logits).sum() + stiffness @ change**2 / 2
        return value, inputs.T @ (expit(logits) - labels) + stiffness * change

    shift, *change = minimize(loss, np.zeros(len(stiffness)), jac=True, method="L-BFGS-B").x
    weights = [start.get("intercept", 0) + shift - change / spread @ mean, *(before + change / spread)]
    return dict(zip(["intercept", *names], np.round(weights, 4).tolist(), strict=True))
