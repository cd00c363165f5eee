"""Logit biases, which draw a search toward tokens or keep it from them, by rules that differ for each sentence."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

CONTEXT = 3
_ANY = -1


class LogitBias(NamedTuple):
    """Add `bias` to the log-probability of `token`, in hypotheses that meet both conditions."""

    token: int
    bias: float
    after: tuple[int, ...] = ()
    """The hypothesis ends in these tokens, of which the last `CONTEXT` count."""
    until: tuple[int, int] = (_ANY, 1)
    """The hypothesis holds this token fewer than this many times."""


class LogitBiases(NamedTuple):
    """One sentence's rules as arrays. Rules that are only padding have a bias of 0."""

    token: Int[Array, "rule"]
    bias: Float[Array, "rule"]
    after: Int[Array, "rule context"]
    until: Int[Array, "rule 2"]

    @classmethod
    def batch(cls, sentences: Sequence[Sequence[LogitBias]], size: int) -> "LogitBiases":
        padding, anything = LogitBias(0, 0.0), (_ANY,) * CONTEXT
        rows = np.array(
            [
                (token, bias, *(anything + after)[-CONTEXT:], *until)
                for token, bias, after, until in chain([padding], *sentences)
            ]
        )
        used = np.arange(size) < np.array([len(biases) for biases in sentences])[:, None]
        table: Any = rows[used.cumsum().reshape(used.shape) * used]
        whole = table.astype(np.int32)
        return cls(whole[..., 0], table[..., 1].astype(np.float32), whole[..., 2:-2], whole[..., -2:])

    def values(self, tokens: Int[Array, "live cache_length"], length: Int[Array, ""]) -> Float[Array, "live rule"]:
        """What each rule adds to its token in each hypothesis."""
        places = length + jnp.arange(-CONTEXT, 0)
        recent = jnp.where(places >= 0, tokens[:, jnp.maximum(places, 0)], _ANY)
        follows = ((self.after == _ANY) | (self.after == recent[:, None])).all(axis=-1)
        written = jnp.arange(tokens.shape[1]) < length
        counts = ((tokens[:, None] == self.until[:, :1]) & written).sum(axis=-1)
        return jnp.where(follows & (counts < self.until[:, 1]), self.bias, 0)
