"""Batching for teacher-forced scoring, which encodes a source once for all its targets, and for encoders alone."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from paranet_jax.runtime import programs
from paranet_jax.runtime.buckets import COARSE, FINE, bucket, floor_power_of_two, pad, pair_bucket
from paranet_jax.runtime.compiling import Program, compiled
from paranet_jax.runtime.devices import Hardware, PlacedModel, side_by_side
from paranet_jax.runtime.windows import chunks
from paranet_jax.tokenization.tokenizers import Tokens

TokenPair = tuple[Tokens, Tokens]
LogProbs = Float[np.ndarray, "token"]
States = Float[np.ndarray, "token width"]

_BUDGET_SHARE = 64
"""A batch has this fraction of decoding's token budget: here every token is a row of the products."""
_ENCODER_BUDGET_SHARE = 32
_PAIR_BUDGET_SHARE = 40
_LOOKUPS = 256


class TokenLogProbs(NamedTuple):
    """The log-probability of each token of a target, given a source."""

    log_probs: LogProbs
    attention: Float[np.ndarray, "target source"]
    """Without the end tokens. It has no columns unless it was asked for."""


def force(
    model: PlacedModel, hardware: Hardware, start: int, pairs: Iterable[TokenPair], attend: bool = False
) -> Iterator[tuple[TokenPair, TokenLogProbs]]:
    """Each distinct (source, target), in any order."""
    targets: dict[Tokens, list[Tokens]] = defaultdict(list)
    for source, target in sorted(set(pairs), key=lambda pair: (-len(pair[1]), pair)):
        targets[source].append(target)
    tokens = max(1, hardware.stream_tokens // _BUDGET_SHARE)
    planned = list(_batches(targets, tokens, hardware.mesh.size))
    batches, program = iter(planned), compiled(programs.force, hardware.mesh, start, tokens, attend)

    def score() -> Iterator[tuple[TokenPair, TokenLogProbs]]:
        for sources in batches:
            yield from _score_batch(model, hardware, program, tokens, sources, [targets.get(s, []) for s in sources])

    return side_by_side([score() for _ in range(min(hardware.streams, len(planned)))])


def _batches(targets: dict[Tokens, list[Tokens]], tokens: int, devices: int) -> Iterator[list[Tokens]]:
    """Sources of like length, with like numbers and lengths of targets. Empty ones fill the last batch."""
    groups: dict[tuple[int, int], list[Tokens]] = defaultdict(list)
    for source in sorted(targets, key=lambda s: (-bucket(len(s), FINE), -len(targets[s][0]), s)):
        groups[bucket(len(source), COARSE), floor_power_of_two(len(targets[source]))].append(source)
    for (length, _), sources in groups.items():
        size = floor_power_of_two(tokens // length)
        for batch in chunks(sources, size * devices):
            yield [*batch, *[()] * (_fitted(size, -(-len(batch) // devices)) * devices - len(batch))]


def _fitted(size: int, needed: int) -> int:
    while size // 4 >= needed:
        size //= 4
    return size


def _score_batch(
    model: PlacedModel,
    hardware: Hardware,
    program: Program,
    tokens: int,
    sources: list[Tokens],
    targets: list[list[Tokens]],
) -> Iterator[tuple[TokenPair, TokenLogProbs]]:
    longest = max(map(len, sources))
    encode = compiled(programs.cross_cache, hardware.mesh, bucket(longest, COARSE))
    cross_cache = encode([model], *pad(sources, bucket(longest, FINE)))

    most = max(map(len, targets))
    rows = len(sources) // hardware.mesh.size
    width = _fitted(floor_power_of_two(tokens // (rows * COARSE[0])), most)
    launched = []
    for start in range(0, most, width):
        block = [[*group[start : start + width], *[()] * width][:width] for group in targets]
        flat = [target for group in block for target in group]
        padded = pad(flat, bucket(max(map(len, flat)), FINE))[0].reshape(len(sources), width, -1)
        launched.append((block, program([model], cross_cache, padded)))
    for block, results in launched:
        for source, group, *tables in zip(sources, block, *map(np.array, results), strict=True):
            for target, row, attention in zip(group, *tables, strict=True):
                if target:
                    forced = TokenLogProbs(row[: len(target)], attention[: len(target) - 1, : len(source) - 1])
                    yield (source, target), forced


def encoder_states(
    model: PlacedModel, hardware: Hardware, sources: Iterable[Tokens]
) -> Iterator[tuple[Tokens, States]]:
    """The states of each distinct source, in any order."""

    def per_device(length: int) -> int:
        return floor_power_of_two(hardware.stream_tokens // _ENCODER_BUDGET_SHARE // length)

    program = partial(compiled(programs.states, hardware.mesh), [model])
    found = _in_batches(hardware, sources, partial(bucket, ladder=COARSE), per_device, program)
    return ((source, states[: len(source)]) for source, states in found)


def pair_logits(
    model: PlacedModel, hardware: Hardware, rows: Iterable[Tokens]
) -> Iterator[tuple[Tokens, Float[np.ndarray, "label"]]]:
    """A cross-encoder's logits for each distinct row, in any order. Its length alone decides its batch's shape."""

    def per_device(length: int) -> int:
        return max(1, hardware.stream_tokens // _PAIR_BUDGET_SHARE // length)

    program, padded = compiled(programs.classify, hardware.mesh), partial(pair_bucket, native=model.native)
    return _in_batches(hardware, rows, padded, per_device, lambda tokens, _: program([model], tokens))


def _in_batches(
    hardware: Hardware,
    rows: Iterable[Tokens],
    padded_length: Callable[[int], int],
    rows_per_device: Callable[[int], int],
    run: Callable[[np.ndarray, np.ndarray], Any],
) -> Iterator[tuple[Tokens, np.ndarray]]:
    """Each distinct row's result, in any order. `run` gets the tokens and the mask of rows of one padded length."""
    by_length: dict[int, list[Tokens]] = defaultdict(list)
    for row in sorted(set(rows)):
        by_length[padded_length(len(row))].append(row)
    planned = []
    for length, alike in by_length.items():
        size = rows_per_device(length) * hardware.mesh.size
        planned += [(batch, size, length) for batch in chunks(alike, size)]
    batches = iter(planned)

    def stream() -> Iterator[tuple[Tokens, np.ndarray]]:
        for batch, size, length in batches:
            results = run(*pad([*batch, *[()] * (size - len(batch))], length))
            yield from zip(batch, np.asarray(results, np.float32), strict=False)

    return side_by_side([stream() for _ in range(min(hardware.streams, len(planned)))])


def token_vectors(model: PlacedModel, hardware: Hardware, tokens: Tokens) -> States:
    """Rows of the embedding table."""
    size = _LOOKUPS * hardware.mesh.size
    padded = pad([tokens], len(tokens) + -len(tokens) % size or size)[0].reshape(-1, hardware.mesh.size, _LOOKUPS)
    rows = np.array([compiled(programs.vectors, hardware.mesh)([model], block) for block in padded])
    return rows.reshape(padded.size, -1)[: len(tokens)]
