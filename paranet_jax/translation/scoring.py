"""Batching for teacher-forced scoring. Each source is encoded once, however many targets it has."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from paranet_jax.translation import programs
from paranet_jax.translation.buckets import COARSE, FINE, Tokens, bucket, chunks, floor_power_of_two, pad
from paranet_jax.translation.compiling import Program, compiled
from paranet_jax.translation.devices import Hardware, PlacedModel
from paranet_jax.translation.streams import side_by_side

Pair = tuple[Tokens, Tokens]
Row = Float[np.ndarray, "token"]

_BUDGET_SHARE = 64
"""A batch has this fraction of decoding's token budget: here every token is a row of the products."""


class Reading(NamedTuple):
    """A target, given a source."""

    log_probs: Row
    attention: Float[np.ndarray, "target source"]
    """Without the end tokens. It has no columns unless it was asked for."""


def token_log_probs(model: PlacedModel, hardware: Hardware, start: int, pairs: Iterable[Pair]) -> dict[Pair, Row]:
    """For each distinct (source, target), the log-probability of each target token."""
    return {pair: own.log_probs for pair, own in force(model, hardware, start, pairs, attend=False)}


def force(
    model: PlacedModel, hardware: Hardware, start: int, pairs: Iterable[Pair], attend: bool
) -> Iterator[tuple[Pair, Reading]]:
    """Each distinct (source, target), in any order."""
    targets: dict[Tokens, list[Tokens]] = defaultdict(list)
    for source, target in sorted(set(pairs), key=lambda pair: (-len(pair[1]), pair)):
        targets[source].append(target)
    tokens = max(1, hardware.stream_tokens // _BUDGET_SHARE)
    planned = list(_batches(targets, tokens, hardware.mesh.size))
    batches, program = iter(planned), compiled(programs.force, hardware.mesh, start, tokens, attend)

    def score() -> Iterator[tuple[Pair, Reading]]:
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
) -> Iterator[tuple[Pair, Reading]]:
    longest = max(map(len, sources))
    remember = compiled(programs.remember, hardware.mesh, bucket(longest, COARSE))
    memory = remember([model], *pad(sources, bucket(longest, FINE)))

    most = max(map(len, targets))
    rows = len(sources) // hardware.mesh.size
    width = _fitted(floor_power_of_two(tokens // (rows * COARSE[0])), most)
    launched = []
    for first in range(0, most, width):
        these = [[*own[first : first + width], *[()] * width][:width] for own in targets]
        flat = [target for own in these for target in own]
        padded = pad(flat, bucket(max(map(len, flat)), FINE))[0].reshape(len(sources), width, -1)
        launched.append((these, program([model], memory, padded)))
    for these, results in launched:
        for source, own, *tables in zip(sources, these, *map(np.array, results), strict=True):
            for target, row, attention in zip(own, *tables, strict=True):
                if target:
                    yield (source, target), Reading(row[: len(target)], attention[: len(target) - 1, : len(source) - 1])
