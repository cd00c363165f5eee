"""Continuous batching: a finished sentence leaves its slot, and a waiting one takes it."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from paranet_jax.errors import ParaNetError
from paranet_jax.runtime import buckets, programs
from paranet_jax.runtime.allocator import release_free_memory
from paranet_jax.runtime.buckets import CACHE_LENGTHS, MAX_TOKENS, bucket, floor_power_of_two, pad
from paranet_jax.runtime.compiling import compiled
from paranet_jax.runtime.devices import STREAMS, Hardware, PlacedModel, is_out_of_memory, side_by_side
from paranet_jax.search.logit_bias import LogitBias, LogitBiases
from paranet_jax.search.loop import Rules, Search
from paranet_jax.search.mixture import Encoded
from paranet_jax.tokenization.tokenizers import Tokens

RequestKey = TypeVar("RequestKey")
WeightedTokens = tuple[tuple[tuple[Tokens, float], ...], ...]
"""For each model, what it reads and with what weight."""

_SHRINK = 4
"""A draining pool shrinks by this factor at a time, because each size is compiled."""
_FEW_ROWS = 16
"""A step with fewer rows than this is hardly faster: it still reads all the weights."""
_FEW_ACCELERATOR_ROWS = 256
_USUAL_LENGTH = 128
"""Longer sentences have a pool of their own."""
_REFILL = 8
"""The device steps on until one slot in so many is free."""
_ACCELERATOR_REFILL = 4
_ALONE = Lock()
"""Held while a sentence that is over a stream's budget is searched, so that no two are in memory."""


@dataclass(frozen=True)
class Request:
    """One sentence to write. Equal requests have equal results, and are computed once."""

    sources: WeightedTokens
    max_length: int
    seed: int = 0
    biases: tuple[LogitBias, ...] = ()
    """They count in the log-probabilities of the results."""
    shortlist: Tokens | None = None
    """With a shortlist, the sentence's own pieces."""

    @cached_property
    def longest(self) -> int:
        return max(len(tokens) for pivots in self.sources for tokens, _ in pivots)


class Hypothesis(NamedTuple):
    tokens: Tokens
    log_prob: float


