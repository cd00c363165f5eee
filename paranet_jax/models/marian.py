"""Marian's Transformer (Junczys-Dowmunt et al. 2018), as the OPUS-MT models use it."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from paranet_jax.models import layers
from paranet_jax.models.attention import MASKED
from paranet_jax.models.linear import Linear, biased_linear
from paranet_jax.models.protocol import PADDING, VOCAB_STEP, Tensors
from paranet_jax.models.transformer import Stack, Transformer

_EPSILON = 1e-5
_POSITIONS = 1024
"""More than any source or output has."""


@dataclass(frozen=True)
class MarianConfig:
    vocab: int
    source_vocab: int
    pad: int
    width: int
    encoder_heads: int
    decoder_heads: int
    encoder_feed_forward: int
    decoder_feed_forward: int
    encoder_layers: int
    decoder_layers: int
    activation: str = "silu"
    scale_embedding: bool = True
    positions: int = 512
    """The most tokens that it was made for."""
    position_type: str = "float32"
    """What its file rounds the positions' vectors to."""
    source_table: str = "model.shared.weight"
    target_table: str = "model.shared.weight"
    head_table: str = "model.shared.weight"
    """The names of these three tensors. Tensors that share a name are tied."""
    logit_bias: bool = True
    dtype: str = "float32"


class _MarianBuilder(NamedTuple):
    """Builds one stack's layers from the tensors that have their names."""

    config: MarianConfig
    tensors: Tensors
    heads: int
    hidden: int

    def linear(self, names: list[str], outputs: int, inputs: int) -> Linear:
        """Queries carry the scaling of the scores."""
        scales = {name: (outputs // self.heads) ** -0.5 if name.endswith("q_proj") else 1.0 for name in names}
        return biased_linear(self.tensors, scales, outputs, inputs, self.config.dtype)

    def projections(self, name: str, letters: str) -> Linear:
        return self.linear([f"{name}.{letter}_proj" for letter in letters], self.config.width, self.config.width)

    def residual(self, norm: str, out: str, inner: int) -> layers.Residual:
        gain, bias = (self.tensors(f"{norm}.{part}", self.config.width) for part in ("weight", "bias"))
        after = layers.LayerNorm(gain, bias, _EPSILON, self.config.dtype == "int8")
        return layers.Residual(after, self.linear([out], self.config.width, inner), norm_first=False)

    def attention(self, layer: str) -> layers.SelfAttention:
        name = f"{layer}.self_attn"
        residual = self.residual(f"{name}_layer_norm", f"{name}.out_proj", self.config.width)
        return layers.SelfAttention(self.projections(name, "qkv"), residual, self.heads, self.config.dtype)

    def cross(self, layer: str) -> layers.CrossAttention:
        name = f"{layer}.encoder_attn"
        residual = self.residual(f"{name}_layer_norm", f"{name}.out_proj", self.config.width)
        query, key_value = self.projections(name, "q"), self.projections(name, "kv")
        return layers.CrossAttention(query, key_value, residual, self.heads, self.config.dtype)

    def feed_forward(self, layer: str) -> layers.FeedForward:
        up = self.linear([f"{layer}.fc1"], self.hidden, self.config.width)
        residual = self.residual(f"{layer}.final_layer_norm", f"{layer}.fc2", self.hidden)
        return layers.FeedForward(up, residual, self.config.activation, self.config.dtype == "int8")


@cache
def sinusoids(width: int) -> Float[np.ndarray, "position width"]:
    """Sines fill the first half and cosines the second."""
    angles = np.arange(_POSITIONS)[:, None] / 10_000 ** (np.arange(0, width, 2) / width)
    return np.concatenate([np.sin(angles), np.cos(angles[:, : width // 2])], axis=1).astype(np.float32)


class Marian(Transformer):
    def __init__(self, config: MarianConfig, tensors: Tensors) -> None:
        self.config = config
        self.native = config.dtype == "int8"
        build = _MarianBuilder(config, tensors, config.encoder_heads, config.encoder_feed_forward)
        names = [f"model.encoder.layers.{index}" for index in range(config.encoder_layers)]
        self.encoder = nnx.List(layers.EncoderLayer(build.attention(name), build.feed_forward(name)) for name in names)
        build = _MarianBuilder(config, tensors, config.decoder_heads, config.decoder_feed_forward)
        names = [f"model.decoder.layers.{index}" for index in range(config.decoder_layers)]
        self.decoder = nnx.List(
            layers.DecoderLayer(build.attention(name), build.cross(name), build.feed_forward(name)) for name in names
        )
        self.positions = nnx.Param(
            jnp.asarray(sinusoids(config.width).astype(jnp.dtype(config.position_type)), jnp.float32)
        )

        def table(name: str, rows: int) -> Linear:
            return Linear(tensors(name, rows, config.width), config.dtype)

        shared = config.source_table == config.target_table
        self.embedding = table(config.target_table, config.vocab)
        self.source_embedding = nnx.data(None if shared else table(config.source_table, config.source_vocab))
        bias = tensors("final_logits_bias", 1, config.vocab)[0] if config.logit_bias else jnp.zeros(config.vocab)
        self.logit_bias = nnx.Param(bias.astype(jnp.float32).at[config.pad].set(MASKED))
        self.head = nnx.data(self._separate_head(tensors))

    def _separate_head(self, tensors: Tensors) -> Linear | None:
        config, norm = self.config, self.decoder[-1].feed_forward.residual.norm
        if config.head_table == config.target_table and not self.native:
            return None
        sizes = jnp.hypot(norm.gain.get_value(), norm.bias.get_value())
        weight = tensors(config.head_table, config.vocab, config.width)
        if not self.native:
            return Linear(weight, config.dtype)
        spare = (0, -config.vocab % VOCAB_STEP)
        bias = jnp.pad(self.logit_bias.get_value(), spare, constant_values=MASKED)
        return Linear(jnp.pad(weight, (spare, (0, 0))), config.dtype, sizes, bias, zeros_pad=True)

    def embed(self, tokens: Int[Array, "*rows"]) -> Float[Array, "*rows width"]:
        return (self.embedding if self.source_embedding is None else self.source_embedding).rows(tokens)

    def enter(
        self, stack: Stack, tokens: Int[Array, "*rows token"], positions: Int[Array, "#token"]
    ) -> Float[Array, "*rows token width"]:
        vectors = self.embed(tokens) if stack == "encoder" else self.embedding.rows(tokens)
        scale = self.config.width**0.5 if self.config.scale_embedding else 1
        return jnp.where(tokens[..., None] == PADDING, 0, vectors * scale + self.positions.get_value()[positions])

    def output_layer(self) -> tuple[Linear, float, Float[Array, "vocab"]]:
        return self.embedding if self.head is None else self.head, 1.0, self.logit_bias.get_value()

    def logits(self, states: Float[Array, "*rows width"]) -> Float[Array, "*rows vocab"]:
        """`<pad>` is no part of Marian's own softmax, so it gets no probability."""
        logits = self.output_layer()[0](states)
        if self.native:
            return logits
        # Not by the bias alone, through which label smoothing would train the row that starts each output.
        return jnp.where(jnp.arange(self.config.vocab) == self.config.pad, MASKED, logits + self.logit_bias.get_value())
