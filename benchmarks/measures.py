"""Pairs a second for each measure, beside two models in `transformers`. Writes a table into OUTPUT.md."""

import argparse
import resource
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import report
from benchmarks.jobs import Job, Pairs
from benchmarks.workers import Worker
from benchmarks.workloads import Workload
from paranet_jax.config import EQUIVALENCE, MEASURES, PIVOT_MEASURES
from paranet_jax.evaluation.datasets import read_sts, sample
from paranet_jax.runtime.windows import chunks

_PEER = "sentence-transformers/all-MiniLM-L6-v2"
_CRITIC_BASE = "cross-encoder/nli-deberta-v3-base"
_FITTED, _ALIGN = "a fitted scorer's features", "align"
_FEWER_WITH_PIVOTS = 16


@cache
def _systems(job: Job) -> dict[str, Callable[[Sequence[str], Sequence[str]], Any]]:
    from benchmarks.systems.paranet import System
    from paranet_jax import PairFeatures
    from paranet_jax.similarity.alignment import align

    net = System(job, "auto").net
    return {name: partial(net.score, measure=name, progress=False) for name in MEASURES} | {
        _ALIGN: lambda a, b: align(net.routes, list(zip(a, b, strict=True))),
        _FITTED: lambda a, b: PairFeatures(net, progress=False).transform(list(zip(a, b, strict=True))),
    }


@cache
def _peer() -> Callable[[Pairs], Any]:
    from paranet_jax.evaluation.baselines import Embedder

    return Embedder(_PEER)


@cache
def _cross_encoder() -> Callable[[Pairs], Any]:
    """The critic's base model in `transformers`. It reads each pair in both orders too."""
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(_CRITIC_BASE)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(_CRITIC_BASE).eval()

    @torch.inference_mode()
    def logits(pairs: Pairs) -> Any:
        rows = sorted((tokenizer(*way) for a, b in pairs for way in ((a, b), (b, a))), key=lambda x: len(x.input_ids))
        return [network(**tokenizer.pad(list(batch), return_tensors="pt")).logits for batch in chunks(rows, 16)]

    return logits


_PEERS = {_PEER: _peer, _CRITIC_BASE: _cross_encoder}


def _time(name: str, job: Job, pairs: Pairs) -> tuple[float, int]:
    work = partial(_PEERS[name](), pairs) if name in _PEERS else partial(_systems(job)[name], *zip(*pairs, strict=True))
    start = time.perf_counter()
    work()
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    data = parser.add_mutually_exclusive_group(required=True)
    data.add_argument("--sts", nargs="+", metavar="FILE", help="as for `paranet evaluate sts`")
    data.add_argument("--random", action="store_true", help="random weights and fixed lengths, with no network")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--pairs", type=int, default=1024, help=f"measures with pivots get 1 in {_FEWER_WITH_PIVOTS}")
    parser.add_argument("--pivots", type=int, default=2, help="in each of three languages")
    parser.add_argument("--rounds", type=int, default=3, help="timed runs, after one that warms up")
    options = parser.parse_args()

    workload = Workload(None if options.random else Path())
    job, rated = workload.job("score", pivots=3 * options.pivots), sample(read_sts(options.sts or []), options.pairs)
    many = workload.pairs(job, options.pairs) if options.random else [pair[:2] for pair in rated]
    few = many[::_FEWER_WITH_PIVOTS]
    cases = [
        (name, "distinct", many)
        for name in ([MEASURES[0]] if options.random else [MEASURES[0], _PEER, EQUIVALENCE, _CRITIC_BASE])
    ]
    cases += [(name, "distinct", few) for name in (*PIVOT_MEASURES, _ALIGN, _FITTED)]
    cases += [(MEASURES[0], "one against many", [(many[0][0], b) for _, b in many])]
    cases += [(MEASURES[0], "all against all", [(a, b) for a, _ in few for _, b in few])]
    with Worker() as ours, Worker() as peer:
        ours.call(workload.prepare)
        turns = [
            [(peer if name in _PEERS else ours).call(_time, name, job, pairs) for name, _, pairs in cases]
            for _ in range(options.rounds + 1)
        ]
    rows = []
    for (name, shape, pairs), (_, *runs) in zip(cases, zip(*turns, strict=True), strict=True):
        speed = len(pairs) / median(seconds for seconds, _ in runs)
        rows.append({"measure": name.rpartition("/")[2], "shape": shape, "pairs": len(pairs), "pair_rate": speed})
    print(report.table(rows), f"\n\nPeak: {turns[-1][-1][1] / 1e6:.1f} GB")
    report.write_tables(Path(f"{options.output}.md"), {"measures": rows})


if __name__ == "__main__":
    main()
