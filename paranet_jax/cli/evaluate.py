"""Measure quality on data with references."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from paranet_jax.config import DTYPES, Config, resolve
from paranet_jax.errors import ParaNetError, require_count

if TYPE_CHECKING:
    from paranet_jax.evaluation.generation import Output

_GENERATION = "Judge paraphrases beside copying and a single round trip."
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
    tasks = parser.add_subparsers(title="tasks", metavar="TASK", required=True)
    add = tasks.add_parser("generation", help=_GENERATION, description=_GENERATION, allow_abbrev=False).add_argument
    add("files", nargs="+", metavar="FILE", help="a source and its references on each line, separated by tabs")
    add("--model", action="append", metavar="M", help="as for paraphrase; repeat it to compare several")
    add("--diversity", type=float, metavar="D", help="as for paraphrase")
    add("--dtype", choices=DTYPES, help="as for paraphrase")
    add("--sentences", type=int, metavar="N", help="use N evenly spaced lines of each file (default: all)")
    add("--judge", default="facebook/bart-large-mnli", metavar="M", help="an entailment model (default: %(default)s)")
    add("--judge-dtype", choices=("float32", "bfloat16"), default="float32", help="default: float32")
    add("--no-judge", dest="judge", action="store_const", const="", help="report only the BLEU figures")
    add("--format", choices=("text", "json"), default="text", help="json adds each sentence's output and figures")


def run(options: Namespace) -> None:
    from paranet_jax.evaluation import generation
    from paranet_jax.evaluation.judge import Judge

    if options.sentences is not None:
        require_count("--sentences", options.sentences)
    configs = {name: _configured(resolve(name), options) for name in options.model or ["default"]}
    files = {name: generation.read_examples(name, options.sentences) for name in options.files}
    faithful = Judge(options.judge, options.judge_dtype).faithful if options.judge else None

    examples = [example for own in files.values() for example in own]
    systems = {}
    for name, outputs in _systems(configs, [example.source for example in examples]):
        systems[name] = generation.measure(examples, outputs, faithful)
        print(f"paranet: measured {name}", file=sys.stderr)

    parts, start = {}, 0
    for name, own in files.items():
        parts[name], start = slice(start, start + len(own)), start + len(own)
    if len(files) > 1:
        parts["All files"] = slice(0, start)
    report = {
        name: generation.summarise({k: rows[part] for k, rows in systems.items()}) for name, part in parts.items()
    }
    if options.format == "json":
        print(json.dumps({"summary": _as_dicts(report), "sentences": systems}))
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
    from paranet_jax.pivoting.paranet import ParaNet
    from paranet_jax.pivoting.routes import Routes

    yield "copy", [[Output(source)] for source in sources]
    for number, (name, config) in enumerate(configs.items()):
        routes = Routes.load(config, None)
        for code in config.routes() if number == 0 else ():
            yield f"{ROUND_TRIP}, {code}", [[Output(text)] if text else [] for text in routes.round_trip(sources, code)]
        results = ParaNet(config, routes).iter_paraphrase(sources, config.job.n, **choices(config.job))
        yield name, [[Output(one.text, one.score) for one in own] for own in results]


def _as_dicts(value: Any) -> Any:
    return {key: _as_dicts(own) for key, own in value.items()} if isinstance(value, dict) else value and value._asdict()


def _table(summary: Mapping[str, Mapping[str, Any]], columns: Mapping[str, str]) -> str:
    """Markdown, from 0 to 100, with 95% intervals."""
    keys = [key for key in columns if any(key in own for own in summary.values())]
    rows = [["System", *(columns[key] for key in keys)], ["---"] * (len(keys) + 1)]
    for name, own in summary.items():
        if any(key in own for key in keys):
            cells = ("{:.1f} ({:.1f} to {:.1f})".format(*(100 * x for x in own[k])) if own[k] else "none" for k in keys)
            rows.append([name.replace("|", r"\|"), *cells])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) + "\n" if keys else ""
