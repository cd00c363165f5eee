"""`pytorch_model.bin`, in the zip or the legacy layout. Nothing that a file names is imported or called."""

import io
import pickle
import pickletools
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from paranet_jax.errors import ParaNetError, first_line

_LEGACY_START = [0x1950A86A20F9469CFC6C, 1001]
_LONGEST_INDEX = 2**21
"""In bytes. A tensor takes about 200."""
_COUNT_BYTES = 8
_TYPES = {
    "FloatStorage": np.dtype("<f4"),
    "HalfStorage": np.dtype("<f2"),
    "DoubleStorage": np.dtype("<f8"),
    "BFloat16Storage": np.dtype(jnp.bfloat16),
}


class _Storage(NamedTuple):
    key: str
    kind: str
    size: int

    @property
    def nbytes(self) -> int:
        return self.size * _TYPES[self.kind].itemsize


class _Tensor(NamedTuple):
    """The offset and strides count elements, not bytes."""

    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def check(self) -> None:
        numbers = (self.offset, *self.shape, *self.strides)
        if not isinstance(self.storage, _Storage) or not all(type(number) is int and number >= 0 for number in numbers):
            raise ValueError("a tensor's layout is not made of counts")
        last = self.offset + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        if last >= self.storage.size and 0 not in self.shape:
            raise ValueError("a tensor reaches past its data")


class _StateDict(dict):
    """Unlike a plain dict, it can take the attribute that torch puts on a state dict."""


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, path: Path) -> None:
        super().__init__(stream)
        self._path = path
        self.storages: dict[str, _Storage] = {}

    def find_class(self, module: str, name: str) -> Any:
        # New functions each time, because a pickle can set attributes on what it is given.
        if (module, name) == ("collections", "OrderedDict"):
            return lambda: _StateDict()
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, strides, *_: _Tensor(storage, offset, tuple(shape), tuple(strides))
        if module == "torch" and name in _TYPES:
            return name
        raise ParaNetError(
            f"{self._path} names the Python object {f'{module}.{name}'!r:.80}, so it is more than weights and is "
            "refused; give a checkpoint that holds only tensors, or model.safetensors"
        )

    def persistent_load(self, described: Any) -> _Storage:
        word, kind, key, _device, size, *view = described
        if word != "storage" or kind not in _TYPES or type(key) is not str or type(size) is not int or any(view):
            raise ValueError("a tensor's data is not described as torch does")
        return self.storages.setdefault(key, _Storage(key, kind, size))


def _next_pickle(stream: io.BytesIO, path: Path) -> tuple[Any, dict[str, _Storage]]:
    start = stream.tell()
    # A damaged length or memo number would make the unpickler ask for gigabytes.
    for operation, argument, _ in pickletools.genops(stream):
        if operation.proto > 4 or "EXT" in operation.name or ("PUT" in operation.name and argument > _LONGEST_INDEX):  # type: ignore[operator]
            raise ValueError(f"it has a stray {operation.name}")
    unpickler = _Unpickler(io.BytesIO(stream.getbuffer()[start : stream.tell()]), path)
    return unpickler.load(), unpickler.storages


class PickledTensors:
    """Opening reads the index, and checks that all data is there."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file, self._naming_damage():
            start = file.read(_LONGEST_INDEX)
            self._read: Callable[[_Storage], bytes]
            self._tensors = self._open_zip() if start.startswith(b"PK") else self._open_legacy(io.BytesIO(start), file)
            if not isinstance(self._tensors, dict):
                raise ValueError("it holds no named tensors")
            for name, tensor in dict.items(self._tensors):
                if type(name) is not str or not isinstance(tensor, _Tensor):
                    raise ValueError(f"its entry {name if type(name) is str else '?'!r:.60} is not a tensor")
                tensor.check()
        self.shapes: dict[str, tuple[int, ...]] = {name: tensor.shape for name, tensor in dict.items(self._tensors)}

    def read(self, name: str) -> np.ndarray:
        storage, offset, shape, strides = self._tensors[name]
        kind = _TYPES[storage.kind]
        with self._naming_damage():
            steps = [stride * kind.itemsize for stride in strides]
            return np.ndarray(shape, kind, self._read(storage), offset * kind.itemsize, steps)

    def _open_zip(self) -> Any:
        with zipfile.ZipFile(self._path) as archive:
            folder = archive.namelist()[0].partition("/")[0]
            with archive.open(f"{folder}/data.pkl") as index:
                tensors, storages = _next_pickle(io.BytesIO(index.read(_LONGEST_INDEX)), self._path)
            if f"{folder}/byteorder" in archive.namelist() and archive.read(f"{folder}/byteorder") != b"little":
                raise ValueError("it is not little-endian")
            if any(archive.getinfo(f"{folder}/data/{key}").file_size != data.nbytes for key, data in storages.items()):
                raise ValueError("a tensor's data has the wrong size")

        def read(storage: _Storage) -> bytes:
            with zipfile.ZipFile(self._path) as archive:
                return archive.read(f"{folder}/data/{storage.key}")

        self._read = read
        return tensors

    def _open_legacy(self, start: io.BytesIO, file: io.BufferedReader) -> Any:
        if [_next_pickle(start, self._path)[0] for _ in _LEGACY_START] != _LEGACY_START:
            raise ValueError("it does not start as torch's files do")
        (system, _), (tensors, storages), (keys, _) = (_next_pickle(start, self._path) for _ in range(3))
        if not system["little_endian"] or sorted(keys) != sorted(storages):
            raise ValueError("its list of data does not fit its tensors")
        places, place = {}, start.tell()
        for key in keys:
            places[key], place = place + _COUNT_BYTES, place + _COUNT_BYTES + storages[key].nbytes
        if place != (size := self._path.stat().st_size):
            raise ValueError(f"it has {size:,} bytes, not {place:,}")
        for key, place in places.items():
            file.seek(place - _COUNT_BYTES)
            if int.from_bytes(file.read(_COUNT_BYTES), "little") != storages[key].size:
                raise ValueError("a tensor's data has the wrong size")

        def read(storage: _Storage) -> bytes:
            with self._path.open("rb") as file:
                file.seek(places[storage.key])
                return file.read(storage.nbytes)

        self._read = read
        return tensors

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except ParaNetError:
            raise
        except Exception as error:  # pickle and zipfile raise nearly anything on bad bytes.
            raise ParaNetError(
                f"{self._path} is cut short or damaged ({first_line(error):.120}); delete it and fetch it again"
            ) from error
