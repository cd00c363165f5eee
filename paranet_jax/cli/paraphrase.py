"""Paraphrase text."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from paranet_jax.cli.fitted import Saved
from paranet_jax.cli.jobs import Work, model_settings, run_job
from paranet_jax.cli.options import (
    add_cache_argument,
    add_pivot_arguments,
    add_shared_arguments,
    job_from,
    model_overrides,
)
from paranet_jax.cli.records import paraphrase_record
from paranet_jax.cli.systems import open_system
from paranet_jax.config import Config, resolve
from paranet_jax.job import DIVERSITY, MIN_SCORE, Job


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-n", type=int, help="paraphrases for each input (default: 3)")
    add("--diversity", type=float, metavar="D", help=f"0 stays close, 1 rewords most (default: {DIVERSITY})")
    add("--min-score", type=float, metavar="S", help=f"drop paraphrases scored lower (default: {MIN_SCORE})")
    add("--keep", action="append", metavar="TEXT", help="never change this text; may be repeated")
    add("--keep-pattern", action="append", metavar="REGEX", help="never change what this matches; may be repeated")
    add("--avoid", action="append", metavar="WORD", help="never write this word or phrase; may be repeated")
    add_pivot_arguments(add)
    add("--raw", action="store_true", default=None, help="the mixture's n-best list, unselected and unprotected")
    add("--show-pivots", action="store_true", default=None, help="add the pivots and their weights")
    add("--reranker", metavar="DIR", help="order the mixture's list by what `paranet fit --reranker` saved")
    add_cache_argument(add)
    add_shared_arguments(parser)


def run(options: Namespace) -> None:
    config, overrides = resolve(options.model or "default"), model_overrides(options)
    job = job_from(options, config.job)
    if options.reranker is None:
        run_job(job, options.texts, partial(paraphraser, job, config, overrides), model_settings(config, overrides))
    else:
        saved = Saved(options, "reranker", "diversity min_score raw sample beam shortlist")
        run_job(job, options.texts, partial(_reranking, job, saved), saved.settings)


def choices(job: Job) -> dict[str, Any]:
    """The job, as keyword arguments of `ParaNet.paraphrase`."""
    return {
        "diversity": job.diversity,
        "min_score": job.min_score,
        "keep": [*job.keep, *map(re.compile, job.keep_pattern)],
        "avoid": job.avoid,
        "raw": job.raw,
        "sampling": job.sampling if job.sample else None,
    }


def paraphraser(job: Job, config: Config, overrides: dict[str, Any]) -> Work:
    net = open_system(config, overrides)
    return _recorded(job, partial(net.iter_paraphrase, n=job.n, **choices(job)))


def _reranking(job: Job, saved: Saved) -> Work:
    return _recorded(job, partial(saved.load().iter_paraphrase, n=job.n, keep=choices(job)["keep"], avoid=job.avoid))


def _recorded(job: Job, paraphrase: Callable[..., Iterable[Any]]) -> Work:
    return lambda texts: (paraphrase_record(result, job.show_pivots) for result in paraphrase(texts))
