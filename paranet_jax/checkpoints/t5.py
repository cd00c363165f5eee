"""T5 checkpoints in the Hugging Face layout."""

import os
from dataclasses import dataclass
from typing import Any

from paranet_jax.checkpoints.files import ModelFiles, read_json
from paranet_jax.checkpoints.tensors import TensorReader
from paranet_jax.errors import ParaNetError, first_line
from paranet_jax.models.protocol import Model
from paranet_jax.models.t5 import ACTIVATIONS, T5, T5Config
from paranet_jax.text.tokenizer import Tokenizer

# Copies of the embedding, and a table that the first T5 releases saved but never used.
_SPARE_TENSORS = {
    "encoder.embed_tokens.weight",
    "decoder.embed_tokens.weight",
    "decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight",
}


@dataclass(frozen=True)
class Checkpoint:
    name: str
    model: Model
    tokenizer: Tokenizer
    vocab: int
    """The number of logits, which can exceed the tokenizer's pieces."""
    fingerprint: str
    """The same for the same weights, wherever they are kept and in whichever type they run."""
    directions: tuple[tuple[str, str], ...] = ()
    """The only language pairs it was trained to translate, where that is known."""


def load_t5(model: str | os.PathLike[str], dtype: str) -> Checkpoint:
    files = ModelFiles(model)
    settings = read_json(files.find("config.json"))
    if settings.get("model_type") != "t5":
        raise ParaNetError(f"{files.name} is a {settings.get('model_type')!r} model; give a T5 or Flan-T5 checkpoint")
    tokenizer = _load_tokenizer(files)
    tensors = TensorReader(files)
    config = t5_config(settings, tied_head="lm_head.weight" not in tensors, dtype=dtype)
    if config.activation not in ACTIVATIONS:
        raise ParaNetError(f"{files.name} uses the activation {config.activation!r}, not one of {list(ACTIVATIONS)}")
    if tokenizer.size > config.vocab:
        raise ParaNetError(
            f"{files.name}: the tokenizer has {tokenizer.size} pieces but the model only {config.vocab}; "
            "use the tokenizer that was saved with these weights"
        )
    network = T5(config, tensors)
    if unused := sorted(tensors.unread - _SPARE_TENSORS):
        raise ParaNetError(
            f"{files.name} holds {unused[0]}, which config.json has no place for; "
            "use the config that was saved with these weights"
        )
    return Checkpoint(
        files.name, network, tokenizer, config.vocab, tensors.fingerprint()[:12], _directions(settings, config)
    )


def t5_config(settings: dict[str, Any], tied_head: bool, dtype: str) -> T5Config:
    """Missing keys have the defaults of `transformers`."""
    kind = settings.get("feed_forward_proj", "relu")
    layers = settings.get("num_layers", 6)
    return T5Config(
        vocab=settings.get("vocab_size", 32128),
        width=settings.get("d_model", 512),
        heads=settings.get("num_heads", 8),
        depth=settings.get("d_kv", 64),
        feed_forward=settings.get("d_ff", 2048),
        encoder_layers=layers,
        decoder_layers=settings.get("num_decoder_layers") or layers,
        activation="gelu_new" if kind == "gated-gelu" else kind.removeprefix("gated-"),
        gated=kind.startswith("gated-"),
        tied_head=tied_head,
        # transformers 5 saves every T5 as tied, and records the scaling under a key of its own.
        scale_outputs=settings.get("scale_decoder_outputs", settings.get("tie_word_embeddings", True)),
        position_buckets=settings.get("relative_attention_num_buckets", 32),
        max_distance=settings.get("relative_attention_max_distance", 128),
        epsilon=settings.get("layer_norm_epsilon", 1e-6),
        dtype=dtype,
    )


def _load_tokenizer(files: ModelFiles) -> Tokenizer:
    path = files.find("spiece.model", "tokenizer.json")
    description = read_json(path) if path.suffix == ".json" else None
    try:
        return Tokenizer(path.read_bytes()) if description is None else Tokenizer.from_json(description)
    except (RuntimeError, LookupError, TypeError, ValueError) as error:
        raise ParaNetError(f"{path} is not a T5 tokenizer ({first_line(error)}); restore the file") from error


def _directions(settings: dict[str, Any], config: T5Config) -> tuple[tuple[str, str], ...]:
    # Flan-T5, which is gated, inherited the original models' task list but translates far more.
    tasks = {} if config.gated else settings.get("task_specific_params") or {}
    pairs = (task.removeprefix("translation_").partition("_to_") for task in tasks)
    return tuple((source, target) for source, _, target in pairs if target)
