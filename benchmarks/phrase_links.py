"""Fit the network that makes many-to-many links, to the first pairs of a file of links that people made."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from safetensors.numpy import save_file

from paranet_jax import ParaNet
from paranet_jax.evaluation.alignment import LinkedPair, evidence_of, read_links
from paranet_jax.similarity.phrase_links import LAYERS, WEIGHTS, Evidence, Weights, features, log_odds

_WIDTH = 16
_EPOCHS = 30
_BATCH = 8
_SIZES = (24, 36, 48, 72, 256)
_POSSIBLE = 0.3
"""The label of a link that was marked as only possible."""


def _examples(pair: LinkedPair, evidence: Evidence) -> list[Any]:
    """Both ways round: the features, the labels, and which cells are not padding."""
    of_a, of_b = pair.token_numbers()
    labels = np.array([[((i, j) in pair.sure) or _POSSIBLE * ((i, j) in pair.possible) for j in of_b] for i in of_a])
    size, ways = min(size for size in _SIZES if size >= max(labels.shape)), []
    for way, wanted in ((evidence, labels), (evidence.turned(), labels.T)):
        ends = [(0, size - length) for length in wanted.shape]
        ways.append(
            (np.pad(features(way), [*ends, (0, 0)]), np.pad(np.float32(wanted), ends), np.pad(wanted >= 0, ends))
        )
    return ways


def fitted(pairs: Sequence[LinkedPair], evidence: Sequence[Evidence], seed: int = 0) -> Weights:
    random, by_size = np.random.default_rng(seed), dict[int, list[Any]]()
    for example in (example for given in zip(pairs, evidence, strict=True) for example in _examples(*given)):
        by_size.setdefault(len(example[0]), []).append(example)
    shapes = {"input": (example[0].shape[-1], _WIDTH), "output": (_WIDTH, 1)}
    shapes |= {str(number): (11 * _WIDTH, _WIDTH) for number in range(LAYERS)}
    weights: Any = {f"{name}.weight": random.normal(0, 0.5 * shape[0] ** -0.5, shape) for name, shape in shapes.items()}
    weights |= {f"{name}.bias": np.full(shape[1], -3.0 * (name == "output")) for name, shape in shapes.items()}
    steps = _EPOCHS * sum(-(-len(alike) // _BATCH) for alike in by_size.values())
    optimiser = optax.adamw(optax.cosine_onecycle_schedule(steps, 0.01, 0.1), weight_decay=0.1)

    def loss(weights: Weights, tables: jax.Array, labels: jax.Array, real: jax.Array) -> jax.Array:
        odds = jax.vmap(log_odds, (None, 0, 0))(weights, tables, real)
        return (optax.sigmoid_binary_cross_entropy(odds, labels) * real).sum()

    @jax.jit
    def step(weights: Any, state: Any, batch: Any) -> tuple[Any, Any]:
        changes, state = optimiser.update(jax.grad(loss)(weights, *batch), state, weights)
        return optax.apply_updates(weights, changes), state

    state = optimiser.init(weights := jax.tree.map(jnp.float32, weights))
    for _ in range(_EPOCHS):
        batches = [
            [alike[number] for number in numbers]
            for alike in by_size.values()
            for numbers in np.resize(random.permutation(len(alike)), (-(-len(alike) // _BATCH), _BATCH))
        ]
        for number in random.permutation(len(batches)):
            weights, state = step(weights, state, [np.stack(part) for part in zip(*batches[number], strict=True)])
    return jax.device_get(weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="as for `paranet evaluate alignment`")
    parser.add_argument("--pairs", type=int, default=400)
    parser.add_argument("--cache")
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    pairs = read_links(options.file)[: options.pairs]
    save_file(dict(fitted(pairs, evidence_of(ParaNet.load(cache=options.cache).routes, pairs))), options.output)


if __name__ == "__main__":
    main()
