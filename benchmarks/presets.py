"""The time of each preset, beside one `transformers` round trip with the same models."""

import argparse
import resource
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from statistics import median

from benchmarks.jobs import Job
from benchmarks.workers import Worker
from paranet_jax.config import METHODS, Config
from paranet_jax.evaluation.generation import read_examples
from paranet_jax.presets import PRESETS

_PEER = "transformers round trip"


@cache
def _open(name: str, method: str) -> Callable[[list[str]], object]:
    if name in PRESETS:
        from paranet_jax import ParaNet

        net = ParaNet.load(name, method=method)
        return lambda texts: net.paraphrase(texts, progress=False)
    from benchmarks.systems.transformers import System

    out = System(Job("translate", Config.outbound.model, "en", "fr", "", 0, 0), "float32")
    back = System(Job("translate", Config.inbound.model, "fr", "en", "", 0, 0), "float32")
    return lambda texts: back.translate([(pivot, "") for pivot in out.translate([(text, "") for text in texts])])


def _time(name: str, method: str, texts: list[str]) -> tuple[float, int]:
    system, start = _open(name, method), time.perf_counter()
    system(texts)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="as for `paranet evaluate generation`")
    parser.add_argument("--sentences", type=int, default=20, help="from each file")
    parser.add_argument("--rounds", type=int, default=3, help="timed runs, after one that warms up")
    parser.add_argument("--presets", nargs="+", choices=PRESETS, default=list(PRESETS))
    parser.add_argument("--method", choices=METHODS, default=METHODS[0])
    options = parser.parse_args()
    texts = [example.source for name in options.files for example in read_examples(name, options.sentences)]
    with ExitStack() as stack:
        workers = {name: stack.enter_context(Worker()) for name in (_PEER, *options.presets)}
        turns = [
            {name: worker.call(_time, name, options.method, texts) for name, worker in workers.items()}
            for _ in range(options.rounds + 1)
        ]
    seconds = {name: median(turn[name][0] for turn in turns[1:]) for name in workers}
    print("| System | Lines/s | Time ÷ the round trip's | Peak (GB) |\n|---|---|---|---|")
    for name, spent in seconds.items():
        print(f"| {name} | {len(texts) / spent:.2f} | {spent / seconds[_PEER]:.2f} | {turns[-1][name][1] / 1e6:.1f} |")


if __name__ == "__main__":
    main()
