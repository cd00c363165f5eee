"""The ways to paraphrase that `benchmarks.presets` times. Each is opened in a process of its own."""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import paranet_jax
from benchmarks.jobs import Job
from benchmarks.workloads import merged_rewriter
from paranet_jax.config import Config
from paranet_jax.presets import PRESETS
from paranet_jax.tokenization.prompts import REWRITING_PROMPTS

RELEASE = "the first release"
_LIBRARIES = {"paranet": "int8", "ctranslate2": "int8", "transformers": "float32"}
_AVX2 = ", AVX2 only"
_ONLY_AVX2 = {
    "PARANET_KERNELS": "avx2",
    "CT2_FORCE_CPU_ISA": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
SYSTEMS = (
    *("default", "fast", "thorough", "pivot", RELEASE),
    *(f"round trip in {library}" for library in ("ctranslate2", "transformers")),
    *(f"rewriter in {library}" for library in _LIBRARIES),
    *(f"rewriter in {library}{_AVX2}" for library in ("paranet", "ctranslate2")),
)
_RELEASED_LOOP = """
import json, resource, sys, time, paranet_jax
net = paranet_jax.ParaNet.load()
for line in sys.stdin:
    start = time.perf_counter()
    outputs = [[found.text for found in result] for result in net.paraphrase(json.loads(line), progress=False)]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps([time.perf_counter() - start, outputs, peak]), flush=True)
"""


class Timed(NamedTuple):
    seconds: float
    outputs: list[list[str]]
    peak_bytes: int


def timed(name: str, release: Path | None, texts: Sequence[str]) -> Timed:
    """The first call loads the system, which is not timed."""
    if name == RELEASE:
        process = _released(release)
        print(json.dumps(list(texts)), file=process.stdin, flush=True)
        seconds, outputs, peak = json.loads(next(iter(process.stdout or ())))
    else:
        system, start = _open(name), time.perf_counter()
        outputs, seconds = system(texts), time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Timed(seconds, outputs, peak * (1 if sys.platform == "darwin" else 1024))


@cache
def _released(checkout: Path) -> "subprocess.Popen[str]":
    """Its package has the same name as this one, so it cannot share the process."""
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, "-c", _RELEASED_LOOP], cwd=checkout, stdin=pipe, stdout=pipe, text=True)


@cache
def _open(name: str) -> Callable[[Sequence[str]], list[list[str]]]:
    if name.endswith(_AVX2):
        os.environ.update(_ONLY_AVX2)
    if name in ("pivot", *PRESETS):
        net = paranet_jax.ParaNet.load(method=name) if name == "pivot" else paranet_jax.ParaNet.load(name)
        return lambda texts: [[found.text for found in result] for result in net.paraphrase(texts, progress=False)]

    way, _, library = name.removesuffix(_AVX2).partition(" in ")
    if way == "rewriter":
        jobs = [Job("translate", merged_rewriter(), "en", "en", "", 0, 0, REWRITING_PROMPTS["light"])]
    else:
        legs = (Config.outbound.model, "en", "fr"), (Config.inbound.model, "fr", "en")
        jobs = [Job("translate", *leg, "", 0, 0) for leg in legs]
    steps = [import_module(f"benchmarks.systems.{library}").System(job, _LIBRARIES[library]) for job in jobs]

    def in_turn(texts: Sequence[str]) -> list[list[str]]:
        for step in steps:
            texts = step.translate([(text, "") for text in texts])
        return [[text] for text in texts]

    return in_turn
