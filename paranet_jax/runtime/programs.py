"""The functions that are compiled for decoding and scoring. Each sees one device's share of the sentences."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from paranet_jax.models import word_match
from paranet_jax.models.attention import HalfKeyValues
from paranet_jax.models.deberta import Deberta
from paranet_jax.models.protocol import CrossCache, Model
from paranet_jax.models.word_match import Spelled, WordVectors
from paranet_jax.search import forced, loop
from paranet_jax.search.logit_bias import LogitBiases
from paranet_jax.search.loop import Rules, Search
from paranet_jax.search.mixture import Encoded, Mixture


def encode(
    models: Sequence[Model],
    padded_length: int,
    tokens: Int[Array, "sentence pivot source"],
    mask: Bool[Array, "sentence pivot source"],
    weights: Float[Array, "sentence pivot"],
) -> Encoded:
    (model,) = models
    states = jax.vmap(jax.vmap(model.encode))(tokens, mask)
    padding = ((0, 0), (0, 0), (0, padded_length - tokens.shape[-1]))
    return Encoded(jnp.pad(states, (*padding, (0, 0))), jnp.pad(mask, padding), weights)


def begin(
    models: Sequence[Model],
    rules: Rules,
    encoded: Sequence[Encoded],
    max_lengths: Int[Array, "sentence"],
    seeds: UInt32[Array, "sentence"],
    biases: LogitBiases | None,
) -> Search:
    return jax.vmap(partial(loop.begin, Mixture(models), rules))(encoded, max_lengths, seeds, biases)


def advance(models: Sequence[Model], rules: Rules, pool: Search, until_running: Int[Array, "1"]) -> Search:
    return loop.advance(Mixture(models), rules, pool, until_running[0])


def resize(
    models: Sequence[Model], source_length: int, cache_length: int, pool: Search, rows: Int[Array, "slot"]
) -> Search:
    """A pool made of the given rows of `pool`. A row of -1 is an idle slot."""
    chosen = jax.tree.map(lambda leaf: leaf.at[jnp.maximum(rows, 0)].get(mode="clip"), pool)
    pool = jax.vmap(partial(loop.resized, Mixture(models), source_length, cache_length))(chosen)
    return pool._replace(hypotheses=pool.hypotheses._replace(running=pool.hypotheses.running & (rows >= 0)))


def idle_pool(
    models: Sequence[Model], source_length: int, cache_length: int, arrivals: Search, rows: Int[Array, "slot"]
) -> Search:
    """With room for searches like `arrivals`."""
    shapes, numbers = jax.eval_shape(partial(resize, models, source_length, cache_length), arrivals, rows), count()

    def blank(part: Any) -> Any:
        if _skips_hidden_keys(part):
            return HalfKeyValues.reserved(part.both.shape, next(numbers))
        return jnp.zeros(part.shape, part.dtype)

    return jax.tree.map(blank, shapes, is_leaf=_skips_hidden_keys)


def _skips_hidden_keys(part: object) -> bool:
    return isinstance(part, HalfKeyValues)


def admit(_models: Sequence[Model], pool: Search, arrivals: Search, slots: Int[Array, "arrival"]) -> Search:
    """Copy each arrival into its slot, or nowhere if that is -1."""

    def padded(rows: Any, new: Any) -> Any:
        if _skips_hidden_keys(new):
            return HalfKeyValues(new.both[:, :, : rows.both.shape[2]])
        return jax.vmap(partial(loop.fill, rows[0]))(new)

    def copy(rows: Array, new: Array) -> Array:
        place = (jnp.where(slots < 0, len(rows), slots), *map(slice, new.shape[1:]))
        return rows.at[place].set(new, mode="drop")

    # What a step could read of the old sentence's cross-attention cache is overwritten. Its other cache is harmless.
    decoders = tuple(
        new._replace(cross_cache=jax.tree.map(padded, old.cross_cache, new.cross_cache, is_leaf=_skips_hidden_keys))
        for old, new in zip(pool.decoders, arrivals.decoders, strict=True)
    )
    return jax.tree.map(copy, pool, arrivals._replace(decoders=decoders))


def cross_cache(
    models: Sequence[Model], padded_length: int, tokens: Int[Array, "source token"], mask: Bool[Array, "source token"]
) -> CrossCache:
    (model,) = models
    caches = jax.vmap(lambda tokens, mask: model.cross_cache(model.encode(tokens, mask), mask))(tokens, mask)
    return jax.vmap(lambda cache: jax.tree.map(loop.fill, model.blank_cross_cache(padded_length), cache))(caches)


def states(
    models: Sequence[Model], tokens: Int[Array, "source token"], mask: Bool[Array, "source token"]
) -> Float[Array, "source token width"]:
    return jax.vmap(models[0].encode)(tokens, mask)


def vectors(models: Sequence[Model], tokens: Int[Array, "source token"]) -> Float[Array, "source token width"]:
    return jax.vmap(models[0].embed)(tokens)


def match(models: Sequence[Model], pairs: Spelled) -> Float[Array, "pair"]:
    """Its arrays start with the axes of pairs and sides."""
    return _of_word_vectors(models[0], pairs, lambda a, b: word_match.match(a, b).score)


def text_vectors(models: Sequence[Model], texts: Spelled) -> Float[Array, "text width"]:
    return _of_word_vectors(models[0], texts, WordVectors.vector)


def _of_word_vectors(model: Model, rows: Spelled, function: Callable[..., Any]) -> Array:
    def of_row(texts: Spelled) -> Array:
        written, lower = jnp.unstack(texts.tokens, axis=1)
        states, embedded = jax.vmap(model.encode)(written, written >= 0), jax.vmap(model.embed)(lower)
        with jax.default_matmul_precision("highest"):
            sides = [Spelled(*(array[side] for array in texts)) for side in range(len(states))]
            return function(
                *(word_match.word_vectors(text, states[i], embedded[i], []) for i, text in enumerate(sides))
            )

    return jax.vmap(of_row)(rows)


def classify(models: Sequence[Deberta], tokens: Int[Array, "pair token"]) -> Float[Array, "pair label"]:
    return models[0](tokens)


def force(
    models: Sequence[Model],
    start: int,
    rows: int,
    attend: bool,
    cross_cache: CrossCache,
    targets: Int[Array, "source candidate target"],
) -> tuple[Float[Array, "source candidate target"], Float[Array, "source candidate target-1 #token"]]:
    log_probs, attention = forced.force(models[0], cross_cache, targets, start, rows)
    return log_probs, attention if attend else jnp.zeros((*attention.shape[:-1], 0))
