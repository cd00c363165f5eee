"""The translator and the arms of Zhou et al. 2019, at full size. `zhou_bible.py:vmix-11` is Vmix with 11 versions.

Set data.root to the folder that `paranet corpus prepare` wrote.
"""

from ml_collections import ConfigDict

import paranet_jax


def get_config(arm: str = "vmix") -> ConfigDict:
    config = paranet_jax.get_training_config("lstm")
    name, _, versions = arm.partition("-")
    config.data.root = "bible"
    config.arm.update(name=name, versions=int(versions or 0), source="fr-segond", target="en-kjv")
    config.vocabulary.size = 16_000
    return config
