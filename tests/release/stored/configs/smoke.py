"""A minute's training on a toy corpus, made from a small grammar. The result is a ParaNet for such sentences."""

from pathlib import Path

from ml_collections import ConfigDict

import paranet_jax


def get_config() -> ConfigDict:
    config = paranet_jax.get_training_config()
    config.data.root = str(Path(__file__).resolve().with_suffix(""))
    for code in ("de", "fr"):
        config.data.train[code] = {"direction": f"{code}:en", "tsv": "train.tsv"}
        config.data.validation[code] = {"direction": f"{code}:en", "tsv": "dev.tsv"}
    config.data.update(directions="en:de,de:en,en:fr,fr:en", buckets=(14,))
    config.vocabulary.size = 500
    config.model.update(embedding=64, hidden=128, layers=1, heads=4)
    config.batch.sentences = 32
    config.optimiser.update(learning_rate=0.03, warmup=50)
    config.update(steps=1000, epochs=0, dtype="float32")
    config.validation.every = 250
    config.checkpoint.every = 100
    return config
