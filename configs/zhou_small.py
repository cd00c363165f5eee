"""The arms of Zhou et al. 2019 with a small Transformer and one budget of steps, for a New Testament on a CPU.

Set data.root to the folder that `paranet corpus prepare` wrote. `zhou_small.py:vmix-6` is Vmix with 6 versions.
"""

from ml_collections import ConfigDict

import paranet_jax


def get_config(arm: str = "vmix-6") -> ConfigDict:
    config = paranet_jax.get_training_config()
    name, _, versions = arm.partition("-")
    config.data.root = "bible"
    config.arm.update(name=name, versions=int(versions or 0), source="fr-segond", target="en-kjv")
    config.arm.update(focus=0.2, closeness=2.0)
    config.data.buckets = (24, 32, 41, 53, 72)
    config.vocabulary.update(size=3000, coverage=1.0)
    config.batch.tokens = 1536
    config.model.update(embedding=128, hidden=384, layers=2, heads=4, dropout=0.1)
    config.optimiser.update(learning_rate=0.03, warmup=200)
    config.update(epochs=0.0, steps=20_000)
    config.validation.update(every=1000, sentences=400, metric="bleu")
    config.checkpoint.every = 1000
    return config
