"""Batching for teacher-forced scoring, which encodes a source once for all its targets, and for encoders alone."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jaxtyping import Float

from paranet_jax.models.protocol import PADDING
from paranet_jax.models.word_match import Spelled
from paranet_jax.runtime import programs
from paranet_jax.runtime.buckets import COARSE, FINE, bucket, floor_power_of_two, pad, pair_bucket
from paranet_jax.runtime.compiling import Program, compiled
from paranet_jax.runtime.devices import Hardware, PlacedModel, is_out_of_memory, side_by_side
from paranet_jax.runtime.windows import chunks
from paranet_jax.tokenization.tokenizers import Tokens

Row = TypeVar("Row")
Result = TypeVar("Result")
TokenPair = tuple[Tokens, Tokens]
LogProbs = Float[np.ndarray, "token"]
States = Float[np.ndarray, "token width"]

_BUDGET_SHARE = 64
"""A batch has this fraction of decoding's token budget: here every token is a row of the products."""
_ENCODER_BUDGET_SHARE = 32
_PAIR_BUDGET_SHARE = 40
_SMALL_BATCH_SHARE = 16
_LOOKUPS = 256


class TokenLogProbs(NamedTuple):
    """The log-probability of each token of a target, given a source."""

    log_probs: LogProbs
    attention: Float[np.ndarray, "target source"]
    """Without the end tokens. It has no columns unless it was asked for."""


class _Group(NamedTuple):
    source: Tokens
    targets: Sequence[Tokens]


