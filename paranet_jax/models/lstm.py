"""The translator of Zhou et al. 2019: stacked LSTMs with global attention and input feeding (Luong et al. 2015)."""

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

LSTMState = Float[Array, "*rows hidden"]


def _update(gates: Float[Array, "*rows 4*hidden"], content: LSTMState) -> tuple[LSTMState, LSTMState]:
    """The output and the new content. The forget gate starts open."""
    admit, forget, proposal, emit = jnp.split(gates, 4, axis=-1)
    content = jax.nn.sigmoid(forget + 1) * content + jax.nn.sigmoid(admit) * jnp.tanh(proposal)
    return jax.nn.sigmoid(emit) * jnp.tanh(content), content


def _encoder_cell(
    layers: Products, _shared: None, state: DecoderState, inputs: Array
) -> tuple[DecoderState, LSTMState]:
    state = _update(inputs + layers["hidden"](state[0]), state[1])
    return state, state[0]


class LSTM(Recurrent):
    """The decoder's state is its last attentional vector, then each layer's output and content."""

    def __init__(self, config: RecurrentConfig, tensors: Tensors) -> None:
        hidden, embedding = config.hidden, config.embedding
        self.output_width = embedding if config.tied_head else hidden
        super().__init__(config, tensors, hidden, self.output_width)
        self.encoder = nnx.List(
            nnx.Dict(
                input=self.linear(tensors, f"encoder.{i}.input", 4 * hidden, hidden if i else embedding, bias=True),
                hidden=self.linear(tensors, f"encoder.{i}.hidden", 4 * hidden, hidden),
            )
            for i in range(config.layers)
        )
        self.bridge = self.linear(tensors, "bridge", config.layers * hidden, hidden, bias=True)
        self.key = self.linear(tensors, "attention.key", hidden, hidden)
        self.input = self.linear(tensors, "decoder.input", 4 * hidden, embedding, bias=True)
        # Each layer reads the one below, or the attentional vector, joined to its own last output.
        self.decoder = nnx.List(
            self.linear(tensors, f"decoder.{i}", 4 * hidden, hidden + (hidden if i else self.output_width))
            for i in range(config.layers)
        )
        self.biases = nnx.List(nnx.Param(tensors(f"decoder.{i}.bias", 4 * hidden)) for i in range(1, config.layers))
        self.attentional = self.linear(tensors, "attention.output", self.output_width, 2 * hidden)

    def read(
        self, x: Float[Array, "source *batch embedding"], mask: Float[Array, "source *batch 1"], drop: Drop
    ) -> Float[Array, "source *batch hidden"]:
        start = (jnp.zeros((*x.shape[1:-1], self.config.hidden)),) * 2
        for index, layer in enumerate(self.encoder):
            x = recur(_encoder_cell, {"hidden": layer["hidden"]}, None, start, layer["input"](drop(x) if index else x))
        return x * mask

    def cross_cache(
        self, states: Float[Array, "*batch source hidden"], mask: Bool[Array, "*batch source"]
    ) -> RecurrentCrossCache:
        is_last = jnp.arange(mask.shape[-1]) == mask.sum(axis=-1, keepdims=True) - 1
        contents = jnp.split(self.bridge((states * is_last[..., None]).sum(axis=-2)), self.config.layers, axis=-1)
        start = [jnp.zeros((*mask.shape[:-1], self.output_width))]
        for content in contents:
            start += [jnp.tanh(content), content]
        return RecurrentCrossCache(states, self.key(states), mask.astype(jnp.float32), tuple(start))

    def feed(self, x: Float[Array, "*rows embedding"], drop: Drop) -> tuple[Array, list[Array]]:
        """The first layer's input, and a dropout mask for what each layer passes on."""
        widths = [self.config.hidden] * (self.config.layers - 1) + [self.output_width]
        return self.input(x), [drop(jnp.ones((*x.shape[:-1], width))) for width in widths]

    def cell_layers(self) -> dict[str, Linear]:
        return {str(index): layer for index, layer in enumerate(self.decoder)} | {"attentional": self.attentional}

    def cell_constants(self) -> list[Float[Array, "4*hidden"]]:
        return [bias.get_value() for bias in self.biases]

    @staticmethod
    def cell(
        layers: Products, shared: tuple[RecurrentCrossCache, Any], state: DecoderState, fed: Any
    ) -> tuple[DecoderState, Any]:
        (cross_cache, biases), (inputs, masks), below, written = shared, fed, state[0], []
        for index, (offset, mask) in enumerate(zip([inputs, *biases], masks, strict=True)):
            output, content = state[2 * index + 1 : 2 * index + 3]
            output, content = _update(offset + layers[str(index)](jnp.concatenate([below, output], axis=-1)), content)
            written += [output, content]
            below = output * mask if index < len(biases) else output
        context, weights = cross_cache.attend((cross_cache.keys * below[..., None, :]).sum(axis=-1))
        attentional = jnp.tanh(layers["attentional"](jnp.concatenate([context, below], axis=-1))) * masks[-1]
        return (attentional, *written), (attentional, weights)
