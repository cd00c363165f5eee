"""What a model that writes text is trained on: the cross-entropy of each next token."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from paranet_jax.models.adapters import adapted
from paranet_jax.models.architectures import Network
from paranet_jax.models.dropout import Dropout
from paranet_jax.models.protocol import PADDING, Trainable
from paranet_jax.training.adapters import Base
from paranet_jax.training.batches import Batch
from paranet_jax.training.layout import product_type
from paranet_jax.training.settings import Settings
from paranet_jax.training.step import Losses, Weights

_MOST_LOGITS = 2**27
"""On a device at a time. More are made in blocks, and again for the backward pass."""


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def cross_entropy(logits: Float[Array, "*rows vocab"], targets: Int[Array, "*rows"], smoothing: float) -> Losses:
    """With label smoothing and without. Its gradient is one pass over the logits."""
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
    total, targets, smoothed, plain = (array[..., None] for array in (*kept[1:], *gradients))
    on_right = jnp.where(jnp.arange(vocab) == targets, smoothed * (1 - smoothing) + plain, 0)
    return odds * ((smoothed + plain) / total) - smoothed * (smoothing / vocab) - on_right, None


cross_entropy.defvjp(_forward, _backward)


class NextTokens:
    """An `Objective`. With a `base`, the weights that are trained are an adapter's."""

    def __init__(self, settings: Settings, network: Network, start: int, base: Base | None = None) -> None:
        self._network, self._start, self._base = network, start, base
        self._recompute = settings.recompute
        self._smoothing, self.dtype = settings.optimiser.label_smoothing, product_type(settings.dtype)
        self.shapes, self.step_sizes = (base.shapes, base.step_sizes) if base else (network.shapes(), {})

    def frozen(self) -> Trainable | None:
        return self._base.frozen(self.dtype) if self._base else None

    def losses(self, weights: Weights, frozen: Trainable | None, part: Batch, dropout: float) -> Losses:
        dtype, real = f"training-{self.dtype}", part.targets != PADDING
        model = self._network.with_weights(weights, dtype) if frozen is None else adapted(frozen, weights, dtype)
        inputs = jnp.where(real, jnp.roll(part.targets, 1, axis=-1).at[:, 0].set(self._start), PADDING)
        states = model.train_states(part.sources, inputs, Dropout(dropout, part.seeds), self._recompute)

        def of_block(block: tuple[Array, Array]) -> Losses:
            return cross_entropy(model.logits(block[0]), block[1], self._smoothing)

        length, logits = part.targets.shape[1], part.targets.size * self._network.sizes["vocab"] // jax.device_count()
        blocks = next((n for n in range(1, length) if length % n == 0 and logits <= n * _MOST_LOGITS), length)
        if blocks == 1:
            return of_block((states, part.targets))
        # By position, since the sentences are divided between the devices.
        split = tuple(
            array.reshape(len(array), blocks, -1, *array.shape[2:]).swapaxes(0, 1) for array in (states, part.targets)
        )
        smoothed, plain = (
            losses.swapaxes(0, 1).reshape(-1, length) for losses in jax.lax.map(jax.checkpoint(of_block), split)
        )
        return smoothed, plain
