"""Building the kernels for this machine, once, and calling them from JAX."""

import ctypes
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jax
import jax.numpy as jnp
import jaxlib

from paranet_jax.errors import ParaNetError, announce, first_line
from paranet_jax.kernels import building
from paranet_jax.storage import cache_folder

_KERNELS = (
    "linear attend disentangled normalise layer_norm silu gelu gated_gelu log_sum_exp mix_softmaxes best_tokens reserve"
)
TARGETS = tuple(f"paranet_{name}" for name in _KERNELS.split())
_SETTING = "PARANET_KERNELS"
"""An environment variable that names the instruction set to use, in place of the fastest."""


def call(target: str, shape: tuple[int, ...], *operands: jax.Array, dtype: Any = jnp.float32) -> jax.Array:
    """Under `vmap`, a kernel sees more leading axes, of size 1 on the operands that are not mapped."""
    load()
    return jax.ffi.ffi_call(target, jax.ShapeDtypeStruct(shape, dtype), vmap_method="expand_dims")(*operands)


@cache
def load() -> ctypes.CDLL:
    """Raises `ParaNetError` if this machine cannot build or run the kernels."""
    if not (instructions := instruction_set()):
        raise ParaNetError("int8 needs an x86 CPU with AVX2 under Linux, or an ARM one with dot products; use float32")
    library = _prebuilt(instructions) or _built_here(instructions)
    for target in TARGETS:
        jax.ffi.register_ffi_target(target, jax.ffi.pycapsule(getattr(library, target)), platform="cpu")
    return library


@cache
def instruction_set() -> str:
    """Empty if the kernels cannot run here."""
    runnable, wanted = building.runnable(), os.environ.get(_SETTING)
    if wanted and wanted not in runnable:
        raise ParaNetError(f"{_SETTING} is {wanted!r}, and this CPU has {', '.join(runnable) or 'none'}; unset it")
    return wanted or next(iter(runnable), "")


def _prebuilt(instructions: str) -> ctypes.CDLL | None:
    """None with a plain wheel, and on a system that is older than the one that built a platform wheel."""
    with suppress(OSError):
        return ctypes.CDLL(str(building.PREBUILT / building.library_name(instructions)))
    return None


def _built_here(instructions: str) -> ctypes.CDLL:
    name, folder = building.library_name(instructions, jaxlib.__version__, os.uname().release), cache_folder("kernels")
    if folder is not None and (folder / name).exists():
        return ctypes.CDLL(str(folder / name))
    with TemporaryDirectory(dir=folder) as scratch:
        built = _build(instructions, Path(scratch) / name)
        return ctypes.CDLL(str(built if folder is None else built.replace(folder / name)))


def _build(instructions: str, path: Path) -> Path:
    announce("building the int8 kernels")
    try:
        building.build(instructions, jax.ffi.include_dir(), path)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = first_line(getattr(error, "stderr", None) or error)
        raise ParaNetError(
            f"int8 needs a C++17 compiler ({cause}); install g++ or a platform wheel, or use float32"
        ) from error
    return path


@contextmanager
def sharing_threads(streams: int) -> Iterator[None]:
    """Within this, a kernel takes only its share of the cores."""
    add = load().paranet_add_streams if load.cache_info().currsize else lambda _: None
    add(streams)
    try:
        yield
    finally:
        add(-streams)
