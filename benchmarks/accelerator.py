"""One device's speed at the real models' shapes, beside PyTorch if that is installed. It needs no network.

Each job's results are checked against the CPU's. Writes a table into OUTPUT.md, and a profile into OUTPUT-profile/.
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import report, training
from benchmarks.ceilings import bandwidth, ceiling
from benchmarks.fixed_work import JOBS, Work
from benchmarks.workers import Worker

_NETWORKS = ("transformer", "gru", "lstm")
_TOLERANCE = 0.1
"""For log-probabilities per token, logits, scores and losses, in a number type that keeps two or three digits."""
_PEER_SHARE = 4
"""The peer gets a quarter of the lines, which still fill its batches."""
_PROFILED = "default preset"


class Timing(NamedTuple):
    rate: float
    compile_seconds: float
    peak_bytes: int
    outputs: list[Any]
    numbers: list[float]


def _work(job: str, size: str, share: int = 1) -> Work:
    work = JOBS[job]
    if size == "tiny":
        return replace(work, lines=4, pivots=min(work.pivots, 4))
    return replace(work, lines=work.lines // share)


def _timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def _time(system: str, job: str, size: str, dtype: str, profile: str = "") -> Timing:
    ours = system == "paranet"
    if job in _NETWORKS:
        first, (loss, step, tokens) = _timed(partial(training.opened, system if ours else dtype, size, job))
        first += _timed(step)[0]
        seconds = _timed(lambda: [step() for _ in range(10)])[0] / 10
        return Timing(tokens / seconds, first - seconds, _peak_bytes(ours), [], [loss])
    work, models = _work(job, size, 1 if ours else _PEER_SHARE), _system(system, size, dtype)
    models.load(work)
    first, _ = _timed(partial(models.run, work))
    seconds, results = _timed(partial(models.run, work))
    if profile:
        with import_module("jax").profiler.trace(profile):
            models.run(work)
    return Timing(work.lines / seconds, max(0, first - seconds), _peak_bytes(ours), *results)


def _system(name: str, size: str, dtype: str) -> Any:
    return import_module(f"benchmarks.systems.fixed_{name}").System(size, dtype)


def _peak_bytes(ours: bool) -> int:
    on_device = import_module(f"benchmarks.systems.{'paranet' if ours else 'transformers'}").device_peak_bytes()
    return on_device or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _keep_to_the_cpu() -> None:
    import_module("jax").config.update("jax_platforms", "cpu")


def _cpu_error(job: str, size: str, found: Timing) -> float:
    if job in _NETWORKS:
        expected = [training.opened("paranet", size, job, "float32")[0]]
    else:
        expected = _system("paranet", size, "float32").checked(replace(_work(job, size), lines=1), found.outputs)
    return float(np.abs(np.subtract(found.numbers, expected)).max())


def _device(size: str) -> tuple[str, str, float, float]:
    """Its name and number type, its operations a second, and its bytes a second."""
    import jax

    dtype, is_quick = _system("paranet", size, "auto").dtype, size == "tiny"
    return jax.local_devices()[0].device_kind, dtype, ceiling(dtype, with_pytorch=not is_quick), bandwidth()


def _roofline_rate(job: str, size: str, dtype: str, operations_a_second: float, bytes_a_second: float) -> float:
    if job in _NETWORKS:
        return operations_a_second / training.operations_per_token(size, job)
    operations, read = replace(_work(job, size), lines=1).least_cost(size, 4 if dtype == "float32" else 2)
    return 1 / max(operations / operations_a_second, read / bytes_a_second)


def _in_a_new_process(*call: Any) -> Any:
    with Worker() as worker:
        return worker.call(*call)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("docs/explanation/performance"))
    parser.add_argument("--size", choices=("full", "tiny"), default="full", help="tiny only shows that it runs")
    parser.add_argument("--jobs", nargs="+", choices=[*JOBS, *_NETWORKS], default=[*JOBS, *_NETWORKS])
    parser.add_argument("--minutes", type=float, default=8, help="no job is begun after this (default: 8)")
    parser.add_argument("--no-peer", action="store_true", help="leave out PyTorch")
    return parser.parse_args()


def main() -> None:
    options = _options()
    deadline, size = time.monotonic() + 60 * options.minutes, options.size
    device, dtype, *limits = _in_a_new_process(_device, size)
    with_peer = not options.no_peer and find_spec("torch") and find_spec("transformers")
    rows: dict[str, dict[str, Any]] = {}
    errors: dict[str, Future[float]] = {}

    def write() -> None:
        for job, error in errors.items():
            rows[job] |= {"cpu_error": error.result()} if error.done() else {}
        report.write_tables(Path(f"{options.output}.md"), {"accelerator": list(rows.values())})

    with Worker() as cpu:
        cpu.call(_keep_to_the_cpu)
        for job in options.jobs:
            if rows and time.monotonic() > deadline:
                print(f"No time is left for {job}; run it with --jobs, or raise --minutes", file=sys.stderr)
                continue
            profile = f"{options.output}-profile" * (job == _PROFILED)
            ours = _in_a_new_process(_time, "paranet", job, size, dtype, profile)
            rows[job] = {
                "job": f"training the {job}" if job in _NETWORKS else job,
                "device": device if job in _NETWORKS else f"{device}, {dtype}",
                "work_rate": ours.rate,
                "roofline_share": ours.rate / _roofline_rate(job, size, dtype, *limits),
                "compile_seconds": ours.compile_seconds,
                "peak_gb": ours.peak_bytes / 1e9,
            }
            if with_peer:
                peer = _in_a_new_process(_time, "transformers", job, size, dtype.replace("int8", "float32"))
                rows[job] |= {"peer_rate": peer.rate, "over_peer": ours.rate / peer.rate}
            errors[job] = cpu.submit(_cpu_error, job, size, ours)
            write()
    write()
    print(report.table(list(rows.values())))
    if wrong := [job for job, error in errors.items() if not error.result() <= _TOLERANCE]:
        raise SystemExit(f"The results differ from the CPU's by more than {_TOLERANCE}: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
