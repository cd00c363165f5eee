"""Every scorer on a data set of rated pairs, beside Tables 2 to 5 and Figure 3 of Mallinson et al. 2017."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from jaxtyping import Float

from paranet_jax.config import MEASURES, PARASTAT_MEASURES, PIVOT_MEASURES
from paranet_jax.errors import ParaNetError
from paranet_jax.evaluation.baselines import Baseline
from paranet_jax.evaluation.datasets import Answers, OfficialMetrics, RatedPair, read_pit_gold, read_verdicts
from paranet_jax.evaluation.reports import markdown, sweep_picture
from paranet_jax.learned.features import feature_table
from paranet_jax.learned.regression import Regressor, best_threshold, fold_numbers
from paranet_jax.learned.scorer import LEAF, Scorer
from paranet_jax.paranet import ParaNet
from paranet_jax.similarity.measures import similarities
from paranet_jax.similarity.pairs import TOO_LONG, for_all
from paranet_jax.similarity.picture import picture_format
from paranet_jax.smt.parastat import System
from paranet_jax.text.words import Pair

Report = dict[str, Any]

PHRASES_IN_A_FOLD = 200
FITTED = "fitted"
_COMBINATIONS = ("fr", "de", "cs", "de,fr", "cs,de", "cs,fr", "cs,de,fr")
_PUBLISHED_FITTED = {
    ("ppdb", "Spearman"): (0.700, 0.710, 0.713, 0.722, 0.731, 0.724, 0.735),
    ("pit", "F1"): (0.624, 0.620, 0.622, 0.622, 0.615, 0.634, 0.620),
    ("pit", "Pearson"): (0.569, 0.571, 0.569, 0.569, 0.570, 0.568, 0.568),
    ("sts", "Pearson"): (0.682, 0.678, 0.688, 0.684, 0.687, 0.690, 0.689),
}
_PUBLISHED_OTHERS = {
    ("ppdb", "Spearman"): {"ParaNet's best Eq. 7, not fitted": 0.53, "PPDB, not fitted": 0.41, "PPDB 2.0": 0.713},
    ("pit", "F1"): {"ASOBEK": 0.674, "MITRE": 0.667},
    ("pit", "Pearson"): {"ASOBEK": 0.475, "MITRE": 0.619},
    ("sts", "Pearson"): {"Tokencos": 0.587, "DLS@CU": 0.801},
}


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
        scores |= {name: baseline(pairs) for name, baseline in baselines.items()}
        return {name: self._answers(values) for name, values in scores.items()}

    def with_pivots(self, net: System) -> dict[str, Answers]:
        """The measures use the union of both texts' pivots, as the paper's features do."""
        if not isinstance(net, ParaNet):
            a, b = zip(*self._scored(), strict=True)
            return {name: self._answers(net.score(a, b, measure=name, union=True)) for name in PARASTAT_MEASURES}
        fitted, routes = {FITTED: self._fitted(net)} if self.fits else {}, net.routes
        # With attention, these are the token log-probabilities that the features left in the cache.
        work = partial(similarities, routes, measures=PIVOT_MEASURES, union=True, attend=self.fits)
        columns = for_all(routes, self._scored(), work, True).T
        return dict(zip(PIVOT_MEASURES, map(self._answers, columns), strict=True)) | fitted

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
        known: dict[str, Any] = {"labels": labels, "groups": groups} if self.task == "pit" else {}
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


def stand_in(languages: Sequence[str]) -> str | None:
    """The one language that takes the place of Czech, if there is one."""
    others = [code for code in languages if code not in ("fr", "de")]
    return others[0] if len(others) == 1 and others != ["cs"] else None


def published_figure(task: str, metric: str, languages: Sequence[str], for_czech: str | None) -> float | None:
    key = ",".join(sorted("cs" if code == for_czech else code for code in languages))
    return dict(zip(_COMBINATIONS, _PUBLISHED_FITTED[task, metric], strict=True)).get(key)


def of_outputs(gold: str, names: Sequence[str]) -> Report:
    """For files in PIT's format for submissions."""
    pairs, systems = read_pit_gold(gold), {}
    for name in names:
        verdicts = read_verdicts(name)
        if len(verdicts) != len(pairs):
            raise ParaNetError(f"{name} has {len(verdicts)} lines but {gold} has {len(pairs)}; give one for each pair")
        scores, labels = np.array([(verdict.rating, verdict.label) for verdict in verdicts]).T
        systems[name] = OfficialMetrics("pit", pairs).figures(Answers(scores, labels == 1))
    return {"task": "pit", "pairs": len(pairs), "systems": systems}


