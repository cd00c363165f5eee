"""Each data set's official figures."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from paranet_jax.evaluation.datasets import Rated
from paranet_jax.evaluation.intervals import Estimate, bootstrap
from paranet_jax.learned.agreement import f1, pearson, spearman

Rows = Int[np.ndarray, "row"]


class Answers(NamedTuple):
    """A system's, for each test pair."""

    scores: Float[np.ndarray, "pair"]
    guesses: Bool[np.ndarray, "pair"] | None = None


class Rules:
    def __init__(self, task: str, pairs: Sequence[Rated]) -> None:
        self._ratings, self._labels = np.array([(pair.rating, pair.label) for pair in pairs]).T
        self.metric, self._correlation = ("Spearman", spearman) if task == "ppdb" else ("Pearson", pearson)
        # STS correlates each file by itself, and weighs the files by their rated pairs.
        files = np.array([pair.group if task == "sts" else "" for pair in pairs])
        self._parts = [np.flatnonzero(files == name) for name in dict.fromkeys(files)]

    def figures(self, answers: Answers) -> dict[str, Estimate]:
        """F1 leaves out the debatable pairs. The correlation keeps them."""
        figures, guesses = {}, answers.guesses
        if guesses is not None:
            figures["F1"] = self._estimate(lambda rows: f1(guesses[rows], self._labels[rows]))
        return figures | {self.metric: self._estimate(lambda rows: self._correlated(answers, rows))}

    def gain(self, answers: Answers, over: Answers) -> Estimate:
        """In the correlation, paired."""
        return self._estimate(lambda rows: self._correlated(answers, rows) - self._correlated(over, rows))

    def _correlated(self, answers: Answers, rows: Rows) -> float:
        return self._correlation(answers.scores[rows], self._ratings[rows])

    def _estimate(self, figure: Callable[[Rows], float]) -> Estimate:
        return bootstrap(
            lambda parts: sum(figure(rows) * len(rows) for rows in parts) / len(self._ratings), self._parts
        )
