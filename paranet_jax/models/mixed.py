"""Products for training: float32 weights and gradients, multiplied in one chosen type in both passes."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array, Float

from paranet_jax.models import int8
from paranet_jax.models.platforms import platform

PRODUCT_TYPES = {"training-bfloat16": "bfloat16", "training-float32": "float32"}
"""By the `dtype` of a model that is being trained."""


class Frozen(NamedTuple):
    """A weight that is not trained, laid out for each pass: a CPU is slow to multiply by a transposed one."""

    forward: Float[Array, "in out"] | int8.Packed
    backward: Float[Array, "out in"] | int8.Packed

    @property
    def table(self) -> Float[Array, "out in"] | int8.Packed:
        """The one whose rows can be looked up."""
        return self.forward if isinstance(self.forward, int8.Packed) else self.backward


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def frozen_product(x: Float[Array, "*rows in"], weight: Frozen, shape: tuple[int, int]) -> Float[Array, "*rows out"]:
    """`shape` is (out, in)."""
    return _times(x, weight.forward, shape[0])


frozen_product.defvjp(
    lambda x, weight, shape: (frozen_product(x, weight, shape), weight.backward),
    lambda shape, backward, gradient: (_times(gradient, backward, shape[1]), None),
)


def _times(x: Array, weight: Array | int8.Packed, outputs: int) -> Array:
    return int8.matmul(x, weight, outputs) if isinstance(weight, int8.Packed) else _dot(x.astype(weight.dtype), weight)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def product(x: Float[Array, "*rows in"], weight: Float[Array, "out in"], dtype: str) -> Float[Array, "*rows out"]:
    """Autodiff would run the backward products in float32. Not for `vmap`, which would give each row a gradient."""
    return _forward(x, weight, dtype)[0]


def _forward(x: Array, weight: Array, dtype: str) -> tuple[Array, tuple[Array, Array]]:
    x, weight = x.astype(dtype), weight.astype(dtype)
    return _dot(x, weight.T), (x, weight)


def _backward(dtype: str, operands: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    x, weight = operands
    gradient = gradient.astype(dtype)
    return _dot(gradient, weight), weight_gradient(x, gradient)


product.defvjp(_forward, _backward)


def recomputed(function: Callable[..., Array], wanted: bool) -> Callable[..., Array]:
    """If `wanted`, only its arguments are kept for the backward pass."""
    return jax.checkpoint(function) if wanted else function


def weight_gradient(x: Float[Array, "*rows in"], gradient: Float[Array, "*rows out"]) -> Float[Array, "out in"]:
    """In the operands' type, summed in float32."""
    x, gradient = (array.reshape(-1, array.shape[-1]) for array in (x, gradient))
    if platform() != "cpu":
        return _dot(gradient.T, x)
    # A CPU's fast products sum over the left operand's last axis, so the narrower operand is laid out that way.
    if gradient.shape[1] <= x.shape[1]:
        return _dot(_transposed(gradient), x)
    return _transposed(_dot(_transposed(x), gradient))


def _transposed(matrix: Float[Array, "a b"]) -> Float[Array, "b a"]:
    """In strips that stay in a CPU's cache, which is several times faster than XLA's single pass."""
    rows, columns = matrix.shape
    strip = max(size for size in range(1, 25) if rows % size == 0)
    strips = jax.lax.optimization_barrier(_pinned(_pinned(matrix).reshape(-1, strip, columns).swapaxes(1, 2)))
    return jax.lax.optimization_barrier(_pinned(strips.swapaxes(0, 1))).reshape(columns, rows)


def _pinned(array: Array) -> Array:
    """Or XLA folds a transposition into the product, and then widens that to float32."""
    return with_layout_constraint(array, Layout(tuple(range(array.ndim))))


def _dot(left: Float[Array, "*rows inner"], right: Float[Array, "inner out"]) -> Float[Array, "*rows out"]:
    # Accelerators round float32 operands to fewer bits unless told not to.
    precision = "highest" if right.dtype == jnp.float32 else None
    return jnp.dot(left, right, precision=precision, preferred_element_type=jnp.float32)
