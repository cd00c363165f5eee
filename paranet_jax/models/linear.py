"""A linear layer in float32, bfloat16 or int8."""

import copy
from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from paranet_jax.models import int8, mixed
from paranet_jax.models.platforms import platform


class Linear(nnx.Module):
    """Takes and returns float32; only the product runs in the weights' type."""

    def __init__(
        self,
        weight: Float[Array, "out in"],
        dtype: str,
        input_sizes: Float[Array, "in"] | None = None,
        bias: Float[Array, "out"] | None = None,
        zeros_pad: bool = False,
        parts: tuple[tuple[str, float], ...] = (),
    ) -> None:
        """`input_sizes`, the inputs' typical magnitudes, make int8 more exact where they differ widely.

        With `zeros_pad`, nobody reads the result for a row of zeros, so int8 leaves the bias off it.
        `parts` names the checkpoint's layers that are stacked in it, each with its scale, for adapters to find.
        """
        self.zeros_pad, self.parts = zeros_pad, parts
        # By rank, which puts that in the weights' names. Compiled code goes by those, and int8's shapes hide the rank.
        self.adapter: dict[int, tuple[Linear, Linear]] = nnx.data({})
        self.outputs, self.inputs = weight.shape
        self.training_type = mixed.PRODUCT_TYPES.get(dtype)
        self.weight = nnx.Param(weight if self.training_type else stored(weight, input_sizes, dtype))
        self.bias = nnx.data(None if bias is None else nnx.Param(bias))

    def __call__(
        self, x: Float[Array, "*rows in"], base: Float[Array, "*rows out"] | None = None
    ) -> Float[Array, "*rows out"]:
        """The product, added to `base` if there is one."""
        weight, bias = self.weight.get_value(), None if self.bias is None else self.bias.get_value()
        for down, up in self.adapter.values():
            base = up(down(x), base)
        if isinstance(weight, int8.Packed):
            if self.zeros_pad:
                return int8.matmul(x, weight, self.outputs, base, bias)
            total = int8.matmul(x, weight, self.outputs, base)
        else:
            if isinstance(weight, mixed.Frozen):
                product = mixed.frozen_product(x, weight, (self.outputs, self.inputs))
            elif self.training_type:
                product = mixed.product(x, weight, self.training_type)
            else:
                product = float_product("...i,oi->...o", x, weight)
            total = product if base is None else base + product
        return total if bias is None else total + bias

    def rows(self, ids: Int[Array, "*ids"]) -> Float[Array, "*ids in"]:
        """The layer read as an embedding table, with zeros for a negative id."""
        weight = self.weight.get_value()
        weight = weight.table if isinstance(weight, mixed.Frozen) else weight
        rows = int8.rows(weight, ids, self.inputs) if isinstance(weight, int8.Packed) else weight[ids]
        return jnp.where(ids[..., None] < 0, 0, rows.astype(jnp.float32))

    def subset(self, ids: Int[Array, "kept"], bias: Float[Array, "kept"]) -> "Linear":
        """An output layer for those outputs alone."""
        weight, kept = self.weight.get_value(), copy.copy(self)
        kept.outputs, kept.bias, kept.zeros_pad = len(ids), nnx.data(nnx.Param(bias)), True
        kept.weight = nnx.Param(int8.subset(weight, ids) if isinstance(weight, int8.Packed) else weight[ids])
        return kept


def biased_linear(
    tensors: Callable[..., Array], scales: Mapping[str, float], outputs: int, inputs: int, dtype: str
) -> Linear:
    """The checkpoint's layers of these names, which read the same input, scaled and stacked into one product."""

    def stacked(kind: str, *shape: int) -> Array:
        scaled = [tensors(f"{name}.{kind}", *shape).astype(jnp.float32) * scale for name, scale in scales.items()]
        return jnp.concatenate(scaled)

    weight, bias = stacked("weight", outputs, inputs), stacked("bias", outputs)
    return Linear(weight, dtype, bias=bias, zeros_pad=True, parts=tuple(scales.items()))


def float_product(equation: str, left: Array, right: Array) -> Array:
    """An einsum in the type of `right`, summed in float32."""
    # Accelerators round float32 operands to fewer bits unless told not to.
    exact = right.dtype == jnp.float32 and platform() != "cpu"
    precision = jax.lax.Precision.HIGHEST if exact else None
    return jnp.einsum(
        equation, left.astype(right.dtype), right, precision=precision, preferred_element_type=jnp.float32
    )


@jax.jit(static_argnames="dtype")
def stored(weight: Float[Array, "out in"], input_sizes: Float[Array, "in"] | None, dtype: str) -> Array | int8.Packed:
    return int8.pack(weight.astype(jnp.float32), input_sizes) if dtype == "int8" else weight.astype(dtype)
