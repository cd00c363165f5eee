"""Matrix products in bytes: int8 weights, and activations quantised as they come."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import batching, mlir
from jaxtyping import Array, Float, Int8, Int32


class Scales(NamedTuple):
    step: Float[Array, "out"]
    row_sums: Int32[Array, "out"]
    columns: Float[Array, "in"] | None


def symmetric(x: Float[Array, "*rows n"]) -> tuple[Int8[Array, "*rows n"], Float[Array, "*rows 1"]]:
    """Levels from -127 to 127, and each row's step between levels."""
    step = jnp.maximum(jnp.abs(x).max(axis=-1, keepdims=True), 1e-20) / 127
    return jnp.round(x * (1 / step)).astype(jnp.int8), step


def signed_product(left: Float[Array, "*batch i j"], right: Int8[Array, "*batch j k"]) -> Float[Array, "*batch i k"]:
    levels, step = symmetric(left)
    return _batched_dot(levels, right) * step


def unsigned_product(left: Float[Array, "*batch i j"], right: Int8[Array, "*batch j k"]) -> Float[Array, "*batch i k"]:
    """For a `left` with no negative values, which can use the sign bit too."""
    step = jnp.maximum(left.max(axis=-1, keepdims=True), 1e-20) / 255
    return _batched_dot(jnp.round(left * (1 / step)).astype(jnp.uint8), right) * step


def _batched_dot(left: Array, right: Array) -> Array:
    return _byte_dot.bind(left, right, contracting=-2)


def quantise(
    weight: Float[Array, "out in"], input_sizes: Float[Array, "in"] | None
) -> tuple[Int8[Array, "out in"], Scales]:
    columns = None
    if input_sizes is not None:
        # Split the inputs' spread between both operands, so that a few large ones do not set the step for all.
        columns = jnp.sqrt(((weight * weight).mean(axis=0) + 1e-12) / (jnp.abs(input_sizes) + 1e-3))
        weight = weight / columns
    levels, step = symmetric(weight)
    return levels, Scales(step[:, 0], levels.sum(axis=1, dtype=jnp.float32).astype(jnp.int32), columns)


@jax.jit
def matmul(x: Float[Array, "*rows in"], weight: Int8[Array, "out in"], scales: Scales) -> Float[Array, "*rows out"]:
    """Each row of `x` is quantised over its own range, so rows never affect each other."""
    rows = (x if scales.columns is None else x * scales.columns).reshape(-1, x.shape[-1])
    low = jnp.minimum(rows.min(axis=1, keepdims=True), 0)
    step = jnp.maximum(rows.max(axis=1, keepdims=True) - low, 1e-20) / 254
    zero = jnp.round(-low / step)
    levels = (jnp.round(rows * (1 / step)) + zero).astype(jnp.uint8)
    sums = _byte_dot.bind(levels, weight, contracting=-1) - zero.astype(jnp.int32) * scales.row_sums
    return (sums.astype(jnp.float32) * step * scales.step).reshape(*x.shape[:-1], -1)


def _result(left: Any, right: Any, *, contracting: int) -> Any:
    return left.update(shape=(*left.shape[:-1], right.shape[-3 - contracting]), dtype=jnp.dtype("int32"))


def _lower(context: Any, left: Any, right: Any, *, contracting: int) -> list[Any]:
    shapes = [aval.shape for aval in context.avals_in]
    batch = list(range(len(shapes[1]) - 2))
    axes = stablehlo.DotDimensionNumbers.get(batch, batch, [len(shapes[0]) - 1], [len(shapes[1]) + contracting])
    result = ir.RankedTensorType.get(context.avals_out[0].shape, ir.IntegerType.get_signless(32))
    return [stablehlo.dot_general(result, left, right, axes)]


def _batch(operands: tuple[Array, Array], axes: tuple[Any, Any], *, contracting: int) -> tuple[Array, int]:
    """A mapped axis joins the rows if the right operand is shared, and the batch axis if not."""
    left, right = operands
    size = left.shape[axes[0]] if axes[1] is None else right.shape[axes[1]]
    left = jnp.broadcast_to(left, (size, *left.shape)) if axes[0] is None else jnp.moveaxis(left, axes[0], 0)
    if axes[1] is None:
        assert right.ndim == 2
        result = _byte_dot.bind(left.reshape(-1, left.shape[-1]), right, contracting=contracting)
    else:
        right = jnp.moveaxis(right, axes[1], 0)
        flat = (operand.reshape(-1, *operand.shape[-2:]) for operand in (left, right))
        result = _byte_dot.bind(*flat, contracting=contracting)
    return result.reshape(*left.shape[:-1], -1), 0


# x86 multiplies unsigned by signed bytes twice as fast as any other pair of types. XLA has that kernel,
# but `lax.dot` widens operands of different types before XLA sees them.
_byte_dot = Primitive("byte_dot")
_byte_dot.def_abstract_eval(_result)
batching.primitive_batchers[_byte_dot] = _batch
mlir.register_lowering(_byte_dot, _lower)
