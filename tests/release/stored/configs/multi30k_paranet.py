"""One tagged Transformer between English and French, German and Czech captions, for a CPU. It loads as a ParaNet.

Set data.root to the folder data/task1/raw of https://github.com/multi30k/dataset.
"""

from ml_collections import ConfigDict

import paranet_jax


def get_config() -> ConfigDict:
    config = paranet_jax.get_training_config()
    config.data.root = "multi30k"
    for code in ("fr", "de", "cs"):
        for corpora, name in ((config.data.train, "train"), (config.data.validation, "val")):
            corpora[code] = {"direction": f"{code}:en", "source": f"{name}.{code}.gz", "target": f"{name}.en.gz"}
    config.data.directions = "en:fr,fr:en,en:de,de:en,en:cs,cs:en"
    config.data.buckets = (12, 15, 18, 23, 32, 64)
    config.vocabulary.update(size=6000, coverage=1.0)
    config.batch.tokens = 1536
    config.model.update(embedding=256, hidden=512, layers=2, heads=4, dropout=0.0)
    config.optimiser.update(learning_rate=0.02, warmup=200)
    config.epochs = 1.5
    config.validation.update(every=1000, sentences=200)
    config.checkpoint.every = 200
    return config
