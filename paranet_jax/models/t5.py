"""T5 and Flan-T5 (Raffel et al. 2020; Chung et al. 2022)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from paranet_jax.models import int8
from paranet_jax.models.attention import BeamCache, KeyValues, View, key_values, mean_attention
from paranet_jax.models.dropout import Drop, keep_all
from paranet_jax.models.linear import Linear
from paranet_jax.models.protocol import PADDING, Forced, Tensors

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": jax.nn.relu,
    "gelu": partial(jax.nn.gelu, approximate=False),
    "gelu_new": partial(jax.nn.gelu, approximate=True),
    "silu": jax.nn.silu,
}


@dataclass(frozen=True)
class T5Config:
    vocab: int
    width: int
    heads: int
    depth: int
    feed_forward: int
    encoder_layers: int
    decoder_layers: int
    activation: str = "relu"
    gated: bool = False
    tied_head: bool = True
    scale_outputs: bool = True
    position_buckets: int = 32
    max_distance: int = 128
    epsilon: float = 1e-6
    dtype: str = "float32"


class T5Memory(NamedTuple):
    layers: tuple[KeyValues, ...]
    mask: Bool[Array, "source"]


class RMSNorm(nnx.Module):
    def __init__(self, config: T5Config, tensors: Tensors, name: str) -> None:
        self.config = config
        self.gain = nnx.Param(tensors(f"{name}.weight", config.width).astype(jnp.float32))

    def __call__(self, x: Float[Array, "*rows width"]) -> Float[Array, "*rows width"]:
        if self.config.dtype == "int8":
            return int8.normalise(x, self.config.epsilon) * self.gain.get_value()
        return x * jax.lax.rsqrt((x * x).mean(axis=-1, keepdims=True) + self.config.epsilon) * self.gain.get_value()


def _linear(config: T5Config, tensors: Tensors, names: list[str], outputs: int, inputs: int) -> Linear:
    """Projections of the same input are stacked into one product."""
    parts = [tensors(f"{name}.weight", outputs, inputs) for name in names]
    return Linear(parts[0] if len(parts) == 1 else jnp.concatenate(parts), config.dtype)


def _add(x: Float[Array, "*rows width"], layer: Linear, inputs: Array, drop: Drop) -> Float[Array, "*rows width"]:
    return layer(inputs, x) if drop is keep_all else x + drop(layer(inputs))


class SelfAttention(nnx.Module):
    def __init__(self, config: T5Config, tensors: Tensors, name: str) -> None:
        inner, own = config.heads * config.depth, f"{name}.SelfAttention"
        self.config = config
        self.norm = RMSNorm(config, tensors, f"{name}.layer_norm")
        self.qkv = _linear(config, tensors, [f"{own}.q", f"{own}.k", f"{own}.v"], inner, config.width)
        self.out = _linear(config, tensors, [f"{own}.o"], config.width, inner)

    def project(self, x: Float[Array, "*rows width"]) -> tuple[Float[Array, "*rows head depth"], KeyValues]:
        qkv = self.qkv(self.norm(x)).reshape(*x.shape[:-1], 3, self.config.heads, -1)
        return qkv[..., 0, :, :], key_values(qkv[..., 1:, :, :], self.config.dtype)

    def __call__(
        self, x: Float[Array, "*batch token width"], view: View, drop: Drop = keep_all
    ) -> Float[Array, "*batch token width"]:
        queries, own = self.project(x)
        return _add(x, self.out, own.attend(queries, view), drop)


class CrossAttention(nnx.Module):
    def __init__(self, config: T5Config, tensors: Tensors, name: str) -> None:
        inner, own = config.heads * config.depth, f"{name}.EncDecAttention"
        self.config = config
        self.norm = RMSNorm(config, tensors, f"{name}.layer_norm")
        self.query = _linear(config, tensors, [f"{own}.q"], inner, config.width)
        self.key_value = _linear(config, tensors, [f"{own}.k", f"{own}.v"], inner, config.width)
        self.out = _linear(config, tensors, [f"{own}.o"], config.width, inner)

    def remember(self, states: Float[Array, "*batch source width"]) -> KeyValues:
        both = self.key_value(states).reshape(*states.shape[:-1], 2, self.config.heads, -1)
        return key_values(both, self.config.dtype)

    def __call__(
        self, x: Float[Array, "*rows width"], source: KeyValues, mask: Bool[Array, "source"]
    ) -> tuple[Float[Array, "*rows width"], Float[Array, "*rows source"]]:
        # Beams and candidates all go on the query axis, so the source's keys are read once.
        queries = self.query(self.norm(x)).reshape(-1, self.config.heads, self.config.depth)
        mixed = source.attend(queries, View(mask[None])).reshape(*x.shape[:-1], -1)
        return self.out(mixed, x), mean_attention(queries, source, mask).reshape(*x.shape[:-1], -1)

    def in_batch(
        self,
        x: Float[Array, "sentence target width"],
        states: Float[Array, "sentence source width"],
        view: View,
        drop: Drop,
    ) -> Float[Array, "sentence target width"]:
        """Each sentence has a source of its own."""
        queries = self.query(self.norm(x)).reshape(*x.shape[:-1], self.config.heads, -1)
        return _add(x, self.out, self.remember(states).attend(queries, view), drop)


class FeedForward(nnx.Module):
    def __init__(self, config: T5Config, tensors: Tensors, name: str) -> None:
        own = f"{name}.DenseReluDense"
        inputs = [f"{own}.wi_0", f"{own}.wi_1"] if config.gated else [f"{own}.wi"]
        self.config = config
        self.norm = RMSNorm(config, tensors, f"{name}.layer_norm")
        self.up = _linear(config, tensors, inputs, config.feed_forward, config.width)
        self.down = _linear(config, tensors, [f"{own}.wo"], config.width, config.feed_forward)

    def __call__(self, x: Float[Array, "*rows width"], drop: Drop = keep_all) -> Float[Array, "*rows width"]:
        up, size = self.up(self.norm(x)), self.config.feed_forward
        if (self.config.dtype, self.config.activation, self.config.gated) == ("int8", "gelu_new", True):
            return self.down(int8.gated_gelu(up), x)
        hidden = ACTIVATIONS[self.config.activation](up[..., :size])
        return _add(x, self.down, hidden * up[..., size:] if self.config.gated else hidden, drop)


class EncoderLayer(nnx.Module):
    def __init__(self, config: T5Config, tensors: Tensors, name: str) -> None:
        self.attention = SelfAttention(config, tensors, f"{name}.layer.0")
        self.feed_forward = FeedForward(config, tensors, f"{name}.layer.1")

    def __call__(self, x: Float[Array, "source width"], view: View) -> Float[Array, "source width"]:
        return self.feed_forward(self.attention(x, view))


class DecoderLayer(nnx.Module):
    def __init__(self, config: T5Config, tensors: Tensors, name: str) -> None:
        self.attention = SelfAttention(config, tensors, f"{name}.layer.0")
        self.cross = CrossAttention(config, tensors, f"{name}.layer.1")
        self.feed_forward = FeedForward(config, tensors, f"{name}.layer.2")

    def __call__(
        self,
        x: Float[Array, "candidate target width"],
        view: View,
        source: KeyValues,
        mask: Bool[Array, "source"],
    ) -> tuple[Float[Array, "candidate target width"], Float[Array, "candidate target source"]]:
        x, attention = self.cross(self.attention(x, view), source, mask)
        return self.feed_forward(x), attention

    def step(
        self,
        x: Float[Array, "beam width"],
        view: View,
        source: KeyValues,
        mask: Bool[Array, "source"],
        past: KeyValues,
        entry: Int[Array, ""],
    ) -> tuple[Float[Array, "beam width"], KeyValues]:
        queries, new = self.attention.project(x)
        past = past.write(new, entry)
        x = self.attention.out(past.attend(queries, view), x)
        return self.feed_forward(self.cross(x, source, mask)[0]), past


class RelativeBias(nnx.Module):
    """One learned score for each head and bucket of distances, shared by the layers of a stack."""

    def __init__(self, config: T5Config, tensors: Tensors, stack: str) -> None:
        name = f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
        self.config = config
        self.two_sided = stack == "encoder"
        self.table = nnx.Param(tensors(name, config.position_buckets, config.heads).astype(jnp.float32))

    def __call__(self, queries: Int[Array, "query"], keys: Int[Array, "key"]) -> Float[Array, "head query key"]:
        reach = self.config.max_distance
        by_offset = self.table.get_value()[self._buckets()].T
        return by_offset[:, jnp.clip(keys - queries[:, None], -reach, reach) + reach]

    def _buckets(self) -> np.ndarray:
        """The bucket of each offset within reach, in NumPy so that no device's `log` moves a boundary."""
        reach = self.config.max_distance
        offsets = np.arange(-reach, reach + 1)
        count = self.config.position_buckets // (2 if self.two_sided else 1)
        distance = np.abs(offsets) if self.two_sided else np.maximum(-offsets, 0)
        exact = count // 2
        spread = np.log(np.maximum(distance, 1) / exact) / np.log(reach / exact) * (count - exact)
        buckets = np.where(distance < exact, distance, exact + (spread + 1e-9).astype(int))
        return np.minimum(buckets, count - 1) + count * (self.two_sided & (offsets > 0))


