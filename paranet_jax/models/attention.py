"""Multi-head attention, and a self-attention cache that beam search never has to copy."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Shaped

from paranet_jax.models import int8
from paranet_jax.models.linear import float_product
from paranet_jax.models.rowwise import rowwise

MASKED = -1e30
"""Finite, so that a row of nothing but padding gives no NaN."""

_PRODUCT = "...ij,...jk->...ik"


class KeyValues(NamedTuple):
    """Each is laid out as the right operand of its product, so attention transposes neither."""

    keys: Shaped[Array, "*batch head depth key"]
    values: Shaped[Array, "*batch head key depth"]
    steps: Float[Array, "*batch head 2 key"] | None
    """In int8, what one level of each key and of each value stands for."""

    @classmethod
    def of(cls, both: Float[Array, "*batch key 2 head depth"], dtype: str) -> "KeyValues":
        steps = None
        if dtype == "int8":
            both, steps = int8.symmetric(both)
            steps = jnp.swapaxes(steps[..., 0], -1, -3)
        keys, values = jnp.unstack(both.astype(dtype), axis=-3)
        return cls(jnp.moveaxis(keys, -3, -1), jnp.moveaxis(values, -3, -2), steps)

    def write(self, new: "KeyValues", index: Int[Array, ""]) -> "KeyValues":
        def put(old: Array, part: Array, axis: int) -> Array:
            return jax.lax.dynamic_update_slice_in_dim(old, part, index, axis, allow_negative_indices=False)

        steps = None if self.steps is None or new.steps is None else put(self.steps, new.steps, -1)
        return KeyValues(put(self.keys, new.keys, -1), put(self.values, new.values, -2), steps)


def attend(
    queries: Float[Array, "*batch query head depth"],
    memory: KeyValues,
    bias: Float[Array, "#head #query key"],
) -> Float[Array, "*batch query head*depth"]:
    """Softmax attention with no scaling of the scores."""
    by_head = jnp.moveaxis(queries, -3, -2)
    if memory.steps is None:
        scores = float_product(_PRODUCT, by_head, memory.keys) + bias
    else:
        scores = int8.signed_product(by_head, memory.keys) * memory.steps[..., :1, :]
        # Keeps the multiply and the add apart. XLA fuses them for some shapes, which rounds differently.
        scores = jnp.maximum(scores, MASKED) + bias
    weights, total = _unnormalised_softmax(scores)
    if memory.steps is None:
        mixed = float_product(_PRODUCT, weights, memory.values)
    else:
        mixed = int8.unsigned_product(weights * memory.steps[..., 1:, :], memory.values)
    return jnp.moveaxis(mixed / total, -2, -3).reshape(*queries.shape[:-2], -1)


@rowwise
def _unnormalised_softmax(
    scores: Float[Array, "*rows key"],
) -> tuple[Float[Array, "*rows key"], Float[Array, "*rows 1"]]:
    weights = jnp.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights, weights.sum(axis=-1, keepdims=True)


def mask_bias(visible: Bool[Array, "*shape"]) -> Float[Array, "*shape"]:
    return jnp.where(visible, 0.0, MASKED)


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
        positions, own = jnp.arange(length), jnp.arange(beams)
        lineage = jnp.where(positions == position, own[:, None], self.lineage)
        visible = (lineage[:, :, None] == own) & (positions <= position)[:, None]
        return self._replace(lineage=lineage), visible.reshape(beams, -1)

    def reorder(self, parents: Int[Array, "beam"]) -> "BeamCache":
        return self._replace(lineage=self.lineage[parents])
