"""Compare a fitted reranker's iBLEU with that of the mixture's first hypothesis."""

import json
from argparse import ArgumentParser, Namespace
from itertools import chain
from pathlib import Path

import paranet_jax
from paranet_jax.cli.commands.evaluate.shared import (
    add_example_arguments,
    by_file,
    read_files,
)
from paranet_jax.cli.options import (
    add_running_arguments,
    model_overrides,
)

_RERANKER_COLUMNS = {
    "copy": "Copy",
    "first": "First hypothesis",
    "recased": "Recased",
    "reranked": "Reranked",
    "gain": "Gain",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("reranker", metavar="DIR", help="what `paranet fit --reranker` saved")
    parser.add_argument("--compare", metavar="M", help="add the first paraphrases of this preset or config")
    add_example_arguments(parser)
    add_running_arguments(parser.add_argument)


def run(options: Namespace) -> None:
    from paranet_jax.evaluation.generation import measure_reranker, summarise_reranker
    from paranet_jax.evaluation.reports import as_json, markdown

    files = read_files(options)
    reranker = paranet_jax.Reranker.load(options.reranker, **model_overrides(options))
    other = paranet_jax.ParaNet.load(options.compare, **model_overrides(options)) if options.compare else None
    columns = _RERANKER_COLUMNS | ({"compared": options.compare} if other else {})
    rows = measure_reranker(reranker, list(chain(*files.values())), other)
    parts = by_file(files)
    summary = {name: summarise_reranker(rows[part]) for name, part in parts.items()}
    if options.format == "json":
        print(json.dumps({"signature": reranker.signature, "summary": as_json(summary), "sentences": rows}))
        return
    cells = [[Path(name).name, str(len(rows[part])), *map(summary[name].get, columns)] for name, part in parts.items()]
    table = markdown(["File", "Sentences", *columns.values()], cells)
    print(f"## iBLEU\n\n`{reranker.signature}`\n\n{table}", end="")
    print("The paper has 0.291 to 0.299, on other sentences with more references.")
