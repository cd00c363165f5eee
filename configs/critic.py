"""Rebuilds a critic that ships in the package: `critic.py:small`, `:base` or `:large`. See critic/README.md."""

from pathlib import Path

from ml_collections import ConfigDict

import paranet_jax


def get_config(size: str = "base") -> ConfigDict:
    config = paranet_jax.get_training_config("critic")
    config.model.init = f"cross-encoder/nli-deberta-v3-{'xsmall' if size == 'small' else size}"
    # So that two CPU cores can train it, the large model has an adapter only on its upper half, and reads less.
    config.adapter.first_layer, config.epochs = {"small": (0, 1.0), "base": (0, 1.0), "large": (12, 0.6)}[size]
    config.data.root = str(Path(__file__).resolve().with_suffix(""))
    config.data.train.outputs = {"marks": "outputs.train.tsv", "one_way": True}
    config.data.train.written = {"marks": "minimal-pairs.tsv"}
    config.data.validation.outputs = {"marks": "outputs.dev.tsv", "one_way": True}
    config.checkpoint.every = 100
    return config
