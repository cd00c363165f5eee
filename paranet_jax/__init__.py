"""Paraphrasing and paraphrase scoring by multi-pivot translation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from paranet_jax.config import get_config
from paranet_jax.errors import ParaNetError
from paranet_jax.job import Sampling
from paranet_jax.training.settings import get_training_config

if TYPE_CHECKING:
    from paranet_jax.learned.reranker import Reranker
    from paranet_jax.learned.scorer import Scorer
    from paranet_jax.learned.transformer import PairFeatures
    from paranet_jax.lexicon.parastat import ParaStat
    from paranet_jax.pivoting.paranet import ParaNet
    from paranet_jax.translation.translator import Translator

__all__ = [
    "PairFeatures",
    "ParaNet",
    "ParaNetError",
    "ParaStat",
    "Reranker",
    "Sampling",
    "Scorer",
    "Translator",
    "get_config",
    "get_training_config",
]

# Imported on first use, so that `paranet --help` does not wait for JAX.
_LAZY = {
    "PairFeatures": "paranet_jax.learned.transformer",
    "ParaNet": "paranet_jax.pivoting.paranet",
    "ParaStat": "paranet_jax.lexicon.parastat",
    "Reranker": "paranet_jax.learned.reranker",
    "Scorer": "paranet_jax.learned.scorer",
    "Translator": "paranet_jax.translation.translator",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
