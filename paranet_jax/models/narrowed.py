"""A model that writes only a shortlist: common pieces that all sentences share, and a few more for each."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from paranet_jax.models.attention import MASKED
from paranet_jax.models.linear import float_product
from paranet_jax.models.protocol import PADDING, Model


class Extra(NamedTuple):
    """One sentence's own pieces, with their rows of the output layer."""

    ids: Int[Array, "extra"]
    weights: Float[Array, "extra width"]
    bias: Float[Array, "extra"]


class Narrowed(nnx.Module):
    """A search sees a small vocabulary, in which the common pieces come first. The rest is the model's own."""

    def __init__(self, model: Model, common: Int[Array, "common"]) -> None:
        """`common` may be filled up with `PADDING`."""
        self.model, self.native = nnx.data(model), model.native
        self.config = (type(model).__name__, model.config, len(common))
        layer, self.scale, bias = model.output_layer()
        self.common, self.head = nnx.Param(common), layer.subset(common, _bias_of(common, bias))

    def __getattr__(self, name: str) -> Any:
        if name not in ("encode", "remember", "blank_memory", "new_cache", "step", "reorder"):
            raise AttributeError(name)
        return getattr(self.model, name)

    def extra(self, ids: Int[Array, "extra"]) -> Extra:
        """`ids` are filled up with `PADDING`."""
        layer, _, bias = self.model.output_layer()
        return Extra(ids, layer.rows(ids), _bias_of(ids, bias))

    def pieces(self, extra: Extra, tokens: Int[Array, "*rows"]) -> Int[Array, "*rows"]:
        """The model's own ids for the search's."""
        return jnp.where(tokens == PADDING, PADDING, jnp.concatenate([self.common.get_value(), extra.ids])[tokens])

    def shortlisted_logits(self, extra: Extra, states: Float[Array, "*rows width"]) -> Float[Array, "*rows short"]:
        states = states * self.scale
        own = float_product("...w,ew->...e", states, extra.weights) + extra.bias
        return jnp.concatenate([self.head(states), own], axis=-1)


def _bias_of(ids: Int[Array, "kept"], bias: Float[Array, "vocab"] | None) -> Float[Array, "kept"]:
    return jnp.where(ids == PADDING, MASKED, 0 if bias is None else bias[ids]).astype(jnp.float32)
