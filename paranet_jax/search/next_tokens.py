"""What a step says about the next token of each hypothesis, with the logit biases and bans that apply to it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from paranet_jax.kernels import library
from paranet_jax.models.softmax import log_sum_exp

_BLOCK = 128


class Continuations(NamedTuple):
    """The best first. Where there are too few, the rest have a total of minus infinity."""

    totals: Float[Array, "*live k"]
    parents: Int[Array, "*live k"]
    tokens: Int[Array, "*live k"]


class NextTokens(NamedTuple):
    scores: Float[Array, "live vocab"]
    normalised: bool
    """Whether the scores are log-probabilities, or only logits."""
    native: bool
    pieces: int
    """Ids from here on are never chosen."""
    biased: Int[Array, "rule"]
    biases: Float[Array, "live rule"]

    def log_probs(self) -> Float[Array, "live vocab"]:
        scores = self.scores if self.normalised else self.scores - log_sum_exp(self.scores, self.native)[:, None]
        return jnp.where(
            jnp.arange(scores.shape[1]) < self.pieces, scores.at[:, self.biased].add(self.biases), -jnp.inf
        )

    def best(self, so_far: Float[Array, "live"], k: int) -> Continuations:
        """Of all hypotheses together, by their log-probability so far plus the token's."""
        if self.native:
            settings = jnp.array([self.pieces, self.normalised], jnp.int32)
            found = library.call("paranet_best_tokens", (k, 3), self.scores, so_far, self.biased, self.biases, settings)
            return Continuations(found[:, 0], *found[:, 1:].astype(jnp.int32).T)
        totals, flat = top_k((so_far[:, None] + self.log_probs()).ravel(), k)
        return Continuations(totals, *jnp.divmod(flat, self.scores.shape[1]))

    def best_of_each(self, so_far: Float[Array, "live"], k: int) -> Continuations:
        def of_one(scores: Array, biases: Array, so_far: Array) -> Continuations:
            return self._replace(scores=scores[None], biases=biases[None]).best(so_far[None], k)

        return jax.vmap(of_one)(self.scores, self.biases, so_far)


def top_k(values: Float[Array, "n"], k: int) -> tuple[Float[Array, "k"], Int[Array, "k"]]:
    """`lax.top_k`, but a long array is first reduced to the k blocks with the highest maxima."""
    if len(values) <= 4 * k * _BLOCK:
        padded = jnp.pad(values, (0, max(0, k - len(values))), constant_values=-jnp.inf)
        # The barriers stop XLA from turning this into a full sort when a result is sliced.
        best, places = map(jax.lax.optimization_barrier, jax.lax.top_k(padded, k))
        return best, jnp.minimum(places, len(values) - 1)
    # A last, partial block is always kept. Padding it would keep XLA from using vectors for the maxima.
    whole = len(values) - len(values) % _BLOCK
    blocks = values[:whole].reshape(-1, _BLOCK)
    chosen = top_k(blocks.max(axis=1), k)[1]
    best, places = top_k(jnp.concatenate([blocks[chosen].ravel(), values[whole:]]), k)
    return best, jnp.append(chosen, len(blocks))[places // _BLOCK] * _BLOCK + places % _BLOCK
