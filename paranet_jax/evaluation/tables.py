"""Tables 2 to 5 and Figure 3 of Mallinson et al. 2017: our figures, laid out beside theirs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from paranet_jax.errors import ParaNetError
from paranet_jax.evaluation.baselines import Baseline
from paranet_jax.evaluation.datasets import Answers, OfficialMetrics, RatedPair, read_pit_gold, read_verdicts
from paranet_jax.evaluation.reports import markdown, sweep_picture
from paranet_jax.evaluation.similarity import Experiment, by_pivot_count, each_combination
from paranet_jax.similarity.picture import picture_format
from paranet_jax.smt.parastat import System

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
Report = dict[str, Any]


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
        scores, labels = np.array([(own.rating, own.label) for own in verdicts]).T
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
    for own in each_combination(net):
        name = ",".join(own.languages)
        report["languages"][name] = figures(experiment.with_pivots(own))
        report["paper"][name] = {
            metric: published_figure(experiment.task, metric, own.languages, report["for_czech"]) for metric in metrics
        }
        tell(f"measured {name}")
    return report


def of_sweep(net: System, task: str, pairs: Sequence[RatedPair], counts: Sequence[int]) -> Report:
    rules, report = OfficialMetrics(task, pairs), dict[str, Any](pairs=len(pairs), languages={}, gains={})
    for own in each_combination(net):
        name, answers = ",".join(own.languages), by_pivot_count(own, pairs, counts)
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
                [name, *(own[metric] for own in row.values()), report["paper"][name][metric]]
                for name, row in languages.items()
            ]
            yield markdown(["Languages", *next(iter(languages.values())), "paper's ParaNet, fitted"], rows)
        others = [[f"{name} (published)", value] for name, value in _PUBLISHED_OTHERS[task, metric].items()]
        yield markdown(["System", metric], [*([name, own[metric]] for name, own in systems.items()), *others])
    if sweep := report.get("sweep"):
        yield f"## By the number of pivots in each language: {sweep['metric']} on {sweep['pairs']:,} pairs\n\n"
        counts = list(map(str, next(iter(sweep["languages"].values()))))
        rows = [[name, *own.values(), sweep["gains"][name]] for name, own in sweep["languages"].items()]
        yield markdown(["Languages", *counts, f"{counts[-1]} over {counts[0]}"], rows)
    yield "In brackets are 95% bootstrap intervals."
    if report.get("for_czech"):
        yield f" The paper has cs in the place of {report['for_czech']}."
    if languages:
        yield f"\n\n`{report['signature']}`"


def as_picture(report: Report, name: str) -> bytes:
    return sweep_picture(report["sweep"]["languages"], report["sweep"]["metric"], picture_format(name))
