"""A smaller download (550 MB) for trying things out. Its paraphrases are clearly worse."""

from ml_collections import ConfigDict

import paranet_jax


def get_config() -> ConfigDict:
    config = paranet_jax.get_config()
    config.inbound.model = "google/flan-t5-small"
    return config
