"""One language with an inbound model of its own. The inbound models must share a vocabulary."""

from ml_collections import ConfigDict

import paranet_jax


def get_config() -> ConfigDict:
    config = paranet_jax.get_config()
    config.per_language.ro = ConfigDict({"inbound": {"model": "google/flan-t5-small"}})
    return config
