"""Batching for the encoder alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Float

from paranet_jax.translation import programs
from paranet_jax.translation.buckets import COARSE, Tokens, bucket, chunks, floor_power_of_two, pad
from paranet_jax.translation.compiling import compiled
from paranet_jax.translation.devices import Hardware, PlacedModel
from paranet_jax.translation.streams import side_by_side

States = Float[np.ndarray, "token width"]

_BUDGET_SHARE = 32
_LOOKUPS = 256


def encoder_states(
    model: PlacedModel, hardware: Hardware, sources: Iterable[Tokens]
) -> Iterator[tuple[Tokens, States]]:
    """Those of each distinct source, in any order."""
    by_length: dict[int, list[Tokens]] = defaultdict(list)
    for source in sorted(set(sources)):
        by_length[bucket(len(source), COARSE)].append(source)
    planned = []
    for length, alike in by_length.items():
        size = floor_power_of_two(hardware.stream_tokens // _BUDGET_SHARE // length) * hardware.mesh.size
        planned += [(batch, size, length) for batch in chunks(alike, size)]
    batches = iter(planned)

    def encode() -> Iterator[tuple[Tokens, States]]:
        for batch, size, length in batches:
            padded = pad([*batch, *[()] * (size - len(batch))], length)
            states = np.asarray(compiled(programs.states, hardware.mesh)([model], *padded), np.float32)
            yield from ((source, own[: len(source)]) for source, own in zip(batch, states, strict=False))

    return side_by_side([encode() for _ in range(min(hardware.streams, len(planned)))])


def token_vectors(model: PlacedModel, hardware: Hardware, tokens: Tokens) -> States:
    """Rows of the embedding table."""
    size = _LOOKUPS * hardware.mesh.size
    padded = pad([tokens], len(tokens) + -len(tokens) % size or size)[0].reshape(-1, hardware.mesh.size, _LOOKUPS)
    rows = np.array([compiled(programs.vectors, hardware.mesh)([model], block) for block in padded])
    return rows.reshape(padded.size, -1)[: len(tokens)]
