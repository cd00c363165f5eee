"""The one decoding loop. It knows models only as a `Mixture`, and search rules only as a `Strategy`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from paranet_jax.models.protocol import PADDING
from paranet_jax.search.hypotheses import Hypotheses, Strategy
from paranet_jax.search.logit_bias import LogitBiases
from paranet_jax.search.mixture import Encoded, Group, Mixture, is_mixed
from paranet_jax.search.next_tokens import NextTokens


@dataclass(frozen=True)
class Rules:
    """The part of a search that is compiled in."""

    strategy: Strategy
    start: int
    end: int
    pieces: int
    """Ids from here on have no text. They stay in the softmax but are never chosen."""
    banned: tuple[int, ...] = ()
    min_length: int = 0


class Search(NamedTuple):
    """One sentence's search. In a batch every leaf gains a first axis, and lengths differ between rows."""

    hypotheses: Hypotheses
    decoders: Group
    biases: LogitBiases | None


def begin(
    mixture: Mixture,
    rules: Rules,
    encoded: Sequence[Encoded],
    max_length: Int[Array, ""],
    seed: UInt32[Array, ""],
    biases: LogitBiases | None,
) -> Search:
    """Take the first step. All beams are still the same, so it runs on one."""
    width = rules.strategy.width
    opened = mixture.open(encoded)
    scores, decoders = mixture.step(mixture.with_new_caches(opened, 1, 1), jnp.array([rules.start]), jnp.int32(0))
    widened = jax.tree.map(fill, mixture.with_new_caches(opened, width, 1), decoders)
    empty = Hypotheses.empty(width, rules.strategy.results, 1, max_length, seed)
    return _extend(mixture, rules, Search(empty, widened, biases), scores)


def advance(mixture: Mixture, rules: Rules, batch: Search, until_running: Int[Array, ""]) -> Search:
    """Step a batch until only `until_running` sentences are left, or one has filled its cache."""
    cache_length = batch.hypotheses.tokens.shape[-1]

    def unfinished(batch: Search) -> Bool[Array, ""]:
        running = batch.hypotheses.running
        return (running.sum() > until_running) & ~(running & (batch.hypotheses.length >= cache_length)).any()

    return jax.lax.while_loop(unfinished, jax.vmap(partial(_step, mixture, rules)), batch)


def _step(mixture: Mixture, rules: Rules, search: Search) -> Search:
    hypotheses, position = search.hypotheses, search.hypotheses.length
    tokens = jnp.where(
        hypotheses.running & (hypotheses.log_prob > -jnp.inf), hypotheses.tokens[:, position - 1], PADDING
    )
    scores, decoders = mixture.step(search.decoders, tokens, position)
    return _extend(mixture, rules, search._replace(decoders=decoders), scores)


def _extend(mixture: Mixture, rules: Rules, search: Search, scores: Float[Array, "live vocab"]) -> Search:
    before, live = search.hypotheses, len(scores)
    biased = jnp.array([rules.end, *rules.banned], jnp.int32)
    banned = jnp.ones((live, len(biased)), bool).at[:, 0].set(before.length + 1 < rules.min_length)
    biases = jnp.where(banned, -jnp.inf, jnp.float32(0))
    if search.biases is not None:
        biased = jnp.concatenate([search.biases.token, biased])
        biases = jnp.concatenate([search.biases.values(before.tokens[:live], before.length), biases], axis=1)
    step = NextTokens(scores, is_mixed(search.decoders), mixture.models[0].native, rules.pieces, biased, biases)
    idle = before._replace(log_prob=jnp.where(before.running, before.log_prob, -jnp.inf))
    after, parents = rules.strategy.extend(idle, step, rules.end)
    # A sentence that is done takes no more hypotheses, however long its batch-mates go on.
    after = jax.tree.map(partial(jnp.where, before.running), after, before)
    return Search(after, mixture.reorder(search.decoders, parents), search.biases)


def resized(mixture: Mixture, source_length: int, cache_length: int, search: Search) -> Search:
    """The same search, in arrays for sources of `source_length` tokens and outputs of `cache_length`."""
    hypotheses, beams = search.hypotheses, len(search.hypotheses.log_prob)
    shapes = Search(
        Hypotheses.empty(beams, len(hypotheses.finished.length), cache_length, hypotheses.max_length, hypotheses.seed),
        mixture.with_new_caches(mixture.with_blank_cross_caches(search.decoders, source_length), beams, cache_length),
        search.biases,
    )
    return jax.tree.map(fill, shapes, search)


def fill(template: Array, values: Array) -> Array:
    """`values`, padded or cut at the end of each axis to the shape of `template`."""
    ends = [(0, wanted - size, 0) for wanted, size in zip(template.shape, values.shape, strict=True)]
    return jax.lax.pad(values, jnp.zeros((), values.dtype), ends)
