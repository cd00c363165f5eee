"""A model that writes only a shortlist: common pieces that all sentences share, and a few more for each."""

from typing import Any, NamedTuple, cast

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from paranet_jax.models.attention import MASKED
from paranet_jax.models.linear import float_product
from paranet_jax.models.protocol import PADDING, Cache, CrossCache, Model


class SentenceShortlist(NamedTuple):
    """The pieces that one sentence adds to the common ones, with their rows of the output layer."""

    ids: Int[Array, "piece"]
    weights: Float[Array, "piece width"]
    bias: Float[Array, "piece"]

    @classmethod
    def of(cls, model: Model, ids: Int[Array, "piece"] | None) -> "SentenceShortlist | None":
        """`ids` are filled up with `PADDING`."""
        if ids is None:
            return None
        layer, _, bias = model.output_layer()
        return cls(ids, layer.rows(ids), _bias_of(ids, bias))


class ShortlistedModel(nnx.Module):
    """A model with an output layer for the common pieces. `for_sentence` adds a sentence's own."""

    def __init__(self, model: Model, common: Int[Array, "common"]) -> None:
        """`common` may be filled up with `PADDING`."""
        self.model, self.native = nnx.data(model), model.native
        self.config = (type(model).__name__, model.config, len(common))
        layer, self.scale, bias = model.output_layer()
        self.common, self.head = nnx.Param(common), layer.subset(common, _bias_of(common, bias))

    def __getattr__(self, name: str) -> Any:
        if name not in ("encode", "cross_cache", "blank_cross_cache", "new_cache", "reorder", "output_layer"):
            raise AttributeError(name)
        return getattr(self.model, name)


class _SentenceModel:
    """Reads and writes the search's small ids: the common pieces first, then the sentence's own."""

    def __init__(self, shared: ShortlistedModel, shortlist: SentenceShortlist) -> None:
        self._shared, self._shortlist = shared, shortlist

    def __getattr__(self, name: str) -> Any:
        return getattr(self._shared, name)

    def step(
        self, cross_cache: CrossCache, cache: Cache, tokens: Int[Array, "beam"], position: Int[Array, ""]
    ) -> tuple[Float[Array, "beam width"], Cache]:
        pieces = jnp.concatenate([self._shared.common.get_value(), self._shortlist.ids])[tokens]
        return self._shared.model.step(cross_cache, cache, jnp.where(tokens == PADDING, PADDING, pieces), position)

    def logits(self, states: Float[Array, "*rows width"]) -> Float[Array, "*rows short"]:
        states = states * self._shared.scale
        rare = float_product("...w,ew->...e", states, self._shortlist.weights) + self._shortlist.bias
        return jnp.concatenate([self._shared.head(states), rare], axis=-1)


def for_sentence(model: Model, shortlist: SentenceShortlist | None) -> Model:
    return model if shortlist is None else cast(Model, _SentenceModel(cast(ShortlistedModel, model), shortlist))


def _bias_of(ids: Int[Array, "kept"], bias: Float[Array, "vocab"] | None) -> Float[Array, "kept"]:
    return jnp.where(ids == PADDING, MASKED, 0 if bias is None else bias[ids]).astype(jnp.float32)
