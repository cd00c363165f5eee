"""Tokenised pairs on disk. All records of a file have one size, so reading any of them needs no index."""

from collections.abc import Sequence
from pathlib import Path
from threading import Lock

import numpy as np
from jaxtyping import Int

from paranet_jax.models.protocol import PADDING


def _stored_type(vocab: int) -> str:
    return "<u2" if vocab < 2**16 else "<u4"


def append(path: Path, length: int, vocab: int, pairs: Sequence[Sequence[list[int]]]) -> None:
    records = np.full((len(pairs), 2, length), PADDING)
    for record, pair in zip(records, pairs, strict=True):
        for row, tokens in zip(record, pair, strict=True):
            row[: len(tokens)] = tokens
    with path.open("ab") as file:
        file.write((records - PADDING).astype(_stored_type(vocab)).tobytes())


class Shelf:
    """One corpus's pairs of one bucket, as a Grain source. It is read, not mapped, so it takes no memory."""

    def __init__(self, path: Path, length: int, vocab: int) -> None:
        self._type = np.dtype(_stored_type(vocab))
        self._record = 2 * length * self._type.itemsize
        self._count = path.stat().st_size // self._record
        self._file, self._lock = path.open("rb", buffering=0), Lock()

    def __del__(self) -> None:
        self._file.close()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Int[np.ndarray, "2 length"]:
        with self._lock:
            self._file.seek(index * self._record)
            record = self._file.read(self._record)
        return np.frombuffer(record, self._type).reshape(2, -1).astype(np.int32) + PADDING
