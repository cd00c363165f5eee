"""This project alone, on ten times the lines or the pivots."""

from typing import Any

from benchmarks.jobs import LANGUAGES, Job, Pairs
from benchmarks.workers import Worker
from benchmarks.workloads import BASE, SMALL, Workload


def scale(workload: Workload, system: str, sentences: int) -> list[dict[str, Any]]:
    rows = []
    for job in (workload.job("force", BASE), workload.job("translate", SMALL), workload.job("paraphrase", BASE, 6)):
        many = workload.pairs(job, 10 * sentences)
        rows += [_measure(system, job, many[::10]), _measure(system, job, many)]
    for pivots in (6, 60):
        job = workload.job("paraphrase", BASE, pivots)
        rows.append(_measure(system, job, workload.pairs(job, max(1, sentences // 8))))
    for pivots in (60, 600):
        job = workload.job("score", BASE, pivots)
        rows.append(_measure(system, job, workload.pairs(job, max(1, sentences // 32))))
    return rows


def _measure(system: str, job: Job, pairs: Pairs) -> dict[str, Any]:
    """One run in a new process, after a few of the sentences have warmed it up."""
    with Worker() as worker:
        worker.run(system, job, pairs[:: -(-len(pairs) // 64)])
        run = worker.run(system, job, pairs)
    return {
        "job": job.kind,
        "pivots": job.pivots * len(LANGUAGES) or None,
        "sentences": len(pairs),
        "run_seconds": run.seconds,
        "peak_gb": run.peak_bytes / 1e9,
    }
