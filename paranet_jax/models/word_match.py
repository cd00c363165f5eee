"""Comparing two texts by an encoder's vectors: each word finds its closest in the other text.

The arrays are NumPy's or JAX's. A word that weighs nothing is padding.
"""

from typing import Any, NamedTuple

from jaxtyping import Bool, Float, Int

_RAREST = 12.0
"""In nats. A long name counts for no more than one rare word."""
_CONTEXT_SHARE = 0.7
_WHOLE_SHARE = 0.5


class Spelled(NamedTuple):
    """A text as it is written, and then in lower case. A place is a start and an end, in characters."""

    tokens: Int[Any, "*text 2 token"]
    token_places: Int[Any, "*text 2 token 2"]
    rarity: Float[Any, "*text 2 token"]
    word_places: Int[Any, "*text word 2"]


class WordVectors(NamedTuple):
    """A text's words as unit vectors."""

    words: list[str]
    """In lower case."""
    alone: Float[Any, "word width"]
    in_context: Float[Any, "word width"]
    weights: Float[Any, "word"]
    mean_state: Float[Any, "width"]

    def vector(self) -> Float[Any, "width"]:
        return _pooled(self.weights, self.in_context)


class Match(NamedTuple):
    score: float
    weighted_cosine: float
    embedding_cosine: float
    a_in_context: float
    """How well the words of `a` are matched, weighted by rarity."""
    b_in_context: float
    a_alone: float
    b_alone: float
    a_worst: float
    b_worst: float
    shared_weight: float


def overlaps(words: Int[Any, "word 2"], tokens: Int[Any, "token 2"]) -> Bool[Any, "word token"]:
    return (words[:, :1] < tokens[:, 1]) & (tokens[:, 0] < words[:, 1:])


def word_vectors(
    text: Spelled, states: Float[Any, "token width"], embeddings: Float[Any, "token width"], words: list[str]
) -> WordVectors:
    """From the encoder's states for the text as written, and the embeddings of its tokens in lower case."""
    xp, real = states.__array_namespace__(), text.tokens[0] >= 0
    written, lower = (overlaps(text.word_places, text.token_places[case]) * text.rarity[case] for case in (0, 1))
    rarity = xp.minimum(written.sum(axis=1), lower.sum(axis=1)).clip(1, _RAREST)
    weights = (rarity / _RAREST) ** 2 * (text.word_places[:, 1] > 0)
    alone, in_context = _pooled(lower[:, : len(embeddings)], embeddings), _pooled(written[:, : len(states)], states)
    return WordVectors(words, alone, in_context, weights, states.mean(axis=0, where=real[: len(states), None]))


def _pooled(weights: Float[Any, "*out row"], rows: Float[Any, "row width"]) -> Float[Any, "*out width"]:
    xp = rows.__array_namespace__()
    sums = xp.einsum("...r,rw->...w", weights.astype("float32"), rows)  # Not `@`, whose threads would slow the models'.
    return sums / xp.maximum(xp.linalg.norm(sums, axis=-1, keepdims=True), 1e-12)


def dot_products(a: Float[Any, "a width"], b: Float[Any, "b width"]) -> Float[Any, "a b"]:
    return a.__array_namespace__().einsum("aw,bw->ab", a, b)  # Not `@`, as above.


def soft_alignment(cosines: Float[Any, "a b"]) -> tuple[Float[Any, "a"], Float[Any, "b"]]:
    """How close each word or token of one text comes to any of the other."""
    return cosines.max(axis=1), cosines.max(axis=0)


def match(a: WordVectors, b: WordVectors) -> Match:
    xp, real = a.alone.__array_namespace__(), (a.weights > 0)[:, None] & (b.weights > 0)
    alone = xp.where(real, dot_products(a.alone, b.alone), -1)
    in_context = xp.where(real, dot_products(a.in_context, b.in_context), -1)
    shares_a, shares_b = a.weights / a.weights.sum(), b.weights / b.weights.sum()

    def covered(table: Float[Any, "a b"]) -> tuple[float, float]:
        closest_to_a, closest_to_b = soft_alignment(table)
        return closest_to_a @ shares_a, closest_to_b @ shares_b

    def blended(contextual: Any, plain: Any) -> Any:
        return _CONTEXT_SHARE * contextual + (1 - _CONTEXT_SHARE) * plain

    cosines = a.vector() @ b.vector(), _pooled(a.weights, a.alone) @ _pooled(b.weights, b.alone)
    coverage = covered(in_context), covered(alone)
    best_a, best_b = soft_alignment(blended(in_context, alone))
    return Match(
        _WHOLE_SHARE * blended(*cosines) + (1 - _WHOLE_SHARE) * blended(*map(sum, coverage)) / 2,
        *cosines,
        *coverage[0],
        *coverage[1],
        ((1 - best_a) * a.weights).max(),
        ((1 - best_b) * b.weights).max(),
        (best_a @ a.weights + best_b @ b.weights) / 2,
    )
