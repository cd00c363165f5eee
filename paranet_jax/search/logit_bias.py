"""Logit biases, which draw a search toward tokens or keep it from them, by rules that differ for each sentence."""

from collections.abc import Sequence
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
        rules = [rule for biases in sentences for rule in (*biases, *[LogitBias(0, 0.0)] * (size - len(biases)))]
        rules = [rule._replace(after=((_ANY,) * CONTEXT + rule.after)[-CONTEXT:]) for rule in rules]
        columns = zip(zip(*rules, strict=True), (np.int32, np.float32, np.int32, np.int32), strict=True)
        arrays: list[Any] = [np.array(column, dtype) for column, dtype in columns]
        return cls(*(array.reshape(len(sentences), size, *array.shape[1:]) for array in arrays))

    def values(self, tokens: Int[Array, "live cache_length"], length: Int[Array, ""]) -> Float[Array, "live rule"]:
        """What each rule adds to its token in each hypothesis."""
        places = length + jnp.arange(-CONTEXT, 0)
        recent = jnp.where(places >= 0, tokens[:, jnp.maximum(places, 0)], _ANY)
        follows = ((self.after == _ANY) | (self.after == recent[:, None])).all(axis=-1)
        written = jnp.arange(tokens.shape[1]) < length
        counts = ((tokens[:, None] == self.until[:, :1]) & written).sum(axis=-1)
        return jnp.where(follows & (counts < self.until[:, 1]), self.bias, 0)
