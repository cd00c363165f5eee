"""What a fitted scorer and a fitted reranker share: saving and loading their folder.

It holds a manifest in JSON, which names the translators that are needed, and arrays in skops' format. Nothing is
pickled. The commands check a folder before any model loads, so importing this does not import JAX.
"""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from jaxtyping import Float

from paranet_jax.checkpoints.files import ModelFiles
from paranet_jax.config import RELEASED, updated
from paranet_jax.errors import ParaNetError, first_line, require_count, require_path
from paranet_jax.learned.regression import Regressor
from paranet_jax.presets import CRITICS
from paranet_jax.remote import local, published
from paranet_jax.storage import digest, whole_folder, write_json

if TYPE_CHECKING:
    from paranet_jax.paranet import ParaNet

Folder = str | os.PathLike[str]

VERSION = 1
FEWEST_EXAMPLES = 4
_MOST_TREES = 100_000
_SHAPING = ("language", "languages", "pivots", "pivot_mass", "beam", "length_penalty", "candidates", "fluency_prompt")
"""The settings that shape the features, and so are fixed by the fitting."""
_ARRAYS = "model.skops"
_SHARED_KEYS = {"signature": str, "settings": dict, "models": dict, "features": list, "digest": str, "validation": dict}
_KEYS: dict[str, dict[str, Any]] = {
    "scorer": {"threshold": float | None},
    "reranker": {"candidates": int, "trust": float},
}


def check_forest(trees: int, seed: int) -> None:
    require_count("trees", trees, _MOST_TREES)
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise ParaNetError(f"seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}")


def check_folder(folder: Folder, overwrite: bool) -> None:
    path = local(require_path("The folder", folder))
    existing = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not os.fspath(folder) or not existing.is_dir() or not os.access(existing, os.W_OK):
        raise ParaNetError(f"Cannot save to {os.fspath(folder)!r}; name a folder that can be written")
    if (path / _ARRAYS).exists() and not overwrite:
        raise ParaNetError(f"{path} holds a fitted model; choose another folder, or replace it with --overwrite")


class Fitted:
    _kind: ClassVar[str]
    _other_kinds: ClassVar[tuple[type, ...]] = ()
    """The named tuples of arrays that it saves beside its regressor."""

    def __init__(self, net: "ParaNet", manifest: Mapping[str, Any], regressor: Regressor, *others: Any) -> None:
        self.net, self._manifest, self._regressor, self._others = net, manifest, regressor, others

    @classmethod
    def load(cls, folder: Folder, net: "ParaNet | None" = None, **options: Any) -> Self:
        """Open a saved one, with the translators that it was fitted with.

        These are loaded by name, with `options` such as `dtype` and `cache` as for `ParaNet.load`. Or they
        are taken from `net`. Either way, other weights are refused.
        """
        manifest = read_manifest(folder, cls._kind)
        parts = _read_parts(folder, manifest, cls._other_kinds)
        return cls(_net_for_manifest(folder, manifest, net, options), manifest, *parts)

    def save(self, folder: Folder, *, overwrite: bool = False) -> None:
        from skops.io import dumps

        check_folder(folder, overwrite)
        regressor = self._regressor
        others = {name: array for part in self._others for name, array in part._asdict().items()}
        arrays = dumps(regressor.arrays() | others, compression=8)
        manifest = {"version": VERSION, **self._manifest, "features": regressor.forest.names, "digest": digest(arrays)}
        with published(folder) as path:
            with whole_folder(path) as draft:
                (draft / _ARRAYS).write_bytes(arrays)
                write_json(draft / f"{self._kind}.json", manifest)
            for kind in _KEYS.keys() - {self._kind}:
                (path / f"{kind}.json").unlink(missing_ok=True)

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
            raise ParaNetError(f"This {self._kind} needs features that are unknown here; upgrade, or fit it again")
        return self._regressor.predict(table)


def manifest_of(net: "ParaNet", kind: str, union: bool, with_critic: bool = False) -> dict[str, Any]:
    from paranet_jax.similarity.measures import signature

    config = net.routes.config
    per_language = {code: asdict(route) for code, route in config.routes().items()}
    for direction in (direction for route in per_language.values() for direction in route.values()):
        direction["model"] = ModelFiles(direction["model"]).lasting_name
    settings = {key: value for key, value in asdict(config).items() if key in _SHAPING} | {"per_language": per_language}
    models, signed = _models(net, with_critic), signature(net.routes, kind, union)
    if with_critic:
        settings["critic"] = config.critic if config.critic in CRITICS else ModelFiles(config.critic).repository
        signed += f"|critic:{models['critic'][0]}"
    return {"signature": signed, "settings": settings, "models": models}


