"""Paraphrase English sentences."""

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any

import paranet_jax
from paranet_jax.cli.jobs import Work, run_job
from paranet_jax.cli.options import add_shared_arguments, job_from
from paranet_jax.cli.records import paraphrase_record
from paranet_jax.config import Config, resolve
from paranet_jax.job import Job


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-n", type=int, help="paraphrases for each input (default: 3)")
    parser.add_argument(
        "--model", default="default", metavar="M", help="a preset, a config file, or a T5 folder or hub name"
    )
    parser.add_argument("--languages", metavar="fr,de", help="pivot languages (default: fr,de,ro)")
    parser.add_argument("--pivots", type=int, metavar="K", help="pivots in each language (default: 2)")
    parser.add_argument(
        "--pivot-mass", type=float, metavar="P", help="keep only the likeliest pivots that hold this share"
    )
    parser.add_argument(
        "--raw", action="store_true", default=None, help="the mixture's n-best list, with copies and repeats"
    )
    parser.add_argument("--show-pivots", action="store_true", default=None, help="add the pivots and their weights")
    add_shared_arguments(parser)


def run(options: Namespace) -> None:
    config = resolve(options.model)
    job = job_from(options, config.job)
    names = ("languages", "pivots", "pivot_mass", "beam", "dtype", "batch_tokens")
    run_job(
        job,
        options.texts,
        partial(paraphraser, job, config, {name: getattr(options, name) for name in names}),
    )


def paraphraser(job: Job, config: Config, overrides: dict[str, Any]) -> Work:
    net = paranet_jax.ParaNet.load(config, **overrides)
    sampling = job.sampling if job.sample else None
    return lambda texts: (
        paraphrase_record(result, job.show_pivots)
        for result in net.iter_paraphrase(texts, job.n, raw=job.raw, sampling=sampling)
    )
