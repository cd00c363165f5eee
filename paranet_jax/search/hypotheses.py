"""What a search keeps for one sentence, and what a search strategy must do with it."""

from typing import NamedTuple, Protocol

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from paranet_jax.search.next_tokens import NextTokens


class Finished(NamedTuple):
    """Results so far. A place that holds none has a log-probability of minus infinity."""

    tokens: Int[Array, "result cache_length"]
    length: Int[Array, "result"]
    log_prob: Float[Array, "result"]


class Hypotheses(NamedTuple):
    tokens: Int[Array, "beam cache_length"]
    log_prob: Float[Array, "beam"]
    """Minus infinity for a beam that is idle. The models may skip it."""
    finished: Finished
    length: Int[Array, ""]
    max_length: Int[Array, ""]
    seed: UInt32[Array, ""]
    running: Bool[Array, ""]

    @classmethod
    def empty(
        cls, beams: int, results: int, cache_length: int, max_length: Int[Array, ""], seed: UInt32[Array, ""]
    ) -> "Hypotheses":
        """One live hypothesis with no tokens. A `max_length` of 0 marks a batch's padding."""
        tokens, nothing = jnp.zeros((beams, cache_length), jnp.int32), jnp.full(beams, -jnp.inf, jnp.float32)
        lengths = jnp.zeros(results, jnp.int32)
        finished = Finished(jnp.zeros((results, cache_length), jnp.int32), lengths, jnp.full(results, nothing[0]))
        return cls(tokens, nothing.at[0].set(0), finished, jnp.int32(0), max_length, seed, max_length > 0)

    def continued(self, parents: Int[Array, "n"], tokens: Int[Array, "n"]) -> Int[Array, "n cache_length"]:
        here = jnp.arange(self.tokens.shape[1]) == self.length
        return jnp.where(here, tokens[:, None], self.tokens[parents])


class Strategy(Protocol):
    """Hashable, because it is compiled into the loop."""

    @property
    def width(self) -> int:
        """How many hypotheses are alive at once."""

    @property
    def results(self) -> int:
        """How many it keeps in `finished`."""

    def extend(self, hypotheses: Hypotheses, step: NextTokens, end: int) -> tuple[Hypotheses, Int[Array, "beam"]]:
        """Add one token, and give each new hypothesis's parent. On the first step, `step` has one row."""
