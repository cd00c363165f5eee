"""An encoder-decoder of Transformer layers. A family adds its embeddings, positions and output layer."""

from abc import abstractmethod
from functools import partial
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from paranet_jax.models.attention import BeamCache, KeyValues, View
from paranet_jax.models.dropout import Drop
from paranet_jax.models.layers import CrossAttention, DecoderLayer, EncoderLayer
from paranet_jax.models.mixed import recomputed
from paranet_jax.models.protocol import PADDING, Forced

Stack = Literal["encoder", "decoder"]

# Layers of a stack have equal shapes, so under `jit` one of them is traced for all.
_encoder_layer = jax.jit(EncoderLayer.__call__)
_decoder_layer = jax.jit(DecoderLayer.__call__)
_decoder_step = jax.jit(DecoderLayer.step)
_cross_cache = jax.jit(CrossAttention.cross_cache)


class CrossAttentionCache(NamedTuple):
    layers: tuple[KeyValues, ...]
    mask: Bool[Array, "source"]


class Transformer(nnx.Module):
    """With `embed` and `logits`, it implements `Trainable`."""

    encoder: nnx.List
    decoder: nnx.List

    @abstractmethod
    def enter(
        self, stack: Stack, tokens: Int[Array, "*rows token"], positions: Int[Array, "#token"]
    ) -> Float[Array, "*rows token width"]:
        """What the first layer gets. It is zero for padding."""

    def bias(
        self, stack: Stack, queries: Int[Array, "query"], keys: Int[Array, "key"]
    ) -> Float[Array, "head query key"] | None:
        """What positions add to self-attention's scores."""
        return None

    def leave(self, stack: Stack, x: Float[Array, "*rows width"]) -> Float[Array, "*rows width"]:
        return x

    def encode(self, tokens: Int[Array, "source"], mask: Bool[Array, "source"]) -> Float[Array, "source width"]:
        positions = jnp.arange(len(tokens))
        view = View(mask[None], self.bias("encoder", positions, positions))
        x = self.enter("encoder", jnp.where(mask, tokens, PADDING), positions)
        for layer in self.encoder:
            x = _encoder_layer(layer, x, view)
        return self.leave("encoder", x)

    def cross_cache(self, states: Float[Array, "source width"], mask: Bool[Array, "source"]) -> CrossAttentionCache:
        return CrossAttentionCache(tuple(_cross_cache(layer.cross, states) for layer in self.decoder), mask)

    def blank_cross_cache(self, length: int) -> CrossAttentionCache:
        return CrossAttentionCache(self._blank_layers(length), jnp.zeros(length, bool))

    def new_cache(self, cross_cache: CrossAttentionCache, beams: int, length: int) -> BeamCache:
        return BeamCache(self._blank_layers(beams * length), jnp.zeros((beams, length), jnp.int32))

    def _blank_layers(self, keys: int) -> tuple[KeyValues, ...]:
        return (self.decoder[0].attention.blank(keys),) * len(self.decoder)

    def step(
        self, cross_cache: CrossAttentionCache, cache: BeamCache, tokens: Int[Array, "beam"], position: Int[Array, ""]
    ) -> tuple[Float[Array, "beam width"], BeamCache]:
        beams, length = cache.lineage.shape
        cache, visible = cache.claim(position)
        bias = self.bias("decoder", position[None], jnp.arange(length))
        view = View(visible, None if bias is None else bias.repeat(beams, axis=-1))
        x, written = self.enter("decoder", tokens, position[None]), []
        for layer, source, past in zip(self.decoder, cross_cache.layers, cache.layers, strict=True):
            x, past = _decoder_step(layer, x, view, source, cross_cache.mask, past, position * beams)
            written.append(past)
        return self.leave("decoder", x), cache._replace(layers=tuple(written))

    def reorder(self, cache: BeamCache, parents: Int[Array, "beam"]) -> BeamCache:
        return cache.reorder(parents)

    def _fed(self, tokens: Int[Array, "rows target"]) -> tuple[Float[Array, "rows target width"], View]:
        positions = jnp.arange(tokens.shape[1])
        view = View(positions <= positions[:, None], self.bias("decoder", positions, positions))
        return self.enter("decoder", tokens, positions), view

    def teacher_force(self, cross_cache: CrossAttentionCache, tokens: Int[Array, "candidate target"]) -> Forced:
        (x, view), attentions = self._fed(tokens), []
        for layer, source in zip(self.decoder, cross_cache.layers, strict=True):
            x, attention = _decoder_layer(layer, x, view, source, cross_cache.mask)
            attentions.append(attention)
        # The lowest layers look up the token that was fed in (Chen et al. 2020). Higher ones look ahead.
        lowest = attentions[: max(1, len(attentions) // 3)]
        return Forced(self.leave("decoder", x), jnp.stack(lowest).mean(axis=0))

    def train_states(
        self,
        sources: Int[Array, "sentence source"],
        inputs: Int[Array, "sentence target"],
        drop: Drop,
        recompute: bool = False,
    ) -> Float[Array, "sentence target width"]:
        present, positions = (sources != PADDING)[:, None, None], jnp.arange(sources.shape[1])
        x = drop(self.enter("encoder", sources, positions))
        view = View(present, self.bias("encoder", positions, positions))

        def encoded(layer: EncoderLayer, x: Array) -> Array:
            return layer.feed_forward(layer.attention(x, view, drop), drop)

        def decoded(layer: DecoderLayer, x: Array) -> Array:
            x = layer.cross.in_batch(layer.attention(x, causal, drop), states, View(present), drop)
            return layer.feed_forward(x, drop)

        for layer in self.encoder:
            x = recomputed(partial(encoded, layer), recompute)(x)
        states, (x, causal) = self.leave("encoder", x), self._fed(inputs)
        x = drop(x)
        for layer in self.decoder:
            x = recomputed(partial(decoded, layer), recompute)(x)
        return self.leave("decoder", x)
