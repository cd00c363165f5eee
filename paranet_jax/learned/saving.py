"""The folder of a fitted model: a manifest in JSON, and its arrays in skops' format. Nothing is pickled."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from paranet_jax.errors import ParaNetError, first_line
from paranet_jax.learned.regression import Regressor
from paranet_jax.storage import digest, whole_folder, write_json

VERSION = 1
Folder = str | os.PathLike[str]

_ARRAYS = "model.skops"
_SHARED_KEYS = {"signature": str, "settings": dict, "models": dict, "features": list, "digest": str, "validation": dict}
_KEYS: dict[str, dict[str, Any]] = {
    "scorer": {"threshold": float | None},
    "reranker": {"candidates": int, "trust": float},
}


def check_folder(folder: Folder, overwrite: bool) -> None:
    path = Path(folder).expanduser()
    existing = next(own for own in (path, *path.absolute().parents) if own.exists())
    if not os.fspath(folder) or not existing.is_dir() or not os.access(existing, os.W_OK):
        raise ParaNetError(f"Cannot save to {os.fspath(folder)!r}; name a folder that can be written")
    if (path / _ARRAYS).exists() and not overwrite:
        raise ParaNetError(f"{path} holds a fitted model; choose another folder, or replace it with --overwrite")


def save(
    folder: Folder, overwrite: bool, kind: str, manifest: Mapping[str, Any], regressor: Regressor, *others: Any
) -> None:
    """`others` are named tuples of arrays."""
    from skops.io import dumps

    check_folder(folder, overwrite)
    path = Path(folder).expanduser()
    arrays = dumps(regressor.arrays() | {k: own for part in others for k, own in part._asdict().items()}, compression=8)
    whole = {"version": VERSION, **manifest, "features": regressor.forest.names, "digest": digest(arrays)}
    with whole_folder(path) as draft:
        (draft / _ARRAYS).write_bytes(arrays)
        write_json(draft / f"{kind}.json", whole)
    for other in _KEYS.keys() - {kind}:
        (path / f"{other}.json").unlink(missing_ok=True)


def read_manifest(folder: Folder, kind: str) -> dict[str, Any]:
    path = Path(folder).expanduser() / f"{kind}.json"
    if not path.is_file():
        command = "paranet fit" + " --reranker" * (kind == "reranker")
        problem = f"{path.parent} holds no {kind}" if path.parent.is_dir() else f"No such folder: {path.parent}"
        raise ParaNetError(f"{problem}; give one that `{command}` wrote")
    try:
        manifest = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise _damaged(path, first_line(error)) from error
    if isinstance(manifest.get("version"), int) and manifest["version"] > VERSION:
        raise ParaNetError(f"{path} is from a later paranet-jax; upgrade, or fit it again")
    for key, expected in ({"version": int} | _SHARED_KEYS | _KEYS[kind]).items():
        if not isinstance(manifest.get(key, ...), expected):
            raise _damaged(path, f"its {key} is missing or of the wrong type")
    return manifest


def read_parts(folder: Folder, manifest: Mapping[str, Any], kinds: Sequence[Any]) -> list[Any]:
    """The regressor, and one of each of the other `kinds`."""
    from skops.io import loads

    path = Path(folder).expanduser() / _ARRAYS
    content = path.read_bytes() if path.is_file() else b""
    if digest(content) != manifest["digest"]:
        raise _damaged(path, "it is not the file that was saved")
    try:
        arrays = {key: np.asarray(own) for key, own in loads(content, trusted=[]).items()}
        regressor = Regressor.from_arrays(manifest["features"], arrays)
        others = [kind(*(arrays[key] for key in kind._fields)) for kind in kinds]
    except Exception as error:  # skops raises its own, zipfile's, JSON's and NumPy's errors.
        raise _damaged(path, first_line(error)) from error
    if not all(part.is_sound() for part in regressor) or not all(part.is_sound() for part in others):
        raise _damaged(path, "its arrays do not fit together")
    return [regressor, *others]


def _damaged(path: Path, cause: str) -> ParaNetError:
    return ParaNetError(f"{path} is damaged ({cause}); restore it, or fit it again")
