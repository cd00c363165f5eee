"""Stand-ins for the compiled programs, which give recorded results at once. All else runs as it would on a GPU."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch

import jax
import numpy as np

from paranet_jax.runtime import batching, devices
from paranet_jax.runtime.batching import Request
from paranet_jax.runtime.buckets import CACHE_LENGTHS, bucket
from paranet_jax.runtime.compiling import Program, compiled
from paranet_jax.search.hypotheses import Finished, Hypotheses
from paranet_jax.search.loop import Rules, Search

Recording = dict[str, dict[Any, Any]]
"""By program, the result for each row."""

_BY_ROW = ("classify", "match")


class Usage(NamedTuple):
    shapes: set[Any]
    """One for each program with a model's layers in it that would be compiled."""
    steps: list[int]
    """How many the decoding loop took before each return to the host."""


def _search_key(tokens: Sequence[int], bias: float) -> tuple[Any, ...]:
    return tuple(tokens), round(bias, 1)


def _row_keys(rows: Any) -> list[bytes]:
    tokens = jax.tree.leaves(rows)[0]
    return [row[row >= 0].tobytes() for row in tokens.reshape(len(tokens), -1)]


@contextmanager
def recording() -> Iterator[Recording]:
    found: Recording = defaultdict(dict)
    search, call = batching.search, Program.__call__

    def searched(models: Any, hardware: Any, rules: Rules, requests: Mapping[Any, Request]) -> Iterator[Any]:
        for key, hypotheses in search(models, hardware, rules, requests):
            tokens, bias = requests[key].sources[0][0][0], sum(rule.bias for rule in requests[key].biases)
            found["search"][_search_key(tokens, bias)] = hypotheses
            yield key, hypotheses

    def called(program: Program, models: Any, *rows: Any) -> Any:
        results = call(program, models, *rows)
        if (name := program._function.__name__) in _BY_ROW:
            found[name].update(zip(_row_keys(rows), np.array(results), strict=True))
        return results

    with patch.object(batching, "search", searched), patch.object(Program, "__call__", called):
        yield found


class _Replayed:
    """The programs. A pool's state is NumPy's, and has only what the host reads, with the steps that each row takes."""

    def __init__(self, recorded: Recording) -> None:
        self._recorded, self.steps = recorded, list[int]()

    def encode(self, _length: int, tokens: np.ndarray, mask: np.ndarray, _weights: np.ndarray) -> list[list[int]]:
        return [row[kept].tolist() for row, kept in zip(tokens[:, 0], mask[:, 0], strict=True)]

    def begin(self, rules: Rules, encoded: Any, _lengths: Any, _seeds: Any, biases: Any) -> Search:
        keys = map(_search_key, encoded[0], biases.bias.sum(axis=1, dtype=float).tolist())
        found: list[Any] = [self._recorded["search"][key] if key[0] else [] for key in keys]
        arrivals = _blank(len(found), rules.strategy.results, max(len(one.tokens) for row in found for one in row))
        finished = arrivals.hypotheses.finished
        for row, hypotheses in enumerate(found):
            for place, (tokens, log_prob) in enumerate(hypotheses):
                finished.tokens[row, place, : len(tokens)] = tokens
                finished.length[row, place], finished.log_prob[row, place] = len(tokens), log_prob
        arrivals.hypotheses.max_length[:] = finished.length.max(axis=1)
        arrivals.hypotheses.running[:] = arrivals.hypotheses.max_length > 0
        return arrivals

    def idle_pool(self, _source_length: int, cache_length: int, arrivals: Search, rows: np.ndarray) -> Search:
        return _blank(len(rows), arrivals.hypotheses.finished.length.shape[1], cache_length)

    def resize(self, source_length: int, cache_length: int, pool: Search, rows: np.ndarray) -> Search:
        resized = self.idle_pool(source_length, cache_length, pool, rows)
        return _copied(resized, np.flatnonzero(rows >= 0), pool, rows[rows >= 0])

    def admit(self, pool: Search, arrivals: Search, slots: np.ndarray) -> Search:
        return _copied(pool, slots[slots >= 0], arrivals, np.flatnonzero(slots >= 0))

    def advance(self, _rules: Rules, pool: Search, until_running: np.ndarray) -> Search:
        state: Any = pool.hypotheses
        left = np.sort((state.max_length - state.length)[state.running])
        if len(left) > until_running[0]:
            room = state.tokens.shape[-1] - state.length[state.running].max()
            steps = min(left[-1 - until_running[0]], room)
            state.length[:] = np.minimum(state.length + steps * state.running, state.max_length)
            state.running[:] &= state.length < state.max_length
            self.steps.append(steps)
        return pool

    def by_row(self, name: str, rows: Any) -> np.ndarray:
        recorded = self._recorded[name]
        anything = next(iter(recorded.values()))
        return np.array([recorded[key] if key else anything for key in _row_keys(rows)])


