"""Products for training: float32 weights and gradients, multiplied in bfloat16 in both passes."""

import jax
import jax.numpy as jnp
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array, BFloat16, Float

MIXED = "mixed"
"""The `dtype` of a model that is trained this way."""


@jax.custom_vjp
def product(x: Float[Array, "*rows in"], weight: Float[Array, "out in"]) -> Float[Array, "*rows out"]:
    """Autodiff would run the backward products in float32. Not for `vmap`, which would give each row a gradient."""
    return _forward(x, weight)[0]


def _forward(x: Array, weight: Array) -> tuple[Array, tuple[Array, Array]]:
    x, weight = x.astype(jnp.bfloat16), weight.astype(jnp.bfloat16)
    return _dot(x, weight.T), (x, weight)


def _backward(operands: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    x, weight = operands
    gradient = gradient.astype(jnp.bfloat16)
    return _dot(gradient, weight), weight_gradient(x, gradient)


product.defvjp(_forward, _backward)


def weight_gradient(x: Float[Array, "*rows in"], gradient: Float[Array, "*rows out"]) -> Float[Array, "out in"]:
    """In the operands' type, summed in float32."""
    if jax.default_backend() != "cpu":
        return jnp.einsum("...o,...i->oi", gradient, x, preferred_element_type=jnp.float32)
    # A CPU's fast products sum over the left operand's last axis, so the narrower operand is laid out that way.
    x, gradient = (array.reshape(-1, array.shape[-1]) for array in (x, gradient))
    if gradient.shape[1] <= x.shape[1]:
        return _dot(_pinned(gradient.T), x)
    return _pinned(_dot(_pinned(x.T), gradient)).T


def _pinned(matrix: Float[Array, "a b"]) -> Float[Array, "a b"]:
    """Or XLA folds a transposition into the product, and then widens that to float32."""
    return with_layout_constraint(matrix, Layout((0, 1)))


def _dot(left: BFloat16[Array, "*rows inner"], right: BFloat16[Array, "inner out"]) -> Float[Array, "*rows out"]:
    return jnp.dot(left, right, preferred_element_type=jnp.float32)