def force(
    model: PlacedModel, hardware: Hardware, start: int, pairs: Iterable[TokenPair], attend: bool = False
) -> Iterator[tuple[TokenPair, TokenLogProbs]]:
    """Each distinct (source, target), in any order."""

    def run(hardware: Hardware, pairs: list[TokenPair]) -> Iterator[tuple[TokenPair, TokenLogProbs]]:
        tokens = max(1, hardware.stream_tokens // _BUDGET_SHARE)
        program = compiled(programs.force, hardware.mesh, start, tokens, attend)
        planned = list(_batches(pairs, tokens, hardware.mesh.size))
        return _in_streams(hardware, planned, partial(_score_batch, model, hardware, program, tokens))

    return _halving(hardware, pairs, run)


def _halving(
    hardware: Hardware, rows: Iterable[Row], run: Callable[[Hardware, list[Row]], Iterable[tuple[Row, Result]]]
) -> Iterator[tuple[Row, Result]]:
    """Each distinct row's result. If the device runs out of memory, the rest go in batches of half the size."""
    left = dict.fromkeys(rows)
    while left:
        try:
            for row, result in run(hardware, list(left)):
                del left[row]
                yield row, result
            return
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            if not is_out_of_memory(error):
                raise
        hardware = hardware.halved()


def _in_streams(hardware: Hardware, planned: list[Row], run: Callable[[Row], Iterable[Result]]) -> Iterator[Result]:
    batches = iter(planned)
    streams = range(min(hardware.streams, len(planned)))
    return side_by_side([(result for batch in batches for result in run(batch)) for _ in streams])


def _batches(pairs: Sequence[TokenPair], tokens: int, devices: int) -> Iterator[list[_Group]]:
    """Sources of like length, with like numbers and lengths of targets. Empty ones fill the last batch.

    A source with more than one device's share of the targets is repeated, so that each device gets some.
    """
    targets: dict[Tokens, list[Tokens]] = defaultdict(list)
    for source, target in sorted(pairs, key=lambda pair: (-len(pair[1]), pair)):
        targets[source].append(target)
    share = -(-len(pairs) // devices)
    groups = [_Group(source, part) for source in targets for part in chunks(targets[source], share)]
    by_shape: dict[tuple[int, int], list[_Group]] = defaultdict(list)
    for group in sorted(groups, key=lambda group: (-bucket(len(group.source), FINE), -len(group.targets[0]), group)):
        by_shape[bucket(len(group.source), COARSE), floor_power_of_two(len(group.targets))].append(group)
    for (length, _), alike in by_shape.items():
        size = floor_power_of_two(tokens // length)
        for batch in chunks(alike, size * devices):
            filled = [*batch, *[_Group((), [])] * (_fitted(size, -(-len(batch) // devices)) * devices - len(batch))]
            yield [group for device in range(devices) for group in filled[device::devices]]


def _fitted(size: int, needed: int) -> int:
    while size // 4 >= needed:
        size //= 4
    return size


def _score_batch(
    model: PlacedModel,
    hardware: Hardware,
    program: Program,
    tokens: int,
    groups: list[_Group],
) -> Iterator[tuple[TokenPair, TokenLogProbs]]:
    sources, targets = zip(*groups, strict=True)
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

    def per_device(hardware: Hardware, length: int) -> int:
        return floor_power_of_two(hardware.stream_tokens // _ENCODER_BUDGET_SHARE // length)

    program = partial(compiled(programs.states, hardware.mesh), [model])
    found = _in_batches(hardware, sources, partial(bucket, ladder=COARSE), per_device, program)
    return ((source, states[: len(source)]) for source, states in found)


def pair_logits(
    model: PlacedModel, hardware: Hardware, rows: Iterable[Tokens]
) -> Iterator[tuple[Tokens, Float[np.ndarray, "label"]]]:
    """A cross-encoder's logits for each distinct row, in any order."""
    program, padded = compiled(programs.classify, hardware.mesh), partial(pair_bucket, native=model.native)
    return _in_batches(hardware, rows, padded, _pairs_per_device, lambda tokens, _: program([model], tokens))


def _pairs_per_device(hardware: Hardware, length: int) -> int:
    return max(1, hardware.stream_tokens // _PAIR_BUDGET_SHARE // length)


def _in_batches(
    hardware: Hardware,
    rows: Iterable[Tokens],
    padded_length: Callable[[int], int],
    rows_per_device: Callable[[Hardware, int], int],
    run: Callable[[np.ndarray, np.ndarray], Any],
) -> Iterator[tuple[Tokens, np.ndarray]]:
    """Each distinct row's result, in any order. `run` gets the tokens and the mask of rows of one padded length."""

    def run_batch(planned: tuple[Sequence[Tokens], int, int]) -> Iterable[tuple[Tokens, np.ndarray]]:
        batch, size, length = planned
        results = run(*pad([*batch, *[()] * (size - len(batch))], length))
        return zip(batch, np.asarray(results, np.float32), strict=False)

    def run_all(hardware: Hardware, rows: list[Tokens]) -> Iterator[tuple[Tokens, np.ndarray]]:
        lengths = {row: padded_length(len(row)) for row in sorted(rows)}
        return _in_streams(hardware, _planned(hardware, lengths, rows_per_device), run_batch)

    return _halving(hardware, rows, run_all)


def _planned(
    hardware: Hardware, lengths: dict[Row, int], rows_per_device: Callable[[Hardware, int], int]
) -> list[tuple[Sequence[Row], int, int]]:
    """Batches, each with its padded size and length. On a CPU, the length alone decides the size."""
    by_length: dict[int, list[Row]] = defaultdict(list)
    for row, length in lengths.items():
        by_length[length].append(row)
    planned = []
    for length, alike in by_length.items():
        rows, devices = rows_per_device(hardware, length), hardware.mesh.size
        small = max(1, rows // _SMALL_BATCH_SHARE) * devices if hardware.is_accelerator else 0
        size = small if len(alike) <= small else rows * devices
        planned += [(batch, size, length) for batch in chunks(alike, size)]
    return planned


def of_spelled(
    function: Callable[..., Any], model: PlacedModel, hardware: Hardware, blocks: Iterable[Spelled]
) -> np.ndarray:
    """The result for each row, in order. The device works on one block while the next is made."""
    program = compiled(function, hardware.mesh)

    def rows_per_device(hardware: Hardware, length: int) -> int:
        return max(1, _pairs_per_device(hardware, length) // 2)

    def of_block(block: Spelled) -> np.ndarray:
        used = np.maximum((block.tokens >= 0).sum(axis=-1).max(axis=-1), (block.word_places[..., 1] > 0).sum(axis=-1))
        lengths = [pair_bucket(length, False) for length in used.max(axis=1).tolist()]

        def run(hardware: Hardware, rows: list[int]) -> Iterator[tuple[int, np.ndarray]]:
            planned = _planned(hardware, {row: lengths[row] for row in rows}, rows_per_device)
            launched = [(batch, program([model], _cut(block, batch, *shape))) for batch, *shape in planned]
            for batch, results in launched:
                yield from zip(batch, np.asarray(results, np.float32), strict=False)

        found = dict(_halving(hardware, range(len(lengths)), run))
        return np.array([found[row] for row in range(len(lengths))])

    with ThreadPoolExecutor(1) as thread:
        return np.concatenate(list(thread.map(of_block, blocks)))


def _cut(block: Spelled, rows: Sequence[int], size: int, length: int) -> Spelled:
    """Those rows, and then the same again, padded or cut to `length`."""

    def fitted(array: np.ndarray, axis: int, filler: int = 0) -> np.ndarray:
        kept = array.swapaxes(axis, -1)[np.resize(rows, size), ..., :length].swapaxes(axis, -1)
        ends = [(0, 0)] * kept.ndim
        ends[axis] = (0, length - kept.shape[axis])
        return np.pad(kept, ends, constant_values=filler)

    return Spelled(*map(fitted, block, (-1, -2, -1, -2), (PADDING, 0, 0, 0)))


def token_vectors(model: PlacedModel, hardware: Hardware, tokens: Tokens) -> States:
    """Rows of the embedding table."""
    size = _LOOKUPS * hardware.mesh.size
    padded = pad([tokens], len(tokens) + -len(tokens) % size or size)[0].reshape(-1, hardware.mesh.size, _LOOKUPS)
    rows = np.array([compiled(programs.vectors, hardware.mesh)([model], block) for block in padded])
    return rows.reshape(padded.size, -1)[: len(tokens)]
