"""Score how alike the two texts of each pair are in meaning."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from paranet_jax.cli.inputs import pair_inputs
from paranet_jax.cli.models import Saved, is_parastat, model_settings, open_system
from paranet_jax.cli.options import add_model_arguments, add_pair_arguments, job_from, model_overrides
from paranet_jax.cli.outputs import Record, Schema, tell
from paranet_jax.cli.runner import Work, pair_work, run_job
from paranet_jax.config import MEASURES, PARASTAT_MEASURES, Config, Job
from paranet_jax.presets import resolve
from paranet_jax.text.words import Pair

if TYPE_CHECKING:
    from paranet_jax.smt.parastat import System


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--measure", choices=MEASURES, help=f"default: {MEASURES[0]}")
    add("--union", action="store_true", default=None, help=f"use both texts' pivots each way; not for {MEASURES[0]}")
    add("--scorer", metavar="DIR", help="use what `paranet fit` saved, with the models that it was fitted with")
    add_pair_arguments(parser)
    add_model_arguments(parser)


def run(options: Namespace) -> None:
    job, overrides = job_from(options, Job()), model_overrides(options)
    config = resolve(options.model or "default")
    if options.scorer is None:
        default = PARASTAT_MEASURES[0] if is_parastat(config) else MEASURES[0]
        measure, union, labelled = options.measure or default, bool(options.union), False
        settings = model_settings(config, overrides) | {"measure": measure, "union": union}
        load = partial(_by_measure, config, overrides, measure, union)
    else:
        saved = Saved(options, "scorer", "measure union")
        labelled, settings, load = saved.manifest["threshold"] is not None, saved.settings, partial(_by_scorer, saved)
    run_job(job, pair_inputs(options), load, settings, score_schema(labelled))


def score_schema(labelled: bool) -> Schema:
    keys = ("score", "label") if labelled else ("score",)
    return Schema(
        "scores", keys, keys, lambda record: [[record[key] for key in keys]], lambda record: [str(record["score"])]
    )


def score_record(score: float, threshold: float | None) -> Record:
    return {"score": round(float(score), 4)} | ({} if threshold is None else {"label": bool(score >= threshold)})


def _by_measure(config: Config, overrides: dict[str, Any], measure: str, union: bool) -> Work[Pair]:
    from paranet_jax.similarity.measures import check_measure

    check_measure(measure, union)
    net = open_system(config, overrides)
    tell(f"signature {net.signature(measure=measure, union=union)}")
    return _scoring(net, partial(net.score, measure=measure, union=union), None)


def _by_scorer(saved: Saved) -> Work[Pair]:
    scorer = saved.load()
    return _scoring(scorer.net, scorer.score, scorer.threshold)


def _scoring(net: "System", score: Callable[..., Iterable[float]], threshold: float | None) -> Work[Pair]:
    def work(pairs: Sequence[Pair]) -> list[Record]:
        a, b = zip(*pairs, strict=True)
        return [score_record(value, threshold) for value in score(a, b, progress=False)]

    return pair_work(net, work)
