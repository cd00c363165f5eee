"""The critic: a cross-encoder that reads two English texts together, and was trained on a reader's marks."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from weakref import WeakKeyDictionary

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from scipy.special import expit, softmax

from paranet_jax.checkpoints.critics import HEADS, read_critic
from paranet_jax.checkpoints.deberta import CrossEncoder, load_cross_encoder
from paranet_jax.errors import ParaNetError
from paranet_jax.models.adapters import adapted, adapter_shapes
from paranet_jax.pivoting.cache import Codec, ResultCache
from paranet_jax.pivoting.routes import Routes
from paranet_jax.presets import critic_folder
from paranet_jax.runtime.allocator import release_free_memory
from paranet_jax.runtime.devices import Hardware, PlacedModel, place
from paranet_jax.runtime.scoring import pair_logits
from paranet_jax.text.words import Pair
from paranet_jax.tokenization.tokenizers import Tokenizer
from paranet_jax.translation.engine import Engines

Logits = Float[np.ndarray, "head"]

_STORED = Codec[Logits](np.ndarray.tobytes, lambda stored: np.frombuffer(stored, np.float32))


class Critic:
    """Its folder is read at once, so that a faulty one fails early. Its base model is loaded on first use."""

    def __init__(self, folder: str, dtype: str, hardware: Hardware) -> None:
        self.folder, self._weights, self._dtype, self._hardware = folder, read_critic(folder), dtype, hardware

    @property
    def name(self) -> str:
        """For signatures. The same weights have the same name wherever they are kept."""
        base = self._weights.adapter.base.partition("@")[0]
        return f"{Path(base).name}@{self._weights.adapter.base_fingerprint}+{self._weights.digest}"

    @property
    def tokenizer(self) -> Tokenizer:
        return self._base.tokenizer

    @cached_property
    def _base(self) -> CrossEncoder:
        base = load_cross_encoder(self._weights.adapter.base, self._dtype)
        release_free_memory()
        return base

    @cached_property
    def _model(self) -> PlacedModel:
        base, weights, adapter = self._base, self._weights, self._weights.adapter
        adapter.check_base(adapter.base, base.fingerprint, adapter_shapes(base.model, adapter.rank))
        if weights.weight.shape[1] != base.model.config.width:
            raise ParaNetError(f"The heads of {self.folder} do not fit {adapter.base}; copy or train it again")
        model = adapted(base.model, adapter.tensors, self._dtype).with_heads(
            jnp.asarray(weights.weight), jnp.asarray(weights.bias)
        )
        return place(model, self._hardware.mesh)

    def load(self) -> None:
        """Now, and not at the first pair."""
        _ = self._model

    def logits(self, pairs: Iterable[Pair], cache: ResultCache) -> dict[Pair, Logits]:
        """For each distinct (source, candidate), in the order of `HEADS`."""
        identity = ("critic", self.name, self._dtype)
        return cache.fetch(pairs, lambda pair: (identity, pair), lambda new: self._computed(self._model, new), _STORED)

    def same_meaning(self, pairs: Sequence[Pair], cache: ResultCache) -> Float[np.ndarray, "pair"]:
        """The probability, as the mean of both orders."""
        return expit(_both_orders(partial(self.logits, cache=cache), pairs)[..., HEADS.index("same")]).mean(axis=1)

    def entailment(self, pairs: Sequence[Pair]) -> Float[np.ndarray, "pair"]:
        """The same from the base model alone, as a baseline."""
        logits = _both_orders(partial(self._computed, place(self._base.model, self._hardware.mesh)), pairs)
        entails = [label.casefold() == "entailment" for label in self._base.labels]
        return (softmax(logits, axis=-1) @ entails).mean(axis=1)

    def _computed(self, model: PlacedModel, pairs: Sequence[Pair]) -> dict[Pair, Logits]:
        rows = {pair: self._base.encode(*pair) for pair in pairs}
        found = dict(pair_logits(model, self._hardware, rows.values()))
        return {pair: found[row] for pair, row in rows.items()}


def _both_orders(
    logits: Callable[[Sequence[Pair]], dict[Pair, Logits]], pairs: Sequence[Pair]
) -> Float[np.ndarray, "pair order head"]:
    found = logits([*pairs, *((b, a) for a, b in pairs)])
    return np.array([(found[a, b], found[b, a]) for a, b in pairs], float)


_OPENED: WeakKeyDictionary[Engines, dict[str, Critic]] = WeakKeyDictionary()


def critic_of(routes: Routes) -> Critic:
    """The one that the config names. Routes that share their models share it too."""
    opened, folder = _OPENED.setdefault(routes.models, {}), critic_folder(routes.config)
    if folder not in opened:
        opened[folder] = Critic(folder, routes.inbound[0].dtype, routes.inbound[0].hardware)
    return opened[folder]
