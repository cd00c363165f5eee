"""The hidden file beside an output that says how it was made, and how far it got.

It is one line of JSON, then one entry for each piece of the output, written before that piece.
"""

import json
import struct
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from paranet_jax.files.table import Row

VERSION = 1
HEADER, ROW, END = b"h", b"r", b"e"

_ENTRY = struct.Struct("<cIII")


class JournalEntry(NamedTuple):
    kind: bytes
    size: int
    checksum: int
    row_checksum: int


def row_bytes(row: Row) -> bytes:
    """The same for a row however its file separates cells and ends lines."""
    return json.dumps(row.json or row.values).encode()


class Journal:
    def __init__(self, output: Path) -> None:
        self.path = output.with_name(f".{output.name}.paranet")
        self._file: BinaryIO | None = None
        self._start = 0

    def description(self) -> dict[str, Any]:
        """Its first line, or nothing if there is none that can be read."""
        try:
            with self.path.open("rb") as file:
                line = file.readline()
            self._start, description = len(line), json.loads(line)
        except (FileNotFoundError, ValueError):
            return {}
        return description if isinstance(description, dict) else {}

    def entries(self) -> Iterator[JournalEntry]:
        with self.path.open("rb") as file:
            file.seek(self._start)
            while len(data := file.read(_ENTRY.size)) == _ENTRY.size and data[:1] in (HEADER, ROW, END):
                yield JournalEntry(*_ENTRY.unpack(data))

    def open(self) -> None:
        self._file = self.path.open("ab")

    def restart(self, description: Mapping[str, Any]) -> None:
        assert self._file
        self._file.truncate(0)
        self._file.write(json.dumps({"version": VERSION, **description}).encode() + b"\n")

    def keep(self, entries: int) -> None:
        assert self._file
        self._file.truncate(self._start + entries * _ENTRY.size)

    def add(self, kind: bytes, piece: bytes, row: Row | None) -> None:
        assert self._file
        self._file.write(_ENTRY.pack(kind, len(piece), zlib.crc32(piece), zlib.crc32(row_bytes(row)) if row else 0))
        self._file.flush()

    def close(self) -> None:
        if self._file:
            self._file.close()
