"""Fit the score of paraphrases to your own marks, and train the critic further on them if you wish."""

import math
import shutil
import zlib
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

import paranet_jax
from paranet_jax.cli.commands.train import adapter_workdir, add_adapter_arguments, run_training
from paranet_jax.cli.options import add_critic_argument, add_encoding_argument
from paranet_jax.cli.outputs import tell
from paranet_jax.config import Config, updated
from paranet_jax.errors import ParaNetError
from paranet_jax.files.marks import MarkedPair, as_table, read_marked_pairs
from paranet_jax.presets import configured, critic_folder
from paranet_jax.remote import local, require_local
from paranet_jax.runtime.allocator import keep_freed_memory
from paranet_jax.storage import whole_folder, write_whole
from paranet_jax.training.settings import RECIPES

_FEWEST_MARKS = 50
_FEWEST_TO_TRAIN = 250
_HELD_OUT = 5
"""One source in so many is kept from training, since a critic is too sure of the marks that it was trained on."""
_SETTINGS = {
    "data": {"buckets": (48, 160)},
    "optimiser": {"learning_rate": 3e-4, "warmup": 10},
    "checkpoint": {"every": 50, "keep": 1},
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--marks",
        nargs="+",
        action="extend",
        required=True,
        metavar="PATH",
        help="folders of marked sheets, or tables with the columns source, candidate and marks",
    )
    add_encoding_argument(add)
    add("-o", "--output", required=True, metavar="DIR", help="for the critic; give it to other commands as --critic")
    add("--model", metavar="M", help="the preset or config file that you paraphrase with (default: default)")
    add_critic_argument(add)
    add("--epochs", type=float, default=0.0, metavar="E", help="passes of training (default: 0, only calibrate)")
    add_adapter_arguments(parser, "critic")


def run(options: Namespace) -> None:
    keep_freed_memory()
    require_local(options.output, "The output folder")
    config = configured(options.model or "default", critic=options.critic, method="rewrite")
    folder = Path(options.output).expanduser()
    if not 0 <= options.epochs < math.inf:
        raise ParaNetError(f"--epochs must be 0 or more, not {options.epochs}")
    pairs = _read(options.marks, _FEWEST_TO_TRAIN if options.epochs else _FEWEST_MARKS, options.encoding)
    from paranet_jax.checkpoints.adapters import CONFIG, NOTES, WEIGHTS
    from paranet_jax.checkpoints.critics import CALIBRATION, HEAD_WEIGHTS, write_calibration
    from paranet_jax.paraphrasing.rating import Rater

    start, workdir = local(critic_folder(config)), adapter_workdir(folder, options.overwrite)
    if workdir.exists() and not options.epochs:
        raise ParaNetError(f"{folder} holds an unfinished run; resume it with its --epochs, or add --overwrite")
    if options.epochs:
        training = [pair for pair in pairs if zlib.crc32(pair.source.encode()) % _HELD_OUT]
        if not 0 < len(training) < len(pairs):
            raise ParaNetError("The marks are for too few sources to hold some out; mark more, or leave out --epochs")
        _train(config, training, workdir, options)
        if (start / CALIBRATION).exists():
            shutil.copy(start / CALIBRATION, workdir / "model")
        start, pairs = workdir / "model", sorted(set(pairs) - set(training))

    rewriters = paranet_jax.ParaNet.load(replace(config, critic=str(start))).rewriters
    assert rewriters
    rater, given = Rater(rewriters), len(pairs)
    if len(pairs := list(filter(rater.can_rate, pairs))) < given:
        tell(f"left out {given - len(pairs):,} of {given:,} pairs, whose source has no words or which are too long")
    if not pairs:
        raise ParaNetError("No pair is left to calibrate on; mark paraphrases of single sentences")
    calibration, before, after = rater.refitted(pairs)
    with whole_folder(folder) as draft:
        for name in (CONFIG, NOTES, WEIGHTS, HEAD_WEIGHTS):
            shutil.copy(start / name, draft)
        write_calibration(draft, calibration)
    shutil.rmtree(workdir, ignore_errors=True)
    sound = sum(pair.mark.sound for pair in pairs) / len(pairs)
    tell(
        f"calibrated on {len(pairs):,} marks, {sound:.0%} sound; their mean score went from {before:.2f} to {after:.2f}"
    )
    tell(f"saved in {options.output}; use it with `paranet paraphrase --critic {options.output}`")


def _read(names: list[str], fewest: int, encoding: str) -> list[MarkedPair]:
    from paranet_jax.evaluation.sheets import marked_pairs

    paths = list(map(local, names))
    tables = (marked_pairs(path) if path.is_dir() else read_marked_pairs(path, encoding) for path in paths)
    pairs = [pair for table in tables for pair in table]
    if len(pairs) < fewest:
        raise ParaNetError(f"There are {len(pairs)} marked pairs; give {fewest} or more, and best some thousands")
    return pairs


def _train(config: Config, pairs: list[MarkedPair], workdir: Path, options: Namespace) -> None:
    from paranet_jax.checkpoints.critics import read_critic

    start = read_critic(critic_folder(config))
    workdir.mkdir(parents=True, exist_ok=True)
    write_whole(workdir / "marks.tsv", as_table(pairs))
    changes = {
        "seed": options.seed,
        "epochs": options.epochs,
        "data": {"root": str(workdir), "train": {"marks": {"marks": "marks.tsv", "one_way": True}}},
        "model": {"init": start.adapter.base},
        "adapter": {"rank": start.adapter.rank, "first_layer": start.first_layer, "init": critic_folder(config)},
    }
    run_training(updated(updated(RECIPES["critic"], _SETTINGS), changes), str(workdir))
