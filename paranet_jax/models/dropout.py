"""Dropout whose masks depend only on each sentence's seed, so not on how a batch is divided."""

import math
from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Float, UInt32

Drop = Callable[[Array], Array]

_GOLDEN = 0x9E3779B1


def keep_all(x: Array) -> Array:
    return x


class Dropout:
    """Each call draws a new mask, so make one for each traced pass."""

    def __init__(self, rate: float, seeds: UInt32[Array, "sentence"]) -> None:
        self._rate, self._seeds, self._calls = rate, seeds, 0

    def __call__(self, x: Float[Array, "sentence *rest"]) -> Float[Array, "sentence *rest"]:
        if not self._rate:
            return x
        # Each call starts from the first seeds. LLVM can take exponential time over a chain of hashes.
        self._calls += 1
        seeds = _scramble(self._seeds + jnp.uint32(self._calls * _GOLDEN % 2**32))
        places = jnp.arange(math.prod(x.shape[1:]), dtype=jnp.uint32).reshape(x.shape[1:])
        bits = _scramble(places * jnp.uint32(_GOLDEN) ^ jnp.expand_dims(seeds, range(1, x.ndim)))
        return jnp.where(bits >= jnp.uint32(self._rate * 2**32), x * (1 / (1 - self._rate)), 0)


def _scramble(bits: UInt32[Array, "*any"]) -> UInt32[Array, "*any"]:
    """MurmurHash3's finaliser. It fuses with its neighbours, and costs a fraction of `jax.random`'s generator."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = (bits ^ bits >> shift) * jnp.uint32(factor)
    return bits ^ bits >> 16
