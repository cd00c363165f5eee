"""A Transformer of the usual base size, from scratch, on train.tsv and dev.tsv in data.root. For an accelerator."""

from ml_collections import ConfigDict

import paranet_jax


def get_config() -> ConfigDict:
    config = paranet_jax.get_training_config("transformer")
    config.data.train.main = {"direction": "en:fr", "tsv": "train.tsv"}
    config.data.validation.main = {"direction": "en:fr", "tsv": "dev.tsv"}
    config.batch.tokens = 16_384
    config.validation.patience = 5
    return config
