"""What the GRU and the LSTM share: embeddings, the cross-attention cache, and the `Model` protocol around one cell."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from paranet_jax.models.attention import MASKED
from paranet_jax.models.dropout import Drop, keep_all
from paranet_jax.models.linear import Linear
from paranet_jax.models.mixed import recomputed
from paranet_jax.models.protocol import PADDING, Forced, Tensors
from paranet_jax.models.recurrence import Products, recur

DecoderState = tuple[Float[Array, "*rows _"], ...]


@dataclass(frozen=True)
class RecurrentConfig:
    vocab: int
    embedding: int
    hidden: int
    layers: int = 1
    tied_head: bool = True
    dtype: str = "float32"


class RecurrentCrossCache(NamedTuple):
    states: Float[Array, "*batch source width"]
    keys: Float[Array, "*batch source hidden"]
    mask: Float[Array, "*batch source"]
    start: DecoderState
    """The decoder's state before its first token."""

    def attend(
        self, scores: Float[Array, "*rows source"]
    ) -> tuple[Float[Array, "*rows width"], Float[Array, "*rows source"]]:
        """The context vector (Eq. 2) and the weights (Eq. 3)."""
        weights = jax.nn.softmax(jnp.where(self.mask > 0, scores, MASKED))
        return (weights[..., None] * self.states).sum(axis=-2), weights


class Recurrent(nnx.Module):
    """Implements `Trainable`. A subclass gives the encoder, the cross-attention cache, and the decoder's cell.

    Its methods take any leading axes, and a cross-attention cache without them is shared by all rows.
    """

    def __init__(self, config: RecurrentConfig, tensors: Tensors, source_width: int, output_width: int) -> None:
        self.config, self.source_width = config, source_width
        self.native = config.dtype == "int8"
        self.embedding = self.linear(tensors, "embedding", config.vocab, config.embedding)
        self.head = nnx.data(None if config.tied_head else self.linear(tensors, "head", config.vocab, output_width))

    def linear(self, tensors: Tensors, name: str, outputs: int, inputs: int, bias: bool = False) -> Linear:
        offsets = tensors(f"{name}.bias", outputs) if bias else None
        return Linear(tensors(f"{name}.weight", outputs, inputs), self.config.dtype, bias=offsets)

    def read(
        self, x: Float[Array, "source *batch embedding"], mask: Float[Array, "source *batch 1"], drop: Drop
    ) -> Float[Array, "source *batch width"]:
        """The encoder, with time first."""
        raise NotImplementedError

    def cross_cache(self, states: Float[Array, "*batch source width"], mask: Bool[Array, "*batch source"]) -> Any:
        raise NotImplementedError

    def feed(self, x: Float[Array, "*rows embedding"], drop: Drop) -> Any:
        """The cell's input: all that does not depend on its state."""
        raise NotImplementedError

    def cell_layers(self) -> dict[str, Linear]:
        raise NotImplementedError

    def cell_constants(self) -> Any:
        """Parameters of the cell that are not in its layers."""
        return ()

    @staticmethod
    def cell(
        layers: Products, shared: tuple[RecurrentCrossCache, Any], state: DecoderState, fed: Any
    ) -> tuple[DecoderState, Any]:
        """The next state, and (output, attention)."""
        raise NotImplementedError

    def finish(self, output: Any, x: Float[Array, "*rows embedding"], drop: Drop) -> Float[Array, "*rows width"]:
        """From the cell's output to what `logits` takes."""
        return output

    def embed(self, tokens: Int[Array, "*rows"]) -> Float[Array, "*rows embedding"]:
        # One table cannot have the right size for both inputs and logits.
        return self.embedding.rows(tokens) * (self.config.embedding**0.5 if self.config.tied_head else 1)

    def encode(
        self, tokens: Int[Array, "*batch source"], mask: Bool[Array, "*batch source"], drop: Drop = keep_all
    ) -> Float[Array, "*batch source width"]:
        tokens, present = jnp.moveaxis(jnp.where(mask, tokens, PADDING), -1, 0), jnp.moveaxis(mask, -1, 0)[..., None]
        drop = _time_first(drop)
        return jnp.moveaxis(self.read(drop(self.embed(tokens)), present.astype(jnp.float32), drop), 0, -2)

    def blank_cross_cache(self, length: int) -> RecurrentCrossCache:
        return self.cross_cache(jnp.zeros((length, self.source_width)), jnp.zeros(length, bool))

    def new_cache(self, cross_cache: RecurrentCrossCache, beams: int, length: int) -> DecoderState:
        return tuple(jnp.zeros((beams, part.shape[-1])) for part in cross_cache.start)

    def step(
        self,
        cross_cache: RecurrentCrossCache,
        cache: DecoderState,
        tokens: Int[Array, "beam"],
        position: Int[Array, ""],
    ) -> tuple[Float[Array, "beam width"], DecoderState]:
        state = tuple(jnp.where(position == 0, *parts) for parts in zip(cross_cache.start, cache, strict=True))
        x = self.embed(tokens)
        state, (output, _) = self.cell(
            self.cell_layers(), (cross_cache, self.cell_constants()), state, self.feed(x, keep_all)
        )
        return self.finish(output, x, keep_all), state

    def reorder(self, cache: DecoderState, parents: Int[Array, "beam"]) -> DecoderState:
        return tuple(part[parents] for part in cache)

    def teacher_force(
        self, cross_cache: RecurrentCrossCache, tokens: Int[Array, "candidate target"], drop: Drop = keep_all
    ) -> Forced:
        drop = _time_first(drop)
        x = drop(self.embed(tokens.T))
        start = tuple(jnp.broadcast_to(part, (len(tokens), part.shape[-1])) for part in cross_cache.start)
        shared = (cross_cache, self.cell_constants())
        output, attention = recur(self.cell, self.cell_layers(), shared, start, self.feed(x, drop))
        # A step looks at the word that it is about to write, which is fed in at the next.
        return Forced(self.finish(output, x, drop).swapaxes(0, 1), jnp.roll(attention, 1, axis=0).swapaxes(0, 1))

    def train_states(
        self,
        sources: Int[Array, "sentence source"],
        inputs: Int[Array, "sentence target"],
        drop: Drop,
        recompute: bool = False,
    ) -> Float[Array, "sentence target width"]:
        mask = sources != PADDING
        states = recomputed(lambda: self.encode(sources, mask, drop), recompute)()
        return self.teacher_force(self.cross_cache(states, mask), inputs, drop).states

    def output_layer(self) -> tuple[Linear, float, None]:
        return self.embedding if self.head is None else self.head, 1.0, None

    def logits(self, states: Float[Array, "*rows width"]) -> Float[Array, "*rows vocab"]:
        return self.output_layer()[0](states)


def _time_first(drop: Drop) -> Drop:
    return drop if drop is keep_all else lambda x: drop(x.swapaxes(0, 1)).swapaxes(0, 1)
