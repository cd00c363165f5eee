"""Tokenised pairs on disk. All records of a file have one size, so reading any of them needs no index."""

from collections.abc import Sequence
from pathlib import Path
from threading import Lock

import numpy as np
from jaxtyping import Int

from paranet_jax.models.protocol import PADDING
from paranet_jax.tokenization.tokenizers import Tokenizer


def _stored_type(tokenizer: Tokenizer) -> str:
    return "<u2" if max(tokenizer.size, tokenizer.source.size) < 2**16 else "<u4"


def append_records(path: Path, length: int, tokenizer: Tokenizer, rows: Sequence[Sequence[list[int]]]) -> None:
    records = np.full((len(rows), len(rows[0]), length), PADDING)
    for record, texts in zip(records, rows, strict=True):
        for row, tokens in zip(record, texts, strict=True):
            row[: len(tokens)] = tokens
    with path.open("ab") as file:
        file.write((records - PADDING).astype(_stored_type(tokenizer)).tobytes())


class RecordFile:
    """A corpus's pairs of one bucket, or a table's rows. It is read, not mapped, so it takes no memory."""

    def __init__(self, path: Path, length: int, tokenizer: Tokenizer, texts: int = 2) -> None:
        self._type, self._length = np.dtype(_stored_type(tokenizer)), length
        self._record = texts * length * self._type.itemsize
        self._count = path.stat().st_size // self._record
        self._file, self._lock = path.open("rb", buffering=0), Lock()

    def __del__(self) -> None:
        self._file.close()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Int[np.ndarray, "text length"]:
        with self._lock:
            self._file.seek(index * self._record)
            record = self._file.read(self._record)
        return np.frombuffer(record, self._type).reshape(-1, self._length).astype(np.int32) + PADDING
