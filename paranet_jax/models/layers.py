"""The layers of a Transformer. T5 normalises what goes into each branch, and Marian the sum that comes out."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from paranet_jax.models import int8
from paranet_jax.models.attention import KeyValues, View, key_values, mean_attention
from paranet_jax.models.dropout import Drop, keep_all
from paranet_jax.models.linear import Linear

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": jax.nn.relu,
    "gelu": partial(jax.nn.gelu, approximate=False),
    "gelu_new": partial(jax.nn.gelu, approximate=True),
    "silu": jax.nn.silu,
}


class RMSNorm(nnx.Module):
    def __init__(self, gain: Float[Array, "width"], epsilon: float, native: bool) -> None:
        self.gain, self.epsilon, self.native = nnx.Param(gain.astype(jnp.float32)), epsilon, native

    def __call__(self, x: Float[Array, "*rows width"]) -> Float[Array, "*rows width"]:
        if self.native:
            return int8.normalise(x, self.epsilon) * self.gain.get_value()
        return x * jax.lax.rsqrt((x * x).mean(axis=-1, keepdims=True) + self.epsilon) * self.gain.get_value()


class LayerNorm(nnx.Module):
    def __init__(self, gain: Float[Array, "width"], bias: Float[Array, "width"], epsilon: float, native: bool) -> None:
        self.gain, self.bias = nnx.Param(gain.astype(jnp.float32)), nnx.Param(bias.astype(jnp.float32))
        self.epsilon, self.native = epsilon, native

    def __call__(self, x: Float[Array, "*rows width"]) -> Float[Array, "*rows width"]:
        gain, bias = self.gain.get_value(), self.bias.get_value()
        if self.native:
            return int8.layer_norm(x, gain, bias, self.epsilon)
        x = x - x.mean(axis=-1, keepdims=True)
        # XLA keeps the result of a full-size division. Given a product, each layer computes all lower norms again.
        return x / (jnp.sqrt((x * x).mean(axis=-1, keepdims=True) + self.epsilon) / gain) + bias


class Residual(nnx.Module):
    """The two ends of a branch: its norm, and the projection back onto the stream."""

    def __init__(self, norm: RMSNorm | LayerNorm, out: Linear, norm_first: bool) -> None:
        self.norm, self.out, self.norm_first = norm, out, norm_first

    def read(self, x: Float[Array, "*rows width"]) -> Float[Array, "*rows width"]:
        return self.norm(x) if self.norm_first else x

    def add(
        self, x: Float[Array, "*rows width"], hidden: Float[Array, "*rows inner"], drop: Drop = keep_all
    ) -> Float[Array, "*rows width"]:
        total = self.out(hidden, x) if drop is keep_all else x + drop(self.out(hidden))
        return total if self.norm_first else self.norm(total)


class SelfAttention(nnx.Module):
    def __init__(self, qkv: Linear, residual: Residual, heads: int, dtype: str) -> None:
        self.qkv, self.residual, self.heads, self.dtype = qkv, residual, heads, dtype

    def project(self, x: Float[Array, "*rows width"]) -> tuple[Float[Array, "*rows head head_dim"], KeyValues]:
        qkv = self.qkv(self.residual.read(x)).reshape(*x.shape[:-1], 3, self.heads, -1)
        return qkv[..., 0, :, :], key_values(qkv[..., 1:, :, :], self.dtype)

    def blank(self, keys: int) -> KeyValues:
        return key_values(jnp.zeros((keys, 2, self.heads, self.qkv.outputs // (3 * self.heads))), self.dtype)

    def __call__(
        self, x: Float[Array, "*batch token width"], view: View, drop: Drop = keep_all
    ) -> Float[Array, "*batch token width"]:
        queries, keys_and_values = self.project(x)
        return self.residual.add(x, keys_and_values.attend(queries, view), drop)


class CrossAttention(nnx.Module):
    def __init__(self, query: Linear, key_value: Linear, residual: Residual, heads: int, dtype: str) -> None:
        self.query, self.key_value, self.residual, self.heads, self.dtype = query, key_value, residual, heads, dtype

    def cross_cache(self, states: Float[Array, "*batch source width"]) -> KeyValues:
        return key_values(self.key_value(states).reshape(*states.shape[:-1], 2, self.heads, -1), self.dtype)

    def __call__(
        self, x: Float[Array, "*rows width"], source: KeyValues, mask: Bool[Array, "source"]
    ) -> tuple[Float[Array, "*rows width"], Float[Array, "*rows source"]]:
        # Beams and candidates all go on the query axis, so the source's keys are read once.
        queries = self.query(self.residual.read(x)).reshape(-1, self.heads, self.query.outputs // self.heads)
        mixed = source.attend(queries, View(mask[None])).reshape(*x.shape[:-1], -1)
        return self.residual.add(x, mixed), mean_attention(queries, source, mask).reshape(*x.shape[:-1], -1)

    def in_batch(
        self,
        x: Float[Array, "sentence target width"],
        states: Float[Array, "sentence source width"],
        view: View,
        drop: Drop,
    ) -> Float[Array, "sentence target width"]:
        """Each sentence has a source of its own."""
        queries = self.query(self.residual.read(x)).reshape(*x.shape[:-1], self.heads, -1)
        return self.residual.add(x, self.cross_cache(states).attend(queries, view), drop)


class FeedForward(nnx.Module):
    def __init__(self, up: Linear, residual: Residual, activation: str, native: bool) -> None:
        """If `up` gives twice what `residual` takes, its first half gates the second."""
        self.up, self.residual, self.activation, self.native = up, residual, activation, native

    def __call__(self, x: Float[Array, "*rows width"], drop: Drop = keep_all) -> Float[Array, "*rows width"]:
        return self.residual.add(x, self._activate(self.up(self.residual.read(x))), drop)

    def _activate(self, up: Float[Array, "*rows up"]) -> Float[Array, "*rows hidden"]:
        size = self.residual.out.inputs
        gated = self.up.outputs > size
        if self.native and (kernel := int8.ACTIVATIONS.get((self.activation, gated))):
            return kernel(up)
        hidden = ACTIVATIONS[self.activation](up[..., :size])
        return hidden * up[..., size:] if gated else hidden


class EncoderLayer(nnx.Module):
    def __init__(self, attention: SelfAttention, feed_forward: FeedForward) -> None:
        self.attention, self.feed_forward = attention, feed_forward

    def __call__(self, x: Float[Array, "source width"], view: View) -> Float[Array, "source width"]:
        return self.feed_forward(self.attention(x, view))


class DecoderLayer(nnx.Module):
    def __init__(self, attention: SelfAttention, cross: CrossAttention, feed_forward: FeedForward) -> None:
        self.attention, self.cross, self.feed_forward = attention, cross, feed_forward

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
        x = self.attention.residual.add(x, past.attend(queries, view))
        return self.feed_forward(self.cross(x, source, mask)[0]), past
