"""Judge paraphrases beside copying and a single round trip."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

from paranet_jax.cli.commands.evaluate.shared import (
    add_example_arguments,
    by_file,
    read_files,
)
from paranet_jax.cli.commands.paraphrase import paraphrase_arguments
from paranet_jax.cli.models import open_system
from paranet_jax.cli.outputs import tell
from paranet_jax.config import DTYPES, METHODS, Config
from paranet_jax.errors import ParaNetError
from paranet_jax.presets import resolve
from paranet_jax.remote import local, require_local

if TYPE_CHECKING:
    from paranet_jax.evaluation.generation import SystemOutput
    from paranet_jax.evaluation.sheets import SystemRun
    from paranet_jax.smt.parastat import System

_GENERATION_TABLES = (
    {"usable": "Usable", "faithful": "Faithful", "reworded": "Reworded", "ibleu": "iBLEU", "self_bleu": "Self-BLEU"},
    {
        "usable_gain": "Usable, over the best round trip",
        "ibleu_gain": "iBLEU, over the best round trip",
        "has_trusted": "Sentences with a score of 0.8 or more",
        "trusted_faithful": "Such outputs that are faithful",
    },
)
_MARKS_TABLES = (
    {
        "good": "Good",
        "deep": "Deep",
        "wrong": "Wrong",
        "bad_grammar": "Bad grammar",
        "no_output": "No output",
        "ibleu": "iBLEU",
        "self_bleu": "Self-BLEU",
    },
    {"trusted": "First outputs scored 0.8 or more", "trusted_sound": "Such outputs that are sound", "counts": "Count"},
)
_JUDGE = "facebook/bart-large-mnli"


def add_arguments(parser: ArgumentParser) -> None:
    add_example_arguments(parser, "*")
    parser.set_defaults(usage_error=parser.error)
    add = parser.add_argument
    add("--model", action="append", metavar="M", help="as for paraphrase; repeat it to compare several")
    add("--method", choices=METHODS, help="as for paraphrase")
    add("--diversity", type=float, metavar="D", help="as for paraphrase")
    add("--dtype", choices=DTYPES, help="as for paraphrase")
    add("--judge", default=_JUDGE, metavar="M", help="an entailment model (default: %(default)s)")
    add("--judge-dtype", choices=("float32", "bfloat16"), default="float32", help="default: float32")
    add("--no-judge", dest="judge", action="store_const", const="", help="report only the BLEU figures")
    add = parser.add_argument_group("evaluation by reading").add_mutually_exclusive_group().add_argument
    add("--sheets", metavar="DIR", help="write blind sheets to mark, with no judge; FILE needs no references")
    add("--marks", metavar="DIR", help="report the marks given to those sheets; takes no FILE and no models")


def run(options: Namespace) -> None:
    if options.marks is not None:
        _report_marks(options)
    elif not options.files:
        options.usage_error("the following arguments are required: FILE")
    elif options.sheets is not None:
        _write_sheets(options)
    else:
        _judge_generation(options)


def _judge_generation(options: Namespace) -> None:
    from paranet_jax.evaluation import generation
    from paranet_jax.evaluation.baselines import Judge
    from paranet_jax.evaluation.reports import as_json

    configs = _configs(options)
    files = read_files(options)
    faithful = Judge(options.judge, options.judge_dtype).faithful if options.judge else None

    examples = list(chain(*files.values()))
    systems = {}
    for name, outputs in _systems(configs, [example.source for example in examples]):
        systems[name] = generation.measure(examples, outputs, faithful)
        tell(f"measured {name}")

    parts = by_file(files)
    report = {
        name: generation.summarise({k: rows[part] for k, rows in systems.items()}) for name, part in parts.items()
    }
    if options.format == "json":
        print(json.dumps({"summary": as_json(report), "sentences": systems}))
        return
    for name, part in parts.items():
        print(f"## {Path(name).name}: {part.stop - part.start} sentences\n")
        for columns in _GENERATION_TABLES:
            print(_table(report[name], columns), end="")


def _write_sheets(options: Namespace) -> None:
    from paranet_jax.evaluation import sheets

    if options.judge not in (_JUDGE, ""):
        raise ParaNetError("--sheets uses no entailment judge; leave out --judge")
    require_local(options.sheets, "The sheets")
    folder = Path(options.sheets).expanduser()
    sheets.require_unused(folder)
    configs, files = _configs(options), read_files(options, need_references=False)
    sources = [example.source for example in chain(*files.values())]
    key = sheets.write_sheets(folder, files, dict(_timed_systems(configs, sources)))
    candidates = sheets.candidate_sheets(key)
    counts = {"sources": len(sources), "candidates": len(candidates), "sheets": len(set(candidates.values()))}
    if options.format == "json":
        print(json.dumps(counts | {"systems": key["systems"]}))
    else:
        print(_speed_table(key["systems"]), end="")
    tell(f"wrote {folder} ({', '.join(f'{name}: {count:,}' for name, count in counts.items())}); see its README.txt")


def _timed_systems(configs: Mapping[str, Config], sources: Sequence[str]) -> Iterator[tuple[str, "SystemRun"]]:
    """Reading is slow, so there is no copy, and only the first config's first round trip."""
    from paranet_jax.evaluation.generation import ROUND_TRIP
    from paranet_jax.evaluation.sheets import SystemRun

    for number, (name, config) in enumerate(configs.items()):
        system = open_system(config, {})
        makers = {
            f"{ROUND_TRIP}, {code}": partial(_round_trips, system, sources, code)
            for code in (system.languages[:1] if number == 0 else ())
        }
        makers[name] = partial(_paraphrases, system, sources, config)
        for title, make in makers.items():
            start = perf_counter()
            outputs = make()
            yield title, SystemRun(outputs, perf_counter() - start)
            tell(f"ran {title}")


