"""Means with bootstrap intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_RESAMPLES = 2000


class Estimate(NamedTuple):
    """A mean, and the ends of its 95% percentile interval."""

    mean: float
    low: float
    high: float


def estimate(values: Sequence[float], weights: Sequence[float] | None = None) -> Estimate | None:
    """Sentences are resampled. With `weights`, it is the sum of the values over the sum of the weights."""
    table = np.array([values, np.ones(len(values)) if weights is None else weights], float)
    if not table[1].any():
        return None
    random = np.random.default_rng(0)
    sums = np.array([table[:, random.integers(len(values), size=len(values))].sum(axis=1) for _ in range(_RESAMPLES)])
    sums = sums[sums[:, 1] > 0]
    low, high = np.percentile(sums[:, 0] / sums[:, 1], [2.5, 97.5])
    return Estimate(float(table[0].sum() / table[1].sum()), float(low), float(high))
