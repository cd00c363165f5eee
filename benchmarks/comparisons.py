"""One job, timed on several systems in turn, so that a slow spell of the machine hits them all."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from statistics import mean, median
from tempfile import TemporaryDirectory
from typing import Any

import sacrebleu

from benchmarks.ceilings import useful_operations
from benchmarks.jobs import Job, Pairs, tokenizer
from benchmarks.workers import Run, Worker


def compare(job: Job, pairs: Pairs, systems: Sequence[str], rounds: int) -> list[dict[str, Any]]:
    """A row for each system. The first must be this project, and the others are compared with it."""
    if any(system.startswith("ctranslate2") for system in systems):
        with Worker() as worker:
            worker.call(_convert, job.model)
    single = [sorted(pairs, key=lambda pair: len(pair[0]))[len(pairs) // 2]]
    with TemporaryDirectory() as empty, ExitStack() as stack:
        caches = {system: empty if system.startswith("paranet") else None for system in systems}
        workers = {system: stack.enter_context(Worker(caches[system])) for system in systems}
        # The peers compile nothing, so the one sentence that times their first result warms them up too.
        first = {
            system: _first_result(workers[system], system, job, single) for system in systems if not caches[system]
        }
        cold = {system: workers[system].run(system, job, pairs) for system in systems if caches[system]}
        turns = [{system: workers[system].run(system, job, pairs) for system in systems} for _ in range(rounds)]
        for system in cold:
            workers[system].run(system, job, single)
            with Worker(empty) as fresh:
                first[system] = _first_result(fresh, system, job, single)

    ours, rows = turns[-1][systems[0]], []
    operations = useful_operations(job, pairs, ours)
    for system in systems:
        seconds, last = median(turn[system].seconds for turn in turns), turns[-1][system]
        rows.append(
            {
                "system": system,
                "sentences": len(pairs),
                "seconds": [round(turn[system].seconds, 2) for turn in turns],
                "sentences_per_second": len(pairs) / seconds,
                "time_ratio": median(turn[system].seconds / turn[systems[0]].seconds for turn in turns),
                "useful_operations_per_second": operations / seconds,
                "first_result_seconds": first[system],
                "compile_seconds": max(0, cold[system].seconds - seconds) if system in cold else None,
                "peak_gb": last.peak_bytes / 1e9,
                **_outcome(job, pairs, last, seconds),
            }
        )
    return rows


def _outcome(job: Job, pairs: Pairs, run: Run, seconds: float) -> dict[str, float]:
    if job.kind in ("force", "score"):
        return {"mean_log_prob": mean(run.outputs)}
    return {
        "tokens_per_second": sum(len(tokenizer(job.model).encode(text)) for text in run.outputs) / seconds,
        "bleu": sacrebleu.corpus_bleu(run.outputs, [[target for _, target in pairs]]).score,
    }


def _first_result(unused: Worker, system: str, job: Job, single: Pairs) -> float:
    """From the start of the process."""
    start = time.perf_counter()
    unused.run(system, job, single)
    return time.perf_counter() - start


def _convert(model: str) -> None:
    from benchmarks.systems.ctranslate2 import convert

    convert(model)
