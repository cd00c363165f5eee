"""Rebuilds a rewriter that ships in the package: `rewriter.py` or `rewriter.py:small`. See rewriter/README.md."""

from pathlib import Path

from ml_collections import ConfigDict

import paranet_jax


def get_config(size: str = "base") -> ConfigDict:
    config = paranet_jax.get_training_config("adapter")
    config.model.init = f"google/flan-t5-{size}"
    config.data.root = str(Path(__file__).resolve().with_suffix(""))
    for depth in ("light", "deep"):
        config.data.train[depth] = {"direction": f"en:en-{depth}", "tsv": "train.tsv"}
        config.data.validation[depth] = {"direction": f"en:en-{depth}", "tsv": "dev.tsv"}
    config.data.buckets = (14, 18, 24, 32, 56, 112)
    config.validation.update(every=250, sentences=0)
    config.checkpoint.every = 100
    return config
