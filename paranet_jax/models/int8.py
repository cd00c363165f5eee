"""Matrix products in bytes, on a CPU: int8 weights, and activations quantised as they come."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Int8

from paranet_jax.kernels import library

# As in kernels/product.h.
_PANEL = 16
_STRIP = 32
_LINE = 64
_BLOCK = 256


class Packed(NamedTuple):
    """Weights in the order in which the kernel reads them. Each output has a step for each block of inputs."""

    levels: Int8[Array, "panel quad 16 4"]
    steps: Float[Array, "panel block 16"]
    sums: Float[Array, "panel block 16"]
    columns: Float[Array, "in"] | None


def pack(weight: Float[Array, "out in"], input_sizes: Float[Array, "in"] | None) -> Packed:
    columns = None
    if input_sizes is not None:
        # Split the inputs' spread between both operands, so that a few large ones do not set the step for all.
        columns = jnp.sqrt(((weight * weight).mean(axis=0) + 1e-12) / (jnp.abs(input_sizes) + 1e-3))
        weight = weight / columns
    outputs, inputs = weight.shape
    weight = jnp.pad(weight, ((0, -outputs % _STRIP), (0, -inputs % _BLOCK)))
    blocks = weight.reshape(-1, _PANEL, weight.shape[1] // _BLOCK, _BLOCK)
    # AVX2 adds neighbouring products in 16 bits, so a pair's sum must fit in a byte too.
    even, odd = blocks[..., ::2], blocks[..., 1::2]
    reach = jnp.maximum(jnp.maximum(abs(even), abs(odd)), abs(even + odd)).max(axis=-1)
    steps = jnp.maximum(reach, 1e-12) / 127
    levels = jnp.round(blocks * (1 / steps[..., None]))
    quads = levels.astype(jnp.int8).reshape(len(blocks), _PANEL, -1, 4)[:, :, : (inputs + -inputs % _LINE) // 4]
    sums = levels.sum(axis=-1) * steps
    return Packed(quads.swapaxes(1, 2), steps.swapaxes(1, 2), sums.swapaxes(1, 2), columns)


def matmul(
    x: Float[Array, "*rows in"],
    weight: Packed,
    outputs: int,
    base: Float[Array, "*rows out"] | None = None,
    bias: Float[Array, "out"] | None = None,
) -> Float[Array, "*rows out"]:
    """Each row of `x` is quantised over its own ranges, so rows never affect each other.

    A row that is zero in both `x` and `base` is padding. It gets no `bias`, and so stays padding.
    """
    scaled = x if weight.columns is None else x * weight.columns
    added = jnp.zeros((*x.shape[:-1], 0)) if base is None else base
    bias = jnp.zeros(0) if bias is None else bias
    return library.call("paranet_linear", (*x.shape[:-1], outputs), scaled, added, bias, *weight[:3])


def rows(weight: Packed, ids: Int[Array, "*ids"], inputs: int) -> Float[Array, "*ids in"]:
    panel, place = jnp.divmod(ids, _PANEL)
    levels = weight.levels[panel, :, place].reshape(*ids.shape, -1)[..., :inputs]
    values = levels * weight.steps[panel, :, place].repeat(_BLOCK, axis=-1)[..., :inputs]
    return values if weight.columns is None else values * weight.columns


def subset(weight: Packed, ids: Int[Array, "kept"]) -> Packed:
    """Those outputs, with the same bytes."""
    panel, place = jnp.divmod(jnp.pad(ids, (0, -len(ids) % _STRIP)).reshape(-1, _PANEL), _PANEL)
    levels, steps, sums = (part[panel, :, place].swapaxes(1, 2) for part in weight[:3])
    return Packed(levels, steps, sums, weight.columns)


def gated_gelu(x: Float[Array, "*rows 2*width"]) -> Float[Array, "*rows width"]:
    return library.call("paranet_gated_gelu", (*x.shape[:-1], x.shape[-1] // 2), x)


def gelu(x: Float[Array, "*rows width"]) -> Float[Array, "*rows width"]:
    return library.call("paranet_gelu", x.shape, x)


def silu(x: Float[Array, "*rows width"]) -> Float[Array, "*rows width"]:
    return library.call("paranet_silu", x.shape, x)


ACTIVATIONS = {("gelu_new", True): gated_gelu, ("gelu", False): gelu, ("silu", False): silu}
"""Those that have a kernel, by their name and whether they are gated."""


def layer_norm(
    x: Float[Array, "*rows width"], gain: Float[Array, "width"], bias: Float[Array, "width"], epsilon: float
) -> Float[Array, "*rows width"]:
    """Rows of zeros stay zeros."""
    return library.call("paranet_layer_norm", x.shape, x, gain, bias, jnp.float32(epsilon))


def normalise(x: Float[Array, "*rows width"], epsilon: float) -> Float[Array, "*rows width"]:
    """Each row over its root mean square, to the same bits at any batch size."""
    return library.call("paranet_normalise", x.shape, x, jnp.float32(epsilon))
