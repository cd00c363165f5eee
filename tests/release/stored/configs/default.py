"""The default preset: t5-small out and flan-t5-base back, through French, German and Romanian."""

from ml_collections import ConfigDict

import paranet_jax


def get_config() -> ConfigDict:
    return paranet_jax.get_config("default")
