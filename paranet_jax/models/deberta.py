"""DeBERTa-v3 (He et al. 2023) as a cross-encoder: it reads two texts together, and gives a logit for each label."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from paranet_jax.kernels import library
from paranet_jax.models import layers
from paranet_jax.models.attention import FloatKeyValues, View
from paranet_jax.models.linear import Linear, biased_linear, float_product
from paranet_jax.models.protocol import PADDING, Tensors


@dataclass(frozen=True)
class DebertaConfig:
    vocab: int
    width: int
    heads: int
    feed_forward: int
    layers: int
    labels: int
    position_buckets: int = 256
    max_distance: int = 512
    epsilon: float = 1e-7
    dtype: str = "float32"


def position_rows(config: DebertaConfig, length: int) -> Int[np.ndarray, "query key"]:
    """The row of the positions' table for each query and key. Distant keys share rows, on a log scale."""
    distance, exact = np.subtract.outer(np.arange(length), np.arange(length)), config.position_buckets // 2
    scale = (exact - 1) / np.log((config.max_distance - 1) / exact)
    far = exact + np.ceil(np.log(np.maximum(abs(distance), exact) / exact) * scale).astype(int)
    bucket = np.sign(distance) * np.minimum(abs(distance), far)
    return np.clip(bucket + config.position_buckets, 0, 2 * config.position_buckets - 1)


class DebertaLayer(nnx.Module):
    def __init__(
        self, config: DebertaConfig, tensors: Tensors, name: str, positions: Float[Array, "row width"]
    ) -> None:
        width, hidden, self.heads = config.width, config.feed_forward, config.heads

        def residual(branch: str, inputs: int) -> layers.Residual:
            out = biased_linear(tensors, {f"{branch}.dense": 1.0}, width, inputs, config.dtype)
            return layers.Residual(_norm(config, tensors, f"{branch}.LayerNorm"), out, norm_first=False)

        # Each of a score's three terms has a query as one factor, so queries carry the scaling.
        scales = {"query": (3 * width / config.heads) ** -0.5, "key": 1.0, "value": 1.0}
        parts = {f"{name}.attention.self.{part}_proj": scale for part, scale in scales.items()}
        self.qkv = biased_linear(tensors, parts, width, width, config.dtype)
        self.residual = residual(f"{name}.attention.output", width)
        up = biased_linear(tensors, {f"{name}.intermediate.dense": 1.0}, hidden, width, config.dtype)
        self.feed_forward = layers.FeedForward(up, residual(f"{name}.output", hidden), "gelu", config.dtype == "int8")
        # In int8 the positions are projected once, so an adapter must be merged, and cannot be added later.
        projected = jnp.stack(self._project(positions)[:2]).transpose(0, 2, 3, 1) if config.dtype == "int8" else None
        self.positions = nnx.data(None if projected is None else nnx.Param(projected))

    def __call__(
        self,
        x: Float[Array, "pair key width"],
        mask: Bool[Array, "pair key"],
        positions: Float[Array, "row width"],
        rows: Int[np.ndarray, "key key"],
        wanted: int,
    ) -> Float[Array, "pair wanted width"]:
        """New states for the first `wanted` tokens."""
        if self.positions is None:
            mixed = self._attend(x, mask, positions, rows[:wanted])
        else:
            qkv = self.qkv(x).reshape(*x.shape[:-1], 3, self.heads, -1)
            by_distance = jnp.asarray(np.concatenate([rows[:0:-1, 0], rows[0]]), jnp.int32)
            operands = qkv, mask.sum(axis=1, dtype=jnp.int32), self.positions.get_value(), by_distance
            mixed = library.call("paranet_disentangled", (len(x), wanted, *qkv.shape[-2:]), *operands)
        return self.feed_forward(self.residual.add(x[:, :wanted], mixed.reshape(len(x), wanted, -1)))

    def _attend(
        self,
        x: Float[Array, "pair key width"],
        mask: Bool[Array, "pair key"],
        positions: Float[Array, "row width"],
        rows: Int[np.ndarray, "query key"],
    ) -> Float[Array, "pair query width"]:
        """Disentangled attention: content also attends to position, and position to content."""
        wanted, positions, rows = len(rows), positions[rows.min() : rows.max() + 1], rows - rows.min()
        (queries, keys, values), (position_queries, position_keys, _) = self._project(x), self._project(positions)
        queries = queries[:, :wanted]
        to_position = float_product("bqhd,phd->bhqp", queries, position_keys)
        from_position = float_product("bkhd,phd->bhpk", keys, position_queries)
        bias = to_position[:, :, np.arange(wanted)[:, None], rows] + from_position[:, :, rows, np.arange(x.shape[1])]
        key_values = FloatKeyValues(jnp.moveaxis(keys, 1, -1), jnp.moveaxis(values, 1, -2))
        # Training's int8 products skip rows of zeros.
        return jnp.where(mask[:, :wanted, None], key_values.attend(queries, View(mask[:, None, None], bias)), 0)

    def _project(self, x: Float[Array, "*rows width"]) -> tuple[Float[Array, "*rows head head_dim"], ...]:
        return jnp.unstack(self.qkv(x).reshape(*x.shape[:-1], 3, self.heads, -1), axis=-3)


class Deberta(nnx.Module):
    def __init__(self, config: DebertaConfig, tensors: Tensors) -> None:
        self.config, self.native, width = config, config.dtype == "int8", config.width
        self.embedding = Linear(tensors("deberta.embeddings.word_embeddings.weight", config.vocab, width), config.dtype)
        self.embedding_norm = _norm(config, tensors, "deberta.embeddings.LayerNorm")
        table = tensors("deberta.encoder.rel_embeddings.weight", 2 * config.position_buckets, width)
        positions = _norm(config, tensors, "deberta.encoder.LayerNorm")(table.astype(jnp.float32))
        self.positions = nnx.Param(positions)
        self.layers = nnx.List(
            DebertaLayer(config, tensors, f"deberta.encoder.layer.{index}", positions) for index in range(config.layers)
        )

        def head(name: str, outputs: int) -> Linear:
            weight, bias = tensors(f"{name}.weight", outputs, width), tensors(f"{name}.bias", outputs)
            return Linear(weight, "float32", bias=bias.astype(jnp.float32))

        self.pooler, self.classifier = head("pooler.dense", width), head("classifier", config.labels)

    def with_heads(self, weight: Float[Array, "label width"], bias: Float[Array, "label"]) -> "Deberta":
        """A model that shares these weights, and gives other logits."""
        model = nnx.clone(self)
        model.classifier = Linear(weight, "float32", bias=bias)
        return model

    def __call__(self, tokens: Int[Array, "pair token"]) -> Float[Array, "pair label"]:
        """Each row is filled up with `PADDING`."""
        mask, rows = tokens != PADDING, position_rows(self.config, tokens.shape[1])
        x, positions = self.embedding_norm(self.embedding.rows(tokens)), self.positions.get_value()
        *lower, top = self.layers
        for layer in lower:
            x = layer(x, mask, positions, rows, len(rows))
        first = top(x, mask, positions, rows, 1)[:, 0]
        return self.classifier(layers.ACTIVATIONS["gelu"](self.pooler(first)))


def _norm(config: DebertaConfig, tensors: Tensors, name: str) -> layers.LayerNorm:
    gain, bias = (tensors(f"{name}.{part}", config.width) for part in ("weight", "bias"))
    return layers.LayerNorm(gain, bias, config.epsilon, config.dtype == "int8")
