"""Running every scorer on a data set of rated pairs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from jaxtyping import Float

from paranet_jax.config import MEASURES, PARASTAT_MEASURES
from paranet_jax.errors import ParaNetError
from paranet_jax.evaluation.baselines import Baseline
from paranet_jax.evaluation.datasets import Answers, RatedPair
from paranet_jax.learned.agreement import best_threshold
from paranet_jax.learned.features import feature_table
from paranet_jax.learned.regression import Regressor, fold_numbers
from paranet_jax.learned.scorer import LEAF, Scorer
from paranet_jax.paranet import ParaNet
from paranet_jax.similarity.measures import similarities
from paranet_jax.similarity.pairs import TOO_LONG, for_all
from paranet_jax.smt.parastat import System
from paranet_jax.text.words import Pair

PHRASES_IN_A_FOLD = 200
FITTED = "fitted"


@dataclass(frozen=True)
class Experiment:
    task: str
    test: Sequence[RatedPair]
    train: Sequence[RatedPair]
    trees: int

    def __post_init__(self) -> None:
        if len({pair.rating for pair in self.test}) < 2:
            raise ParaNetError("The test pairs all have one rating, so nothing can correlate with it; give more pairs")
        if self.task == "pit" and self.train and not {0, 1} <= {pair.label for pair in self.train}:
            raise ParaNetError("The training pairs lack paraphrases, or lack others; give more pairs")

    @property
    def fits(self) -> bool:
        """PPDB is cross-validated."""
        return bool(self.train) or (self.task == "ppdb" and len({pair.group for pair in self.test}) > 1)

    def check(self, net: System) -> None:
        for pair in (*self.test, *self.train):
            if not (net.fits(pair.a) and net.fits(pair.b)):
                raise ParaNetError(f"{pair.place} has a text that {TOO_LONG}")

    def without_pivots(self, net: System, baselines: Mapping[str, Baseline]) -> dict[str, Answers]:
        pairs = self._scored()
        scores = {MEASURES[0]: net.score(*zip(*pairs, strict=True))} if isinstance(net, ParaNet) else {}
        scores |= {name: own(pairs) for name, own in baselines.items()}
        return {name: self._answers(own) for name, own in scores.items()}

    def with_pivots(self, net: System) -> dict[str, Answers]:
        """The measures use the union of both texts' pivots, as the paper's features do."""
        if not isinstance(net, ParaNet):
            a, b = zip(*self._scored(), strict=True)
            return {own: self._answers(net.score(a, b, measure=own, union=True)) for own in PARASTAT_MEASURES}
        fitted, routes = {FITTED: self._fitted(net)} if self.fits else {}, net.routes
        # With attention, they are the features' readings, which the cache has.
        work = partial(similarities, routes, measures=MEASURES[1:], union=True, attend=self.fits)
        columns = for_all(routes, self._scored(), work, True).T
        return dict(zip(MEASURES[1:], map(self._answers, columns), strict=True)) | fitted

    def _scored(self) -> list[Pair]:
        """PIT's training pairs set each system's threshold."""
        return _texts([*self.test, *(self.train if self.task == "pit" else ())])

    def _answers(self, scores: Float[np.ndarray, "pair"]) -> Answers:
        test, train = np.split(scores, [len(self.test)])
        if not len(train):
            return Answers(test)
        return Answers(test, test >= best_threshold(train, np.array([pair.label for pair in self.train])))

    def _fitted(self, net: ParaNet) -> Answers:
        if not self.train:
            return Answers(self._cross_validated(net))
        a, b, ratings, groups, _, labels = zip(*self.train, strict=True)
        known: dict[str, Any] = {}
        if self.task == "pit":
            known = {"labels": labels, "groups": groups}
        scorer = Scorer.fit(net, a, b, ratings, trees=self.trees, **known)
        scores = scorer.score(*zip(*_texts(self.test), strict=True))
        return Answers(scores, None if scorer.threshold is None else scores >= scorer.threshold)

    def _cross_validated(self, net: ParaNet) -> Float[np.ndarray, "pair"]:
        pairs, phrases = _texts(self.test), [pair.group for pair in self.test]
        table, ratings = feature_table(net.routes, pairs, True), np.array([pair.rating for pair in self.test])
        folds = fold_numbers(phrases, max(2, math.ceil(len(set(phrases)) / PHRASES_IN_A_FOLD)), 0)
        scores, (sources, paraphrases) = np.empty(len(pairs)), np.array(pairs).T
        for held in (folds == number for number in np.unique(folds)):
            # A phrase may also be another's paraphrase, and the features do not tell the sides apart.
            if not (kept := ~held & ~np.isin(paraphrases, sources[held])).any():
                raise ParaNetError("No pairs are left to fit to when some are held out; give more pairs")
            scores[held] = Regressor.fit(table[kept], ratings[kept], self.trees, 0, LEAF).predict(table[held])
        return scores


def each_combination(net: System) -> Iterator[System]:
    for size in range(1, len(net.languages) + 1):
        for codes in combinations(net.languages, size):
            yield net.varied(languages=",".join(codes))


def by_pivot_count(net: System, pairs: Sequence[RatedPair], counts: Sequence[int]) -> dict[int, Answers]:
    """Through each text's own pivots, so that a count of 1 is a single pivot in each language."""
    a, b = zip(*_texts(pairs), strict=True)
    measure = "token-mix" if isinstance(net, ParaNet) else "sentence-mix"
    return {count: Answers(net.varied(pivots=count).score(a, b, measure=measure)) for count in counts}


def _texts(pairs: Sequence[RatedPair]) -> list[Pair]:
    return [(pair.a, pair.b) for pair in pairs]
