"""One way between two languages, and the ways back that can be decoded together."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from paranet_jax.pivoting.pivots import Pivot
from paranet_jax.search.loop import Rules
from paranet_jax.translation import pool
from paranet_jax.translation.buckets import Tokens
from paranet_jax.translation.engine import Engine


class Leg(NamedTuple):
    engine: Engine
    prompt: str

    def encode(self, text: str) -> Tokens:
        return self.engine.tokenizer.source.encode(self.prompt + text)

    @property
    def identity(self) -> tuple[str, ...]:
        """All that its results depend on, for the keys of the cache."""
        return self.engine.fingerprint, self.engine.dtype, self.prompt


class Chorus:
    """Inbound legs whose models write one vocabulary, so that one search can mix them at every token."""

    def __init__(self, legs: Mapping[str, Leg]) -> None:
        self.legs = legs
        self.engines = list(dict.fromkeys(leg.engine for leg in legs.values()))
        self.lead, self.tokenizer = self.engines[0], self.engines[0].tokenizer
        self.max_tokens = min(engine.max_tokens for engine in self.engines)

    def own(self, pivots: Sequence[Pivot]) -> list[Pivot]:
        return [pivot for pivot in pivots if pivot.language in self.legs]

    def sources(self, pivots: Sequence[Pivot]) -> pool.Sources:
        """Its own pivots as each model reads them, with weights that sum to 1. Those that read alike merge."""
        weights: dict[Engine, dict[Tokens, float]] = {engine: defaultdict(float) for engine in self.engines}
        total = sum(pivot.weight for pivot in self.own(pivots))
        for pivot in self.own(pivots):
            leg = self.legs[pivot.language]
            weights[leg.engine][leg.encode(pivot.text)] += pivot.weight / total
        return tuple(tuple(own.items()) for own in weights.values())

    def cap(self, text: str) -> int:
        """The most tokens that a paraphrase of the text may have."""
        return min(self.max_tokens, 2 * len(self.tokenizer.encode(text)) + 8)

    def search(
        self, rules: Rules, requests: Mapping[pool.Key, pool.Request]
    ) -> Iterator[tuple[pool.Key, list[pool.Hypothesis]]]:
        hardware = min((own.hardware for own in self.engines), key=lambda own: own.batch_tokens)
        return pool.search([own.model for own in self.engines], hardware, rules, requests)


def by_vocabulary(legs: Mapping[str, Leg]) -> list[Chorus]:
    groups: dict[tuple[int, str], dict[str, Leg]] = defaultdict(dict)
    for code, leg in legs.items():
        groups[leg.engine.vocab, leg.engine.tokenizer.identity][code] = leg
    return list(map(Chorus, groups.values()))
