"""Score how alike the two texts of each pair are in meaning."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from paranet_jax.cli.fitted import Saved
from paranet_jax.cli.jobs import model_settings, run_over
from paranet_jax.cli.options import add_model_arguments, job_from, model_overrides
from paranet_jax.cli.pair_layouts import PairKind
from paranet_jax.cli.pair_work import PairWork, by_windows
from paranet_jax.cli.pairs import Pair, Pairs, add_pair_arguments
from paranet_jax.cli.records import Record
from paranet_jax.cli.sink import tell
from paranet_jax.cli.systems import is_parastat, open_system
from paranet_jax.config import Config, resolve
from paranet_jax.job import MEASURES, PARASTAT_MEASURES, Job

if TYPE_CHECKING:
    from paranet_jax.evaluation.systems import System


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
        labelled, settings, load = (
            saved.description["threshold"] is not None,
            saved.settings,
            partial(_by_scorer, saved),
        )
    run_over(job, Pairs(options), load, settings, scores(labelled))


def scores(labelled: bool) -> PairKind:
    keys = ("score", "label") if labelled else ("score",)
    return PairKind("scores", keys, keys, lambda record: [record[key] for key in keys], lambda one: str(one["score"]))


def score_record(score: float, threshold: float | None) -> Record:
    return {"score": round(float(score), 4)} | ({} if threshold is None else {"label": bool(score >= threshold)})


def _by_measure(config: Config, overrides: dict[str, Any], measure: str, union: bool) -> PairWork:
    from paranet_jax.pivoting.pairs.measures import check_measure

    check_measure(measure, union)
    net = open_system(config, overrides)
    tell(f"signature {net.signature(measure=measure, union=union)}")
    return _scoring(net, partial(net.score, measure=measure, union=union), None)


def _by_scorer(saved: Saved) -> PairWork:
    scorer = saved.load()
    return _scoring(scorer.net, scorer.score, scorer.threshold)


def _scoring(net: "System", score: Callable[..., Iterable[float]], threshold: float | None) -> PairWork:
    def work(pairs: Sequence[Pair]) -> list[Record]:
        a, b = zip(*pairs, strict=True)
        return [score_record(value, threshold) for value in score(a, b, progress=False)]

    return by_windows(net, work)
