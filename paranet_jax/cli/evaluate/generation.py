"""Judge paraphrases beside copying and a single round trip."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from paranet_jax.cli.systems import open_system
from paranet_jax.config import DTYPES, Config, resolve
from paranet_jax.errors import ParaNetError, require_count

if TYPE_CHECKING:
    from paranet_jax.evaluation.generation import Example, Output

_TABLES = (
    {"usable": "Usable", "faithful": "Faithful", "reworded": "Reworded", "ibleu": "iBLEU", "self_bleu": "Self-BLEU"},
    {
        "usable_gain": "Usable, over the best round trip",
        "ibleu_gain": "iBLEU, over the best round trip",
        "has_trusted": "Sentences with a score of 0.8 or more",
        "trusted_faithful": "Such outputs that are faithful",
    },
)


def add_arguments(parser: ArgumentParser) -> None:
    add_example_arguments(parser)
    add = parser.add_argument
    add("--model", action="append", metavar="M", help="as for paraphrase; repeat it to compare several")
    add("--diversity", type=float, metavar="D", help="as for paraphrase")
    add("--dtype", choices=DTYPES, help="as for paraphrase")
    add("--judge", default="facebook/bart-large-mnli", metavar="M", help="an entailment model (default: %(default)s)")
    add("--judge-dtype", choices=("float32", "bfloat16"), default="float32", help="default: float32")
    add("--no-judge", dest="judge", action="store_const", const="", help="report only the BLEU figures")


def add_example_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="a source and its references on each line, separated by tabs")
    add("--sentences", type=int, metavar="N", help="use N evenly spaced lines of each file (default: all)")
    add("--format", choices=("text", "json"), default="text", help="json adds each sentence's results")


def read_files(options: Namespace) -> dict[str, list["Example"]]:
    from paranet_jax.evaluation.generation import read_examples

    if options.sentences is not None:
        require_count("--sentences", options.sentences)
    return {name: read_examples(name, options.sentences) for name in options.files}


def by_file(files: Mapping[str, Sequence["Example"]]) -> dict[str, slice]:
    """Where each file's examples are, among those of all."""
    parts, start = {}, 0
    for name, own in files.items():
        parts[name], start = slice(start, start + len(own)), start + len(own)
    return parts | ({"All files": slice(0, start)} if len(files) > 1 else {})


def run(options: Namespace) -> None:
    from paranet_jax.evaluation import generation
    from paranet_jax.evaluation.judge import Judge
    from paranet_jax.evaluation.reports import as_json

    configs = {name: _configured(resolve(name), options) for name in options.model or ["default"]}
    files = read_files(options)
    faithful = Judge(options.judge, options.judge_dtype).faithful if options.judge else None

    examples = [example for own in files.values() for example in own]
    systems = {}
    for name, outputs in _systems(configs, [example.source for example in examples]):
        systems[name] = generation.measure(examples, outputs, faithful)
        print(f"paranet: measured {name}", file=sys.stderr)

    parts = by_file(files)
    report = {
        name: generation.summarise({k: rows[part] for k, rows in systems.items()}) for name, part in parts.items()
    }
    if options.format == "json":
        print(json.dumps({"summary": as_json(report), "sentences": systems}))
        return
    for name, part in parts.items():
        print(f"## {Path(name).name}: {part.stop - part.start} sentences\n")
        for columns in _TABLES:
            print(_table(report[name], columns), end="")


def _configured(config: Config, options: Namespace) -> Config:
    if config.job.raw or config.job.sample:
        raise ParaNetError("job.raw and job.sample cannot be evaluated; turn them off in the config")
    job = config.job if options.diversity is None else replace(config.job, diversity=options.diversity)
    return replace(config, job=job, dtype=options.dtype or config.dtype)


def _systems(configs: Mapping[str, Config], sources: Sequence[str]) -> Iterator[tuple[str, list[list["Output"]]]]:
    """The round trips use the first config's models."""
    from paranet_jax.cli.paraphrase import choices
    from paranet_jax.evaluation.generation import ROUND_TRIP, Output
    from paranet_jax.evaluation.systems import round_trip

    yield "copy", [[Output(source)] for source in sources]
    for number, (name, config) in enumerate(configs.items()):
        system = open_system(config, {})
        for code in system.languages if number == 0 else ():
            yield f"{ROUND_TRIP}, {code}", [[Output(one)] if one else [] for one in round_trip(system, sources, code)]
        results = system.iter_paraphrase(sources, config.job.n, **choices(config.job))
        yield name, [[Output(one.text, one.score) for one in own] for own in results]


def _table(summary: Mapping[str, Mapping[str, Any]], columns: Mapping[str, str]) -> str:
    """From 0 to 100."""
    from paranet_jax.evaluation.reports import markdown

    keys = [key for key in columns if any(key in own for own in summary.values())]
    rows = [[name, *map(own.get, keys)] for name, own in summary.items() if any(key in own for key in keys)]
    return markdown(["System", *map(columns.__getitem__, keys)], rows, "{:.1f}", 100) if keys else ""
