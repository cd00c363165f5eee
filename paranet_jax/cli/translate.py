"""Translate sentences with one model."""

from argparse import ArgumentParser, Namespace

import paranet_jax
from paranet_jax.cli.jobs import Work, run_job
from paranet_jax.cli.layouts import TRANSLATIONS
from paranet_jax.cli.options import add_shared_arguments, job_from
from paranet_jax.cli.records import translation_record
from paranet_jax.config import DEFAULT_PROMPT
from paranet_jax.job import Job


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--model", required=True, metavar="M", help="a model folder, a hub name, or opus-mt")
    parser.add_argument("--from", dest="source", required=True, metavar="CODE", help="such as fr")
    parser.add_argument("--to", dest="target", required=True, metavar="CODE", help="such as en")
    parser.add_argument("--prompt", default=DEFAULT_PROMPT, help="put before each line (default: '%(default)s')")
    parser.add_argument("-n", type=int, help="translations for each input (default: 1)")
    add_shared_arguments(parser)
    parser.set_defaults(beam=4, dtype="auto")


def run(options: Namespace) -> None:
    job = job_from(options, Job(n=1))

    def load() -> Work:
        translator = paranet_jax.Translator.load(
            options.model,
            options.source,
            options.target,
            dtype=options.dtype,
            prompt=options.prompt,
            shortlist=options.shortlist,
            batch_tokens=options.batch_tokens,
        )
        sampling = job.sampling if job.sample else None
        return lambda texts: map(
            translation_record,
            translator.iter_translate(texts, beam=options.beam, n=job.n, sampling=sampling),
        )

    settings = {
        name: getattr(options, name) for name in ("model", "source", "target", "prompt", "beam", "shortlist", "dtype")
    }
    run_job(job, options.texts, load, settings, TRANSLATIONS)