def search(
    models: Sequence[PlacedModel], hardware: Hardware, rules: Rules, requests: Mapping[RequestKey, Request]
) -> Iterator[tuple[RequestKey, list[Hypothesis]]]:
    """Each request's key and hypotheses, in the order in which they finish."""
    keys: dict[Request, list[RequestKey]] = defaultdict(list)
    for key, request in requests.items():
        keys[request].append(key)
    by_shape: dict[tuple[tuple[int, ...], bool], list[Request]] = defaultdict(list)
    # Longest first, so that a pool only ever needs less memory, and drains on the quickest sentences.
    for request in sorted(keys, key=lambda request: -request.longest):
        pivots = tuple(buckets.pivot_bucket(len(sources)) for sources in request.sources)
        by_shape[pivots, request.longest > _USUAL_LENGTH].append(request)
    for (pivots, _), alike in by_shape.items():
        rows = len(alike) * sum(pivots) * rules.strategy.width
        streams = min(hardware.streams, len(alike), 1 + rows // (4 * _few_rows(hardware)))
        shares = [alike[i::streams] for i in range(streams)]
        biases = buckets.bias_bucket(max(len(request.biases) for request in alike))
        pools = [_Pool(models, hardware, rules, pivots, biases, share) for share in shares]
        for request, hypotheses in side_by_side(
            [pool.run_alone() if pool.is_oversized else pool.run() for pool in pools]
        ):
            yield from ((key, hypotheses) for key in keys[request])


def _few_rows(hardware: Hardware) -> int:
    return _FEW_ACCELERATOR_ROWS if hardware.is_accelerator else _FEW_ROWS


class _Pool:
    """The host's side of a batch. Its tables are [device, row], and hold request numbers or -1."""

    def __init__(
        self,
        models: Sequence[PlacedModel],
        hardware: Hardware,
        rules: Rules,
        pivots: tuple[int, ...],
        biases: int,
        requests: list[Request],
    ) -> None:
        self.models, self.mesh, self.rules, self.pivots = models, hardware.mesh, rules, pivots
        self.hardware = hardware
        self.rows_per_slot = sum(pivots) * rules.strategy.width
        self.budget = hardware.stream_tokens // sum(pivots)
        self.native = models[0].native
        """Then idle slots take no time and unused positions no memory, so the pool is not made smaller."""
        self.biases, self.requests = biases, requests
        longest_shortlist = max(len(request.shortlist or ()) for request in requests)
        self.shortlist_size = None if requests[0].shortlist is None else buckets.shortlist_bucket(longest_shortlist)
        self._start(range(len(requests)))

    def _start(self, numbers: Iterable[int]) -> None:
        self.unfinished = set(numbers)
        self.queue = deque(sorted(self.unfinished))
        self.slots = self.waiting = self.lengths = np.full((self.mesh.size, 0), -1)
        self.source_length = self.cache_length = self.recent_length = 0
        self.state: Search | None = None
        self.arrivals: Search | None = None

    @property
    def is_oversized(self) -> bool:
        """Whether one sentence may come to need more than the budget of the whole device."""
        longest = max(max(request.longest, request.max_length) for request in self.requests)
        length = bucket(min(longest, MAX_TOKENS), CACHE_LENGTHS)
        return self.hardware.is_accelerator and self._slot_tokens(length, length) > STREAMS * self.budget

    def run_alone(self) -> Iterator[tuple[Request, list[Hypothesis]]]:
        with _ALONE:
            results = list(self.run())
            self._start(())  # Frees its arrays.
        yield from results

    def run(self) -> Iterator[tuple[Request, list[Hypothesis]]]:
        """If the device runs out of memory, what is unfinished starts again in half as many slots."""
        while self.unfinished:
            try:
                self._fit()
                self._admit()
                self._advance()
                yield from self._harvest()
            except (jax.errors.JaxRuntimeError, ValueError) as error:
                if not is_out_of_memory(error):
                    raise
                if self.slots.shape[1] <= 1:
                    raise ParaNetError(
                        "The device has too little memory for one sentence; use fewer pivots or a narrower beam"
                    ) from error
                self.budget = self.slots.shape[1] // 2 * self._slot_tokens(self.source_length, self.cache_length)
                self._start(self.unfinished)

    def _slot_tokens(self, source_length: int, cache_length: int) -> int:
        """The keys and values that a slot holds for each pivot."""
        tokens = source_length + cache_length * self.rules.strategy.width
        return tokens * 3 // 4 if self.native and cache_length == _USUAL_LENGTH else tokens

    def _more_to_come(self) -> bool:
        return bool(self.queue) or bool((self.waiting >= 0).any())

    def _shape(self) -> tuple[int, int, int]:
        """The lengths of sources and outputs, and the slots, for the sentences that are in the pool or next in line."""
        used = self.slots >= 0
        oldest = min([*self.slots[used], *self.waiting[self.waiting >= 0], *([self.queue[0]] if self.queue else [])])
        longest, written = self.requests[oldest].longest, self.lengths[used].max(initial=1)
        # A cache that grows can cost sentences their slots, so it starts at the length that they are likely to need.
        likely = max(min(longest, self.requests[oldest].max_length), self.recent_length * 9 // 8)
        least = _USUAL_LENGTH if self.native or longest > _USUAL_LENGTH else 0
        cache_length = bucket(min(MAX_TOKENS, max(written + 1, least)), CACHE_LENGTHS)
        cache_length = max(
            cache_length, min(self.cache_length or MAX_TOKENS, bucket(min(MAX_TOKENS, likely), CACHE_LENGTHS))
        )
        source_length = max(cache_length, bucket(longest, CACHE_LENGTHS))

        size = floor_power_of_two(self.budget // self._slot_tokens(source_length, cache_length))
        if self.native and (source_length, cache_length) == (self.source_length, self.cache_length):
            return source_length, cache_length, used.shape[1]
        left = (used.sum(axis=1) + (self.waiting >= 0).sum(axis=1)).max() - (-len(self.queue) // self.mesh.size)
        while self._smaller(size) >= left:
            size = self._smaller(size)
        return source_length, cache_length, size

    def _fit(self) -> None:
        (source_length, cache_length, size), used = self._shape(), self.slots >= 0
        if (source_length, cache_length, size) == (self.source_length, self.cache_length, used.shape[1]):
            return
        rows = np.full((self.mesh.size, size), -1, np.int32)
        slots, lengths = np.full(rows.shape, -1), np.zeros(rows.shape, int)
        for device, kept in enumerate(map(np.flatnonzero, used)):
            # A longer cache may leave fewer slots. The sentences that have come least far start again later.
            kept, evicted = np.split(kept[np.argsort(-self.lengths[device, kept], kind="stable")], [size])
            self.queue = deque(sorted([*self.slots[device, evicted], *self.queue]))
            rows[device, : len(kept)] = kept
            slots[device, : len(kept)] = self.slots[device, kept]
            lengths[device, : len(kept)] = self.lengths[device, kept]
        self.source_length, self.cache_length, self.slots, self.lengths = source_length, cache_length, slots, lengths
        if self.state is None:
            self._begin()
            idle_pool = compiled(programs.idle_pool, self.mesh, source_length, cache_length)
            self.state = idle_pool(self.models, self.arrivals, rows.ravel())
        else:
            resize = compiled(programs.resize, self.mesh, source_length, cache_length)
            self.state = jax.block_until_ready(resize(self.models, self.state, rows.ravel()))
            release_free_memory()

    def _smaller(self, size: int) -> int:
        """The next size down, or 0 if there is none worth compiling."""
        return size // _SHRINK if size * self.rows_per_slot > 2 * _few_rows(self.hardware) else 0

    def _admit(self) -> None:
        while self._more_to_come() and (self.slots < 0).any():
            if (self.waiting < 0).all():
                self._begin()
            places = np.full(self.waiting.shape, -1, np.int32)
            for device, (slots, waiting) in enumerate(zip(self.slots, self.waiting, strict=True)):
                free, rows = np.flatnonzero(slots < 0), np.flatnonzero(waiting >= 0)
                free, rows = free[: len(rows)], rows[: len(free)]
                slots[free], waiting[rows], places[device, rows] = waiting[rows], -1, free
            if (places < 0).all():
                return
            admit = compiled(programs.admit, self.mesh, donate=True)
            self.state = admit((), self.state, self.arrivals, places.ravel())

    def _begin(self) -> None:
        """Encode the next few requests and take their first step. They are dealt to the devices in turn."""
        size = self.slots.shape[1]
        self.waiting = np.full((self.mesh.size, size // 4 if self._smaller(size) else size), -1)
        for place in range(min(self.waiting.size, len(self.queue))):
            self.waiting[place % self.mesh.size, place // self.mesh.size] = self.queue.popleft()
        requests = [self.requests[number] if number >= 0 else None for number in self.waiting.flat]
        padded = bucket(self.requests[self.waiting[0, 0]].longest, CACHE_LENGTHS)
        encoded = [self._encode(model, requests, padded) for model in range(len(self.models))]
        if self.shortlist_size:
            pieces = [(request and request.shortlist) or () for request in requests]
            shortlist: Any = pad(pieces, self.shortlist_size)[0]
            encoded = [part._replace(shortlist=shortlist) for part in encoded]
        max_lengths = np.array([request.max_length if request else 0 for request in requests], np.int32)
        seeds = np.array([request.seed if request else 0 for request in requests], np.uint32)
        wanted = [request.biases if request else () for request in requests]
        biases = LogitBiases.batch(wanted, self.biases) if self.biases else None
        begin = compiled(programs.begin, self.mesh, self.rules)
        self.arrivals = begin(self.models, encoded, max_lengths, seeds, biases)

    def _encode(self, model: int, requests: Sequence[Request | None], padded: int) -> Encoded:
        shape = (len(requests), self.pivots[model])
        filler = [((), 0.0)] * shape[1]
        sources = ([*(request.sources[model] if request else ()), *filler][: shape[1]] for request in requests)
        rows, weights = zip(*(pair for row in sources for pair in row), strict=True)
        length = buckets.encoder_bucket(max(map(len, rows)), self.hardware.is_accelerator)
        tokens, mask = pad(rows, padded if self.native else length)
        arrays = tokens.reshape(*shape, -1), mask.reshape(*shape, -1), np.array(weights, np.float32).reshape(shape)
        return compiled(programs.encode, self.mesh, padded)(self.models[model : model + 1], *arrays)

    def _advance(self) -> None:
        size = self.slots.shape[1]
        if self._more_to_come():
            freed = max(1, size // (_ACCELERATOR_REFILL if self.hardware.is_accelerator else _REFILL))
            until_running = np.maximum((self.slots >= 0).sum(axis=1) - freed, 0)
        else:
            until_running = np.full(self.mesh.size, 0 if self.native else self._smaller(size))
        advance = compiled(programs.advance, self.mesh, self.rules, donate=True)
        self.state = advance(self.models, self.state, until_running.astype(np.int32))

    def _harvest(self) -> Iterator[tuple[Request, list[Hypothesis]]]:
        assert self.state is not None
        hypotheses = self.state.hypotheses
        # In one transfer. Then copied, because a view would stop the next call from reusing these buffers.
        fetched = jax.device_get((hypotheses.running, hypotheses.length, hypotheses.finished))
        running, lengths, finished = jax.tree.map(np.array, fetched)
        del fetched
        self.lengths = lengths.reshape(self.slots.shape)
        done = np.flatnonzero(~running & (self.slots.ravel() >= 0))
        if len(done):
            self.recent_length = lengths[done].max()
        numbers, self.slots.flat[done] = self.slots.flat[done].tolist(), -1
        self.unfinished.difference_update(numbers)
        for number, *results in zip(numbers, *(part[done] for part in finished), strict=True):
            yield self.requests[number], _hypotheses(*results)


def _hypotheses(tokens: np.ndarray, lengths: np.ndarray, log_probs: np.ndarray) -> list[Hypothesis]:
    return [
        Hypothesis(tuple(tokens[place, :length].tolist()), log_prob)
        for place, (length, log_prob) in enumerate(zip(lengths.tolist(), log_probs.tolist(), strict=True))
        if math.isfinite(log_prob)
    ]
