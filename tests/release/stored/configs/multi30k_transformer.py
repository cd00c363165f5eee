"""German to English captions with a small Transformer, for a CPU.

Set data.root to the folder data/task1/raw of https://github.com/multi30k/dataset.
"""

from ml_collections import ConfigDict

import paranet_jax


def get_config() -> ConfigDict:
    config = paranet_jax.get_training_config()
    config.data.root = "multi30k"
    config.data.train.de = {"direction": "de:en", "source": "train.de.gz", "target": "train.en.gz"}
    config.data.validation.de = {"direction": "de:en", "source": "val.de.gz", "target": "val.en.gz"}
    config.data.buckets = (12, 15, 18, 23, 32, 64)
    config.vocabulary.update(size=6000, coverage=1.0)
    config.batch.tokens = 1536
    config.model.update(embedding=256, hidden=512, layers=3, heads=4, dropout=0.1)
    config.optimiser.update(learning_rate=0.02, warmup=200)
    config.epochs = 4
    config.checkpoint.every = 200
    return config
