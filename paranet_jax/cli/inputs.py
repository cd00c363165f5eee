"""The rows that a job is to work on, whatever it takes from each."""

import hashlib
import json
import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Generic, TypeVar

from paranet_jax.files.journal import row_bytes
from paranet_jax.files.names import STANDARD_STREAM
from paranet_jax.files.table import Row, Table

Item = TypeVar("Item")


class Inputs(ABC, Generic[Item]):
    """A regular file is read through when opened, so that a bad line fails at once and progress has a total."""

    typed = False
    """Whether someone at a terminal waits for each result."""

    def __init__(self, table: Table, files: Sequence[str], chosen: int | Sequence[int]) -> None:
        """`chosen` numbers the columns with the texts, from 1. Texts given as arguments have no `files`."""
        self.table, self._files, self.chosen = table, files, chosen
        self.are_arguments = not files
        self.notes: list[str] = []
        self.count: int | None = None
        self.digest: str | None = None
        if table.repeatable:
            self.count, contents = 0, hashlib.sha256(json.dumps(table.columns).encode())
            for row in table.rows():
                self.text(row)
                contents.update(row_bytes(row))
                self.count += 1
            self.digest = contents.hexdigest()

    @abstractmethod
    def text(self, row: Row) -> Item:
        """What the models are given."""

    def come_from(self, output: str) -> bool:
        """Whether they are read from that file, by any name or through a shell's `<` or `>>`."""
        written = _identity(output, 1)
        return written is not None and any(_identity(name, 0) == written for name in self._files)


def _identity(name: str, standard: int) -> tuple[int, int] | None:
    try:
        status = os.fstat(standard) if name in STANDARD_STREAM else Path(name).expanduser().stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
