"""One way between two languages, and the ways back that can be decoded together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from paranet_jax.pivoting.pivots import Pivot
from paranet_jax.search.nudges import Nudge
from paranet_jax.translation import pool
from paranet_jax.translation.buckets import Tokens
from paranet_jax.translation.engine import Engine
from paranet_jax.translation.narrowing import Searcher, Shortlist


class Leg(NamedTuple):
    engine: Engine
    prompt: str
    shortlist: Shortlist | None = None
    """It narrows searches, and no scores."""

    def encode(self, text: str) -> Tokens:
        return self.engine.tokenizer.source.encode(self.prompt + text)

    def allowed(self, tokens: Tokens) -> Tokens | None:
        return self.shortlist.allowed(tokens) if self.shortlist else None

    @property
    def identity(self) -> tuple[str, ...]:
        """All that its scores depend on, for the keys of the cache."""
        return self.engine.fingerprint, self.engine.dtype, self.prompt


class Chorus:
    """Inbound legs whose models write one vocabulary, so that one search can mix them at every token."""

    def __init__(self, legs: Mapping[str, Leg]) -> None:
        self.legs = legs
        self.engines = list(dict.fromkeys(leg.engine for leg in legs.values()))
        self.lead, self.tokenizer = self.engines[0], self.engines[0].tokenizer
        self.max_tokens = min(engine.max_tokens for engine in self.engines)
        self.search = Searcher(self.engines, (leg.shortlist for leg in legs.values())).search

    def own(self, pivots: Sequence[Pivot]) -> list[Pivot]:
        return [pivot for pivot in pivots if pivot.language in self.legs]

    def request(self, pivots: Sequence[Pivot], cap: int, seed: int, nudges: tuple[Nudge, ...] = ()) -> pool.Request:
        """For its own pivots, with weights that sum to 1. Those that a model reads alike merge."""
        weights: dict[Engine, dict[Tokens, float]] = {engine: defaultdict(float) for engine in self.engines}
        total, extra = sum(pivot.weight for pivot in self.own(pivots)), set[int]()
        for pivot in self.own(pivots):
            leg = self.legs[pivot.language]
            weights[leg.engine][tokens := leg.encode(pivot.text)] += pivot.weight / total
            extra.update(leg.allowed(tokens) or ())
        sources = tuple(tuple(own.items()) for own in weights.values())
        return pool.Request(sources, cap, seed, nudges, tuple(extra) or None)

    def cap(self, text: str) -> int:
        """The most tokens that a paraphrase of the text may have."""
        return min(self.max_tokens, 2 * len(self.tokenizer.encode(text)) + 8)


def by_vocabulary(legs: Mapping[str, Leg]) -> list[Chorus]:
    groups: dict[tuple[int, str], dict[str, Leg]] = defaultdict(dict)
    for code, leg in legs.items():
        groups[leg.engine.vocab, leg.engine.tokenizer.identity][code] = leg
    return list(map(Chorus, groups.values()))
