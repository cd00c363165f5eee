"""Batching for teacher-forced scoring. Each source is encoded once, however many targets it has."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Float

from paranet_jax.translation import programs
from paranet_jax.translation.buckets import COARSE, FINE, Tokens, bucket, chunks, floor_power_of_two, pad
from paranet_jax.translation.compiling import compiled
from paranet_jax.translation.devices import Hardware, PlacedModel
from paranet_jax.translation.streams import side_by_side

Pair = tuple[Tokens, Tokens]
Row = Float[np.ndarray, "token"]

_BUDGET_SHARE = 64
"""A batch has this fraction of decoding's token budget: here every token is a row of the products."""


def token_log_probs(model: PlacedModel, hardware: Hardware, start: int, pairs: Iterable[Pair]) -> dict[Pair, Row]:
    """For each distinct (source, target), the log-probability of each target token."""
    targets: dict[Tokens, list[Tokens]] = defaultdict(list)
    for source, target in sorted(set(pairs), key=lambda pair: (-len(pair[1]), pair)):
        targets[source].append(target)
    tokens = max(1, hardware.stream_tokens // _BUDGET_SHARE)
    batches = iter(list(_batches(targets, tokens, hardware.mesh.size)))

    def score() -> Iterator[tuple[Pair, Row]]:
        for sources in batches:
            yield from _score_batch(model, hardware, start, tokens, sources, [targets.get(s, []) for s in sources])

    return dict(side_by_side([score() for _ in range(hardware.streams)]))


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
    start: int,
    tokens: int,
    sources: list[Tokens],
    targets: list[list[Tokens]],
) -> Iterator[tuple[Pair, Row]]:
    longest = max(map(len, sources))
    remember = compiled(programs.remember, hardware.mesh, bucket(longest, COARSE))
    memory = remember([model], *pad(sources, bucket(longest, FINE)))
    force = compiled(programs.force, hardware.mesh, start, tokens)

    most = max(map(len, targets))
    rows = len(sources) // hardware.mesh.size
    width = _fitted(floor_power_of_two(tokens // (rows * COARSE[0])), most)
    launched = []
    for first in range(0, most, width):
        these = [[*own[first : first + width], *[()] * width][:width] for own in targets]
        flat = [target for own in these for target in own]
        padded = pad(flat, bucket(max(map(len, flat)), FINE))[0].reshape(len(sources), width, -1)
        launched.append((these, force([model], memory, padded)))
    for these, log_probs in launched:
        for source, own, table in zip(sources, these, np.array(log_probs), strict=True):
            yield from (((source, t), row[: len(t)]) for t, row in zip(own, table, strict=True) if t)
