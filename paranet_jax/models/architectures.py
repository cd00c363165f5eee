"""The networks that can be trained, by name."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from paranet_jax.models.gru import GRU
from paranet_jax.models.lstm import LSTM
from paranet_jax.models.marian import Marian, MarianConfig
from paranet_jax.models.protocol import Tensors, Trainable
from paranet_jax.models.recurrent import RecurrentConfig
from paranet_jax.models.t5 import T5, T5Config

_KINDS: dict[str, tuple[Callable[..., Any], Callable[..., Trainable]]] = {
    "gru": (RecurrentConfig, GRU),
    "lstm": (RecurrentConfig, LSTM),
    "transformer": (T5Config, T5),
    "marian": (MarianConfig, Marian),
}


def is_embedding(name: str) -> bool:
    return name.split(".")[-2:] in (["embedding", "weight"], ["shared", "weight"], ["embed_tokens", "weight"])


class Network(NamedTuple):
    """A model without its weights, which are kept apart as named tensors."""

    architecture: str
    sizes: dict[str, Any]
    """The fields of its config, except `dtype`."""

    def config(self, dtype: str) -> Any:
        return _KINDS[self.architecture][0](**self.sizes, dtype=dtype)

    def build(self, tensors: Tensors, dtype: str) -> Trainable:
        return _KINDS[self.architecture][1](self.config(dtype), tensors)

    def with_weights(self, weights: dict[str, Any], dtype: str) -> Trainable:
        return self.build(lambda name, *_: weights[name], dtype)

    def shapes(self) -> dict[str, tuple[int, ...]]:
        shapes: dict[str, tuple[int, ...]] = {}
        jax.eval_shape(lambda: self.build(lambda name, *shape: jnp.zeros(shapes.setdefault(name, shape)), "float32"))
        return shapes

    def initial_weights(self, seed: int) -> dict[str, np.ndarray]:
        random = np.random.default_rng(seed)
        return {name: self._initial(random, name, shape).astype(np.float32) for name, shape in self.shapes().items()}

    def _initial(self, random: np.random.Generator, name: str, shape: tuple[int, ...]) -> np.ndarray:
        if len(shape) == 1:
            return np.full(shape, not name.endswith(".bias"))
        if name == "shared.weight" or "relative_attention_bias" in name:
            return random.standard_normal(shape, np.float32)
        # T5 does not scale its attention scores, so its queries start smaller.
        inputs = shape[1] * (self.sizes["head_dim"] if name.endswith(".q.weight") else 1)
        spread = 1 / math.sqrt(inputs) * (0.5 if name.endswith((".o.weight", ".wo.weight")) else 1)
        return random.standard_normal(shape, np.float32) * spread
