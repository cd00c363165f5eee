"""Independent samples, with a temperature and nucleus (top-p) truncation."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from paranet_jax.search.hypotheses import Finished, Hypotheses
from paranet_jax.search.next_tokens import NextTokens

_BLOCK = 128


@dataclass(frozen=True)
class Sampler:
    """Reported log-probabilities are the model's own, before temperature and truncation."""

    width: int
    temperature: float = 1.0
    top_p: float = 1.0

    @property
    def results(self) -> int:
        return self.width

    def extend(self, hypotheses: Hypotheses, step: NextTokens, end: int) -> tuple[Hypotheses, Int[Array, "beam"]]:
        samples, log_probs = jnp.arange(self.width), step.log_probs()
        parents = samples % len(log_probs)
        logits = log_probs / self.temperature
        if self.top_p < 1:
            logits = nucleus(logits, self.top_p)
        key = jax.random.fold_in(jax.random.key(hypotheses.seed), hypotheses.length)
        tokens = draw(key, logits[parents])

        length = hypotheses.length + 1
        sequences = hypotheses.continued(parents, tokens)
        log_prob = hypotheses.log_prob[parents] + log_probs[parents, tokens]
        before = hypotheses.finished
        ends = ((tokens == end) | (length >= hypotheses.max_length)) & (before.length == 0)
        finished = Finished(
            jnp.where(ends[:, None], sequences, before.tokens),
            jnp.where(ends, length, before.length),
            jnp.where(ends, log_prob, before.log_prob),
        )
        running, log_prob = (finished.length == 0).any(), jnp.where(finished.length == 0, log_prob, -jnp.inf)
        extended = hypotheses._replace(
            tokens=sequences, log_prob=log_prob, finished=finished, length=length, running=running
        )
        return extended, parents


def draw(key: Array, logits: Float[Array, "row vocab"]) -> Int[Array, "row"]:
    """A block of tokens, then a token in it. That takes far fewer random numbers than one for each token."""
    padded = jnp.pad(logits, ((0, 0), (0, -logits.shape[1] % _BLOCK)), constant_values=-jnp.inf)
    blocks = padded.reshape(len(logits), -1, _BLOCK)
    block_key, token_key = jax.random.split(key)
    block = jax.random.categorical(block_key, jax.nn.logsumexp(blocks, axis=-1))
    return block * _BLOCK + jax.random.categorical(token_key, blocks[jnp.arange(len(logits)), block])


def nucleus(logits: Float[Array, "row vocab"], top_p: float) -> Float[Array, "row vocab"]:
    """Keep the fewest likeliest tokens that hold `top_p` of the probability.

    Positive floats sort as their bits do, so the cut-off is found bit by bit, with no sort.
    """
    probs = jax.nn.softmax(logits)
    bits = jax.lax.bitcast_convert_type(probs, jnp.int32)

    def try_bit(i: Array, cutoff: Int[Array, "row 1"]) -> Int[Array, "row 1"]:
        higher = cutoff | (1 << (29 - i))
        mass = jnp.where(bits >= higher, probs, 0).sum(axis=-1, keepdims=True)
        return jnp.where(mass >= top_p, higher, cutoff)

    return jnp.where(bits >= jax.lax.fori_loop(0, 30, try_bit, jnp.zeros_like(bits[:, :1])), logits, -jnp.inf)
