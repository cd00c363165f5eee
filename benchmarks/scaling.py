"""This project alone, on ten times the lines or the pivots."""

from collections.abc import Iterator
from typing import Any

from benchmarks.jobs import LANGUAGES, Job, Pairs
from benchmarks.workers import Worker
from benchmarks.workloads import BASE, SMALL, Workload


def scale(workload: Workload, system: str, sentences: int) -> Iterator[dict[str, Any]]:
    for job in (workload.job("force", BASE), workload.job("translate", SMALL), workload.job("paraphrase", BASE, 3)):
        many = workload.pairs(job, 10 * sentences)
        # Both have the longest line and the same spread of lengths, so that only their number differs.
        yield from _measure(system, job, sorted(many, key=lambda pair: -len(pair[0]))[::10], many)
    for pivots in (60, 600):
        job = workload.job("score", BASE, pivots)
        yield from _measure(system, job, workload.pairs(job, max(1, sentences // 64)))


def _measure(system: str, job: Job, *inputs: Pairs) -> Iterator[dict[str, Any]]:
    """One run of each input in a new process, after a run of the first has warmed it up."""
    with Worker() as worker:
        worker.run(system, job, inputs[0])
        for pairs in inputs:
            run = worker.run(system, job, pairs)
            yield {
                "job": job.kind,
                "pivots": job.pivots * len(LANGUAGES) or None,
                "sentences": len(pairs),
                "run_seconds": run.seconds,
                "peak_gb": run.peak_bytes / 1e9,
            }
