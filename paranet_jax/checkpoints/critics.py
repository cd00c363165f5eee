"""A critic's folder: an adapter for a DeBERTa-v3 classifier, heads in place of its own, and a calibration."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from paranet_jax.checkpoints.adapters import Adapter, export_adapter, read_adapter
from paranet_jax.checkpoints.files import ModelFiles
from paranet_jax.errors import ParaNetError, first_line, require_version
from paranet_jax.storage import digest, read_json, write_json

HEADS = ("same", "gist", "grammar", "deep")
"""Each is the log-odds of some marks of the rubric: S; S or M; G; and 2."""
HEAD_WEIGHTS, CALIBRATION = "heads.safetensors", "calibration.json"
FORMAT_VERSION = 1

Regression = Mapping[str, float]
"""A logistic one: a weight for each signal, and an `intercept`."""
Calibration = Mapping[str, Regression]
UNCALIBRATED: Calibration = {
    "meaning": {"same": 1.0},
    "grammar": {"grammar": 1.0},
    "deep": {"deep": 1.0},
}


@dataclass(frozen=True)
class CriticWeights:
    adapter: Adapter
    weight: Float[np.ndarray, "head width"]
    bias: Float[np.ndarray, "head"]

    @property
    def first_layer(self) -> int:
        """The lowest that has an adapter."""
        return min(int(number) for name in self.adapter.tensors for number in name.split(".") if number.isdigit())

    @cached_property
    def digest(self) -> str:
        return digest(self.adapter.digest.encode() + self.weight.tobytes() + self.bias.tobytes())[:12]


def read_critic(folder: str | os.PathLike[str]) -> CriticWeights:
    if (path := ModelFiles(folder).find_optional(HEAD_WEIGHTS)) is None:
        raise ParaNetError(f"{folder} has no {HEAD_WEIGHTS}, so it is no critic; give a folder from `paranet critic`")
    try:
        weight, bias = (load_file(path)[name].astype(np.float32) for name in ("weight", "bias"))
        if not weight.shape[:-1] == bias.shape == (len(HEADS),) or not np.isfinite([*weight.flat, *bias]).all():
            raise ValueError(f"it does not hold {len(HEADS)} heads")
    except (SafetensorError, LookupError, ValueError) as error:
        raise ParaNetError(f"{path} is cut short or damaged ({first_line(error)}); copy or train it again") from error
    return CriticWeights(read_adapter(folder), weight, bias)


def export_critic(folder: Path, critic: CriticWeights) -> None:
    heads = save({"weight": critic.weight, "bias": critic.bias})
    export_adapter(folder, critic.adapter, None, {HEAD_WEIGHTS: heads})


def read_calibration(folder: str | os.PathLike[str], signals: set[str]) -> Calibration:
    """A critic that has none is taken at its word. `signals` are those that can be computed."""
    if (path := ModelFiles(folder).find_optional(CALIBRATION)) is None:
        return UNCALIBRATED
    content = read_json(path)
    require_version(path, content.get("format_version"), FORMAT_VERSION)
    for name in UNCALIBRATED:
        if not _is_regression(content.get(name), signals):
            raise ParaNetError(f"{path} is damaged at {name}; restore the file, or run `paranet critic` again")
    return {name: content[name] for name in UNCALIBRATED}


def _is_regression(weights: Any, signals: set[str]) -> bool:
    return (
        isinstance(weights, dict)
        and weights.keys() <= {*signals, "intercept"}
        and all(isinstance(weight, float | int) and math.isfinite(weight) for weight in weights.values())
    )


def write_calibration(folder: Path, calibration: Calibration) -> None:
    write_json(folder / CALIBRATION, {"format_version": FORMAT_VERSION, **calibration})
