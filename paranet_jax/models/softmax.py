"""Softmax over the vocabulary. With `native`, the CPU's kernels do it in one pass over memory."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from paranet_jax.kernels import library


def log_sum_exp(logits: Float[Array, "*rows vocab"], native: bool) -> Float[Array, "*rows"]:
    if native:
        return library.call("paranet_log_sum_exp", logits.shape[:-1], logits)
    return jax.nn.logsumexp(logits, axis=-1)


def weighted_softmax(
    logits: Float[Array, "pivot beam vocab"], weights: Float[Array, "pivot"], native: bool
) -> Float[Array, "beam vocab"]:
    """The weighted sum of the pivots' distributions, with one `exp` for each logit."""
    if native:
        return library.call("paranet_mix_softmaxes", logits.shape[1:], logits, weights)
    odds = jnp.exp(logits - logits.max(axis=-1, keepdims=True))
    return (odds * (weights[:, None] / odds.sum(axis=-1))[..., None]).sum(axis=0)
