"""Beam-4 translation speed beside `transformers` and CTranslate2, as JSON and a Markdown table."""

import argparse
import json
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import sacrebleu

from benchmarks import systems
from benchmarks.data import ntrex
from benchmarks.systems import Task

TASKS = {
    "flan-t5-base": Task("google/flan-t5-base", "fr", "en"),
    "t5-small": Task("google-t5/t5-small", "en", "fr"),
}
SYSTEMS = ("paranet:int8", "paranet:float32", "ctranslate2:int8", "ctranslate2:float32", "transformers:float32")

_open = cache(systems.open_system)


class Run(NamedTuple):
    seconds: float
    outputs: list[str]
    peak_bytes: int


def _run(name: str, task: Task, texts: Sequence[str], cache_folder: str) -> Run:
    """In the system's own process, so that its memory and threads are its own."""
    os.environ["JAX_COMPILATION_CACHE_DIR"] = cache_folder
    system = _open(name, task)
    start = time.perf_counter()
    outputs = system.translate(texts)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(time.perf_counter() - start, outputs, peak)


def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def measure(task: Task, names: Sequence[str], folder: Path, sentences: int, rounds: int) -> list[dict[str, Any]]:
    """Systems take turns, one at a time, so that a slow spell of the machine hits them all."""
    sources, references = (ntrex(folder, language, sentences) for language in (task.source, task.target))
    if any(name.startswith("ctranslate2") for name in names):
        with _process() as process:
            process.submit(systems.convert, task).result()

    runs: dict[str, list[Run]] = {name: [] for name in names}
    with ExitStack() as stack:
        empty_cache = stack.enter_context(tempfile.TemporaryDirectory())
        processes = {name: stack.enter_context(_process()) for name in names}
        for turn in range(rounds + 1):
            for name, process in processes.items():
                # The peers compile nothing, so a few sentences warm them up.
                texts = sources if turn or name.startswith("paranet") else sources[:2]
                runs[name].append(process.submit(_run, name, task, texts, empty_cache).result())
                print(f"{task.model} {name} run {turn}: {runs[name][-1].seconds:.1f} s", file=sys.stderr)

    tokenizer, rows = task.tokenizer(), []
    for name, (first, *warm) in runs.items():
        seconds, outputs = median(run.seconds for run in warm), warm[-1].outputs
        rows.append(
            {
                "model": task.model,
                "system": name,
                "seconds": [round(run.seconds, 2) for run in warm],
                "tokens_per_second": round(sum(len(tokenizer.encode(text)) for text in outputs) / seconds, 1),
                "bleu": round(sacrebleu.corpus_bleu(outputs, [references]).score, 2),
                "same_as_last": sum(a == b for a, b in zip(outputs, runs[names[-1]][-1].outputs, strict=True)),
                "compile_seconds": round(first.seconds - seconds) if name.startswith("paranet") else 0,
                "peak_gb": round(warm[-1].peak_bytes / 1e9, 1),
            }
        )
    return rows


def table(rows: Sequence[dict[str, Any]]) -> str:
    columns = {
        "model": "Model",
        "system": "System",
        "tokens_per_second": "Tokens/s",
        "bleu": "BLEU",
        "same_as_last": "Same output as the last system",
        "compile_seconds": "Compiling (s)",
        "peak_gb": "Peak memory (GB)",
    }
    lines = [columns.values(), ["---"] * len(columns), *([str(row[key]) for key in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ntrex", type=Path, help="the NTREX-128 folder")
    parser.add_argument("--models", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--systems", nargs="+", default=SYSTEMS, metavar="KIND:DTYPE")
    parser.add_argument("--sentences", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path, help="also write the figures here")
    options = parser.parse_args()
    versions = {name: version(name) for name in ("jax", "torch", "transformers", "ctranslate2")}
    rows: list[dict[str, Any]] = []
    for model in options.models:
        rows += measure(TASKS[model], options.systems, options.ntrex, options.sentences, options.rounds)
        if options.json:
            report = {"threads": systems.THREADS, "sentences": options.sentences, "versions": versions, "rows": rows}
            options.json.write_text(json.dumps(report, indent=1) + "\n")
    print(table(rows))


if __name__ == "__main__":
    main()
