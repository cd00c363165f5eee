"""Tables 2 to 5 and Figure 3 of Mallinson et al. 2017: gathering their figures, and laying them out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from paranet_jax.errors import ParaNetError
from paranet_jax.evaluation import published
from paranet_jax.evaluation.baselines import Baseline
from paranet_jax.evaluation.datasets import Rated, read_pit_gold, read_verdicts
from paranet_jax.evaluation.reports import markdown, sweep_picture
from paranet_jax.evaluation.rules import Answers, Rules
from paranet_jax.evaluation.similarity import Experiment, by_pivot_count, each_combination
from paranet_jax.evaluation.systems import System
from paranet_jax.pivoting.pairs.picture import picture_format

Report = dict[str, Any]


def of_outputs(gold: str, names: Sequence[str]) -> Report:
    """For files in PIT's format for submissions."""
    pairs, systems = read_pit_gold(gold), {}
    for name in names:
        verdicts = read_verdicts(name)
        if len(verdicts) != len(pairs):
            raise ParaNetError(f"{name} has {len(verdicts)} lines but {gold} has {len(pairs)}; give one for each pair")
        scores, labels = np.array([(own.rating, own.label) for own in verdicts]).T
        systems[name] = Rules("pit", pairs).figures(Answers(scores, labels == 1))
    return {"task": "pit", "pairs": len(pairs), "systems": systems}


def of_models(
    net: System, experiment: Experiment, baselines: Mapping[str, Baseline], tell: Callable[[str], None]
) -> Report:
    rules = Rules(experiment.task, experiment.test)

    def figures(systems: Mapping[str, Answers]) -> Report:
        return {name: rules.figures(answers) for name, answers in systems.items()}

    report: Report = {"task": experiment.task, "pairs": len(experiment.test), "training_pairs": len(experiment.train)}
    report["signature"] = net.signature(measure="pscore", union=True).partition("|")[2]
    report |= {"systems": figures(experiment.without_pivots(net, baselines)), "languages": {}, "paper": {}}
    metrics, report["for_czech"] = next(iter(report["systems"].values())), published.stand_in(net.languages)
    for own in each_combination(net):
        name = ",".join(own.languages)
        report["languages"][name] = figures(experiment.with_pivots(own))
        report["paper"][name] = {
            metric: published.fitted_figure(experiment.task, metric, own.languages, report["for_czech"])
            for metric in metrics
        }
        tell(f"measured {name}")
    return report


def of_sweep(net: System, task: str, pairs: Sequence[Rated], counts: Sequence[int]) -> Report:
    rules, report = Rules(task, pairs), dict[str, Any](pairs=len(pairs), languages={}, gains={})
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
        others = [[f"{name} (published)", value] for name, value in published.OTHERS[task, metric].items()]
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
