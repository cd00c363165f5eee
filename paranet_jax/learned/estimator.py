"""The pair features, for scikit-learn."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.lib.recfunctions import structured_to_unstructured
from sklearn.base import BaseEstimator, TransformerMixin

from paranet_jax.errors import ParaNetError
from paranet_jax.learned.features import feature_table
from paranet_jax.learned.regression import named
from paranet_jax.paranet import ParaNet, require_paranet
from paranet_jax.similarity.pairs import checked_pairs

_ANY_PAIR = [("a", "the")]


class PairFeatures(TransformerMixin, BaseEstimator):
    """Turns pairs of texts (a list of pairs, or a table of two columns) into rows of numbers. It learns nothing."""

    def __init__(self, net: ParaNet, progress: bool = True) -> None:
        self.net, self.progress = net, progress

    def fit(self, X: Any, y: Any = None) -> "PairFeatures":
        return self

    def transform(self, X: Any) -> Float[np.ndarray, "pair feature"]:
        net, texts = require_paranet(self.net), np.asarray(list(X) if isinstance(X, Iterator) else X, object)
        if not texts.size:
            return np.zeros((0, len(self.get_feature_names_out())))
        if texts.shape[1:] != (2,):
            raise ParaNetError(f"Expected pairs of texts, not an array of shape {texts.shape}; give two columns")
        table = feature_table(net.routes, checked_pairs(net.fits, *texts.T), self.progress)
        return structured_to_unstructured(table[named(table)], float, copy=True)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array(named(feature_table(require_paranet(self.net).routes, _ANY_PAIR, False)), object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.string = False, True
        return tags
