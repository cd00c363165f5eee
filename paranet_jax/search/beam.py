"""Beam search, with the finishing and stopping rules of `transformers`."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from paranet_jax.search.hypotheses import Finished, Hypotheses
from paranet_jax.search.next_tokens import NextTokens, top_k

_CUT_PENALTY = 1e4


@dataclass(frozen=True)
class BeamSearch:
    """Ranks finished hypotheses by log-probability / length ** `length_penalty`."""

    width: int
    length_penalty: float = 1.0
    whole_first: bool = True
    """Rank a hypothesis that was cut at the max length below every whole one. `transformers` does not."""

    @property
    def results(self) -> int:
        return self.width

    def extend(self, hypotheses: Hypotheses, step: NextTokens, end: int) -> tuple[Hypotheses, Int[Array, "beam"]]:
        length = hypotheses.length + 1
        at_max_length = length >= hypotheses.max_length

        # Twice the width, so that enough go on even if every beam ends here.
        totals, parents, tokens = step.best(hypotheses.log_prob[: len(step.scores)], 2 * self.width)
        candidates = hypotheses.continued(parents, tokens)

        may_finish = ((tokens == end) | at_max_length) & (jnp.arange(2 * self.width) < self.width)
        new = Finished(candidates, jnp.full_like(tokens, length), jnp.where(may_finish, totals, -jnp.inf))
        pooled = jax.tree.map(lambda *parts: jnp.concatenate(parts), hypotheses.finished, new)
        whole = pooled.tokens[jnp.arange(3 * self.width), pooled.length - 1] == end
        ranks = self._normalised(pooled.log_prob, pooled.length) - _CUT_PENALTY * self.whole_first * ~whole
        ranks, kept = top_k(ranks, self.width)

        log_prob, going_on = top_k(jnp.where(tokens == end, -jnp.inf, totals), self.width)
        extended = hypotheses._replace(
            tokens=candidates[going_on],
            log_prob=log_prob,
            finished=jax.tree.map(lambda part: part[kept], pooled),
            length=length,
            running=~at_max_length & (self._normalised(log_prob[0], length) > ranks[-1]),
        )
        return extended, parents[going_on]

    def _normalised(self, log_prob: Float[Array, "*n"], length: Int[Array, "*n"]) -> Float[Array, "*n"]:
        return log_prob / jnp.maximum(length, 1).astype(jnp.float32) ** self.length_penalty
