"""Several decoders that read different sources and write one sentence (Mallinson et al. 2017, Eq. 6 and 7)."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from paranet_jax.models.narrowed import Extra, Narrowed
from paranet_jax.models.protocol import PADDING, Cache, Memory, Model
from paranet_jax.models.softmax import log_sum_exp, weighted_softmax


class Encoded(NamedTuple):
    """One sentence's pivots under one model. A pivot of weight 0 is padding."""

    states: Float[Array, "pivot source width"]
    mask: Bool[Array, "pivot source"]
    weights: Float[Array, "pivot"]
    extra: Int[Array, "extra"] | None = None
    """With a shortlist, the sentence's own pieces. The model is then `Narrowed`."""


class Decoders(NamedTuple):
    """The running decoders of those pivots. Every leaf but those of `extra` has the pivots as its first axis."""

    memory: Memory
    cache: Cache
    weights: Float[Array, "pivot"]
    extra: Extra | None = None


Group = tuple[Decoders, ...]


class Mixture:
    """A decoder's step interface over all pivots of one sentence. Plain translation has one pivot.

    The models share a target vocabulary. Each has its own `Decoders`, and all weights together sum to 1.
    """

    def __init__(self, models: Sequence[Model]) -> None:
        self.models = models

    def open(self, encoded: Sequence[Encoded]) -> Group:
        """Decoders with no cache yet."""
        return tuple(
            Decoders(jax.vmap(model.remember)(pivots.states, pivots.mask), None, pivots.weights, _extra(model, pivots))
            for model, pivots in zip(self.models, encoded, strict=True)
        )

    def with_blank_memory(self, group: Group, length: int) -> Group:
        return tuple(
            own._replace(memory=jax.vmap(lambda _, m=model: m.blank_memory(length))(own.weights))
            for model, own in zip(self.models, group, strict=True)
        )

    def with_new_caches(self, group: Group, beams: int, length: int) -> Group:
        return tuple(
            own._replace(cache=jax.vmap(lambda memory, m=model: m.new_cache(memory, beams, length))(own.memory))
            for model, own in zip(self.models, group, strict=True)
        )

    def step(
        self, group: Group, tokens: Int[Array, "beam"], position: Int[Array, ""]
    ) -> tuple[Float[Array, "beam vocab"], Group]:
        """Next-token log-probabilities, after feeding every decoder the same tokens."""
        logits, stepped = [], []
        for model, own in zip(self.models, group, strict=True):
            narrowed = cast(Narrowed, model)
            pieces = tokens if own.extra is None else narrowed.pieces(own.extra, tokens)
            fed = jnp.where(own.weights[:, None] > 0, pieces, PADDING)
            states, cache = jax.vmap(model.step, (0, 0, 0, None))(own.memory, own.cache, fed, position)
            logits.append(model.logits(states) if own.extra is None else narrowed.shortlisted_logits(own.extra, states))
            stepped.append(own._replace(cache=cache))
        return mix(logits, [own.weights for own in group], self.models[0].native), tuple(stepped)

    def reorder(self, group: Group, parents: Int[Array, "beam"]) -> Group:
        return tuple(
            own._replace(cache=jax.vmap(model.reorder, (0, None))(own.cache, parents))
            for model, own in zip(self.models, group, strict=True)
        )


def _extra(model: Model, pivots: Encoded) -> Extra | None:
    return None if pivots.extra is None else cast(Narrowed, model).extra(pivots.extra)


def mix(
    logits: Sequence[Float[Array, "pivot beam vocab"]], weights: Sequence[Float[Array, "pivot"]], native: bool = False
) -> Float[Array, "beam vocab"]:
    """The weighted logsumexp of the pivots' log-softmaxes."""
    if len(logits) == 1 and len(logits[0]) == 1:
        return logits[0][0] - log_sum_exp(logits[0][0], native)[:, None]
    total = sum(weighted_softmax(own, weight, native) for own, weight in zip(logits, weights, strict=True))
    return jnp.log(jnp.maximum(total, jnp.finfo(jnp.float32).tiny))
