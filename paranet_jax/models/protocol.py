"""What search and scoring need from a translation model."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from jaxtyping import Array, Bool, Float, Int

from paranet_jax.models.linear import Linear

PADDING = -1
"""A token whose result nobody reads, so a model may skip it. That result must still be finite."""

VOCAB_STEP = 64
"""A CPU finds the best tokens much faster if the number of logits is a multiple of this."""

Tensors = Callable[..., Array]
"""Gives the value of a parameter: `tensors(name, *shape)`. T5's and Marian's have their Hugging Face names."""

CrossCache = Any
"""A pytree of what the decoder reads from one source. All beams share it, so it is never reordered.

Zeros added at the end of its source axes must read as padding.
"""

Cache = Any
"""A pytree of what the decoder keeps for each beam between steps.

Search resizes a cache by padding or cutting the end of each axis, and reuses it for a new sentence
without clearing it. So nothing stored beyond the current position may affect a step.
"""


class Forced(NamedTuple):
    states: Float[Array, "candidate target width"]
    """What `step` would return at every position."""
    attention: Float[Array, "candidate target source"]
    """Where each token that was fed in looks in the source. It costs nothing if it is not used."""


class Model(Protocol):
    """An encoder-decoder, written for one source sentence. Callers add batch axes with `vmap`."""

    config: Any
    """Its `repr` must tell apart any two models of the class that compute differently from the same weights."""

    native: bool
    """Whether it runs on this package's CPU kernels. Its softmax then does too."""

    def embed(self, tokens: Int[Array, "source"]) -> Float[Array, "source width"]:
        """The source tokens' vectors, out of context."""

    def encode(self, tokens: Int[Array, "source"], mask: Bool[Array, "source"]) -> Float[Array, "source width"]:
        """Encoder states. `mask` is false on padding."""

    def cross_cache(self, states: Float[Array, "source width"], mask: Bool[Array, "source"]) -> CrossCache:
        """Everything about the source that can be computed before decoding."""

    def blank_cross_cache(self, length: int) -> CrossCache:
        """Something shaped like the cross-attention cache of a source of that length."""

    def new_cache(self, cross_cache: CrossCache, beams: int, length: int) -> Cache:
        """An empty cache for `length` steps."""

    def step(
        self, cross_cache: CrossCache, cache: Cache, tokens: Int[Array, "beam"], position: Int[Array, ""]
    ) -> tuple[Float[Array, "beam width"], Cache]:
        """Feed each beam one token, and return the states that predict the next."""

    def reorder(self, cache: Cache, parents: Int[Array, "beam"]) -> Cache:
        """Make beam i continue what was beam `parents[i]`."""

    def teacher_force(self, cross_cache: CrossCache, tokens: Int[Array, "candidate target"]) -> Forced:
        """Feed whole inputs at once."""

    def logits(self, states: Float[Array, "*rows width"]) -> Float[Array, "*rows vocab"]:
        """Unnormalised next-token scores, in float32."""

    def output_layer(self) -> tuple[Linear, float, Float[Array, "vocab"] | None]:
        """A layer, a scale and a bias. The logits are the layer's product with `states * scale`, plus the bias."""


class Trainable(Model, Protocol):
    def train_states(
        self,
        sources: Int[Array, "sentence source"],
        inputs: Int[Array, "sentence target"],
        drop: Callable[[Array], Array],
        recompute: bool = False,
    ) -> Float[Array, "sentence target width"]:
        """`teacher_force` for a batch that is filled up with `PADDING`. `drop` takes arrays with sentences first.

        With `recompute`, the backward pass computes activations again, so that fewer are kept at a time.
        """
