"""Translate sentences with one model."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from functools import partial

import paranet_jax
from paranet_jax.cli.inputs import text_inputs
from paranet_jax.cli.models import adapter_digests
from paranet_jax.cli.options import add_shared_arguments, job_from
from paranet_jax.cli.outputs import Record, ranked_outputs
from paranet_jax.cli.runner import Work, run_job
from paranet_jax.config import DEFAULT_PROMPT, Job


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
    loading = {name: getattr(options, name) for name in ("model", "source", "target", "prompt", "shortlist", "dtype")}

    def load() -> Work[str]:
        translator = paranet_jax.Translator.load(**loading, batch_tokens=options.batch_tokens)
        sampling = job.sampling if job.sample else None
        translate = partial(translator.iter_translate, beam=options.beam, n=job.n, sampling=sampling)
        return lambda texts: map(_record, translate(texts))

    schema = ranked_outputs(job, "translations", "translation", "log_prob")
    run_job(
        job,
        text_inputs(job, options.texts),
        load,
        loading | {"beam": options.beam} | adapter_digests([options.model]),
        schema,
    )


def _record(result: "paranet_jax.Translations") -> Record:
    translations = [asdict(found) | {"log_prob": round(found.log_prob, 4)} for found in result]
    return {"source": result.source, "translations": translations, "warnings": result.warnings}
