"""The folder that training exports: config.json, model.safetensors and the tokenizer's files."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from paranet_jax.card import Card
from paranet_jax.checkpoints.description import Description, read_tokenizer
from paranet_jax.checkpoints.files import ModelFiles
from paranet_jax.errors import ParaNetError, first_line
from paranet_jax.models.architectures import Network
from paranet_jax.text.marian_tokenizer import MarianTokenizer
from paranet_jax.text.prompts import Prompts
from paranet_jax.text.target_tokens import TargetTokens, target_languages

_WEIGHTS = "model.safetensors"


def describe_trained(files: ModelFiles, settings: dict[str, Any]) -> Description:
    card = Card.parse(settings, files.name)
    network = Network(card.architecture, card.sizes)
    try:
        network.config("float32")
    except (KeyError, TypeError) as error:
        raise ParaNetError(
            f"config.json of {files.name} describes no known network ({first_line(error)}); restore the file"
        ) from error
    tokenizer = read_tokenizer(files)
    if isinstance(tokenizer, MarianTokenizer):
        targets = target_languages(tokenizer.source.vocabulary())
        return Description(network, tokenizer, TargetTokens(card.prompts, targets=targets))
    return Description(network, tokenizer, Prompts(card.prompts, general=card.pretrained))


def card_of(model: Description) -> Card:
    return Card(*model.network, dict(model.prompts.own), model.prompts.general)


def export(folder: Path, model: Description, weights: Mapping[str, np.ndarray]) -> None:
    """The folder is whole at every moment. If it exists, it must hold this model with other weights."""
    draft = folder.with_name(f"{folder.name}.partial")
    draft.mkdir(exist_ok=True)
    try:
        for name, content in (
            ("config.json", card_of(model).as_json().encode()),
            *model.tokenizer.files().items(),
            (_WEIGHTS, save(dict(weights))),
        ):
            with (draft / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        if folder.exists():
            (draft / _WEIGHTS).replace(folder / _WEIGHTS)
        else:
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
