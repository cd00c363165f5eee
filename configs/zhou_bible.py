"""The translator of Zhou et al. 2019, at full size: French to English verses.

Set data.root to a folder with train.tsv and dev.tsv, in which each line is French, a tab, and English.
"""

from ml_collections import ConfigDict

import paranet_jax


def get_config() -> ConfigDict:
    config = paranet_jax.get_training_config("lstm")
    config.data.root = "bible"
    config.data.train.bible = {"direction": "fr:en", "tsv": "train.tsv"}
    config.data.validation.bible = {"direction": "fr:en", "tsv": "dev.tsv"}
    config.vocabulary.size = 16_000
    return config
