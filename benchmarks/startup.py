"""One sentence through the command line, beside a `transformers` script. Both include starting Python."""

import os
import subprocess
import sys
import time
from statistics import median
from typing import Any

from paranet_jax.config import Config

_SENTENCE = "How many high tides happen at a given coast in any 24 hour period?"
_COMMAND = ("-m", "paranet_jax", "paraphrase", _SENTENCE)
_COMMANDS = {
    "paranet, default": _COMMAND,
    "paranet, fast": (*_COMMAND, "--model", "fast"),
    "paranet, the raw mixture": (*_COMMAND, "--raw"),
    "transformers, one German pivot": (
        "-m",
        "benchmarks.round_trip",
        Config.outbound.model,
        Config.inbound.model,
        _SENTENCE,
    ),
}


def start_up(rounds: int) -> list[dict[str, Any]]:
    """The first turn fills the caches. The others are offline, so that no request to the hub is timed."""
    turns = [{name: _time(command, turn > 0) for name, command in _COMMANDS.items()} for turn in range(rounds + 1)]
    return [{"system": name, "run_seconds": median(turn[name] for turn in turns[1:])} for name in _COMMANDS]


def _time(command: tuple[str, ...], offline: bool) -> float:
    environment = os.environ | ({"HF_HUB_OFFLINE": "1"} if offline else {})
    start = time.perf_counter()
    subprocess.run([sys.executable, *command], check=True, capture_output=True, env=environment)
    return time.perf_counter() - start
