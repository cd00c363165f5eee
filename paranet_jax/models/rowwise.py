"""Row-by-row arithmetic whose rounding does not depend on the size of the batch."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

_LARGE = 4096


def rowwise(function: Callable[[Array], Any]) -> Callable[[Array], Any]:
    """On a CPU, XLA sums and exponentiates small arrays with other kernels, so they are padded to be large.

    Only the last bit is at stake, but the next rounding to int8 can magnify it enough to change a word.
    """

    @jax.custom_batching.custom_vmap
    def steady(x: Array) -> Any:
        if x.size >= _LARGE or jax.default_backend() != "cpu":
            return function(x)
        rows = x.reshape(-1, x.shape[-1])
        padded = jax.lax.optimization_barrier(jnp.pad(rows, ((0, _LARGE // x.shape[-1]), (0, 0))))
        results = jax.lax.optimization_barrier(function(padded))
        return jax.tree.map(lambda result: result[: len(rows)].reshape(*x.shape[:-1], -1), results)

    @steady.def_vmap
    def _(_size: int, _batched: list[bool], x: Array) -> tuple[Any, Any]:
        results = steady(x)
        return results, jax.tree.map(lambda _: True, results)

    return steady
