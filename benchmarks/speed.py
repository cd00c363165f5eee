"""Speed beside `transformers` and CTranslate2. Writes OUTPUT.json, OUTPUT.svg, and the tables of OUTPUT.md."""

import argparse
import json
import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks import report
from benchmarks.ceilings import ceiling
from benchmarks.comparisons import compare
from benchmarks.jobs import THREADS, Kind
from benchmarks.scaling import scale
from benchmarks.startup import start_up
from benchmarks.workers import Worker
from benchmarks.workloads import BASE, SMALL, Workload

CPU_SYSTEMS = ("paranet:int8", "paranet:float32", "ctranslate2:int8", "ctranslate2:float32", "transformers:float32")
ACCELERATOR_SYSTEMS = ("paranet:bfloat16", "ctranslate2:bfloat16", "transformers:bfloat16")

# Each case is a model, the pivots of all languages together, and what the number of sentences is divided by.
_COMPARISONS: dict[str, tuple[Kind, Sequence[tuple[str, int, int]]]] = {
    "translation": ("translate", [(BASE, 0, 1), (SMALL, 0, 1)]),
    "forced-scoring": ("force", [(BASE, 0, 1), (SMALL, 0, 1)]),
    "paraphrasing": ("paraphrase", [(BASE, 3, 8), (BASE, 12, 1), (BASE, 48, 64)]),
    "pair-scoring": ("score", [(BASE, 3, 8), (BASE, 12, 32), (BASE, 48, 64), (BASE, 600, 128)]),
}
TABLES = (*_COMPARISONS, "scaling", "start-up")


def _rows(name: str, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    workload, systems = Workload(options.ntrex), options.systems
    if name == "scaling":
        yield from scale(workload, systems[0], options.sentences)
    elif name == "start-up":
        yield from start_up(options.rounds) if options.ntrex else ()
    else:
        kind, cases = _COMPARISONS[name]
        mixing = [systems[0], *(system for system in systems if system.startswith("transformers"))]
        for model, pivots, divisor in cases:
            job = workload.job(kind, model, pivots)
            pairs = workload.pairs(job, max(1, options.sentences // divisor))
            rows = compare(job, pairs, mixing if pivots else systems, options.rounds)
            yield from ({**({"pivots": pivots} if pivots else {"model": model}), **row} for row in rows)


def _device() -> str:
    import jax

    return jax.local_devices()[0].device_kind


def _processor() -> str:
    description = Path("/proc/cpuinfo")
    fields = re.findall(r"^model(?: name)?\s*: (.*)", description.read_text(), re.M) if description.exists() else []
    return " ".join(fields[:2]) or platform.processor()


def _with_ceilings(tables: dict[str, report.Rows], ceilings: dict[str, float]) -> dict[str, report.Rows]:
    def with_share(row: Mapping[str, Any]) -> Mapping[str, Any]:
        rate = row.get("useful_operations_per_second")
        return {**row, "ceiling_share": rate / ceilings[row["system"].split(":")[1]]} if rate else row

    rates = [{"dtype": dtype, "giga_operations_per_second": rate / 1e9} for dtype, rate in ceilings.items()]
    return {"ceilings": rates, **{name: list(map(with_share, rows)) for name, rows in tables.items()}}


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    data = parser.add_mutually_exclusive_group(required=True)
    data.add_argument("--ntrex", type=Path, help="the NTREX-128 folder")
    data.add_argument("--random", action="store_true", help="random weights and fixed lengths, with no network")
    parser.add_argument("--output", type=Path, required=True, help="tables that are not run keep their figures")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--systems", nargs="+", metavar="KIND:DTYPE", help="the first must be paranet")
    parser.add_argument("--sentences", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if options.systems and not options.systems[0].startswith("paranet:"):
        parser.error("the first of --systems must be paranet")
    return options


def main() -> None:
    options = _options()
    with Worker() as worker:
        device = worker.call(_device)
        options.systems = options.systems or (CPU_SYSTEMS if device == "cpu" else ACCELERATOR_SYSTEMS)
        worker.call(Workload(options.ntrex).prepare)

    path = Path(f"{options.output}.json")
    versions = {name: version(name) for name in ("jax", "torch", "transformers", "ctranslate2")}
    setting = {"device": device, "processor": _processor(), "threads": THREADS, "random": options.random}
    figures = json.loads(path.read_bytes()) if path.exists() else {**setting, "ceilings": {}, "tables": {}}
    if any(figures[key] != value for key, value in setting.items()):
        raise SystemExit(f"{path} is from another machine or mode; delete it, or choose another --output")
    figures["versions"], ceilings = versions, figures["ceilings"]
    for name in options.tables:
        # A shared machine has slow spells, so a ceiling is the best of all that were measured.
        with Worker() as worker:
            for dtype in sorted({system.split(":")[1] for system in options.systems}):
                ceilings[dtype] = max(ceilings.get(dtype, 0), worker.call(ceiling, dtype))
        if not (rows := list(_rows(name, options))):
            continue
        figures["tables"][name] = rows
        path.write_text(json.dumps(figures, indent=1) + "\n")
        tables = _with_ceilings(figures["tables"], ceilings)
        print(f"\n{name}\n{report.table(tables[name])}", flush=True)
        report.write_tables(path.with_suffix(".md"), tables)
        report.plot(path.with_suffix(".svg"), tables)


if __name__ == "__main__":
    main()
