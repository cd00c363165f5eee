"""For decoding: the six runs of mallinson_wmt15.py, in runs/fr-en and so on, as one ParaNet."""

from ml_collections import ConfigDict

import paranet_jax


def get_config() -> ConfigDict:
    config = paranet_jax.get_config()
    config.languages = "fr,de,cs"
    config.fluency_prompt = ""
    for code in config.languages.split(","):
        models = {"outbound": {"model": f"runs/en-{code}/model"}, "inbound": {"model": f"runs/{code}-en/model"}}
        config.per_language[code] = models
    return config
