"""How fast the device can multiply matrices, and how many such operations a job needs."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

from benchmarks.jobs import BEAM, LANGUAGES, THREADS, Job, Pairs, prompted, token_pairs, tokenizer
from benchmarks.workers import Run
from paranet_jax.checkpoints.files import ModelFiles

_INPUTS, _OUTPUTS = 768, 4096
"""The largest layer of flan-t5-base."""


def ceiling(dtype: str, with_pytorch: bool = True) -> float:
    """Operations a second: the best of many bare products, in JAX and PyTorch and at several batch sizes."""
    import jax

    from paranet_jax.kernels.library import sharing_threads
    from paranet_jax.models.linear import Linear

    on_cpu, best = jax.default_backend() == "cpu", 0.0
    layer = Linear(jax.random.normal(jax.random.key(0), (_OUTPUTS, _INPUTS)), dtype)
    jitted = jax.jit(lambda x: layer(x))
    for rows in (240, 960) if on_cpu else (16_384, 65_536):
        operations = 2 * rows * _INPUTS * _OUTPUTS
        ours = partial(lambda x: jitted(x).block_until_ready(), jax.random.normal(jax.random.key(1), (rows, _INPUTS)))
        best = max(best, operations * _rate(ours, 1))
        if on_cpu and with_pytorch:
            import torch

            torch.set_num_threads(THREADS)
            left, right = (torch.randn(size, _INPUTS).to(getattr(torch, dtype)) for size in (rows, _OUTPUTS))
            theirs = partial(torch._int_mm if dtype == "int8" else torch.mm, left, right.T)
            best = max(best, operations * _rate(theirs, 1))
            with sharing_threads(THREADS):
                best = max(best, operations * _rate(ours, THREADS))
    return best


def bandwidth() -> float:
    """Bytes a second, when an array that fits no cache is read and written."""
    import jax

    array = jax.numpy.ones(2**24 if jax.default_backend() == "cpu" else 2**28)
    doubled = jax.jit(lambda x: 2 * x)
    return 2 * array.nbytes * _rate(lambda: doubled(array).block_until_ready().shape, 1)


def _rate(product: Callable[[], Any], callers: int) -> float:
    seconds, calls = [], 8 * callers
    with ThreadPoolExecutor(callers) as threads:
        for _ in range(12):
            start = time.perf_counter()
            list(threads.map(lambda _: product(), range(calls)))
            seconds.append(time.perf_counter() - start)
    return calls / min(seconds)


def useful_operations(job: Job, pairs: Pairs, run: Run) -> int:
    """Those of the weight matrices only, for real tokens, and for steps up to the end of the best output."""
    writes = job.kind in ("translate", "paraphrase")
    beam, targets = (BEAM, run.outputs) if writes else (1, [target for _, target in pairs])
    if not job.pivots:
        tokens = token_pairs(job, [(source, target) for (source, _), target in zip(pairs, targets, strict=True)])
        return sum(_operations(job.model, source, target, beam) for source, target in tokens)
    total = 0
    for (text, _), target in zip(pairs, targets, strict=True):
        pivots = run.pivots[text]
        for code in LANGUAGES:
            for best in [pivot.text for pivot in pivots if pivot.language == code][:1]:
                source = prompted(job.outbound, text, job.source, code)
                total += _operations(job.outbound, source, tokenizer(job.outbound).encode(best), job.pivots)
        for source in {prompted(job.model, pivot.text, pivot.language, job.target) for pivot in pivots}:
            total += _operations(job.model, source, tokenizer(job.model).encode(target), beam)
    return total


def _operations(model: str, source: Sequence[int], target: Sequence[int], beam: int) -> int:
    reading, writing = _weights_used(model)
    return 2 * (len(source) * reading + (1 + beam * (len(target) - 1)) * writing)


@cache
def _weights_used(model: str) -> tuple[int, int]:
    """For each source token, and for each target token."""
    from paranet_jax.checkpoints.loading import describe

    network = describe(ModelFiles(model)).network
    config = network.config("float32")
    if network.architecture == "marian":
        projection, feed_forward = config.width**2, 2 * config.width * config.decoder_feed_forward
    else:
        projection = config.width * config.heads * config.head_dim
        feed_forward = (2 + config.gated) * config.width * config.feed_forward
    reading = config.encoder_layers * (4 * projection + feed_forward) + config.decoder_layers * 2 * projection
    return reading, config.decoder_layers * (6 * projection + feed_forward) + config.width * config.vocab
