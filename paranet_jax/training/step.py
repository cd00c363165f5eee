"""The compiled parts of training: one update, and the loss alone."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from paranet_jax.models.architectures import is_embedding
from paranet_jax.models.protocol import PADDING
from paranet_jax.training.batches import Batch
from paranet_jax.training.layout import DeviceLayout
from paranet_jax.training.settings import Optimiser, Settings

Losses = tuple[Float[Array, "*rows"], Float[Array, "*rows"]]
Weights = dict[str, Array]


class Objective(Protocol):
    """The weights that are trained, and their loss."""

    @property
    def dtype(self) -> str:
        """Of the matrix products."""

    @property
    def shapes(self) -> Mapping[str, tuple[int, ...]]: ...

    @property
    def step_sizes(self) -> Mapping[str, float]:
        """As for `optimiser_of`."""

    def frozen(self) -> Any:
        """What the loss reads besides, such as an adapter's base."""

    def losses(self, weights: Weights, frozen: Any, part: Batch, dropout: float) -> Losses:
        """For each of the targets, with label smoothing and without."""


class TrainState(NamedTuple):
    weights: Weights
    optimiser: Any


class Totals(NamedTuple):
    loss: Float[Array, ""]
    """Summed over the target tokens, without label smoothing."""
    tokens: Int[Array, ""]


def optimiser_of(settings: Optimiser, sizes: Mapping[str, float] = {}) -> optax.GradientTransformation:
    """It gives the direction. The rate is applied outside, because it depends on validation.

    An adapter starts from zero, so its steps are relative to the given `sizes` and not to its own.
    """
    by_size = optax.stateless(lambda steps, _: {name: step * sizes[name] for name, step in steps.items()})
    rules = {
        "adam": [optax.scale_by_adam(b2=0.98)],
        # T5's tensors differ in size by orders of magnitude, so each moves by a share of its own, as under Adafactor.
        "relative-adam": [optax.scale_by_adam(b2=0.98), by_size if sizes else optax.scale_by_param_block_rms()],
        "adadelta": [optax.scale_by_adadelta(rho=0.95, eps=1e-6)],
        "sgd": [],
    }
    return optax.chain(
        optax.clip_by_global_norm(settings.clip) if settings.clip else optax.identity(),
        *rules[settings.name],
        optax.add_decayed_weights(settings.weight_decay, lambda tree: jax.tree.map(lambda leaf: leaf.ndim > 1, tree)),
    )


class Stepper:
    def __init__(self, settings: Settings, objective: Objective, layout: DeviceLayout) -> None:
        self._settings, self._objective, self._layout = settings, objective, layout
        self._optimiser = optimiser_of(settings.optimiser, objective.step_sizes)
        self.dtype, self.shapes, self._base = objective.dtype, objective.shapes, layout.place(objective.frozen())
        weights: Any = {name: jax.ShapeDtypeStruct(shape, jnp.float32) for name, shape in self.shapes.items()}
        shapes = TrainState(weights, jax.eval_shape(self._optimiser.init, weights))
        self._shardings = layout.of(shapes)
        self.template = jax.tree.map(
            lambda leaf, sharding: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding),
            shapes,
            self._shardings,
        )
        options = {"xla_cpu_prefer_vector_width": 512} if layout.on_cpu else {}
        self._update = jax.jit(
            self._updated, out_shardings=(self._shardings, layout.whole), donate_argnums=0, compiler_options=options
        )
        self._measure = jax.jit(self._totals, out_shardings=layout.whole, compiler_options=options)

    def begin(self, weights: dict[str, np.ndarray]) -> TrainState:
        placed = self._layout.place(weights)
        return TrainState(placed, jax.jit(self._optimiser.init, out_shardings=self._shardings.optimiser)(placed))

    def update(self, state: TrainState, batch: Batch, rate: float, frozen: bool = False) -> tuple[TrainState, Totals]:
        """`state` is used up. With `frozen`, the embeddings stay as they are."""
        return self._update(state, self._base, self._layout.place_batch(batch), np.float32(rate), np.bool_(frozen))

    def measure(self, weights: Weights, batch: Batch) -> Totals:
        return self._measure(weights, self._base, self._layout.place_batch(batch))

    def _loss(
        self, weights: Weights, base: Any, part: Batch, dropout: float
    ) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """The sums with label smoothing and without."""
        weights, base = jax.lax.with_sharding_constraint((weights, base), self._layout.whole)
        real, (smoothed, plain) = part.targets != PADDING, self._objective.losses(weights, base, part, dropout)
        return jnp.where(real, smoothed, 0).sum(), jnp.where(real, plain, 0).sum()

    def _totals(self, weights: Weights, base: Any, batch: Batch) -> Totals:
        losses = jax.lax.map(lambda part: self._loss(weights, base, part, 0.0)[1], batch)
        return Totals(losses.sum(), (batch.targets != PADDING).sum())

    def _updated(
        self, state: TrainState, base: Any, batch: Batch, rate: Array, frozen: Array
    ) -> tuple[TrainState, Totals]:
        def add(sums: Any, part: Batch) -> tuple[Any, None]:
            gradients, loss = jax.grad(self._loss, has_aux=True)(
                state.weights, base, part, self._settings.model.dropout
            )
            gradients = jax.lax.with_sharding_constraint(gradients, self._shardings.weights)
            return jax.tree.map(jnp.add, sums, (gradients, loss)), None

        def without_frozen(tree: Weights) -> Weights:
            return {name: jnp.where(frozen, 0, leaf) if is_embedding(name) else leaf for name, leaf in tree.items()}

        (gradients, loss), _ = jax.lax.scan(add, (optax.tree.zeros_like(state.weights), jnp.float32(0)), batch)
        real = batch.targets != PADDING
        count = real.sum() if self._settings.optimiser.loss_per == "token" else real[..., 0].sum()
        gradients = without_frozen(optax.tree.scale(1 / count, gradients))
        direction, optimiser = self._optimiser.update(gradients, state.optimiser, state.weights)
        weights = optax.tree.add_scale(state.weights, -rate, without_frozen(direction))
        return TrainState(weights, optimiser), Totals(loss, real.sum())


@jax.jit
def all_finite(state: TrainState) -> Array:
    return jnp.array([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)]).all()
