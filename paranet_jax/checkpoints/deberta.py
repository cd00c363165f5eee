"""DeBERTa-v3 sequence classifiers in the Hugging Face layout."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from paranet_jax.checkpoints.description import TOKENIZER_FAULTS
from paranet_jax.checkpoints.files import ModelFiles
from paranet_jax.checkpoints.tensors import TensorReader
from paranet_jax.errors import ParaNetError, first_line
from paranet_jax.models.deberta import Deberta, DebertaConfig
from paranet_jax.storage import file_digest, kept, read_json, source_digest
from paranet_jax.tokenization.tokenizers import Tokenizer, Tokens, sentencepiece_model

_SIZES = {
    "vocab": "vocab_size",
    "width": "hidden_size",
    "heads": "num_attention_heads",
    "feed_forward": "intermediate_size",
    "layers": "num_hidden_layers",
    "position_buckets": "position_buckets",
}
_V3 = {
    "model_type": "deberta-v2",
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "norm_rel_ebd": "layer_norm",
    "hidden_act": "gelu",
    "pooler_hidden_act": "gelu",
}
"""Settings that other DeBERTas vary, and that no tensor's name or shape would give away."""
SPARE_TENSORS = frozenset({"deberta.embeddings.position_ids"})
_AS_IN_T5 = {"[CLS]": "<pad>", "[SEP]": "</s>", "[UNK]": "<unk>", "[PAD]": "\t[PAD]"}
"""The start, end and unknown tokens. Padding gets a spelling that no normalised text has."""


@dataclass(frozen=True)
class Classifier:
    """What such a checkpoint is, short of its weights."""

    config: DebertaConfig
    tokenizer: Tokenizer
    labels: tuple[str, ...]
    """What each logit stands for. Checkpoints differ in their order."""

    def encode(self, first: str, second: str) -> Tokens:
        return (self.tokenizer.start, *self.tokenizer.encode(first), *self.tokenizer.encode(second))

    def encode_many(self, pairs: Sequence[tuple[str, str]]) -> list[Tokens]:
        texts = list(dict.fromkeys(chain.from_iterable(pairs)))
        tokens = dict(zip(texts, self.tokenizer.encode_many(texts), strict=True))
        return [(self.tokenizer.start, *tokens[first], *tokens[second]) for first, second in pairs]


@dataclass(frozen=True)
class CrossEncoder(Classifier):
    model: Deberta
    fingerprint: str


def describe_classifier(files: ModelFiles, dtype: str) -> Classifier:
    settings = read_json(files.find("config.json"))
    config = _config(files, settings, dtype)
    labels = tuple(settings.get("id2label", {}).get(str(index), str(index)) for index in range(config.labels))
    return Classifier(config, _tokenizer(files), labels)


def load_cross_encoder(model: str | os.PathLike[str], dtype: str) -> CrossEncoder:
    found, tensors = describe_classifier(files := ModelFiles(model), dtype), TensorReader(files)
    network = Deberta(found.config, tensors)
    tensors.require_used(SPARE_TENSORS)
    return CrossEncoder(found.config, found.tokenizer, found.labels, network, tensors.fingerprints()[0])


def _config(files: ModelFiles, settings: dict[str, Any], dtype: str) -> DebertaConfig:
    unusual = [key for key, usual in _V3.items() if settings.get(key) != usual]
    unusual += [key for key in _SIZES.values() if type(settings.get(key)) is not int or settings[key] < 1]
    unusual += ["pos_att_type"] * (not all(kind in str(settings.get("pos_att_type")) for kind in ("c2p", "p2c")))
    if unusual:
        raise ParaNetError(
            f"config.json of {files.name} has {settings.get(unusual[0])!r} for {unusual[0]}; "
            "give a DeBERTa-v3 classifier, such as cross-encoder/nli-deberta-v3-base"
        )
    distance = settings.get("max_relative_positions", -1)
    return DebertaConfig(
        **{name: settings[key] for name, key in _SIZES.items()},
        labels=len(settings.get("id2label", ())) or 2,
        max_distance=distance if distance > 0 else settings.get("max_position_embeddings", 512),
        epsilon=settings.get("layer_norm_eps", 1e-7),
        dtype=dtype,
    )


def _tokenizer(files: ModelFiles) -> Tokenizer:
    path = files.find("tokenizer.json")

    def converted() -> bytes:
        description = read_json(path)
        vocab = [(_AS_IN_T5.get(piece, piece), score) for piece, score in description["model"]["vocab"]]
        return sentencepiece_model(description | {"model": {"vocab": vocab}})

    try:
        # Converting its 128,000 pieces would be a fifth of a short job.
        return Tokenizer(
            kept("tokenizers", file_digest(path) + source_digest("checkpoints", "tokenization"), converted)
        )
    except ParaNetError:
        raise
    except TOKENIZER_FAULTS as error:
        raise ParaNetError(f"{path} is not a DeBERTa tokenizer ({first_line(error)}); restore the file") from error
