"""Paraphrase text."""

import re
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

from paranet_jax.cli.inputs import text_inputs
from paranet_jax.cli.models import Saved, model_settings, open_system
from paranet_jax.cli.options import (
    add_cache_argument,
    add_pivot_arguments,
    add_shared_arguments,
    job_from,
    model_overrides,
)
from paranet_jax.cli.outputs import Record, Schema, ranked_outputs
from paranet_jax.cli.runner import Work, run_job
from paranet_jax.config import DIVERSITY, MIN_SCORE, Config, Job
from paranet_jax.presets import resolve

if TYPE_CHECKING:
    from paranet_jax.paraphrasing.results import Paraphrases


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
        load, settings = partial(paraphraser, job, config, overrides), model_settings(config, overrides)
    else:
        saved = Saved(options, "reranker", "diversity min_score raw sample beam shortlist")
        load, settings = partial(_reranking, job, saved), saved.settings
    run_job(job, text_inputs(job, options.texts), load, settings, paraphrase_schema(job))


def paraphrase_schema(job: Job) -> Schema:
    return ranked_outputs(job, "paraphrases", "paraphrase", "score")


def paraphrase_arguments(job: Job) -> dict[str, Any]:
    """The job, as keyword arguments of `ParaNet.paraphrase`."""
    return {
        "diversity": job.diversity,
        "min_score": job.min_score,
        "keep": [*job.keep, *map(re.compile, job.keep_pattern)],
        "avoid": job.avoid,
        "raw": job.raw,
        "sampling": job.sampling if job.sample else None,
    }


def paraphraser(job: Job, config: Config, overrides: dict[str, Any]) -> Work[str]:
    system = open_system(config, overrides)
    return lambda texts: (
        _record(result, job) for result in system.iter_paraphrase(texts, job.n, **paraphrase_arguments(job))
    )


def _reranking(job: Job, saved: Saved) -> Work[str]:
    paraphrase = partial(saved.load().iter_paraphrase, n=job.n, keep=paraphrase_arguments(job)["keep"], avoid=job.avoid)
    return lambda texts: (_record(result, job) for result in paraphrase(texts))


def _record(result: "Paraphrases", job: Job) -> Record:
    paraphrases = [{"text": found.text, "score": round(found.score, 4)} for found in result]
    record: Record = {"source": result.source, "paraphrases": paraphrases, "warnings": result.warnings}
    if job.show_pivots:
        record["pivots"] = [asdict(pivot) | {"weight": round(pivot.weight, 6)} for pivot in result.pivots]
    return record
