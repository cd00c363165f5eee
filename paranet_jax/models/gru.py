"""The translator of Mallinson et al. 2017 (Eq. 1 to 4), which is that of Bahdanau et al. 2015."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from paranet_jax.models.dropout import Drop
from paranet_jax.models.linear import Linear
from paranet_jax.models.protocol import Tensors
from paranet_jax.models.recurrence import Products, recur
from paranet_jax.models.recurrent import DecoderState, Recurrent, RecurrentConfig, RecurrentCrossCache

GRUState = Float[Array, "*rows hidden"]


def _update(layers: Products, state: GRUState, inputs: Float[Array, "*rows 3*hidden"]) -> GRUState:
    """As in Cho et al. 2014, the reset gate acts before the product."""
    size = state.shape[-1]
    reset, renew = jnp.split(jax.nn.sigmoid(inputs[..., : 2 * size] + layers["gates"](state)), 2, axis=-1)
    proposal = jnp.tanh(inputs[..., 2 * size :] + layers["proposal"](reset * state))
    return state + renew * (proposal - state)


def _encoder_cell(
    layers: Products, _shared: None, state: GRUState, given: tuple[Array, Array]
) -> tuple[GRUState, GRUState]:
    inputs, present = given
    state = _update(layers, state, inputs) * present
    return state, state


@partial(jax.checkpoint, prevent_cse=False)
def _energies(
    keys: Float[Array, "*batch source hidden"], query: GRUState, score: Float[Array, "hidden"]
) -> Float[Array, "*rows source"]:
    """Eq. 4. Computing the tanh again for the gradient is faster than keeping it for every step."""
    return (jnp.tanh(keys + query[..., None, :]) * score).sum(-1)


class GRU(Recurrent):
    """A bidirectional encoder, additive attention, and a maxout layer before the softmax."""

    def __init__(self, config: RecurrentConfig, tensors: Tensors) -> None:
        hidden, embedding = config.hidden, config.embedding
        super().__init__(config, tensors, 2 * hidden, embedding)
        self.forward, self.backward, self.decoder = (
            nnx.Dict(
                input=self.linear(tensors, f"{name}.input", 3 * hidden, embedding, bias=True),
                gates=self.linear(tensors, f"{name}.gates", 2 * hidden, hidden),
                proposal=self.linear(tensors, f"{name}.proposal", hidden, hidden),
            )
            for name in ("forward", "backward", "decoder")
        )
        self.bridge = self.linear(tensors, "bridge", hidden, hidden, bias=True)
        self.key = self.linear(tensors, "attention.key", hidden, 2 * hidden, bias=True)
        self.query = self.linear(tensors, "attention.query", hidden, hidden)
        self.score = nnx.Param(tensors("attention.score.weight", 1, hidden))
        self.context = self.linear(tensors, "decoder.context", 3 * hidden, 2 * hidden)
        self.readout = self.linear(tensors, "readout", 2 * embedding, 3 * hidden + embedding, bias=True)

    def read(
        self, x: Float[Array, "source *batch embedding"], mask: Float[Array, "source *batch 1"], drop: Drop
    ) -> Float[Array, "source *batch width"]:
        start = jnp.zeros((*x.shape[1:-1], self.config.hidden))
        halves = [
            recur(_encoder_cell, _recurrent(layers), None, start, (layers["input"](x), mask), reverse)
            for layers, reverse in ((self.forward, False), (self.backward, True))
        ]
        return drop(jnp.concatenate(halves, axis=-1))

    def cross_cache(
        self, states: Float[Array, "*batch source width"], mask: Bool[Array, "*batch source"]
    ) -> RecurrentCrossCache:
        start = jnp.tanh(self.bridge(states[..., 0, self.config.hidden :]))
        return RecurrentCrossCache(states, self.key(states), mask.astype(jnp.float32), (start,))

    def feed(self, x: Float[Array, "*rows embedding"], drop: Drop) -> Float[Array, "*rows 3*hidden"]:
        return self.decoder["input"](x)

    def cell_layers(self) -> dict[str, Linear]:
        return _recurrent(self.decoder) | {"query": self.query, "context": self.context}

    def cell_constants(self) -> Float[Array, "hidden"]:
        return self.score.get_value()[0]

    @staticmethod
    def cell(
        layers: Products, shared: tuple[RecurrentCrossCache, Any], state: DecoderState, fed: Any
    ) -> tuple[DecoderState, Any]:
        (cross_cache, score), (hidden,) = shared, state
        context, weights = cross_cache.attend(_energies(cross_cache.keys, layers["query"](hidden), score))
        hidden = _update(layers, hidden, fed + layers["context"](context))
        return (hidden,), ((hidden, context), weights)

    def finish(self, output: Any, x: Float[Array, "*rows embedding"], drop: Drop) -> Float[Array, "*rows embedding"]:
        return drop(jnp.maximum(*jnp.split(self.readout(jnp.concatenate([*output, x], axis=-1)), 2, axis=-1)))


def _recurrent(layers: nnx.Dict) -> dict[str, Linear]:
    return {name: layers[name] for name in ("gates", "proposal")}
