"""Measure quality on data with references, ratings or labels."""

from argparse import ArgumentParser, Namespace
from functools import partial

from paranet_jax.cli.commands.evaluate import alignment, augmentation, equivalence, generation, reranker, similarity

_TASKS = {
    "generation": generation,
    "augmentation": augmentation,
    "reranker": reranker,
    "equivalence": equivalence,
    "alignment": alignment,
}


def add_arguments(parser: ArgumentParser) -> None:
    tasks = parser.add_subparsers(title="tasks", metavar="TASK", dest="task", required=True)
    kinds = [(name, task.__doc__, task.add_arguments, task.run) for name, task in _TASKS.items()]
    for name, summary in similarity.TASKS.items():
        kinds.append((name, summary, partial(similarity.add_arguments, task=name), similarity.run))
    for name, about, add, evaluate in kinds:
        add(task_parser := tasks.add_parser(name, help=about, description=about, allow_abbrev=False))
        task_parser.set_defaults(evaluate=evaluate)


def run(options: Namespace) -> None:
    options.evaluate(options)
