"""What the loop needs to know about the thing that it trains, and the task of a translator or a rewriter."""

from pathlib import Path
from typing import Protocol

import numpy as np

from paranet_jax.checkpoints.files import ModelFiles
from paranet_jax.checkpoints.loading import describe
from paranet_jax.checkpoints.trained import export
from paranet_jax.training.adapters import Base
from paranet_jax.training.batches import Batches, Share, corpus_batches
from paranet_jax.training.losses import NextTokens
from paranet_jax.training.preparation import entries
from paranet_jax.training.settings import PARTS, Settings
from paranet_jax.training.start import first_weights
from paranet_jax.training.step import Objective
from paranet_jax.training.validation import Bleu

HostWeights = dict[str, np.ndarray]


class Task(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def objective(self) -> Objective: ...

    def batches(self, part: str, share: Share) -> Batches:
        """Of "train" or "validation"."""

    def first_weights(self) -> HostWeights: ...

    def scores(self, weights: HostWeights) -> dict[str, float]:
        """Figures on the held-out data, besides its loss."""

    def export(self, folder: Path, weights: HostWeights) -> None: ...


class Translating:
    def __init__(self, settings: Settings, prepared: Path) -> None:
        self._settings, self._model, corpora = (
            settings,
            describe(ModelFiles(prepared)),
            entries(settings.data, prepared),
        )
        self._corpora = {part: [entry for entry in corpora if entry.part == part] for part in PARTS}
        network, self._base = self._model.network, Base(settings, self._model) if settings.adapter.rank else None
        build = (self._base or network).with_weights
        self._bleu = Bleu(settings.validation, self._corpora["validation"], self._model, build)
        self.name = network.architecture
        self.objective = NextTokens(settings, network, self._model.tokenizer.start, self._base)

    def batches(self, part: str, share: Share) -> Batches:
        return corpus_batches(self._settings, self._corpora[part], self._model, share)

    def first_weights(self) -> HostWeights:
        return self._base.first_weights() if self._base else first_weights(self._settings, self._model.network)

    def scores(self, weights: HostWeights) -> dict[str, float]:
        return self._bleu.scores(weights)

    def export(self, folder: Path, weights: HostWeights) -> None:
        if self._base:
            self._base.export(folder, weights)
        else:
            export(folder, self._model, weights)
