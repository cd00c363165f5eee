"""Where models run: the mesh, the number type, the batch budget and the compilation cache."""

import os
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jax
import numpy as np
import platformdirs
from flax import nnx
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from paranet_jax.config import DTYPES
from paranet_jax.errors import ParaNetError
from paranet_jax.models.protocol import Model

PlacedModel = Callable[[], Model]
"""A pytree of weights that becomes the model when called. Cheaper to pass to `jit` than a module."""

_ROWS = PartitionSpec("sentences")
_CPU_BATCH_TOKENS = 32_768
_ACCELERATOR_BATCH_TOKENS = 524_288


@dataclass(frozen=True)
class Hardware:
    mesh: Mesh
    batch_tokens: int
    """How many tokens × pivots × beams one device works on at a time."""

    @property
    def streams(self) -> int:
        """Much of a step does not spread over a CPU's cores, so a CPU runs two batches at once."""
        return 2 if self.mesh.size == 1 and jax.default_backend() == "cpu" else 1

    @property
    def stream_tokens(self) -> int:
        return self.batch_tokens // self.streams

    def window(self, rows_per_line: int) -> int:
        """How many lines to sort and work through at a time: enough to refill every slot many times."""
        return self.mesh.size * max(16, min(self.batch_tokens // (4 * rows_per_line), 65_536))


def make_mesh(devices: Sequence[jax.Device] | None = None) -> Mesh:
    """Sentences are divided between this host's devices, and each device holds all weights."""
    return Mesh(np.array(jax.local_devices() if devices is None else devices), ("sentences",))


def choose_dtype(dtype: str) -> str:
    if dtype not in DTYPES:
        raise ParaNetError(f"Unknown dtype {dtype!r}; choose from {', '.join(DTYPES)}")
    if jax.default_backend() != "cpu":
        if dtype == "int8":
            raise ParaNetError("int8 runs only on a CPU; use bfloat16 on this device")
        return "bfloat16" if dtype == "auto" else dtype
    if dtype != "auto":
        return dtype
    features = Path("/proc/cpuinfo")
    return "int8" if features.exists() and "avx512_vnni" in features.read_text() else "float32"


def default_batch_tokens(model: PlacedModel, mesh: Mesh) -> int:
    """As many tokens × pivots × beams as fill a quarter of the device's memory, or keep it busy."""
    device = mesh.devices.flat[0]
    if device.platform == "cpu":
        memory, enough = 4 * 640 * 2**20, _CPU_BATCH_TOKENS
    else:
        memory, enough = (
            (device.memory_stats() or {}).get("bytes_limit", 16 * 2**30),
            _ACCELERATOR_BATCH_TOKENS,
        )
    return max(1, min(enough, memory // 4 // _cache_bytes_per_token(model)))


def _cache_bytes_per_token(placed: PlacedModel) -> int:
    def cache_of_one(placed: PlacedModel) -> Any:
        model = placed()
        return model.new_cache(model.blank_memory(1), 1, 1)

    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(jax.eval_shape(cache_of_one, placed)))


def place(model: Model, mesh: Mesh) -> PlacedModel:
    structure, state = nnx.split(model)
    leaves, layout = jax.tree.flatten(state)

    def rebuild(leaves: list[jax.Array]) -> Model:
        return nnx.merge(structure, jax.tree.unflatten(layout, leaves))

    return jax.tree_util.Partial(rebuild, jax.device_put(leaves, NamedSharding(mesh, PartitionSpec())))


@cache
def compiled(function: Callable[..., Any], mesh: Mesh, *static: Hashable, donate: bool = False) -> Any:
    """`function(models, *static, *rows)`, run by each device on its own share of the rows.

    The result is called with `(placed models, *rows)`. Devices exchange nothing, so each leaves a loop
    when its own sentences are done. With `donate`, the first of the rows is updated in place.
    """

    def local(models: Sequence[PlacedModel], rows: tuple[Any, ...]) -> Any:
        return function([model() for model in models], *static, *rows)

    def program(models: Sequence[PlacedModel], *rows: Any) -> Any:
        specs = (PartitionSpec(), _ROWS)
        return jax.shard_map(local, mesh=mesh, in_specs=specs, out_specs=_ROWS, check_vma=False)(models, rows)

    program.__name__ = function.__name__
    return jax.jit(program, out_shardings=NamedSharding(mesh, _ROWS), donate_argnums=(1,) if donate else ())


def keep_compiled_code() -> None:
    """Turn on JAX's persistent cache in the user's own cache folder, unless it is set up already."""
    if jax.config.jax_compilation_cache_dir is not None:
        return
    folder = platformdirs.user_cache_path("paranet-jax") / "compiled"
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
