"""Several decoders that read different sources and write one sentence (Mallinson et al. 2017, Eq. 6 and 7)."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from paranet_jax.models.protocol import PADDING, Cache, CrossCache, Model
from paranet_jax.models.shortlisted import SentenceShortlist, for_sentence
from paranet_jax.models.softmax import weighted_softmax


class Encoded(NamedTuple):
    """One sentence's pivots under one model. A pivot of weight 0 is padding."""

    states: Float[Array, "pivot source width"]
    mask: Bool[Array, "pivot source"]
    weights: Float[Array, "pivot"]
    shortlist: Int[Array, "shortlist"] | None = None
    """The pieces that this sentence may write besides the common ones. The model is then a `ShortlistedModel`."""


class Decoders(NamedTuple):
    """The running decoders of those pivots. Every leaf but those of `shortlist` has the pivots as its first axis."""

    cross_cache: CrossCache
    cache: Cache
    weights: Float[Array, "pivot"]
    shortlist: SentenceShortlist | None = None


Group = tuple[Decoders, ...]


class Mixture:
    """A decoder's step interface over all pivots of one sentence. Plain translation has one pivot.

    The models share a target vocabulary. Each has its own `Decoders`, and all weights together sum to 1.
    """

    def __init__(self, models: Sequence[Model]) -> None:
        self.models = models

    def step(
        self, group: Group, tokens: Int[Array, "beam"], position: Int[Array, ""]
    ) -> tuple[Float[Array, "beam vocab"], Group]:
        """Eq. 7: P(next token) = the sum, over the pivots, of weight × P(next token | pivot, tokens so far).

        It gives their logs, or if there is only one pivot, its logits.
        """
        logits, stepped = [], []
        for model, pivots in self._members(group):
            fed = jnp.where(pivots.weights[:, None] > 0, tokens, PADDING)
            states, cache = jax.vmap(model.step, (0, 0, 0, None))(pivots.cross_cache, pivots.cache, fed, position)
            logits.append(model.logits(states))
            stepped.append(pivots._replace(cache=cache))
        weights = [pivots.weights for pivots in group]
        return mix(logits, weights, self.models[0].native) if is_mixed(group) else logits[0][0], tuple(stepped)

    def open(self, encoded: Sequence[Encoded]) -> Group:
        """Decoders with no cache yet."""
        return tuple(
            Decoders(jax.vmap(model.cross_cache)(states, mask), None, weights, SentenceShortlist.of(model, shortlist))
            for model, (states, mask, weights, shortlist) in zip(self.models, encoded, strict=True)
        )

    def with_blank_cross_caches(self, group: Group, length: int) -> Group:
        return tuple(
            pivots._replace(cross_cache=jax.vmap(lambda _, m=model: m.blank_cross_cache(length))(pivots.weights))
            for model, pivots in self._members(group)
        )

    def with_new_caches(self, group: Group, beams: int, length: int) -> Group:
        return tuple(
            pivots._replace(
                cache=jax.vmap(lambda cross, m=model: m.new_cache(cross, beams, length))(pivots.cross_cache)
            )
            for model, pivots in self._members(group)
        )

    def reorder(self, group: Group, parents: Int[Array, "beam"]) -> Group:
        return tuple(
            pivots._replace(cache=jax.vmap(model.reorder, (0, None))(pivots.cache, parents))
            for model, pivots in self._members(group)
        )

    def _members(self, group: Group) -> Iterator[tuple[Model, Decoders]]:
        for model, pivots in zip(self.models, group, strict=True):
            yield for_sentence(model, pivots.shortlist), pivots


def is_mixed(group: Group) -> bool:
    return len(group) > 1 or len(group[0].weights) > 1


def mix(
    logits: Sequence[Float[Array, "pivot beam vocab"]], weights: Sequence[Float[Array, "pivot"]], native: bool = False
) -> Float[Array, "beam vocab"]:
    """The log of the weighted sum of the pivots' softmaxes."""
    total = sum(weighted_softmax(*member, native) for member in zip(logits, weights, strict=True))
    return jnp.log(jnp.maximum(total, jnp.finfo(jnp.float32).tiny))
