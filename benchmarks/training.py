"""Training throughput of each architecture, beside the same network in PyTorch. Writes a table into OUTPUT.md.

The weights and tokens are random, so it needs no data and no network.
"""

import argparse
import dataclasses
import math
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks import report
from benchmarks.workers import Worker
from paranet_jax.cli.commands.train import read_settings
from paranet_jax.models.architectures import is_embedding
from paranet_jax.runtime.allocator import keep_freed_memory
from paranet_jax.training.layout import DeviceLayout
from paranet_jax.training.settings import Settings
from paranet_jax.training.start import new_network

_CONFIGS = Path(__file__).parents[1] / "configs"
# A config, changes to it, and the length of the sentences.
_CASES = {
    "small": {
        "gru": ("multi30k_gru", "", 16),
        "lstm": ("multi30k_gru", "model.architecture=lstm model.layers=2", 16),
        "transformer": ("multi30k_transformer", "optimiser.name=adam", 16),
    },
    "tiny": {
        name: ("smoke", f"model.architecture={name} model.layers=1 optimiser.name=adam", 8)
        for name in ("gru", "lstm", "transformer")
    },
    "full": {
        "gru": ("mallinson_wmt15", "", 32),
        "lstm": ("zhou_bible", "", 32),
        "transformer": ("transformer", "optimiser.name=adam batch.tokens=4096", 32),
    },
}
_OURS = "paranet"
_SECONDS_A_ROUND = 2


def _settings(size: str, architecture: str) -> Settings:
    name, changes, _ = _CASES[size][architecture]
    return read_settings(str(_CONFIGS / f"{name}.py"), [f"--config.{change}" for change in changes.split()])


def operations_per_token(size: str, architecture: str) -> int:
    """Of both passes through the weight matrices, for a target token and a source token."""
    settings = _settings(size, architecture)
    shapes = new_network(settings.model, settings.vocabulary.size).shapes()
    return 6 * sum(math.prod(shapes[name]) for name in shapes if settings.model.tied_head or not is_embedding(name))


@cache
def opened(system: str, size: str, architecture: str, dtype: str = "auto") -> tuple[float, Callable[[], float], int]:
    """The loss before any step, a function that takes one, and its target tokens. A peer is named by its type."""
    from paranet_jax.training.batches import Batch

    settings, length = dataclasses.replace(_settings(size, architecture), dtype=dtype), _CASES[size][architecture][2]
    network, rows = new_network(settings.model, settings.vocabulary.size), settings.batch.rows(length)
    tokens = np.random.default_rng(0).integers(3, settings.vocabulary.size, (2, 1, rows, length), np.int32)
    batch = Batch(tokens[0], tokens[1], np.arange(rows, dtype=np.uint32)[None])
    if system == _OURS:
        return *_our_stepper(network, settings, batch), rows * length
    from benchmarks.systems.torch_training import stepper

    return *stepper(network, settings, batch, system), rows * length


def _our_stepper(network: Any, settings: Any, batch: Any) -> tuple[float, Callable[[], float]]:
    from paranet_jax.training.losses import NextTokens
    from paranet_jax.training.step import Stepper

    stepper = Stepper(settings, NextTokens(settings, network, 0), DeviceLayout(sharded=False))
    state = stepper.begin(network.initial_weights(0))
    first = stepper.measure(state.weights, batch)

    def step() -> float:
        nonlocal state
        state, totals = stepper.update(state, batch, 1e-4)
        return float(totals.loss)

    return float(first.loss / first.tokens), step


def _time(system: str, size: str, architecture: str) -> tuple[float, float]:
    first, step, tokens = opened(system, size, architecture)
    start, steps = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < _SECONDS_A_ROUND:
        step()
        steps += 1
    return first, steps * tokens / seconds


def _compare(systems: list[str], size: str, architecture: str, rounds: int) -> dict[str, Any]:
    with ExitStack() as stack:
        workers = {system: stack.enter_context(Worker()) for system in systems}
        for worker in workers.values():
            worker.call(keep_freed_memory)  # The peers gain from it too.
        turns = [
            {system: workers[system].call(_time, system, size, architecture) for system in systems}
            for _ in range(rounds + 1)
        ]
    losses = {system: loss for system, (loss, _) in turns[0].items()}
    if max(losses.values()) - min(losses.values()) > 0.01:
        raise SystemExit(f"The {architecture} networks are not the same: their losses are {losses}")
    rates = {system: median(turn[system][1] for turn in turns[1:]) for system in systems}
    row = {"network": architecture, "size": size} | {system: round(rate) for system, rate in rates.items()}
    row["ours_over_best"] = rates[_OURS] / max(rates[system] for system in systems[1:])
    print(row, losses, file=sys.stderr)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--sizes", nargs="+", choices=_CASES, default=["small", "full"])
    parser.add_argument("--architectures", nargs="+", choices=_CASES["small"], default=list(_CASES["small"]))
    parser.add_argument("--peers", nargs="+", default=["float32", "bfloat16"], help="also bfloat16+compile")
    parser.add_argument("--rounds", type=int, default=5, help="timed turns, after one that warms up")
    options = parser.parse_args()
    os.environ["MALLOC_ARENA_MAX"] = "1"  # A worker may have threads before `keep_freed_memory` can say so.
    systems = [_OURS, *options.peers]
    rows = [_compare(systems, size, name, options.rounds) for size in options.sizes for name in options.architectures]
    print(report.table(rows))
    report.write_tables(Path(f"{options.output}.md"), {"training": rows})


if __name__ == "__main__":
    main()