def _report_marks(options: Namespace) -> None:
    from paranet_jax.evaluation import sheets
    from paranet_jax.evaluation.reports import as_json

    given = {
        f"--{name}": getattr(options, name) is not None
        for name in ("model", "method", "sentences", "diversity", "dtype")
    }
    given |= {"FILE": bool(options.files), "--judge": options.judge not in (_JUDGE, "")}
    if unused := [name for name in given if given[name]]:
        raise ParaNetError(f"--marks reads all it needs from its folder; leave out {', '.join(unused)}")
    folder = local(options.marks)
    key = sheets.read_key(folder)
    rows = sheets.marked_rows(key, sheets.read_marks(folder, key))
    report = sheets.summarise_marks(rows)
    if options.format == "json":
        print(json.dumps({"summary": as_json(report), "systems": key["systems"], "sentences": rows}))
        return
    names_differ = len({Path(name).name for name in report}) == len(report)
    for name, summary in report.items():
        sizes = next(iter(summary.values()))
        referenced = (
            "" if sizes["with_references"] == sizes["sentences"] else f", {sizes['with_references']} with references"
        )
        print(f"## {Path(name).name if names_differ else name}: {sizes['sentences']} sentences{referenced}\n")
        for figures in summary.values():
            if "trusted" in figures:
                figures["counts"] = f"{figures['trusted_sound_count']} of {figures['trusted_count']}"
        for columns in _MARKS_TABLES:
            print(_table(summary, columns), end="")
    print(f"## Speed\n\n{_speed_table(key['systems'])}", end="")


def _speed_table(systems: Mapping[str, Mapping[str, float]]) -> str:
    from paranet_jax.evaluation.reports import markdown

    rows = [[name, speed["lines_per_second"]] for name, speed in systems.items()]
    return markdown(["System", "Lines/s, including compiling"], rows, "{:.2f}")


def _configs(options: Namespace) -> dict[str, Config]:
    return {name: _configured(resolve(name), options) for name in options.model or ["default"]}


def _configured(config: Config, options: Namespace) -> Config:
    if config.job.raw or config.job.sample:
        raise ParaNetError("job.raw and job.sample cannot be evaluated; turn them off in the config")
    job = config.job if options.diversity is None else replace(config.job, diversity=options.diversity)
    return replace(config, job=job, method=options.method or config.method, dtype=options.dtype or config.dtype)


def _systems(configs: Mapping[str, Config], sources: Sequence[str]) -> Iterator[tuple[str, list[list["SystemOutput"]]]]:
    """The round trips use the first config's models."""
    from paranet_jax.evaluation.generation import ROUND_TRIP, SystemOutput

    yield "copy", [[SystemOutput(source)] for source in sources]
    for number, (name, config) in enumerate(configs.items()):
        system = open_system(config, {})
        for code in system.languages if number == 0 else ():
            yield f"{ROUND_TRIP}, {code}", _round_trips(system, sources, code)
        yield name, _paraphrases(system, sources, config)


def _round_trips(system: "System", sources: Sequence[str], language: str) -> list[list["SystemOutput"]]:
    from paranet_jax.evaluation.generation import SystemOutput

    return [[SystemOutput(text)] if text else [] for text in system.round_trip(sources, language)]


def _paraphrases(system: "System", sources: Sequence[str], config: Config) -> list[list["SystemOutput"]]:
    from paranet_jax.evaluation.generation import SystemOutput

    results = system.iter_paraphrase(sources, config.job.n, **paraphrase_arguments(config.job))
    return [[SystemOutput(found.text, found.score) for found in result] for result in results]


def _table(summary: Mapping[str, Mapping[str, Any]], columns: Mapping[str, str]) -> str:
    """In Markdown, with each figure from 0 to 100."""
    from paranet_jax.evaluation.reports import markdown

    keys = [key for key in columns if any(key in row for row in summary.values())]
    rows = [[name, *map(row.get, keys)] for name, row in summary.items() if any(key in row for key in keys)]
    return markdown(["System", *map(columns.__getitem__, keys)], rows, "{:.1f}", 100) if keys else ""
