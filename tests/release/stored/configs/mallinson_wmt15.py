"""The translators of Mallinson et al. 2017, at full size: a run for each of six directions.

    python train.py --config configs/mallinson_wmt15.py:en-cs --workdir runs/en-cs

Every run learns its vocabulary from all three corpora, so all six get the same one.
"""

from ml_collections import ConfigDict

import paranet_jax

DIRECTIONS = ("fr-en", "en-fr", "de-en", "en-de", "cs-en", "en-cs")


def get_config(direction: str = "fr-en") -> ConfigDict:
    if direction not in DIRECTIONS:
        raise paranet_jax.ParaNetError(f"Unknown direction {direction!r}; choose from {', '.join(DIRECTIONS)}")
    config = paranet_jax.get_training_config("gru")
    for code in ("fr", "de", "cs"):
        corpus = {"direction": f"{code}:en", "tfds": f"wmt15_translate/{code}-en"}
        config.data.train[code] = config.data.validation[code] = corpus
    config.data.directions = direction.replace("-", ":")
    # The paper adds back-translated news for German and into Czech. Give this entry its source and target files.
    config.data.train.back_translated = {"direction": config.data.directions, "one_way": True}
    config.data.buckets = (16, 24, 32, 48, 64, 96)
    config.vocabulary.size = 64_000
    # The paper gives a time, 7.5 days on one GPU, and no number of steps.
    config.update(steps=600_000, epochs=0, log_every=100)
    config.validation.update(every=10_000, patience=10)
    config.checkpoint.every = 5000
    return config
