"""Measure quality on data with references or ratings."""

from argparse import ArgumentParser, Namespace
from functools import partial

from paranet_jax.cli.evaluate import generation, reranker, similarity


def add_arguments(parser: ArgumentParser) -> None:
    tasks = parser.add_subparsers(title="tasks", metavar="TASK", dest="task", required=True)
    entries = [("generation", generation.__doc__, generation.add_arguments, generation.run)]
    entries += [("reranker", reranker.__doc__, reranker.add_arguments, reranker.run)]
    for name, about in similarity.TASKS.items():
        entries.append((name, about, partial(similarity.add_arguments, task=name), similarity.run))
    for name, summary, add, evaluate in entries:
        own = tasks.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        add(own)
        own.set_defaults(evaluate=evaluate)


def run(options: Namespace) -> None:
    options.evaluate(options)
