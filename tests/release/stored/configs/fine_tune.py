"""Fine-tunes t5-small on train.tsv and dev.tsv in data.root, in which each line is English, a tab, and French."""

from ml_collections import ConfigDict

import paranet_jax


def get_config() -> ConfigDict:
    config = paranet_jax.get_training_config()
    config.data.train.main = {"direction": "en:fr", "tsv": "train.tsv"}
    config.data.validation.main = {"direction": "en:fr", "tsv": "dev.tsv"}
    config.data.buckets = (32, 64, 128)
    config.model.init = "google-t5/t5-small"
    config.batch.tokens = 1024
    config.optimiser.update(learning_rate=0.002, warmup=10)
    config.epochs = 3
    config.checkpoint.every = 200
    return config
