"""Many-to-many links. A small convolutional network reads the table of word pairs, and rates each as a link.

Likeness alone finds one word of a phrase. The rest show in the table around it, as the gap between two sure links does.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from safetensors.numpy import load_file

from paranet_jax.models.word_match import WordVectors, dot_products

Matrix = Float[np.ndarray, "a b"]
Weights = Mapping[str, Any]

WEIGHTS = Path(__file__).with_name("phrase_links.safetensors")
"""`python -m benchmarks.phrase_links` makes them."""
LAYERS = 3
_LEAST_CHANCE = 0.4
_KINDS_OF_WORD = (
    "the a an",
    "of 's s",
    "to",
    "in on at for from with by as about into over after before during since",
    "up off out down away back through",
    "is are was were be been being am",
    "has have had will would do does did",
    "that which who",
    "it he she they we his her their its this these",
    "and or but",
    ",",
    ". ? !",
    "\" ' `",
)
"""English words that attach to a phrase each in their own way."""


class Evidence(NamedTuple):
    """What is known about a pair of texts."""

    a: WordVectors
    b: WordVectors
    there: Matrix
    """Eq. 8. A column sums to 1."""
    back: Float[np.ndarray, "b a"]
    linked: Bool[np.ndarray, "a b"]
    """The one-to-one links."""

    def turned(self) -> "Evidence":
        return Evidence(self.b, self.a, self.back, self.there, self.linked.T)


def phrase_links(evidence: Evidence, weights: Weights | None = None) -> list[tuple[int, int]]:
    """The same links whichever text comes first."""
    there, back = (
        log_odds(weights or _shipped(), features(way), np.ones(way.linked.shape, bool))
        for way in (evidence, evidence.turned())
    )
    least = np.log(_LEAST_CHANCE / (1 - _LEAST_CHANCE))
    return links_in((there + back.T) / 2 >= least)


def links_in(table: Bool[np.ndarray, "a b"]) -> list[tuple[int, int]]:
    return [(i, j) for i, j in np.argwhere(table).tolist()]


@cache
def _shipped() -> Weights:
    return load_file(WEIGHTS)


def features(evidence: Evidence) -> Float[np.ndarray, "a b feature"]:
    a, b, there, back, linked = evidence
    alone, in_context = dot_products(a.alone, b.alone), dot_products(a.in_context, b.in_context)
    same, spelled = (
        np.equal.outer(np.array(a.words, object), np.array(b.words, object)),
        _shared_letters(a.words, b.words),
    )
    tables = [same, spelled, linked, np.sqrt(there), np.sqrt(back.T)]
    for cosines in (alone, in_context):
        tables += [2 * cosines, *(np.exp(10 * (cosines - cosines.max(axis=axis, keepdims=True))) for axis in (0, 1))]
    tables.append(np.abs(np.subtract.outer(*(np.linspace(0, 1, size) for size in linked.shape))))

    def of_words(text: WordVectors, axis: int) -> Float[np.ndarray, "word feature"]:
        kinds = [[word in kind.split() for word in text.words] for kind in _KINDS_OF_WORD]
        signs = [not word[0].isalnum() for word in text.words]
        return np.transpose([np.sqrt(text.weights), same.any(axis), linked.any(axis), signs, *kinds])

    rows, columns = np.broadcast_arrays(of_words(a, 1)[:, None], of_words(b, 0)[None])
    return np.concatenate([np.stack(tables, axis=-1), rows, columns], axis=-1, dtype=np.float32)


def _shared_letters(a: list[str], b: list[str]) -> Matrix:
    """Dice's coefficient of each two words' pairs of letters."""
    left, right = ([set(zip(f" {word}", f"{word} ", strict=True)) for word in words] for words in (a, b))
    return np.array([[2 * len(x & y) / (len(x) + len(y)) for y in right] for x in left])


def log_odds(weights: Weights, table: Float[Any, "a b feature"], real: Bool[Any, "a b"]) -> Float[Any, "a b"]:
    """In NumPy or JAX. Each layer sees a cell's eight neighbours, and the most of each signal in its row and column."""
    xp, (rows, columns) = table.__array_namespace__(), real.shape

    def layer(name: str, x: Any) -> Any:
        return (x.reshape(rows * columns, -1) @ weights[f"{name}.weight"] + weights[f"{name}.bias"]).reshape(
            rows, columns, -1
        )

    x = xp.maximum(layer("input", table), 0) * real[..., None]
    for number in range(LAYERS):
        padded = xp.pad(x, ((1, 1), (1, 1), (0, 0)))
        around = [padded[i : i + rows, j : j + columns] for i in range(3) for j in range(3)]
        rivals = [xp.broadcast_to(x.max(axis=axis, keepdims=True), x.shape) for axis in (0, 1)]
        x = xp.maximum(x + layer(str(number), xp.concatenate([*around, *rivals], axis=-1)), 0) * real[..., None]
    return layer("output", x)[..., 0]
