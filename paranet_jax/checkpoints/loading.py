"""Opening a checkpoint of any kind."""

import os
from dataclasses import dataclass, field

from paranet_jax.card import MODEL_TYPE
from paranet_jax.checkpoints.description import Description
from paranet_jax.checkpoints.files import ModelFiles, read_json
from paranet_jax.checkpoints.t5 import describe_t5
from paranet_jax.checkpoints.tensors import TensorReader
from paranet_jax.checkpoints.trained import describe_trained
from paranet_jax.errors import ParaNetError
from paranet_jax.models.protocol import Model
from paranet_jax.text.prompts import Prompts, fill_prompt
from paranet_jax.text.tokenizer import Tokenizer

_READERS = {"t5": describe_t5, MODEL_TYPE: describe_trained}


@dataclass(frozen=True)
class Checkpoint:
    name: str
    model: Model
    tokenizer: Tokenizer
    vocab: int
    """The number of logits, which can exceed the tokenizer's pieces."""
    fingerprint: str
    """The same for the same weights, wherever they are kept and in whichever type they run."""
    prompts: Prompts = field(default_factory=Prompts)


def describe(files: ModelFiles) -> Description:
    settings = read_json(files.find("config.json"))
    if (kind := str(settings.get("model_type"))) not in _READERS:
        raise ParaNetError(
            f"{files.name} is a {kind!r} model; give a T5 or Flan-T5 checkpoint, or a folder from `paranet train`"
        )
    found = _READERS[kind](files, settings)
    if found.tokenizer.size > (vocab := found.network.sizes["vocab"]):
        raise ParaNetError(
            f"{files.name}: the tokenizer has {found.tokenizer.size} pieces but the model only {vocab}; "
            "use the tokenizer that was saved with these weights"
        )
    return found


def load_checkpoint(model: str | os.PathLike[str], dtype: str) -> Checkpoint:
    files = ModelFiles(model)
    found, tensors = describe(files), TensorReader(files)
    network = found.network.build(tensors, dtype)
    if unused := sorted(tensors.unread - found.spare_tensors):
        raise ParaNetError(
            f"{files.name} holds {unused[0]}, which config.json has no place for; "
            "use the config that was saved with these weights"
        )
    vocab = found.network.sizes["vocab"]
    return Checkpoint(files.name, network, found.tokenizer, vocab, tensors.fingerprint()[:12], found.prompts)


def check_direction(model: str | os.PathLike[str], template: str, source: str, target: str) -> None:
    """A mistyped language fails before any weights are downloaded."""
    try:
        fill_prompt(template, source, target)
    except ParaNetError as unknown:
        # A model that was trained here has language codes of its own.
        try:
            trained = read_json(ModelFiles(model).find("config.json")).get("model_type") == MODEL_TYPE
        except ParaNetError:
            trained = False
        if not trained:
            raise unknown from None
