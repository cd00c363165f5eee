"""Each system runs in a process of its own, so that its memory and threads are its own."""

import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from benchmarks.jobs import Job, Pairs
from paranet_jax.pivoting.pivots import Pivot


class Run(NamedTuple):
    seconds: float
    outputs: list[Any]
    peak_bytes: int
    """On the device if it has its own memory, or else of the process. Since the process began."""
    pivots: dict[str, list[Pivot]]


class Worker(ProcessPoolExecutor):
    def __init__(self, compiled_code: str | None = None) -> None:
        """`compiled_code` is a folder that takes the place of this project's caches."""
        super().__init__(1, multiprocessing.get_context("spawn"), _start, (compiled_code,))

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.submit(function, *arguments).result()

    def run(self, system: str, job: Job, pairs: Pairs) -> Run:
        """`system` is a name such as `ctranslate2:int8`. The first run loads it, which is not timed."""
        run = self.call(_run, system, job, pairs)
        print(f"{job.kind} {job.model}, {job.pivots}×3, {len(pairs)}: {system} {run.seconds:.2f} s", file=sys.stderr)
        return run


def _start(compiled_code: str | None) -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The systems share the device.
    if compiled_code:
        import_module("huggingface_hub.constants")  # Settles where the models are, before the next line.
        os.environ["XDG_CACHE_HOME"] = compiled_code


@cache
def _open(system: str, job: Job) -> tuple[Any, Callable[[], int]]:
    kind, dtype = system.split(":")
    module = import_module(f"benchmarks.systems.{kind}")
    return module.System(job, dtype), module.device_peak_bytes


def _run(name: str, job: Job, pairs: Pairs) -> Run:
    system, device_peak_bytes = _open(name, job)
    start = time.perf_counter()
    outputs = getattr(system, job.kind)(pairs)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(seconds, outputs, device_peak_bytes() or peak, getattr(system, "pivots", {}))
