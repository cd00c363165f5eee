"""Compare a fitted reranker's iBLEU with that of the mixture's first hypothesis."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

import paranet_jax
from paranet_jax.cli.evaluate.generation import add_example_arguments, by_file, read_files
from paranet_jax.cli.options import add_running_arguments, model_overrides

_COLUMNS = {"copy": "Copy", "first": "First hypothesis", "recased": "Recased", "reranked": "Reranked", "gain": "Gain"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("reranker", metavar="DIR", help="what `paranet fit --reranker` saved")
    add_example_arguments(parser)
    add_running_arguments(parser.add_argument)


def run(options: Namespace) -> None:
    from paranet_jax.evaluation import reranking
    from paranet_jax.evaluation.reports import as_json, markdown

    files = read_files(options)
    reranker = paranet_jax.Reranker.load(options.reranker, **model_overrides(options))
    rows = reranking.measure(reranker, [example for own in files.values() for example in own])
    parts = by_file(files)
    summary = {name: reranking.summarise(rows[part]) for name, part in parts.items()}
    if options.format == "json":
        print(json.dumps({"signature": reranker.signature, "summary": as_json(summary), "sentences": rows}))
        return
    table = [[Path(name).name, str(len(rows[parts[name]])), *map(own.get, _COLUMNS)] for name, own in summary.items()]
    print(f"## iBLEU\n\n`{reranker.signature}`\n\n{markdown(['File', 'Sentences', *_COLUMNS.values()], table)}", end="")
    print("The paper has 0.291 to 0.299, on other sentences with more references.")
