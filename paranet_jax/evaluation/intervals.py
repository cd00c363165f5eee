"""Figures with bootstrap intervals."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

_RESAMPLES = 2000

Strata = Sequence[Int[np.ndarray, "row"]]


class Estimate(NamedTuple):
    """A figure, and the ends of its 95% percentile interval."""

    mean: float
    low: float
    high: float


def estimate(values: Sequence[float], weights: Sequence[float] | None = None) -> Estimate | None:
    """Sentences are resampled. With `weights`, it is the sum of the values over the sum of the weights."""
    table = np.array([values, np.ones(len(values)) if weights is None else weights], float)
    if not table[1].any():
        return None

    def ratio(parts: Strata) -> float:
        total, weight = table[:, parts[0]].sum(axis=1)
        return total / weight if weight else np.nan

    return bootstrap(ratio, [np.arange(len(values))])


def bootstrap(figure: Callable[[Strata], float], parts: Strata) -> Estimate:
    """Each part's rows are resampled among themselves. A resample whose figure is NaN does not count."""
    random = np.random.default_rng(0)
    values = [figure([rows[random.integers(len(rows), size=len(rows))] for rows in parts]) for _ in range(_RESAMPLES)]
    return Estimate(float(figure(parts)), *np.nanpercentile(values, [2.5, 97.5]).tolist())
