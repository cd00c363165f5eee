"""Putting a checkpoint's weights on the devices. In int8 they are rounded once, kept on disk, and mapped."""

import json
import math
import mmap
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import flax
import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from paranet_jax.checkpoints.adapters import Adapter
from paranet_jax.checkpoints.files import ModelFiles
from paranet_jax.checkpoints.tensors import TensorReader
from paranet_jax.errors import announce
from paranet_jax.kernels.building import library_name
from paranet_jax.kernels.library import instruction_set
from paranet_jax.models.adapters import adapter_shapes, merged
from paranet_jax.models.deberta import Deberta
from paranet_jax.models.protocol import Tensors
from paranet_jax.remote import stamp
from paranet_jax.runtime.allocator import release_free_memory
from paranet_jax.runtime.compiling import LARGE_MODEL
from paranet_jax.runtime.devices import Blueprint, PlacedModel, cache_bytes_per_token, place, taken_apart, working_on
from paranet_jax.storage import cache_folder, digest, prune, source_digest, write_whole

_ALIGNMENT = 64
"""XLA copies an array that starts anywhere else."""


class Recipe(NamedTuple):
    """How a model is made from a checkpoint."""

    files: ModelFiles
    build: Callable[[Tensors], Any]
    settings: Any
    """Its `repr` has all that `build` depends on."""
    spare_tensors: frozenset[str]
    adapter: Adapter | None = None
    """It is merged into the weights."""


class Loaded(NamedTuple):
    model: PlacedModel
    fingerprints: Sequence[str]
    """Of the checkpoint alone."""
    cache_bytes_per_token: int


@jax.enable_x64(False)
def load_weights(recipe: Recipe, dtype: str, mesh: Mesh) -> Loaded:
    tensors = TensorReader(recipe.files)
    sources = list(map(stamp, tensors.paths))
    worth_keeping = dtype == "int8" and sum(size for _, size, _ in sources) >= LARGE_MODEL
    if not worth_keeping or (folder := cache_folder("weights")) is None:
        return _built(recipe, tensors, mesh)
    code = source_digest("models", "runtime"), library_name(instruction_set()), jax.__version__, flax.__version__
    path = folder / digest(repr((sources, recipe.settings, recipe.adapter and recipe.adapter.digest, code)).encode())
    if loaded := _mapped(path, recipe, mesh):
        return loaded
    announce(f"rounding the weights of {recipe.files.name} to int8")
    loaded = _built(recipe, tensors, mesh)
    with suppress(OSError):
        write_whole(path, _serialised(loaded))
        prune(folder)
    # Mapped pages are shared between processes, and those that are never read cost nothing.
    loaded = _mapped(path, recipe, mesh) or loaded
    release_free_memory()
    return loaded


def _built(recipe: Recipe, tensors: TensorReader, mesh: Mesh) -> Loaded:
    adapter = recipe.adapter
    with working_on(mesh):
        model = recipe.build(merged(tensors, adapter.tensors) if adapter else tensors)
    tensors.require_used(recipe.spare_tensors)
    if adapter:
        adapter.check_base(recipe.files.name, tensors.fingerprints(), adapter_shapes(model, adapter.rank))
    placed = jax.block_until_ready(place(model, mesh))
    release_free_memory()
    return Loaded(
        placed, tensors.fingerprints(), 0 if isinstance(model, Deberta) else cache_bytes_per_token(placed, mesh)
    )


def _serialised(loaded: Loaded) -> Iterator[bytes]:
    """A line of JSON, and then each array."""
    arrays = [(weight.dtype.name, weight.shape) for weight in loaded.model.weights]
    header = json.dumps([loaded.model.blueprint.description, arrays, *loaded[1:]]).encode() + b"\n"
    yield header + bytes(-len(header) % _ALIGNMENT)
    for weight in loaded.model.weights:
        yield np.asarray(weight).tobytes() + bytes(-weight.nbytes % _ALIGNMENT)


def _mapped(path: Path, recipe: Recipe, mesh: Mesh) -> Loaded | None:
    """None if the file is missing or cut."""
    weights = []
    try:
        with path.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        description, arrays, *notes = json.loads(content.readline())
        end = content.tell()
        for dtype, shape in arrays:
            start = end + -end % _ALIGNMENT
            weights.append(np.frombuffer(content, dtype, math.prod(shape), start).reshape(shape))
            end = start + weights[-1].nbytes
    except (OSError, ValueError, TypeError):
        return None

    @cache
    def blueprint() -> Blueprint:
        """Only tracing needs it, and a run whose programs are kept does none."""
        return taken_apart(jax.eval_shape(lambda: recipe.build(lambda _, *shape: jnp.zeros(shape))))[1]

    placed = jax.device_put(weights, NamedSharding(mesh, PartitionSpec()), may_alias=True)
    return Loaded(
        PlacedModel(placed, Blueprint(description, lambda leaves: blueprint().assemble(leaves)), True), *notes
    )