def _blank(rows: int, results: int, cache_length: int) -> Search:
    """`max_length` is the length at which a row ends. Its results are longer than the cache if they will outgrow it."""
    tokens, lengths = np.zeros((rows, results, max(cache_length, 64)), np.int32), np.zeros((rows, results), np.int32)
    finished: Any = tokens, lengths, np.full(lengths.shape, -np.inf, np.float32)
    state: Any = np.zeros((rows, 0, cache_length)), None, Finished(*finished), *np.zeros((2, rows), int), None
    return Search(Hypotheses(*state, np.zeros(rows, bool)), (), None)  # type: ignore[call-arg, arg-type]


def _copied(pool: Any, slots: np.ndarray, other: Any, rows: np.ndarray) -> Search:
    new, old = other.hypotheses, pool.hypotheses
    if (extra := new.finished.length[rows].max(initial=0) - old.finished.tokens.shape[-1]) > 0:
        widened = np.pad(old.finished.tokens, ((0, 0), (0, 0), (0, extra)))
        old = old._replace(finished=old.finished._replace(tokens=widened))
    width = min(new.finished.tokens.shape[-1], old.finished.tokens.shape[-1])
    old.finished.tokens[slots, :, :width] = new.finished.tokens[rows, :, :width]
    for name in ("length", "log_prob"):
        getattr(old.finished, name)[slots] = getattr(new.finished, name)[rows]
    for name in ("length", "max_length", "running"):
        getattr(old, name)[slots] = getattr(new, name)[rows]
    return Search(old, (), None)


@contextmanager
def replaying(recorded: Recording) -> Iterator[Usage]:
    programs, shapes = _Replayed(recorded), set[Any]()

    def called(program: Program, _models: Any, *rows: Any) -> Any:
        name = program._function.__name__
        if name in _BY_ROW:
            shapes.add((name, jax.tree.leaves(rows)[0].shape))
            return programs.by_row(name, rows)
        if name == "encode":
            shapes.add((name, *program._static, rows[0].shape))
        return getattr(programs, name)(*program._static, *rows)

    def noting(pool: Any) -> None:
        shapes.add(("advance", pool.rules, pool.biases, pool.source_length, pool.cache_length, pool.slots.size))
        advance(pool)

    def noting_begin(pool: Any) -> None:
        begin(pool)
        source_length = bucket(pool.requests[pool.waiting[0, 0]].longest, CACHE_LENGTHS)
        shapes.add(("begin", pool.rules, pool.biases, source_length, pool.waiting.size))

    advance, begin = batching._Pool._advance, batching._Pool._begin
    with (
        patch.object(Program, "__call__", called),
        patch.object(batching._Pool, "_advance", noting),
        patch.object(batching._Pool, "_begin", noting_begin),
    ):
        yield Usage(shapes, programs.steps)


@contextmanager
def as_accelerator(gigabytes: int = 80, platform: str = "gpu") -> Iterator[None]:
    """Models that are loaded within it take an accelerator's number type, batch sizes and branches."""
    kind = devices.DeviceKind(platform, gigabytes * 10**9 * 3 // 4)  # JAX takes three quarters.
    compiled.cache_clear()
    try:
        with patch.object(devices, "_described", lambda _: kind):
            yield
    finally:
        compiled.cache_clear()
