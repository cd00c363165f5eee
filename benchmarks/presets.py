"""The job that users run: lines a second, good lines a second and peak memory of each preset, beside other ways.

`time` writes blind sheets of the outputs. Once they are marked, `table` puts the figures into OUTPUT.md.
"""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import mean, median
from typing import Any

from benchmarks import report
from benchmarks.data import ntrex
from benchmarks.systems.paraphrasers import RELEASE, SYSTEMS, Timed, timed
from benchmarks.workers import Worker
from benchmarks.workloads import prepare_peers
from paranet_jax.evaluation import sheets
from paranet_jax.evaluation.generation import Example, SystemOutput
from paranet_jax.storage import read_json, write_json

_FIGURES = "figures.json"
_SHORT = (
    "The shop closes early on Sundays.",
    "How do I reset my password?",
    "We missed the last train home.",
    "Please send me the report by Friday.",
    "Her brother teaches music at a small school.",
)


def time_systems(options: argparse.Namespace) -> None:
    """The systems take turns, so that a slow spell of the machine hits them all. The first is the baseline."""
    names = [name for name in options.systems if name != RELEASE or options.release]
    texts = ntrex(options.ntrex, "en", options.sentences)
    sheets.require_unused(options.sheets)
    if any(" in " in name for name in names):
        with Worker() as worker:
            worker.call(prepare_peers)
    with ExitStack() as stack:
        workers = {name: stack.enter_context(Worker()) for name in names}

        def run(name: str, some: list[str]) -> Timed:
            result = workers[name].call(timed, name, options.release, some)
            print(f"{name}, {len(some)} lines: {result.seconds:.2f} s", file=sys.stderr)
            return result

        for name in names:
            # The other libraries compile nothing, so one line warms them up.
            run(name, texts[:1] if "ctranslate2" in name or "transformers" in name else texts)
        turns = [{name: run(name, texts) for name in names} for _ in range(options.rounds)]
        short = [{name: run(name, [text]).seconds for name in names} for text in _SHORT * 2][len(_SHORT) :]

    rows, runs = [], {}
    for name in names:
        seconds, last = median(turn[name].seconds for turn in turns), turns[-1][name]
        runs[name] = sheets.SystemRun([list(map(SystemOutput, outputs)) for outputs in last.outputs], seconds)
        rows.append(
            {
                "system": name,
                "sentences_per_second": len(texts) / seconds,
                "speed_ratio": median(turn[names[0]].seconds / turn[name].seconds for turn in turns),
                "short_seconds": median(turn[name] for turn in short),
                "peak_gb": last.peak_bytes / 1e9,
            }
        )
    sheets.write_sheets(options.sheets, {"news": [Example(text, []) for text in texts]}, runs)
    write_json(options.sheets / _FIGURES, {"rows": rows})
    print(report.table(rows))


def write_table(options: argparse.Namespace) -> None:
    """A line counts as good if its first output is."""
    key, rows = sheets.read_key(options.sheets), read_json(options.sheets / _FIGURES)["rows"]
    marks = sheets.read_marks(options.sheets, key)

    def is_good(output: dict[str, Any]) -> bool:
        return bool(output["id"]) and marks[output["id"]].sound and marks[output["id"]].depth > 0

    for row in rows:
        row["good"] = mean(is_good(sentence["outputs"][row["system"]]) for sentence in key["sentences"])
        row["good_per_second"] = row["good"] * row["sentences_per_second"]
    print(report.table(rows))
    report.write_tables(Path(f"{options.output}.md"), {options.name: rows})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    (command := commands.add_parser("time")).set_defaults(run=time_systems)
    command.add_argument("--ntrex", type=Path, required=True, help="the NTREX-128 folder")
    command.add_argument("--sheets", type=Path, required=True)
    command.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS, metavar="NAME", help=str(SYSTEMS))
    command.add_argument("--release", type=Path, help="a checkout of commit 29eb832")
    command.add_argument("--sentences", type=int, default=128)
    command.add_argument("--rounds", type=int, default=3, help="timed runs, after one that warms up")
    (command := commands.add_parser("table")).set_defaults(run=write_table)
    command.add_argument("--sheets", type=Path, required=True)
    command.add_argument("--output", type=Path, required=True)
    command.add_argument("--name", default="presets", help="of the table to replace")
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