# Layers of a stack have equal shapes, so under `jit` one of them is traced for all.
_encoder_layer = jax.jit(EncoderLayer.__call__)
_decoder_layer = jax.jit(DecoderLayer.__call__)
_decoder_step = jax.jit(DecoderLayer.step)
_remember = jax.jit(CrossAttention.remember)


class T5(nnx.Module):
    """Implements `Trainable`."""

    def __init__(self, config: T5Config, tensors: Tensors) -> None:
        self.config = config
        self.native = config.dtype == "int8"
        self.embedding = _linear(config, tensors, ["shared"], config.vocab, config.width)
        self.encoder_bias = RelativeBias(config, tensors, "encoder")
        self.decoder_bias = RelativeBias(config, tensors, "decoder")
        self.encoder = nnx.List(
            EncoderLayer(config, tensors, f"encoder.block.{i}") for i in range(config.encoder_layers)
        )
        self.decoder = nnx.List(
            DecoderLayer(config, tensors, f"decoder.block.{i}") for i in range(config.decoder_layers)
        )
        self.encoder_norm = RMSNorm(config, tensors, "encoder.final_layer_norm")
        self.decoder_norm = RMSNorm(config, tensors, "decoder.final_layer_norm")
        self.head = nnx.data(self._own_head(tensors))

    def _own_head(self, tensors: Tensors) -> Linear | None:
        config = self.config
        if config.tied_head and config.dtype != "int8":
            return None
        weight = tensors("shared.weight" if config.tied_head else "lm_head.weight", config.vocab, config.width)
        return Linear(weight, config.dtype, input_sizes=self.decoder_norm.gain.get_value())

    def embed(self, tokens: Int[Array, "*rows"]) -> Float[Array, "*rows width"]:
        return self.embedding.rows(tokens)

    def encode(self, tokens: Int[Array, "source"], mask: Bool[Array, "source"]) -> Float[Array, "source width"]:
        positions = jnp.arange(len(tokens))
        view = View(mask[None], self.encoder_bias(positions, positions))
        x = self.embed(jnp.where(mask, tokens, PADDING))
        for layer in self.encoder:
            x = _encoder_layer(layer, x, view)
        return self.encoder_norm(x)

    def remember(self, states: Float[Array, "source width"], mask: Bool[Array, "source"]) -> T5Memory:
        return T5Memory(tuple(_remember(layer.cross, states) for layer in self.decoder), mask)

    def blank_memory(self, length: int) -> T5Memory:
        return T5Memory(self._blank_layers(length), jnp.zeros(length, bool))

    def new_cache(self, memory: T5Memory, beams: int, length: int) -> BeamCache:
        return BeamCache(self._blank_layers(beams * length), jnp.zeros((beams, length), jnp.int32))

    def _blank_layers(self, keys: int) -> tuple[KeyValues, ...]:
        zeros = jnp.zeros((keys, 2, self.config.heads, self.config.depth))
        return (key_values(zeros, self.config.dtype),) * self.config.decoder_layers

    def step(
        self, memory: T5Memory, cache: BeamCache, tokens: Int[Array, "beam"], position: Int[Array, ""]
    ) -> tuple[Float[Array, "beam width"], BeamCache]:
        beams, length = cache.lineage.shape
        cache, visible = cache.claim(position)
        view = View(visible, self.decoder_bias(position[None], jnp.arange(length)).repeat(beams, axis=-1))
        x, written = self.embedding.rows(tokens), []
        for layer, source, past in zip(self.decoder, memory.layers, cache.layers, strict=True):
            x, past = _decoder_step(layer, x, view, source, memory.mask, past, position * beams)
            written.append(past)
        return self.decoder_norm(x), cache._replace(layers=tuple(written))

    def reorder(self, cache: BeamCache, parents: Int[Array, "beam"]) -> BeamCache:
        return cache.reorder(parents)

    def teacher_force(self, memory: T5Memory, tokens: Int[Array, "candidate target"]) -> Forced:
        positions = jnp.arange(tokens.shape[1])
        view = View(positions <= positions[:, None], self.decoder_bias(positions, positions))
        x, attentions = self.embedding.rows(tokens), []
        for layer, source in zip(self.decoder, memory.layers, strict=True):
            x, attention = _decoder_layer(layer, x, view, source, memory.mask)
            attentions.append(attention)
        # The lowest layers look up the token that was fed in (Chen et al. 2020). Higher ones look ahead.
        lowest = attentions[: max(1, len(attentions) // 3)]
        return Forced(self.decoder_norm(x), jnp.stack(lowest).mean(axis=0))

    def train_states(
        self, sources: Int[Array, "sentence source"], inputs: Int[Array, "sentence target"], drop: Drop
    ) -> Float[Array, "sentence target width"]:
        present, positions = (sources != PADDING)[:, None, None], jnp.arange(sources.shape[1])
        x, view = drop(self.embed(sources)), View(present, self.encoder_bias(positions, positions))
        for own in self.encoder:
            x = own.feed_forward(own.attention(x, view, drop), drop)
        states, positions = self.encoder_norm(x), jnp.arange(inputs.shape[1])
        x, view = (
            drop(self.embed(inputs)),
            View(positions <= positions[:, None], self.decoder_bias(positions, positions)),
        )
        for layer in self.decoder:
            x = layer.cross.in_batch(layer.attention(x, view, drop), states, View(present), drop)
            x = layer.feed_forward(x, drop)
        return self.decoder_norm(x)

    def logits(self, states: Float[Array, "*rows width"]) -> Float[Array, "*rows vocab"]:
        if self.config.scale_outputs:
            states = states * self.config.width**-0.5
        return (self.embedding if self.head is None else self.head)(states)
