"""Low-rank adapters (Hu et al. 2021): a layer's product with x gains `up @ down @ x`, and its weights stay fixed."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from flax import nnx

from paranet_jax.models import mixed
from paranet_jax.models.linear import Linear, float_product, stored
from paranet_jax.models.protocol import Tensors

DOWN, UP = ".lora_A.weight", ".lora_B.weight"
"""What follows a layer's name in those of its two tensors, as in PEFT."""

AnyModel = TypeVar("AnyModel")


def adapter_shapes(model: object, rank: int) -> dict[str, tuple[int, ...]]:
    """For an adapter on every projection of the attention and feed-forward layers."""
    shapes: dict[str, tuple[int, ...]] = {}
    for layer in filter(_is_linear, jax.tree.leaves(model, _is_linear)):
        for name, _ in layer.parts:
            shapes |= {name + DOWN: (rank, layer.inputs), name + UP: (layer.outputs // len(layer.parts), rank)}
    return shapes


def adapted(model: AnyModel, tensors: Mapping[str, Any], dtype: str) -> AnyModel:
    """A model that shares these weights. Layers that have no tensors are left as they are."""

    def with_adapter(layer: Linear) -> Linear:
        if not (downs := [tensors[name + DOWN] for name, _ in layer.parts if name + DOWN in tensors]):
            return layer
        absent = jnp.zeros((layer.outputs // len(layer.parts), 0))
        ups = [tensors.get(name + UP, absent) * scale for name, scale in layer.parts]
        layer = nnx.clone(layer)
        # Stacked layers share one product each way, which runs in the model's own type.
        down, up = Linear(jnp.concatenate(downs), dtype), Linear(jax.scipy.linalg.block_diag(*ups), dtype)
        layer.adapter = nnx.data({down.outputs: (down, up)})
        return layer

    return _map_linear(with_adapter, model)


def merged(tensors: Tensors, adapter: Mapping[str, Any]) -> Tensors:
    """A checkpoint's tensors with the adapter added in, so that it costs no time. What does not fit is left out."""

    def read(name: str, *shape: int) -> jax.Array:
        weight, layer = tensors(name, *shape), name.removesuffix(".weight")
        down, up = adapter.get(layer + DOWN), adapter.get(layer + UP)
        if down is None or up is None or (len(up), down.shape[1]) != shape:
            return weight
        return weight.astype(jnp.float32) + float_product("or,ri->oi", up, down)

    return read


def frozen(model: AnyModel, dtype: str) -> AnyModel:
    """A model that was built for training, as the base of an adapter: its layers pass gradients on, and get none."""

    def freeze(layer: Linear) -> Linear:
        if not layer.training_type:
            return layer
        weight, layer = layer.weight.get_value(), nnx.clone(layer)
        plain, transposed = (stored(matrix, None, dtype) for matrix in (weight, weight.T))
        layer.weight = nnx.Param(
            mixed.Frozen(plain, transposed) if dtype == "int8" else mixed.Frozen(transposed, plain)
        )
        return layer

    return _map_linear(freeze, model)


def _map_linear(change: Callable[[Linear], Linear], model: AnyModel) -> AnyModel:
    return jax.tree.map(lambda part: change(part) if _is_linear(part) else part, model, is_leaf=_is_linear)


def _is_linear(part: object) -> bool:
    return isinstance(part, Linear)