def of_models(
    net: System, experiment: Experiment, baselines: Mapping[str, Baseline], tell: Callable[[str], None]
) -> Report:
    rules = OfficialMetrics(experiment.task, experiment.test)

    def figures(systems: Mapping[str, Answers]) -> Report:
        return {name: rules.figures(answers) for name, answers in systems.items()}

    report: Report = {"task": experiment.task, "pairs": len(experiment.test), "training_pairs": len(experiment.train)}
    report["signature"] = net.signature(measure="pscore", union=True).partition("|")[2]
    report |= {"systems": figures(experiment.without_pivots(net, baselines)), "languages": {}, "paper": {}}
    metrics, report["for_czech"] = next(iter(report["systems"].values())), stand_in(net.languages)
    for system in each_combination(net):
        name = ",".join(system.languages)
        report["languages"][name] = figures(experiment.with_pivots(system))
        report["paper"][name] = {
            metric: published_figure(experiment.task, metric, system.languages, report["for_czech"])
            for metric in metrics
        }
        tell(f"measured {name}")
    return report


def of_sweep(net: System, task: str, pairs: Sequence[RatedPair], counts: Sequence[int]) -> Report:
    rules, report = OfficialMetrics(task, pairs), dict[str, Any](pairs=len(pairs), languages={}, gains={})
    for system in each_combination(net):
        name, answers = ",".join(system.languages), by_pivot_count(system, pairs, counts)
        report["languages"][name] = {count: rules.figures(answers[count])[rules.metric] for count in counts}
        report["gains"][name] = rules.gain(answers[counts[-1]], answers[counts[0]])
    return report | {"metric": rules.metric}


def as_markdown(report: Report) -> str:
    return "".join(_blocks(report))


def _blocks(report: Report) -> Iterator[str]:
    task, systems, languages = report["task"], report["systems"], report.get("languages")
    fitted_to = f", fitted to {report['training_pairs']:,} others" if report.get("training_pairs") else ""
    for metric in next(iter(systems.values())):
        yield f"## {task.upper()}: {metric} on {report['pairs']:,} pairs{fitted_to}\n\n"
        if languages:
            rows = [
                [name, *(figures[metric] for figures in row.values()), report["paper"][name][metric]]
                for name, row in languages.items()
            ]
            yield markdown(["Languages", *next(iter(languages.values())), "paper's ParaNet, fitted"], rows)
        others = [[f"{name} (published)", value] for name, value in _PUBLISHED_OTHERS[task, metric].items()]
        yield markdown(["System", metric], [*([name, row[metric]] for name, row in systems.items()), *others])
    if sweep := report.get("sweep"):
        yield f"## By the number of pivots in each language: {sweep['metric']} on {sweep['pairs']:,} pairs\n\n"
        counts = list(map(str, next(iter(sweep["languages"].values()))))
        rows = [[name, *row.values(), sweep["gains"][name]] for name, row in sweep["languages"].items()]
        yield markdown(["Languages", *counts, f"{counts[-1]} over {counts[0]}"], rows)
    yield "In brackets are 95% bootstrap intervals."
    if report.get("for_czech"):
        yield f" The paper has cs in the place of {report['for_czech']}."
    if languages:
        yield f"\n\n`{report['signature']}`"


def as_picture(report: Report, name: str) -> bytes:
    return sweep_picture(report["sweep"]["languages"], report["sweep"]["metric"], picture_format(name))
