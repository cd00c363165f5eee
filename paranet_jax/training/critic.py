"""The task of a critic: to give pairs the marks that a reader gave them."""

import sys
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import grain
import jax
import jax.numpy as jnp
import numpy as np
import optax

from paranet_jax.checkpoints.adapters import Adapter
from paranet_jax.checkpoints.critics import HEADS, CriticWeights, export_critic, read_critic
from paranet_jax.checkpoints.deberta import load_cross_encoder
from paranet_jax.errors import ParaNetError
from paranet_jax.files.marks import Mark, MarkedPair, read_marked_pairs
from paranet_jax.models.adapters import adapted, adapter_shapes, frozen
from paranet_jax.models.deberta import Deberta
from paranet_jax.models.protocol import PADDING
from paranet_jax.runtime.buckets import bucket
from paranet_jax.runtime.devices import choose_dtype, make_mesh
from paranet_jax.storage import whole_folder, write_json
from paranet_jax.training.adapters import first_adapter
from paranet_jax.training.batches import Batch, Batches, Share, Streams, TokenisedExample
from paranet_jax.training.corpora import paths_of
from paranet_jax.training.layout import product_type
from paranet_jax.training.preparation import REPORT
from paranet_jax.training.settings import PARTS, Corpus, Settings
from paranet_jax.training.step import Losses, Weights
from paranet_jax.training.tasks import HostWeights

_WEIGHT, _BIAS = "heads.weight", "heads.bias"
_FROM_ENTAILMENT = {"same": 0.3, "gist": 0.3}
"""These heads start as this share of the checkpoint's log-odds of entailment, and the others at zero."""


def prepare_marks(settings: Settings, folder: Path) -> None:
    """The tables are only checked, since they are small enough to be tokenised at each start."""
    corpora = {f"data.{part}.{name}": corpus for part in PARTS for name, corpus in settings.data.corpora(part).items()}
    if others := [key for key, corpus in corpora.items() if not corpus.marks]:
        raise ParaNetError(f"A critic is trained on marks alone, and {others[0]} has none; remove it")
    if not (settings.data.corpora("train") and settings.model.init and settings.adapter.rank):
        raise ParaNetError("A critic needs data.train, model.init and adapter.rank; start from the recipe 'critic'")
    if settings.model.dropout or settings.validation.metric != "loss":
        raise ParaNetError("A critic has no dropout and no BLEU; start from the recipe 'critic'")
    report = {key: {"read": len(_marks(corpora[key], settings))} for key in corpora}
    with whole_folder(folder) as draft:
        write_json(draft / REPORT, report)


