"""How well scores agree with ratings and labels. A label is 1, 0, or NaN if it is left out."""

import numpy as np
from jaxtyping import Bool, Float
from scipy.stats import rankdata

PairValues = Float[np.ndarray, "pair"]


def pearson(scores: PairValues, ratings: PairValues) -> float:
    """0 if either is constant."""
    return float(np.corrcoef(scores, ratings)[0, 1]) if np.ptp(scores) and np.ptp(ratings) else 0.0


def spearman(scores: PairValues, ratings: PairValues) -> float:
    return pearson(rankdata(scores), rankdata(ratings))


def f1(guesses: Bool[np.ndarray, "pair"], labels: PairValues) -> float:
    """Of the yes class."""
    return float(2 * np.sum(guesses & (labels == 1)) / max(1, np.sum(guesses & (labels >= 0)) + np.sum(labels == 1)))


def best_threshold(scores: PairValues, labels: PairValues) -> float:
    """The one with the highest F1, halfway between two scores."""
    levels, level_of = np.unique(scores[labels >= 0], return_inverse=True)
    guessed, right = (np.bincount(level_of, own)[::-1].cumsum()[::-1] for own in (None, labels[labels >= 0]))
    best = np.argmax(right / (guessed + right[0]))
    return float(levels[max(0, best - 1) : best + 1].mean())
