"""How fast the host can feed an accelerator: real jobs, with stand-ins that replay the models' recorded outputs.

The first run records those, which takes about ten minutes on two cores. Writes a table into OUTPUT.md.
"""

import argparse
import csv
import gc
import pickle
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from benchmarks import report
from benchmarks.data import ntrex
from benchmarks.stand_ins import Recording, as_accelerator, recording, replaying
from benchmarks.workers import Worker
from benchmarks.workloads import STORE
from paranet_jax import ParaNet
from paranet_jax.cli.main import main as paranet
from paranet_jax.evaluation.datasets import read_sts
from paranet_jax.runtime.devices import Hardware
from paranet_jax.storage import digest_of, write_whole

Rows = Sequence[Sequence[str]]

_NEWS_LINES = 1997
_WARM_UP = 512
"""Enough rows to start the worker processes. They are not among the timed ones."""


def _in_python(net: ParaNet, job: str, rows: Rows) -> None:
    if job == "paraphrase":
        net.paraphrase([text for (text,) in rows], progress=False)
    else:
        net.score(*zip(*rows, strict=True), measure=job, progress=False)


def _from_file(net: ParaNet, job: str, rows: Rows) -> None:
    with TemporaryDirectory() as folder, patch.object(ParaNet, "load", return_value=net):
        with (source := Path(folder, "in.csv")).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([["text"] if job == "paraphrase" else ["a", "b"], *rows])
        command = ["paraphrase"] if job == "paraphrase" else ["score", "--measure", job]
        with patch("paranet_jax.cli.outputs.print", create=True):
            assert not paranet([*command, "-i", str(source), "-o", f"{folder}/out.csv"])


def _record(job: str, rows: Rows, path: Path) -> None:
    of = Hardware.of
    # Only an accelerator's program for `match` gives whole scores.
    matching = patch.object(Hardware, "of", lambda *given: replace(of(*given), is_accelerator=job == "match"))
    with matching, recording() as found:
        _in_python(ParaNet.load(), job, rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, pickle.dumps(dict(found)))


def _replay(job: str, through_files: bool, rows: Rows, path: Path) -> tuple[float, int, float | None]:
    recorded: Recording = pickle.loads(path.read_bytes())
    gc.freeze()  # A real job has no recording for the collector to scan.
    run = _from_file if through_files else _in_python
    with as_accelerator(), replaying(recorded) as usage:
        run(net := ParaNet.load(), job, rows[:_WARM_UP])
        start = time.perf_counter()
        run(net, job, rows[_WARM_UP:])
        rate = len(rows[_WARM_UP:]) / (time.perf_counter() - start)
    return rate, len(usage.shapes), fmean(usage.steps) if usage.steps else None


def _measured(job: str, rows: Rows, rounds: int) -> list[dict[str, Any]]:
    def in_a_new_process(*call: Any) -> Any:
        with Worker() as worker:
            return worker.call(*call)

    if not (path := STORE / f"{job}-{digest_of(rows).hex()}.pickle").exists():
        in_a_new_process(_record, job, rows, path)
    figures = []
    for through_files, name in enumerate(("Python", "CSV to CSV")):
        rates, programs, steps = zip(
            *(in_a_new_process(_replay, job, through_files, rows, path) for _ in range(rounds)), strict=True
        )
        figures.append({"job": job, "called": name, "rate": median(rates), "programs": programs[0], "steps": steps[0]})
        print(figures[-1], rates)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ntrex", type=Path, help="for paraphrasing")
    parser.add_argument("--sts", help="a year's folder, for scoring")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    jobs: dict[str, Rows] = {}
    if options.ntrex:
        jobs["paraphrase"] = [[line] for line in ntrex(options.ntrex, "en", _NEWS_LINES)]
    if options.sts:
        jobs["match"] = jobs["equivalence"] = [pair[:2] for pair in read_sts([options.sts])]
    rows = [row for job, given in jobs.items() for row in _measured(job, given, options.rounds)]
    report.write_tables(Path(f"{options.output}.md"), {"host": rows})


if __name__ == "__main__":
    main()
