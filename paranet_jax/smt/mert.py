"""Minimum error rate training (Och 2003), for a gain that is a mean over sentences."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

FeatureWeights = Float[np.ndarray, "feature"]

_RESTARTS = 4
_LEAST_GAIN = 1e-4


class Choices(NamedTuple):
    """One sentence's candidates."""

    features: Float[np.ndarray, "candidate feature"]
    gains: Float[np.ndarray, "candidate"]


def mean_gain(lists: Sequence[Choices], weights: FeatureWeights) -> float:
    return float(np.mean([gains[np.argmax(features @ weights)] for features, gains in lists]))


def mert(lists: Sequence[Choices], start: FeatureWeights, seed: int = 0) -> FeatureWeights:
    """The best of several climbs, along each feature and along random directions. It is no worse than `start`."""
    random = np.random.default_rng(seed)
    scales = 1 / np.maximum(np.mean([features.std(axis=0) for features, _ in lists], axis=0), 1e-3)

    def climb(weights: FeatureWeights) -> tuple[float, FeatureWeights]:
        gain, before = mean_gain(lists, weights), -np.inf
        while gain - before > _LEAST_GAIN:
            before = gain
            for direction in np.vstack([np.eye(len(start)), random.normal(size=(len(start),) * 2)]) * scales:
                moved = weights + best_step(lists, weights, direction) * direction
                if (found := mean_gain(lists, moved)) > gain:
                    gain, weights = found, moved / np.abs(moved).sum()
        return gain, weights

    starts = [start, *(random.normal(size=(_RESTARTS, len(start))) * scales)]
    return max(map(climb, starts), key=lambda climbed: climbed[0])[1]


def best_step(lists: Sequence[Choices], weights: FeatureWeights, direction: FeatureWeights) -> float:
    """Exact: along the line, a sentence's best candidate changes only at the corners of an upper envelope."""
    corners, changes = [], []
    for features, gains in lists:
        heights, slopes = features @ weights, features @ direction
        top = np.lexsort((-heights, slopes))[0]
        while len(steeper := np.flatnonzero(slopes > slopes[top] + 1e-12)):
            crossings = (heights[top] - heights[steeper]) / (slopes[steeper] - slopes[top])
            following = steeper[crossings.argmin()]
            corners.append(crossings.min())
            changes.append(gains[following] - gains[top])
            top = following
    if not corners:
        return 0.0
    places, numbers = np.unique(np.round(corners, 9), return_inverse=True)
    middles = [places[0] - 1, *(places[1:] + places[:-1]) / 2, places[-1] + 1]
    return float(middles[np.argmax([0, *np.cumsum(np.bincount(numbers, changes))])])
