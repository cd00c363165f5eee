"""Multi-head attention, and a self-attention cache that beam search never has to copy."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Float16, Int

from paranet_jax.kernels import library
from paranet_jax.models.linear import float_product
from paranet_jax.models.mixed import PRODUCT_TYPES
from paranet_jax.models.platforms import platform

MASKED = -1e30
"""Finite, so that a row of nothing but padding gives no NaN."""

_PRODUCT = "...ij,...jk->...ik"
_put = partial(jax.lax.dynamic_update_slice_in_dim, allow_negative_indices=False)


def _put_by_mask(old: Array, new: Array, index: Int[Array, ""], axis: int) -> Array:
    """`index` is a multiple of the new entries. Under `vmap`, `_put` is a scatter, which a TPU is slow at."""
    entries, count = old.shape[axis], new.shape[axis]
    here = jax.lax.broadcasted_iota(jnp.int32, old.shape, axis % old.ndim) // count == index // count
    return jnp.where(here, jnp.tile(new, (entries // count, *[1] * (-axis - 1))), old)


class View(NamedTuple):
    """Which keys each query sees, and what is added to their scores."""

    visible: Bool[Array, "*batch #query key"]
    bias: Float[Array, "head #query key"] | None = None


class FloatKeyValues(NamedTuple):
    """Each is laid out as the right operand of its product, so attention transposes neither."""

    keys: Float[Array, "*batch head head_dim key"]
    values: Float[Array, "*batch head key head_dim"]

    def write(self, new: "KeyValues", index: Int[Array, ""]) -> "FloatKeyValues":
        put = _put_by_mask if platform() == "tpu" else _put
        return FloatKeyValues(
            *(put(old, part, index, axis) for old, part, axis in zip(self, new, (-1, -2), strict=True))
        )

    def attend(
        self, queries: Float[Array, "*batch query head head_dim"], view: View
    ) -> Float[Array, "*batch query width"]:
        """Softmax attention with no scaling of the scores."""
        bias = jnp.where(view.visible, 0.0 if view.bias is None else view.bias, MASKED)
        scores = float_product(_PRODUCT, jnp.moveaxis(queries, -3, -2), self.keys) + bias
        odds = jnp.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed = float_product(_PRODUCT, odds, self.values) / odds.sum(axis=-1, keepdims=True)
        return jnp.moveaxis(mixed, -2, -3).reshape(*queries.shape[:-2], -1)

    def scores(self, queries: Float[Array, "query head head_dim"]) -> Float[Array, "head query key"]:
        return float_product("qhd,hdk->hqk", queries, self.keys)


class HalfKeyValues(NamedTuple):
    """For the int8 path, whose kernel skips hidden keys. A query of zeros counts as padding."""

    both: Float16[Array, "*batch key 2 head head_dim"]

    @classmethod
    def reserved(cls, shape: tuple[int, ...], number: int) -> "HalfKeyValues":
        """It takes memory only as it is written. XLA would make one array of two with the same `number`."""
        return cls(library.call("paranet_reserve", shape, jnp.int32(number), dtype=jnp.float16))

    def write(self, new: "KeyValues", index: Int[Array, ""]) -> "HalfKeyValues":
        return HalfKeyValues(_put(self.both, new[0], index, -4))

    def attend(
        self, queries: Float[Array, "*batch query head head_dim"], view: View
    ) -> Float[Array, "*batch query width"]:
        batch = (None,) * (queries.ndim - 3)
        bias = jnp.zeros((1, 1, 0)) if view.bias is None else jnp.swapaxes(view.bias, 0, 1)
        mixed = library.call("paranet_attend", queries.shape, queries, self.both, view.visible[batch], bias[batch])
        return mixed.reshape(*queries.shape[:-2], -1)

    def scores(self, queries: Float[Array, "query head head_dim"]) -> Float[Array, "head query key"]:
        return float_product("qhd,khd->hqk", queries, self.both[:, 0].astype(jnp.float32))


KeyValues = FloatKeyValues | HalfKeyValues


def key_values(both: Float[Array, "*batch key 2 head head_dim"], dtype: str) -> KeyValues:
    """Keys and values as a model of that type keeps them."""
    if dtype == "int8":
        largest = float(jnp.finfo(jnp.float16).max)
        return HalfKeyValues(jnp.clip(both, -largest, largest).astype(jnp.float16))
    dtype = PRODUCT_TYPES.get(dtype, dtype)
    # On a CPU, XLA widens a whole bfloat16 cache to write one entry of it.
    keys, values = jnp.unstack(both if platform() == "cpu" else both.astype(dtype), axis=-3)
    return FloatKeyValues(jnp.moveaxis(keys, -3, -1), jnp.moveaxis(values, -3, -2))


def mean_attention(
    queries: Float[Array, "query head head_dim"], source: KeyValues, mask: Bool[Array, "key"]
) -> Float[Array, "query key"]:
    """The weights, averaged over the heads."""
    return jax.nn.softmax(jnp.where(mask, source.scores(queries), MASKED)).mean(axis=0)


class BeamCache(NamedTuple):
    """Keys and values of all beams of one sentence; entry `position * beams + beam` is written once.

    Reordering beams changes only `lineage`. Each beam attends over all entries, and a mask hides those
    that its own ancestors did not write.
    """

    layers: tuple[KeyValues, ...]
    lineage: Int[Array, "beam position"]

    def claim(self, position: Int[Array, ""]) -> tuple["BeamCache", Bool[Array, "beam position*beam"]]:
        """Give each beam its own entry at `position`, and say which entries each beam may see."""
        beams, length = self.lineage.shape
        positions, beam_ids = jnp.arange(length), jnp.arange(beams)
        lineage = jnp.where(positions == position, beam_ids[:, None], self.lineage)
        visible = (lineage[:, :, None] == beam_ids) & (positions <= position)[:, None]
        return self._replace(lineage=lineage), visible.reshape(beams, -1)

    def reorder(self, parents: Int[Array, "beam"]) -> "BeamCache":
        return self._replace(lineage=self.lineage[parents])
