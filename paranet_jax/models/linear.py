"""A bias-free linear layer in float32, bfloat16 or int8."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from paranet_jax.models import int8


class Linear(nnx.Module):
    """Takes and returns float32; only the product runs in the weights' type."""

    def __init__(
        self, weight: Float[Array, "out in"], dtype: str, input_sizes: Float[Array, "in"] | None = None
    ) -> None:
        """`input_sizes`, the inputs' typical magnitudes, make int8 more exact where they differ widely."""
        stored, scales = _store(weight, input_sizes, dtype)
        self.weight = nnx.Param(stored)
        self.scales = None if scales is None else nnx.Variable(scales)

    def __call__(self, x: Float[Array, "*rows in"]) -> Float[Array, "*rows out"]:
        if self.scales is None:
            return float_product("...i,oi->...o", x, self.weight.get_value())
        return int8.matmul(x, self.weight.get_value(), self.scales.get_value())

    def rows(self, ids: Int[Array, "*ids"]) -> Float[Array, "*ids in"]:
        """The layer read as an embedding table. Not for one that was given `input_sizes`."""
        rows = self.weight.get_value()[ids].astype(jnp.float32)
        return rows if self.scales is None else rows * self.scales.get_value().step[ids][..., None]


def float_product(equation: str, left: Array, right: Array) -> Array:
    """An einsum in the type of `right`, summed in float32."""
    # Accelerators round float32 operands to fewer bits unless told not to.
    exact = right.dtype == jnp.float32 and jax.default_backend() != "cpu"
    precision = jax.lax.Precision.HIGHEST if exact else None
    return jnp.einsum(
        equation, left.astype(right.dtype), right, precision=precision, preferred_element_type=jnp.float32
    )


@jax.jit(static_argnames="dtype")
def _store(
    weight: Float[Array, "out in"], input_sizes: Float[Array, "in"] | None, dtype: str
) -> tuple[Array, int8.Scales | None]:
    return int8.quantise(weight.astype(jnp.float32), input_sizes) if dtype == "int8" else (weight.astype(dtype), None)
