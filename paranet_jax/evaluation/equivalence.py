"""How well each measure tells whether two texts mean the same, on pairs that people labelled or rated."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.stats import rankdata

from paranet_jax.config import EQUIVALENCE, MEASURES
from paranet_jax.errors import ParaNetError
from paranet_jax.evaluation.baselines import Baseline
from paranet_jax.evaluation.datasets import RatedPair
from paranet_jax.evaluation.reports import Estimate, bootstrap, markdown
from paranet_jax.learned.regression import spearman
from paranet_jax.paranet import ParaNet
from paranet_jax.similarity.critic import critic_of
from paranet_jax.similarity.pairs import TOO_LONG, for_all

Values = Float[np.ndarray, "pair"]

UNTRAINED = "the critic's base model, untrained"


def auc(scores: Values, labels: Values) -> float:
    """The chance that a pair labelled 1 is scored above one labelled 0. NaN if either kind is missing."""
    yes, no = labels.sum(), (1 - labels).sum()
    return float((rankdata(scores) @ labels - yes * (yes + 1) / 2) / (yes * no)) if yes and no else np.nan


def metric_for(name: str, pairs: Sequence[RatedPair]) -> tuple[str, Callable[[Values, Values], float]]:
    if len(ratings := {pair.rating for pair in pairs}) < 2:
        raise ParaNetError(f"The pairs of {name} all have one label, or there are none; give both kinds")
    return ("AUC", auc) if ratings == {0, 1} else ("Spearman", spearman)


def of_files(
    net: ParaNet, files: Mapping[str, Sequence[RatedPair]], baselines: Mapping[str, Baseline]
) -> dict[str, Any]:
    for pair in (pair for pairs in files.values() for pair in pairs):
        if not (net.fits(pair.a) and net.fits(pair.b)):
            raise ParaNetError(f"{pair.place} has a text that {TOO_LONG}")
    report = {name: _of_pairs(net, name, pairs, baselines) for name, pairs in files.items()}
    return {"signature": net.signature(measure=EQUIVALENCE), "files": report}


def _of_pairs(net: ParaNet, name: str, rated: Sequence[RatedPair], baselines: Mapping[str, Baseline]) -> dict[str, Any]:
    (metric, figure), pairs = metric_for(name, rated), [(pair.a, pair.b) for pair in rated]
    ratings = np.array([pair.rating for pair in rated])
    scores = {measure: net.score(*zip(*pairs, strict=True), measure=measure) for measure in (EQUIVALENCE, MEASURES[0])}
    scores[UNTRAINED] = for_all(net.routes, pairs, critic_of(net.routes).entailment, True)
    scores |= {title: baseline(pairs) for title, baseline in baselines.items()}

    def estimate(values: Values) -> Estimate:
        return bootstrap(lambda parts: figure(values[parts[0]], ratings[parts[0]]), [np.arange(len(pairs))])

    return {"pairs": len(pairs), "metric": metric, "systems": {title: estimate(scores[title]) for title in scores}}


def as_markdown(report: Mapping[str, Any]) -> str:
    files = report["files"]
    header = [f"{Path(name).name}: {part['metric']} on {part['pairs']:,} pairs" for name, part in files.items()]
    systems = next(iter(files.values()))["systems"]
    table = markdown(
        ["System", *header], [[name, *(part["systems"][name] for part in files.values())] for name in systems]
    )
    return f"{table}In brackets are 95% bootstrap intervals.\n\n`{report['signature']}`"
