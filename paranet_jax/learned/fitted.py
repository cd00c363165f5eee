"""What a fitted scorer and a fitted reranker share."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from jaxtyping import Float

from paranet_jax.caches import digest
from paranet_jax.errors import ParaNetError, require_count
from paranet_jax.learned import saving
from paranet_jax.learned.needs import open_needed
from paranet_jax.learned.regression import Regressor
from paranet_jax.pivoting.paranet import ParaNet

FEWEST_EXAMPLES = 4
_MOST_TREES = 100_000


def check_forest(trees: int, seed: int) -> None:
    require_count("trees", trees, _MOST_TREES)
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise ParaNetError(f"seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}")


class Fitted:
    _kind: ClassVar[str]
    _other_kinds: ClassVar[tuple[type, ...]] = ()
    """What it saves beside its regressor."""

    def __init__(self, net: ParaNet, description: Mapping[str, Any], regressor: Regressor, *others: Any) -> None:
        self.net, self._description, self._regressor, self._others = net, description, regressor, others

    @classmethod
    def load(cls, folder: saving.Folder, net: ParaNet | None = None, **options: Any) -> Self:
        """Open a saved one, with the translators that it was fitted with.

        These are loaded by name, with `options` such as `dtype` and `cache` as for `ParaNet.load`. Or they
        are taken from `net`. Either way, other weights are refused.
        """
        description = saving.read_description(folder, cls._kind)
        parts = saving.read_parts(folder, description, cls._other_kinds)
        return cls(open_needed(folder, description, net, options), description, *parts)

    def save(self, folder: saving.Folder, *, overwrite: bool = False) -> None:
        saving.save(folder, overwrite, self._kind, self._description, self._regressor, *self._others)

    @property
    def validation(self) -> dict[str, float]:
        """Its cross-validated figures on the examples that it was fitted to."""
        return dict(self._description["validation"])

    @property
    def signature(self) -> str:
        """The models and settings that it was fitted with, and a digest of its trees."""
        return f"{self._description['signature']}|trees:{digest(self._regressor.forest.values.tobytes())[:12]}"

    def _predict(self, table: np.ndarray) -> Float[np.ndarray, "row"]:
        if not self._regressor.suits(table):
            raise ParaNetError(f"This {self._kind} needs features that are unknown here; upgrade, or fit it again")
        return self._regressor.predict(table)
