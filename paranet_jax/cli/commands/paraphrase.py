"""Paraphrase text."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import paranet_jax
from paranet_jax.cli.inputs import text_inputs
from paranet_jax.cli.models import Saved, adapter_digests, critic_digests, is_parastat, model_settings, open_system
from paranet_jax.cli.options import (
    add_cache_argument,
    add_critic_argument,
    add_pivot_arguments,
    add_shared_arguments,
    job_from,
    model_overrides,
)
from paranet_jax.cli.outputs import Record, Schema, ranked_outputs, tell
from paranet_jax.cli.runner import Work, run_job
from paranet_jax.config import DIVERSITY, METHODS, MIN_SCORE, RELEASED, Config, Job
from paranet_jax.errors import ParaNetError
from paranet_jax.files.parts import stored_settings
from paranet_jax.presets import configured, method_of, resolve, rewriter_folder

if TYPE_CHECKING:
    from paranet_jax.paraphrasing.results import Paraphrase, Paraphrases


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-n", type=int, help="paraphrases for each input (default: 3)")
    add("--diversity", type=float, metavar="D", help=f"0 stays close, 1 rewords most (default: {DIVERSITY})")
    add("--min-score", type=float, metavar="S", help=f"drop paraphrases scored lower (default: {MIN_SCORE})")
    add_protection_arguments(add)
    add("--reorder", action="store_true", default=None, help="let the rewriter move spans, except %%s and tags")
    add("--unwrap", action="store_true", default=None, help="read hard-wrapped paragraphs whole, and wrap them again")
    add(
        "--method",
        choices=METHODS,
        help="default: auto, which rewrites unless a language, model or pivot option is given",
    )
    add("--rewriter", metavar="DIR", help="an adapter from `paranet adapt`, in place of the shipped one")
    add_critic_argument(add)
    add_pivot_arguments(add)
    add("--raw", action="store_true", default=None, help="the mixture's n-best list, unselected and unprotected")
    add("--show-pivots", action="store_true", default=None, help="add the pivots and their weights")
    add("--diff", action="store_true", default=None, help="show what changed, in colour on a terminal")
    add("--reranker", metavar="DIR", help="order the mixture's list by what `paranet fit --reranker` saved")
    add_cache_argument(add)
    add_shared_arguments(parser)


def add_protection_arguments(add: Callable[..., object]) -> None:
    add("--keep", action="append", metavar="TEXT", help="never change this text; may be repeated")
    add("--keep-pattern", action="append", metavar="REGEX", help="never change what this matches; may be repeated")
    add("--avoid", action="append", metavar="WORD", help="never write this word or phrase; may be repeated")


def run(options: Namespace) -> None:
    config, overrides = resolve(options.model or "default"), model_overrides(options)
    job = job_from(options, config.job)
    if options.reranker is None:
        load, settings = paraphraser(replace(config, job=job), overrides, begun_method(job))
    else:
        saved = Saved(
            options, "reranker", "diversity min_score raw reorder method rewriter critic sample beam shortlist"
        )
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
        "reorder": job.reorder,
        "unwrap": job.unwrap,
        "raw": job.raw,
        "sampling": job.sampling if job.sample else None,
    }


def begun_method(job: Job) -> str:
    """That of the run which is to be resumed, if there is one."""
    stored = stored_settings(job.output) if job.resume else None
    return "" if stored is None else stored.get("method", RELEASED.method)


def paraphraser(
    config: Config, overrides: Mapping[str, Any], begun: str
) -> tuple[Callable[[], Work[str]], dict[str, Any]]:
    """What loads the models, and the settings for the journal. With "auto", a resumed run goes on as it was `begun`."""
    job, settings = config.job, model_settings(config, overrides)
    whole = config if is_parastat(config) else configured(config, **overrides)
    method = "pivot" if job.raw else begun if begun and whole.method == "auto" else method_of(whole)
    settings["method"] = method
    if method == "rewrite":
        settings["rewriter"] = asdict(whole.rewriter) | {
            "adapter": adapter_digests([rewriter_folder(whole)]).get("adapters", whole.rewriter.adapter)
        }
        settings["critic"] = critic_digests(whole)
    elif unused := [name for name in ("critic", "rewriter") if name in overrides]:
        raise ParaNetError(f"--{unused[0]} does not apply to the pivot method or to --raw; leave it out")

    def load() -> Work[str]:
        system = open_system(config, {**overrides, "method": method})
        if method == "rewrite" and isinstance(system, paranet_jax.ParaNet) and system.rewriters:
            # A host that cannot load them must fail here, where the others hear of it.
            system.rewriters.load()
        if job.output and isinstance(system, paranet_jax.ParaNet):
            tell(f"signature {system.paraphrase_signature(n=job.n, **paraphrase_arguments(job))}")
        return lambda texts: (
            _record(result, job) for result in system.iter_paraphrase(texts, job.n, **paraphrase_arguments(job))
        )

    return load, settings


def _reranking(job: Job, saved: Saved) -> Work[str]:
    from paranet_jax.paraphrasing.pipeline import whole_paragraphs

    paraphrase = partial(saved.load().iter_paraphrase, n=job.n, keep=paraphrase_arguments(job)["keep"], avoid=job.avoid)
    results = partial(whole_paragraphs, paraphrase) if job.unwrap else paraphrase
    return lambda texts: (_record(result, job) for result in results(texts))


def _record(result: "Paraphrases", job: Job) -> Record:
    def described(found: "Paraphrase") -> Record:
        figures = {name: getattr(found, name) for name in ("score", "meaning", "grammar")}
        rounded = {name: round(value, 4) for name, value in figures.items() if value is not None}
        changes = {"changes": [change._asdict() for change in found.changes]} if job.diff else {}
        return {"text": found.text} | rounded | changes

    record: Record = {"source": result.source, "paraphrases": list(map(described, result)), "warnings": result.warnings}
    if job.show_pivots:
        record["pivots"] = [asdict(pivot) | {"weight": round(pivot.weight, 6)} for pivot in result.pivots]
    return record
