"""Teacher-forced scoring: the log-probability of given tokens."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from paranet_jax.models.protocol import PADDING, CrossCache, Model
from paranet_jax.models.softmax import log_sum_exp


def force(
    model: Model, cross_cache: CrossCache, targets: Int[Array, "source candidate target"], start: int, rows: int
) -> tuple[Float[Array, "source candidate target"], Float[Array, "source candidate target-1 token"]]:
    """Each target token's log-probability, and for all but the last, its attention over the source's tokens.

    Logits exist for at most `rows` tokens at a time. Targets are filled up with `PADDING`.
    """
    inputs = jnp.where(targets == PADDING, PADDING, jnp.roll(targets, 1, axis=-1).at[..., 0].set(start))
    states, attention = jax.vmap(model.teacher_force)(cross_cache, inputs)

    def pick(block: tuple[Float[Array, "row width"], Int[Array, "row"]]) -> Float[Array, "row"]:
        logits = model.logits(block[0])
        return jnp.take_along_axis(logits, block[1][:, None], axis=1)[:, 0] - log_sum_exp(logits, model.native)

    blocks = next(n for n in range(1, targets.size + 1) if targets.size % n == 0 and targets.size <= n * rows)
    picked = jax.lax.map(pick, (states.reshape(blocks, -1, states.shape[-1]), targets.reshape(blocks, -1)))
    return picked.reshape(targets.shape), attention[:, :, 1:]
