"""Safetensors weights, in one file or in shards."""

import hashlib
from pathlib import Path

import jax
import numpy as np
from safetensors import SafetensorError, safe_open

from paranet_jax.checkpoints.files import ModelFiles, read_json
from paranet_jax.errors import ParaNetError

_SAMPLES = 1021


class TensorReader:
    """Reads one tensor at a time, so that a model never exists in memory in both types."""

    def __init__(self, files: ModelFiles) -> None:
        self._model = files.name
        paths = [files.find("model.safetensors", "model.safetensors.index.json")]
        if paths[0].suffix == ".json":
            paths = [files.find(name) for name in sorted(set(read_json(paths[0]).get("weight_map", {}).values()))]
        self._paths = {name: path for path in paths for name in _names(path)}
        self.unread = set(self._paths)
        self._samples: dict[str, bytes] = {}

    def fingerprint(self) -> str:
        """Of the tensors that were read. It samples each, because training changes nearly every weight."""
        return hashlib.sha256(b"".join(sample for _, sample in sorted(self._samples.items()))).hexdigest()

    def __contains__(self, name: str) -> bool:
        return name in self._paths

    def __call__(self, name: str, *shape: int) -> jax.Array:
        if name not in self:
            raise ParaNetError(f"{self._model} lacks the tensor {name}; give a complete checkpoint")
        # Opened anew each time: pages of a file that stays mapped count toward the process's memory.
        with safe_open(self._paths[name], framework="numpy") as file:
            tensor: np.ndarray = file.get_tensor(name)
        if tensor.shape != shape:
            raise ParaNetError(
                f"{self._model}: {name} has shape {tensor.shape}, but config.json implies {shape}; "
                "use the config that was saved with these weights"
            )
        self.unread.discard(name)
        self._samples[name] = tensor.ravel()[:: 1 + tensor.size // _SAMPLES].tobytes()
        return jax.device_put(tensor)


def _names(path: Path) -> list[str]:
    try:
        with safe_open(path, framework="numpy") as file:
            return list(file.keys())
    except SafetensorError as error:
        raise ParaNetError(f"{path} is damaged ({error}); delete it and fetch it again") from error
