"""Building the kernels for this machine, once, and calling them from JAX."""

import ctypes
import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import jax
import jax.numpy as jnp
import jaxlib

from paranet_jax.errors import ParaNetError, first_line
from paranet_jax.storage import cache_folder, digest

TARGETS = tuple(
    f"paranet_{name}"
    for name in ("linear", "attend", "normalise", "layer_norm", "silu", "gated_gelu", "log_sum_exp", "mix_softmaxes")
)
_SOURCES = Path(__file__).parent
_REQUIRED = {"avx2": "-mavx2", "fma": "-mfma", "f16c": "-mf16c"}
_VNNI = {"avx512f": "-mavx512f", "avx512_vnni": "-mavx512vnni"}
_AMX = {"amx_tile": "-mamx-tile", "amx_int8": "-mamx-int8"}


def call(target: str, shape: tuple[int, ...], *operands: jax.Array) -> jax.Array:
    """Under `vmap`, a kernel sees more leading axes, of size 1 on the operands that are not mapped."""
    load()
    return jax.ffi.ffi_call(target, jax.ShapeDtypeStruct(shape, jnp.float32), vmap_method="expand_dims")(*operands)


@cache
def load() -> ctypes.CDLL:
    """Raises `ParaNetError` if this machine cannot build or run the kernels."""
    if not (instructions := instruction_flags()):
        raise ParaNetError("int8 needs Linux and an x86 CPU with AVX2; use float32 on this machine")
    flags = ["-std=c++17", "-O3", "-ffp-contract=off", "-shared", "-fPIC", "-w", *instructions]
    sources = b"".join(path.read_bytes() for path in sorted([*_SOURCES.glob("*.h"), *_SOURCES.glob("*.cc")]))
    name = digest(repr((flags, jaxlib.__version__, os.uname().release)).encode() + sources) + ".so"
    folder = cache_folder("kernels")
    if folder is not None and (folder / name).exists():
        library = ctypes.CDLL(str(folder / name))
    else:
        with TemporaryDirectory(dir=folder) as scratch:
            built = _build(flags, Path(scratch) / name)
            library = ctypes.CDLL(str(built if folder is None else built.replace(folder / name)))
    for target in TARGETS:
        jax.ffi.register_ffi_target(target, jax.ffi.pycapsule(getattr(library, target)), platform="cpu")
    return library


def instruction_flags() -> list[str]:
    """Empty if the kernels cannot run here."""
    description = Path("/proc/cpuinfo")
    features = set(description.read_text().split()) if description.exists() else set()
    if not features >= _REQUIRED.keys():
        return []
    if not features >= _VNNI.keys():
        return [*_REQUIRED.values()]
    amx = features >= _AMX.keys() and _ask_for_amx()
    return [*_REQUIRED.values(), *_VNNI.values(), *(_AMX.values() if amx else ())]


def _ask_for_amx() -> bool:
    """Linux lets a process use the matrix registers only once it has asked, and may refuse."""
    arch_prctl, request_permission, tile_data = 158, 0x1023, 18
    return ctypes.CDLL(None).syscall(arch_prctl, request_permission, tile_data) == 0


def _build(flags: list[str], path: Path) -> Path:
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    command = [*compiler, *flags, "-I", jax.ffi.include_dir(), str(_SOURCES / "library.cc"), "-o", str(path)]
    try:
        subprocess.run(command, check=True, capture_output=True, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = first_line(getattr(error, "stderr", None) or error)
        raise ParaNetError(f"int8 needs a C++17 compiler ({cause}); install g++, or use float32") from error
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
