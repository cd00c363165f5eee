"""Cross-entropy whose gradient is one pass over the logits."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

Losses = tuple[Float[Array, "*rows"], Float[Array, "*rows"]]


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def cross_entropy(logits: Float[Array, "*rows vocab"], targets: Int[Array, "*rows"], smoothing: float) -> Losses:
    """With label smoothing and without."""
    return _forward(logits, targets, smoothing)[0]


def _forward(logits: Array, targets: Array, smoothing: float) -> tuple[Losses, tuple[Array, Array, Array]]:
    top = logits.max(axis=-1)
    odds = jnp.exp(logits - top[..., None])
    total = odds.sum(axis=-1)
    right = jnp.take_along_axis(logits, targets[..., None], axis=-1)[..., 0]
    plain = top + jnp.log(total) - right
    smoothed = plain + smoothing * (right - logits.mean(axis=-1)) if smoothing else plain
    return (smoothed, plain), (odds, total, targets)


def _backward(smoothing: float, kept: tuple[Array, Array, Array], gradients: Losses) -> tuple[Array, None]:
    odds, vocab = kept[0], kept[0].shape[-1]
    total, targets, smoothed, plain = (own[..., None] for own in (*kept[1:], *gradients))
    on_right = jnp.where(jnp.arange(vocab) == targets, smoothed * (1 - smoothing) + plain, 0)
    return odds * ((smoothed + plain) / total) - smoothed * (smoothing / vocab) - on_right, None


cross_entropy.defvjp(_forward, _backward)
