"""How a batch and the weights are spread over all devices of all hosts."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from paranet_jax.runtime.devices import choose_dtype, kind_of, make_mesh, spare_cores
from paranet_jax.training.batches import Batch, Share

_AXIS = "data"


class DeviceLayout:
    """Sentences are always divided. With `sharded`, so are the weights, gradients and optimiser state."""

    def __init__(self, sharded: bool) -> None:
        devices = sorted(jax.devices(), key=lambda device: (device.process_index, device.id))
        self.mesh, self._sharded = Mesh(np.array(devices), (_AXIS,)), sharded
        self.on_cpu = kind_of(self.mesh).platform == "cpu"
        self.share = Share(len(devices), jax.process_count(), jax.process_index(), spare_cores(self.mesh))
        self.whole = NamedSharding(self.mesh, PartitionSpec())
        self.rows = NamedSharding(self.mesh, PartitionSpec(None, _AXIS))

    def of(self, tree: Any) -> Any:
        """The sharding of each array of the training state."""
        return jax.tree.map(self._sharding, tree)

    def _sharding(self, array: Any) -> NamedSharding:
        axes = [axis for axis, size in enumerate(array.shape) if size % self.mesh.size == 0]
        if not self._sharded or not axes:
            return self.whole
        return NamedSharding(self.mesh, PartitionSpec(*[None] * axes[0], _AXIS))

    def place(self, tree: Any) -> Any:
        """From a copy that every host has."""
        return jax.tree.map(
            lambda leaf: jax.make_array_from_callback(leaf.shape, self._sharding(leaf), leaf.__getitem__), tree
        )

    def place_batch(self, batch: Batch) -> Batch:
        return Batch(*(jax.make_array_from_process_local_data(self.rows, array) for array in batch))


def to_host(weights: dict[str, jax.Array]) -> dict[str, np.ndarray]:
    """Every host must call this. They are copies, because the next step overwrites the originals."""
    return {name: np.array(multihost_utils.process_allgather(array, tiled=True)) for name, array in weights.items()}


def product_type(dtype: str) -> str:
    """The type of matrix products that the `dtype` setting means on this device."""
    if dtype != "auto":
        return dtype
    if kind_of(mesh := make_mesh()).platform != "cpu":
        return choose_dtype(dtype, mesh)
    description = Path("/proc/cpuinfo")
    return "bfloat16" if description.exists() and "bf16" in description.read_text() else "float32"
