"""T5 and Flan-T5 (Raffel et al. 2020; Chung et al. 2022)."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from paranet_jax.models import layers
from paranet_jax.models.linear import Linear
from paranet_jax.models.protocol import Tensors
from paranet_jax.models.transformer import Stack, Transformer


@dataclass(frozen=True)
class T5Config:
    vocab: int
    width: int
    heads: int
    head_dim: int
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


class _T5Builder(NamedTuple):
    """Builds layers from the tensors that have their names."""

    config: T5Config
    tensors: Tensors

    def linear(self, names: list[str], outputs: int, inputs: int) -> Linear:
        """Projections of the same input are stacked into one product."""
        parts = [self.tensors(f"{name}.weight", outputs, inputs) for name in names]
        weight = parts[0] if len(parts) == 1 else jnp.concatenate(parts)
        return Linear(weight, self.config.dtype, parts=tuple((name, 1.0) for name in names))

    def norm(self, name: str) -> layers.RMSNorm:
        config = self.config
        return layers.RMSNorm(self.tensors(f"{name}.weight", config.width), config.epsilon, config.dtype == "int8")

    def residual(self, norm: layers.RMSNorm, out: str, inner: int) -> layers.Residual:
        return layers.Residual(norm, self.linear([out], self.config.width, inner), norm_first=True)

    def attention(self, name: str) -> layers.SelfAttention:
        config, prefix, inner = self.config, f"{name}.SelfAttention", self.config.heads * self.config.head_dim
        norm = self.norm(f"{name}.layer_norm")
        qkv = self.linear([f"{prefix}.q", f"{prefix}.k", f"{prefix}.v"], inner, config.width)
        return layers.SelfAttention(qkv, self.residual(norm, f"{prefix}.o", inner), config.heads, config.dtype)

    def cross(self, name: str) -> layers.CrossAttention:
        config, prefix, inner = self.config, f"{name}.EncDecAttention", self.config.heads * self.config.head_dim
        norm = self.norm(f"{name}.layer_norm")
        query = self.linear([f"{prefix}.q"], inner, config.width)
        key_value = self.linear([f"{prefix}.k", f"{prefix}.v"], inner, config.width)
        residual = self.residual(norm, f"{prefix}.o", inner)
        return layers.CrossAttention(query, key_value, residual, config.heads, config.dtype)

    def feed_forward(self, name: str) -> layers.FeedForward:
        config, prefix = self.config, f"{name}.DenseReluDense"
        inputs = [f"{prefix}.wi_0", f"{prefix}.wi_1"] if config.gated else [f"{prefix}.wi"]
        norm = self.norm(f"{name}.layer_norm")
        up = self.linear(inputs, config.feed_forward, config.width)
        residual = self.residual(norm, f"{prefix}.wo", config.feed_forward)
        return layers.FeedForward(up, residual, config.activation, config.dtype == "int8")

    def encoder_layer(self, index: int) -> layers.EncoderLayer:
        name = f"encoder.block.{index}.layer"
        return layers.EncoderLayer(self.attention(f"{name}.0"), self.feed_forward(f"{name}.1"))

    def decoder_layer(self, index: int) -> layers.DecoderLayer:
        name = f"decoder.block.{index}.layer"
        return layers.DecoderLayer(self.attention(f"{name}.0"), self.cross(f"{name}.1"), self.feed_forward(f"{name}.2"))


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


class T5(Transformer):
    def __init__(self, config: T5Config, tensors: Tensors) -> None:
        build = _T5Builder(config, tensors)
        self.config = config
        self.native = config.dtype == "int8"
        self.embedding = Linear(tensors("shared.weight", config.vocab, config.width), config.dtype)
        self.encoder_bias = RelativeBias(config, tensors, "encoder")
        self.decoder_bias = RelativeBias(config, tensors, "decoder")
        self.encoder = nnx.List(map(build.encoder_layer, range(config.encoder_layers)))
        self.decoder = nnx.List(map(build.decoder_layer, range(config.decoder_layers)))
        self.encoder_norm = build.norm("encoder.final_layer_norm")
        self.decoder_norm = build.norm("decoder.final_layer_norm")
        self.head = nnx.data(self._separate_head(tensors))

    def _separate_head(self, tensors: Tensors) -> Linear | None:
        config = self.config
        if config.tied_head and config.dtype != "int8":
            return None
        weight = tensors("shared.weight" if config.tied_head else "lm_head.weight", config.vocab, config.width)
        return Linear(weight, config.dtype, input_sizes=self.decoder_norm.gain.get_value())

    def embed(self, tokens: Int[Array, "*rows"]) -> Float[Array, "*rows width"]:
        return self.embedding.rows(tokens)

    def enter(
        self, stack: Stack, tokens: Int[Array, "*rows token"], positions: Int[Array, "#token"]
    ) -> Float[Array, "*rows token width"]:
        return self.embed(tokens)

    def bias(
        self, stack: Stack, queries: Int[Array, "query"], keys: Int[Array, "key"]
    ) -> Float[Array, "head query key"]:
        return (self.encoder_bias if stack == "encoder" else self.decoder_bias)(queries, keys)

    def leave(self, stack: Stack, x: Float[Array, "*rows width"]) -> Float[Array, "*rows width"]:
        return (self.encoder_norm if stack == "encoder" else self.decoder_norm)(x)

    def output_layer(self) -> tuple[Linear, float, None]:
        scale = self.config.width**-0.5 if self.config.scale_outputs else 1.0
        return self.embedding if self.head is None else self.head, scale, None

    def logits(self, states: Float[Array, "*rows width"]) -> Float[Array, "*rows vocab"]:
        layer, scale, _ = self.output_layer()
        return layer(states * scale if self.config.scale_outputs else states)
