"""A scan over time whose weight gradients are computed once, after the loop.

Autodiff adds a weight-sized product to each gradient at every step. Here each step only keeps what went into
a layer and the gradient of what came out, and one large product does the rest.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from paranet_jax.models import mixed
from paranet_jax.models.linear import Linear

Products = Mapping[str, Callable[[Array], Array]]
Cell = Callable[[Products, Any, Any, Any], tuple[Any, Any]]
"""`cell(layers, shared, state, input)` gives the next state and an output. It calls each layer exactly once."""


def recur(cell: Cell, layers: dict[str, Linear], shared: Any, state: Any, inputs: Any, reverse: bool = False) -> Any:
    """The cell's outputs. Inputs and outputs have time as their first axis, and all leaves are floats."""
    weights = {name: layer.weight.get_value() for name, layer in layers.items()}
    return _recur(cell, reverse, layers, weights, shared, state, inputs)


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _recur(cell: Cell, reverse: bool, layers: Products, _weights: Any, shared: Any, state: Any, inputs: Any) -> Any:
    return jax.lax.scan(partial(cell, layers, shared), state, inputs, reverse=reverse)[1]


def _forward(
    cell: Cell, reverse: bool, layers: dict[str, Linear], _weights: Any, shared: Any, state: Any, inputs: Any
) -> tuple[Any, Any]:
    def step(shared: Any, state: Any, given: tuple[Any, dict[str, Array]]) -> tuple[Any, Any]:
        (x, taps), seen = given, {}

        def tapped(name: str, operand: Array) -> Array:
            seen[name] = operand.astype(layers[name].training_type or operand.dtype)
            return layers[name](operand) + taps[name]

        state, output = cell({name: partial(tapped, name) for name in layers}, shared, state, x)
        return state, (output, seen)

    def run(taps: dict[str, Array], shared: Any, state: Any, inputs: Any) -> Any:
        return jax.lax.scan(partial(step, shared), state, (inputs, taps), reverse=reverse)[1]

    # The gradient of a zero that is added to a layer's output is the gradient of that output.
    rows = jax.tree.leaves(inputs)[0].shape[:-1]
    taps = {name: jnp.zeros((*rows, layer.outputs)) for name, layer in layers.items()}
    outputs, pull_back, seen = jax.vjp(run, taps, shared, state, inputs, has_aux=True)
    return outputs, (pull_back, seen)


def _backward(_cell: Cell, _reverse: bool, kept: Any, gradient: Any) -> tuple[Any, ...]:
    pull_back, seen = kept
    taps, *others = pull_back(gradient)
    return None, {name: mixed.weight_gradient(x, taps[name].astype(x.dtype)) for name, x in seen.items()}, *others


_recur.defvjp(_forward, _backward)