def _models(net: "ParaNet", with_critic: bool, spelling: int = 0) -> dict[str, list[str]]:
    """`spelling` chooses among each model's fingerprints."""
    from paranet_jax.similarity.critic import critic_of

    return ({"critic": [critic_of(net.routes).name]} if with_critic else {}) | {
        f"{direction} {code}": [translator.engine.fingerprints[spelling], translator.prompt]
        for direction, translators in (("to", net.routes.out), ("from", net.routes.back))
        for code, translator in translators.items()
    }


def _net_for_manifest(
    folder: Folder, manifest: Mapping[str, Any], net: "ParaNet | None", options: Mapping[str, Any]
) -> "ParaNet":
    """A given `net` lends its weights. The languages and the number of pivots are always those of the fitting."""
    from paranet_jax.paranet import ParaNet, require_paranet

    if fixed := [key for key in options if key in _SHAPING or net is not None]:
        raise ParaNetError(f"{fixed[0]} is set by {'the net' if net else folder}; leave it out")
    config = updated(RELEASED, manifest["settings"])
    if net is None:
        net = ParaNet.load(config, **options)
    elif missing := [code for code in config.routes() if code not in require_paranet(net).languages]:
        raise ParaNetError(f"{folder} needs the pivot language {missing[0]}; load the models with it")
    else:
        # A critic in a folder may have moved, so a folder that the net names is tried instead.
        found_here = config.critic in CRITICS or (net.routes.config.critic in CRITICS and local(config.critic).is_dir())
        critic = {"critic": config.critic} if found_here else {}
        net = net.varied(**{key: getattr(config, key) for key in _SHAPING}, **critic)
    current, former = (_models(net, "critic" in manifest["models"], spelling) for spelling in (0, -1))
    for name, found in current.items():
        if manifest["models"].get(name) not in (found, former[name]):
            other = name if name == "critic" else f"model or prompt {name}"
            raise ParaNetError(
                f"{folder} was fitted with another {other} ({manifest['signature']}); use those, or fit it again"
            )
    return net


def read_manifest(folder: Folder, kind: str) -> dict[str, Any]:
    path = local(require_path("The folder", folder)) / f"{kind}.json"
    if not path.is_file():
        command = "paranet fit" + " --reranker" * (kind == "reranker")
        problem = f"{path.parent} holds no {kind}" if path.parent.is_dir() else f"No such folder: {path.parent}"
        raise ParaNetError(f"{problem}; give one that `{command}` wrote")
    try:
        manifest = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError, RecursionError) as error:
        raise _damaged(path, first_line(error)) from error
    if isinstance(manifest.get("version"), int) and manifest["version"] > VERSION:
        raise ParaNetError(f"{path} is from a later paranet-jax; upgrade, or fit it again")
    for key, expected in ({"version": int} | _SHARED_KEYS | _KEYS[kind]).items():
        if not isinstance(manifest.get(key, ...), expected):
            raise _damaged(path, f"its {key} is missing or of the wrong type")
    return manifest


def _read_parts(folder: Folder, manifest: Mapping[str, Any], kinds: Sequence[Any]) -> list[Any]:
    """The regressor, and one of each of the other `kinds`."""
    from skops.io import loads

    path = local(folder) / _ARRAYS
    content = path.read_bytes() if path.is_file() else b""
    if digest(content) != manifest["digest"]:
        raise _damaged(path, "it is not the file that was saved")
    try:
        arrays = {key: np.asarray(array) for key, array in loads(content, trusted=[]).items()}
        regressor = Regressor.from_arrays(manifest["features"], arrays)
        others = [kind(*(arrays[key] for key in kind._fields)) for kind in kinds]
    except Exception as error:  # skops raises its own, zipfile's, JSON's and NumPy's errors.
        raise _damaged(path, first_line(error)) from error
    if not all(part.is_sound() for part in regressor) or not all(part.is_sound() for part in others):
        raise _damaged(path, "its arrays do not fit together")
    return [regressor, *others]


def _damaged(path: Path, cause: str) -> ParaNetError:
    return ParaNetError(f"{path} is damaged ({cause}); restore it, or fit it again")
