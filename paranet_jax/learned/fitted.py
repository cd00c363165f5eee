"""What a fitted scorer and a fitted reranker share, and their manifest of the translators that they need."""

from collections.abc import Mapping
from dataclasses import asdict
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from jaxtyping import Float

from paranet_jax.config import RELEASED, updated
from paranet_jax.errors import ParaNetError, require_count
from paranet_jax.learned import saving
from paranet_jax.learned.regression import Regressor
from paranet_jax.learned.saving import Folder
from paranet_jax.paranet import ParaNet, require_paranet
from paranet_jax.pivoting.routes import Routes
from paranet_jax.similarity.measures import signature
from paranet_jax.storage import digest

FEWEST_EXAMPLES = 4
_MOST_TREES = 100_000
_SHAPING = ("language", "languages", "pivots", "pivot_mass", "beam", "length_penalty", "candidates", "fluency_prompt")


def check_forest(trees: int, seed: int) -> None:
    require_count("trees", trees, _MOST_TREES)
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise ParaNetError(f"seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}")


class Fitted:
    _kind: ClassVar[str]
    _other_kinds: ClassVar[tuple[type, ...]] = ()
    """What it saves beside its regressor."""

    def __init__(self, net: ParaNet, manifest: Mapping[str, Any], regressor: Regressor, *others: Any) -> None:
        self.net, self._manifest, self._regressor, self._others = net, manifest, regressor, others

    @classmethod
    def load(cls, folder: saving.Folder, net: ParaNet | None = None, **options: Any) -> Self:
        """Open a saved one, with the translators that it was fitted with.

        These are loaded by name, with `options` such as `dtype` and `cache` as for `ParaNet.load`. Or they
        are taken from `net`. Either way, other weights are refused.
        """
        manifest = saving.read_manifest(folder, cls._kind)
        parts = saving.read_parts(folder, manifest, cls._other_kinds)
        return cls(net_for_manifest(folder, manifest, net, options), manifest, *parts)

    def save(self, folder: saving.Folder, *, overwrite: bool = False) -> None:
        saving.save(folder, overwrite, self._kind, self._manifest, self._regressor, *self._others)

    @property
    def validation(self) -> dict[str, float]:
        """Its cross-validated figures on the examples that it was fitted to."""
        return dict(self._manifest["validation"])

    @property
    def signature(self) -> str:
        """The models and settings that it was fitted with, and a digest of its trees."""
        return f"{self._manifest['signature']}|trees:{digest(self._regressor.forest.values.tobytes())[:12]}"

    def _predict(self, table: np.ndarray) -> Float[np.ndarray, "row"]:
        if not self._regressor.suits(table):
            raise ParaNetError(f"This {self._kind} manifest features that are unknown here; upgrade, or fit it again")
        return self._regressor.predict(table)


def manifest_of(net: ParaNet, kind: str, union: bool) -> dict[str, Any]:
    routes = net.routes
    per_language = {code: asdict(route) for code, route in routes.config.routes().items()}
    for direction in (own for route in per_language.values() for own in route.values()):
        if (folder := Path(direction["model"]).expanduser()).is_dir():
            direction["model"] = str(folder.absolute())
    settings = {key: own for key, own in asdict(routes.config).items() if key in _SHAPING} | {
        "per_language": per_language
    }
    return {"signature": signature(routes, kind, union), "settings": settings, "models": _models(routes)}


def _models(routes: Routes) -> dict[str, list[str]]:
    return {
        f"{way} {code}": [translator.engine.fingerprint, translator.prompt]
        for way, translators in (("to", routes.out), ("from", routes.back))
        for code, translator in translators.items()
    }


def net_for_manifest(
    folder: Folder, manifest: Mapping[str, Any], net: ParaNet | None, options: Mapping[str, Any]
) -> ParaNet:
    """A given `net` lends its weights. The languages and the number of pivots are always those of the fitting."""
    if fixed := [key for key in options if key in _SHAPING or net is not None]:
        raise ParaNetError(f"{fixed[0]} is set by {'the net' if net else folder}; leave it out")
    config = updated(RELEASED, manifest["settings"])
    if net is None:
        net = ParaNet.load(config, **options)
    elif missing := [code for code in config.routes() if code not in require_paranet(net).languages]:
        raise ParaNetError(f"{folder} manifest the pivot language {missing[0]}; load the models with it")
    else:
        net = net.varied(**{key: getattr(config, key) for key in _SHAPING})
    for name, found in _models(net.routes).items():
        if found != manifest["models"].get(name):
            raise ParaNetError(
                f"{folder} was fitted with another model or prompt {name} ({manifest['signature']}); "
                "use those, or fit it again"
            )
    return net
