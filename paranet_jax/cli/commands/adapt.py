"""Adapt the rewriter to your own domain or style, from pairs of a text and its paraphrase."""

import math
import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

from paranet_jax.cli.commands.train import adapter_workdir, add_adapter_arguments, run_training
from paranet_jax.cli.inputs import pair_table
from paranet_jax.cli.options import add_table_arguments
from paranet_jax.cli.outputs import tell
from paranet_jax.config import updated
from paranet_jax.errors import ParaNetError
from paranet_jax.presets import configured
from paranet_jax.remote import require_local
from paranet_jax.runtime.allocator import keep_freed_memory
from paranet_jax.storage import whole_folder, write_whole
from paranet_jax.tokenization.prompts import REWRITING_PROMPTS
from paranet_jax.training.settings import RECIPES

_FEWEST_PAIRS = 20
_SETTINGS = {
    "data": {"buckets": (32, 64, 128)},
    "optimiser": {"learning_rate": 0.006, "warmup": 10},
    "checkpoint": {"every": 50, "keep": 1},
}
"""Few buckets, because each takes a CPU most of a minute to compile."""


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_table_arguments(add, "a text and its paraphrase in each row of a table (default: standard input)")
    add("-o", "--output", required=True, metavar="DIR", help="for the adapter; give it to `paraphrase --rewriter`")
    add("--model", metavar="M", help="a preset or a config file, whose rewriter to start from (default: default)")
    add("--rewriter", metavar="DIR", help="an earlier adapter to start from")
    add("--epochs", type=float, default=1.0, metavar="E", help="passes over the pairs (default: 1)")
    add_adapter_arguments(parser, "adapter")


def run(options: Namespace) -> None:
    keep_freed_memory()
    require_local(options.output, "The output folder")
    config, folder = (
        configured(options.model or "default", rewriter=options.rewriter),
        Path(options.output).expanduser(),
    )
    if not 0 < options.epochs < math.inf:
        raise ParaNetError(f"--epochs must be above 0, not {options.epochs}")
    pairs = _read_pairs(options)
    from paranet_jax.checkpoints.adapters import CONFIG, NOTES, WEIGHTS
    from paranet_jax.paraphrasing.rewriters import base_model, read_rewriter

    start, workdir = read_rewriter(config), adapter_workdir(folder, options.overwrite)
    workdir.mkdir(parents=True, exist_ok=True)
    write_whole(workdir / "pairs.tsv", pairs.encode())

    # Each pair is taught at both depths, so that the style holds at any diversity.
    corpora = {
        depth: {"direction": f"{config.language}:{config.language}-{depth}", "tsv": "pairs.tsv"}
        for depth in REWRITING_PROMPTS
    }
    changes = {
        "seed": options.seed,
        "epochs": options.epochs,
        "data": {"root": str(workdir), "train": corpora},
        "model": {"init": base_model(config, start)},
        "adapter": {"rank": start.rank, "init": start.name},
    }
    run_training(updated(updated(RECIPES["adapter"], _SETTINGS), changes), str(workdir))
    with whole_folder(folder) as draft:
        for path in (
            *(workdir / "model" / name for name in (CONFIG, NOTES, WEIGHTS)),
            workdir / "prepared" / "dropped.tsv",
        ):
            shutil.copy(path, draft)
    shutil.rmtree(workdir)
    tell(f"saved in {options.output}; use it with `paranet paraphrase --rewriter {options.output}`")


def _read_pairs(options: Namespace) -> str:
    """As a table for training, in which each pair keeps its line number."""
    name, *others = options.inputs or ["-"]
    if others:
        raise ParaNetError("A rewriter is adapted to one file; join the files, and give -i once")
    pairs, lines = pair_table(name, options), list[str]()
    for note in pairs.notes:
        tell(note)
    for row in pairs.table.rows():
        if blanks := pairs.blanks(row):
            raise ParaNetError(f"{pairs.table.where(row)}: {blanks[0]}; fill it in, or remove the row")
        quoted = (" ".join(text.split()).replace('"', '""') for text in pairs.texts(row))
        lines += [""] * (row.line - 1 - len(lines)) + ['"{}"\t"{}"'.format(*quoted)]
    if (count := sum(map(bool, lines))) < _FEWEST_PAIRS:
        raise ParaNetError(
            f"{pairs.table.name} has {count or 'no'} pairs; give {_FEWEST_PAIRS} or more, and best some hundreds"
        )
    return "\n".join(lines) + "\n"