class Judging:
    """A `Task`, and its own `Objective`. An example's first targets are its labels, one for each head."""

    name = "critic"

    def __init__(self, settings: Settings, _prepared: Path) -> None:
        # With no gradients for the base, both passes can run on the CPU's int8 kernels. XLA cannot shard those.
        in_bytes = settings.dtype == "auto" and jax.device_count() == 1 and choose_dtype("auto", make_mesh()) == "int8"
        self.dtype = "int8" if in_bytes else product_type(settings.dtype)
        self._products = "training-float32" if in_bytes else f"training-{self.dtype}"
        self._settings, self._base = settings, load_cross_encoder(settings.model.init, self._products)
        layers = self._base.model.layers
        if settings.adapter.first_layer >= len(layers):
            raise ParaNetError(f"{settings.model.init} has {len(layers)} layers; lower adapter.first_layer")
        self._adapter_shapes = adapter_shapes(list(layers)[settings.adapter.first_layer :], settings.adapter.rank)
        self.shapes = self._adapter_shapes | {
            _WEIGHT: (len(HEADS), self._base.model.config.width),
            _BIAS: (len(HEADS),),
        }
        self.objective, self.step_sizes = self, dict[str, float]()

    def frozen(self) -> Deberta:
        return frozen(self._base.model, self.dtype)

    def losses(self, weights: Weights, frozen: Deberta, part: Batch, dropout: float) -> Losses:
        logits = adapted(frozen, weights, self._products).with_heads(weights[_WEIGHT], weights[_BIAS])(part.sources)
        logits = jnp.pad(logits, ((0, 0), (0, part.targets.shape[1] - len(HEADS))))
        smoothing = self._settings.optimiser.label_smoothing
        smoothed = optax.sigmoid_binary_cross_entropy(logits, part.targets * (1 - smoothing) + smoothing / 2)
        return smoothed, optax.sigmoid_binary_cross_entropy(logits, part.targets)

    def batches(self, part: str, share: Share) -> Batches:
        streams: Streams = {}
        for name, corpus in self._settings.data.corpora(part).items():
            by_bucket = defaultdict(list)
            for example in self._examples(f"data.{part}.{name}", corpus):
                by_bucket[len(example[1])].append(example)
            for length, examples in by_bucket.items():
                streams.setdefault(length, []).append(
                    (grain.MapDataset.source(examples), corpus.weight * len(examples))
                )
        return Batches(self._settings, dict(sorted(streams.items())), share)

    def _examples(self, key: str, corpus: Corpus) -> Iterator[TokenisedExample]:
        """Unless the corpus is `one_way`, half of its pairs are turned round, so that the order comes not to matter."""
        buckets, kept = self._settings.data.buckets, 0
        pairs = _marks(corpus, self._settings)[: corpus.limit or None]
        for source, candidate, mark in pairs:
            turned = not corpus.one_way and zlib.crc32(candidate.encode()) % 2 == 1
            tokens = self._base.encode(*(source, candidate)[:: -1 if turned else 1])
            if len(tokens) <= buckets[-1]:
                labels = np.full(bucket(max(len(tokens), len(HEADS)), buckets), PADDING, np.int32)
                labels[: len(HEADS)], kept = _labels(mark, turned), kept + 1
                yield np.array(tokens, np.int32), labels
        too_long = f"; the rest are over {buckets[-1]} tokens, the last of data.buckets" * (kept < len(pairs))
        if not kept:
            raise ParaNetError(f"{key} is empty: all its pairs are over {buckets[-1]} tokens; raise data.buckets")
        if jax.process_index() == 0:
            print(f"{key}: kept {kept:,} of {len(pairs):,} pairs{too_long}", file=sys.stderr)

    def first_weights(self) -> HostWeights:
        settings, base = self._settings, self._base
        weights = first_adapter(settings, self._adapter_shapes, [base.fingerprint])
        if settings.adapter.init:
            given = read_critic(settings.adapter.init)
            return weights | {_WEIGHT: given.weight, _BIAS: given.bias}
        entails = np.array([label.casefold() == "entailment" for label in base.labels], np.float32)
        contrast = np.outer([_FROM_ENTAILMENT.get(head, 0) for head in HEADS], entails - entails.mean())
        weight = contrast @ np.asarray(base.model.classifier.weight.get_value())
        return weights | {_WEIGHT: weight.astype(np.float32), _BIAS: np.zeros(len(HEADS), np.float32)}

    def scores(self, weights: HostWeights) -> dict[str, float]:
        return {}

    def export(self, folder: Path, weights: HostWeights) -> None:
        tensors = {name: weights[name] for name in self._adapter_shapes}
        adapter = Adapter(str(folder), self._settings.model.init, tensors, base_fingerprint=self._base.fingerprint)
        export_critic(folder, CriticWeights(adapter, weights[_WEIGHT], weights[_BIAS]))


def _marks(corpus: Corpus, settings: Settings) -> list[MarkedPair]:
    return read_marked_pairs(paths_of(corpus, settings.data.root)[0], corpus.encoding)


def _labels(mark: Mark, turned: bool) -> list[int]:
    """In the order of `HEADS`. The grammar mark is about the candidate, so it says nothing of a turned pair."""
    return [mark.meaning == "S", mark.meaning != "W", PADDING if turned else mark.grammar == "G", mark.depth == 2]
