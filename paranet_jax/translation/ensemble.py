"""Searching with models that write one vocabulary, so that they can be mixed at every token."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, cast

import jax.numpy as jnp

from paranet_jax.checkpoints.shortlists import Shortlist
from paranet_jax.models.protocol import PADDING, VOCAB_STEP, Model
from paranet_jax.models.shortlisted import ShortlistedModel
from paranet_jax.runtime import batching, devices
from paranet_jax.runtime.batching import Hypothesis, Request, RequestKey
from paranet_jax.search.logit_bias import LogitBias
from paranet_jax.search.loop import Rules
from paranet_jax.tokenization.tokenizers import Tokenizer, Tokens
from paranet_jax.translation.engine import Engine

_ABSENT = -2
"""No token has this id, and it is no wildcard."""


class WeightedSource(NamedTuple):
    """What one decoder of a mixture reads."""

    engine: Engine
    tokens: Tokens
    weight: float
    shortlist: Shortlist | None


class Ensemble:
    """One model or several, searched as a mixture, within their shortlists if they have any."""

    def __init__(self, engines: Iterable[Engine], shortlists: Iterable[Shortlist | None]) -> None:
        self._engines = list(dict.fromkeys(engines))
        self.lead, self.tokenizer = self._engines[0], self._engines[0].tokenizer
        self.max_tokens = min(engine.max_tokens for engine in self._engines)
        self._hardware = min((engine.hardware for engine in self._engines), key=lambda hardware: hardware.batch_tokens)
        self._models = [engine.model for engine in self._engines]
        self._ids = _ShortlistIds(self.tokenizer, given) if (given := list(filter(None, shortlists))) else None
        if self._ids:
            common, mesh = jnp.array(self._ids.common), self._hardware.mesh
            self._models = [
                devices.place(cast(Model, ShortlistedModel(model(), common)), mesh) for model in self._models
            ]

    def request(
        self, sources: Sequence[WeightedSource], max_length: int, seed: int = 0, biases: tuple[LogitBias, ...] = ()
    ) -> Request:
        """With weights that sum to 1. Sources that a model reads alike merge."""
        weights: dict[Engine, dict[Tokens, float]] = {engine: defaultdict(float) for engine in self._engines}
        total, allowed = sum(source.weight for source in sources), set[int]()
        for engine, tokens, weight, shortlist in sources:
            weights[engine][tokens] += weight / total
            allowed.update(shortlist.allowed(tokens) if shortlist else ())
        by_engine = tuple(tuple(by_tokens.items()) for by_tokens in weights.values())
        return Request(by_engine, max_length, seed, biases, tuple(allowed) or None)

    def search(
        self, rules: Rules, requests: Mapping[RequestKey, Request]
    ) -> Iterator[tuple[RequestKey, list[Hypothesis]]]:
        if not (ids := self._ids):
            return batching.search(self._models, self._hardware, rules, requests)
        small = {key: ids.request(request) for key, request in requests.items()}
        found = batching.search(self._models, self._hardware, ids.rules(rules), small)
        return ((key, ids.restored(small[key], hypotheses)) for key, hypotheses in found)

    def paraphrase_length(self, text: str) -> int:
        return paraphrase_length(self.tokenizer, text, self.max_tokens)


@lru_cache(8)
def paraphrase_length(tokenizer: Tokenizer, text: str, limit: int) -> int:
    """The most tokens that a paraphrase of the text may have."""
    return min(limit, 2 * len(tokenizer.encode(text)) + 8)


class _ShortlistIds:
    """Within a shortlist, a search has small ids of its own: the common pieces, then the sentence's own."""

    def __init__(self, tokenizer: Tokenizer, shortlists: Sequence[Shortlist]) -> None:
        special = list(dict.fromkeys([tokenizer.start, tokenizer.end, tokenizer.unknown, tokenizer.pad]))
        self._barred = {*special, *tokenizer.tags}
        common = frozenset[int]().union(*(shortlist.common for shortlist in shortlists))
        self.common = [*special, *sorted(common - self._barred)]
        self._ids = {piece: number for number, piece in enumerate(self.common)}
        self.common += [PADDING] * (-len(self.common) % VOCAB_STEP)

    def rules(self, rules: Rules) -> Rules:
        start, end, *banned = (
            self._ids[piece] for piece in (rules.start, rules.end, *rules.banned) if piece in self._ids
        )
        return dataclasses.replace(rules, start=start, end=end, pieces=2**30, banned=tuple(banned))

    def request(self, request: Request) -> Request:
        """What the search is drawn to is allowed too."""
        wanted = {*(request.shortlist or ()), *(rule.token for rule in request.biases if rule.bias > 0)}
        rare = tuple(sorted(piece for piece in wanted - self._barred if piece not in self._ids))
        rare_ids = {piece: number for number, piece in enumerate(rare, len(self.common))}

        def small(piece: int) -> int:
            return piece if piece < 0 else self._ids.get(piece, rare_ids.get(piece, _ABSENT))

        biases = tuple(
            LogitBias(small(token), bias, tuple(map(small, after)), (small(until[0]), until[1]))
            for token, bias, after, until in request.biases
            if small(token) != _ABSENT
        )
        return dataclasses.replace(request, shortlist=rare, biases=biases)

    def restored(self, request: Request, hypotheses: Iterable[Hypothesis]) -> list[Hypothesis]:
        """In the model's own ids."""
        rare = dict(enumerate(request.shortlist or (), len(self.common)))

        def piece(token: int) -> int:
            return self.common[token] if token < len(self.common) else rare.get(token, PADDING)

        found = (Hypothesis(tuple(map(piece, tokens)), log_prob) for tokens, log_prob in hypotheses)
        # Padding is chosen only by a beam that is wider than the list.
        return [hypothesis for hypothesis in found if PADDING not in hypothesis.tokens]
