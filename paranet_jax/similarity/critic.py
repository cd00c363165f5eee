"""The critic: a cross-encoder that reads two English texts together, and was trained on a reader's marks."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from weakref import WeakKeyDictionary

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from paranet_jax.checkpoints.critics import HEADS, CriticWeights, read_critic
from paranet_jax.checkpoints.deberta import SPARE_TENSORS, Classifier, describe_classifier
from paranet_jax.checkpoints.files import ModelFiles
from paranet_jax.checkpoints.loading import fetch
from paranet_jax.errors import ParaNetError
from paranet_jax.models.deberta import Deberta
from paranet_jax.models.protocol import Tensors
from paranet_jax.pivoting.cache import ResultCache, numbers
from paranet_jax.pivoting.routes import Routes
from paranet_jax.presets import critic_folder
from paranet_jax.runtime.devices import Hardware, PlacedModel
from paranet_jax.runtime.scoring import pair_logits
from paranet_jax.runtime.weights import Recipe, load_weights
from paranet_jax.text.words import Pair
from paranet_jax.tokenization.tokenizers import Tokenizer
from paranet_jax.translation.engine import Engines

Logits = Float[np.ndarray, "head"]

_STORED = numbers(len(HEADS))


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
    def _base(self) -> Classifier:
        return describe_classifier(ModelFiles(self._weights.adapter.base), self._dtype)

    @cached_property
    def _model(self) -> PlacedModel:
        weights, config = self._weights, self._base.config
        if weights.weight.shape[1] != config.width:
            raise ParaNetError(f"The heads of {self.folder} do not fit {weights.adapter.base}; copy or train it again")
        heads = jnp.asarray(weights.weight), jnp.asarray(weights.bias)
        return self._placed(lambda tensors: Deberta(config, tensors).with_heads(*heads), weights)

    def _placed(self, build: Callable[[Tensors], Deberta], weights: CriticWeights | None) -> PlacedModel:
        files, settings = ModelFiles(self._weights.adapter.base), (self._base.config, weights and weights.digest)
        recipe = Recipe(files, build, settings, SPARE_TENSORS, weights.adapter if weights else None)
        return load_weights(recipe, self._dtype, self._hardware.mesh).model

    def fetch(self) -> None:
        fetch(self._weights.adapter.base, "tokenizer.json")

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
        untrained = self._placed(partial(Deberta, self._base.config), None)
        logits = _both_orders(partial(self._computed, untrained), pairs)
        entails = [label.casefold() == "entailment" for label in self._base.labels]
        return (np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)) @ entails).mean(axis=1)

    def _computed(self, model: PlacedModel, pairs: Sequence[Pair]) -> dict[Pair, Logits]:
        rows = dict(zip(pairs, self._base.encode_many(pairs), strict=True))
        found = dict(pair_logits(model, self._hardware, rows.values()))
        return {pair: found[row] for pair, row in rows.items()}


def expit(log_odds: ArrayLike) -> np.ndarray:
    """As in SciPy, whose import would add a tenth to the time of a short job."""
    return np.exp(-np.logaddexp(0, np.negative(log_odds)))


def _both_orders(
    logits: Callable[[Sequence[Pair]], dict[Pair, Logits]], pairs: Sequence[Pair]
) -> Float[np.ndarray, "pair order head"]:
    found = logits([*pairs, *((b, a) for a, b in pairs)])
    return np.array([(found[a, b], found[b, a]) for a, b in pairs], float)


_OPENED: WeakKeyDictionary[Engines, dict[tuple[str, str], Critic]] = WeakKeyDictionary()


def critic_of(routes: Routes) -> Critic:
    """The one that the config names. Routes that share their models share it too."""
    opened, key = _OPENED.setdefault(routes.models, {}), (routes.config.critic, routes.config.language)
    if key not in opened:
        opened[key] = Critic(critic_folder(routes.config), routes.models.dtype, routes.models.hardware)
    return opened[key]
