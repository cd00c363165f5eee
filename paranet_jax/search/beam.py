"""Beam search, with the finishing and stopping rules of `transformers`."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from paranet_jax.search.hypotheses import Finished, Hypotheses

_BLOCK = 128
_CUT_PENALTY = 1e4


@dataclass(frozen=True)
class BeamSearch:
    """Ranks finished hypotheses by log-probability / length ** `length_penalty`."""

    width: int
    length_penalty: float = 1.0
    whole_first: bool = True
    """Rank a hypothesis that was cut at the max length below every whole one. `transformers` does not."""

    def extend(
        self, hypotheses: Hypotheses, log_probs: Float[Array, "live vocab"], end: int
    ) -> tuple[Hypotheses, Int[Array, "beam"]]:
        live, vocab = log_probs.shape
        length = hypotheses.length + 1
        at_max_length = length >= hypotheses.max_length

        # Twice the width, so that enough go on even if every beam ends here.
        totals, flat = top_k((hypotheses.log_prob[:live, None] + log_probs).ravel(), 2 * self.width)
        parents, tokens = jnp.divmod(flat, vocab)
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


def top_k(values: Float[Array, "n"], k: int) -> tuple[Float[Array, "k"], Int[Array, "k"]]:
    """`lax.top_k`, but a long array is first reduced to the k blocks with the highest maxima."""
    if len(values) <= 4 * k * _BLOCK:
        padded = jnp.pad(values, (0, max(0, k - len(values))), constant_values=-jnp.inf)
        # The barriers stop XLA from turning this into a full sort when a result is sliced.
        best, places = map(jax.lax.optimization_barrier, jax.lax.top_k(padded, k))
        return best, jnp.minimum(places, len(values) - 1)
    blocks = jnp.pad(values, (0, -len(values) % _BLOCK), constant_values=-jnp.inf).reshape(-1, _BLOCK)
    chosen = top_k(blocks.max(axis=1), k)[1]
    best, places = top_k(blocks[chosen].ravel(), k)
    return best, chosen[places // _BLOCK] * _BLOCK + places % _BLOCK
