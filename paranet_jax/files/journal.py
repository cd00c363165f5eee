"""The hidden file beside an output that says how it was made, and how far it got."""

import json
import struct
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from paranet_jax.files.cells import for_json
from paranet_jax.files.table import Row

VERSION = 1
HEADER, ROW, END = b"h", b"r", b"e"
"""The kinds of piece that an output is written in."""
_ENTRY = struct.Struct("<cIII")


class Entry(NamedTuple):
    kind: bytes
    size: int
    checksum: int
    row_checksum: int

    @classmethod
    def of(cls, kind: bytes, piece: bytes, row: Row | None) -> "Entry":
        return cls(kind, len(piece), zlib.crc32(piece), zlib.crc32(row_bytes(row)) if row else 0)


def row_bytes(row: Row) -> bytes:
    """The same for a row however its file separates cells and ends lines."""
    return json.dumps(row.json or row.values, default=for_json).encode()


class Journal:
    """One line of JSON, then one entry for each piece of the output, written before that piece."""

    def __init__(self, output: Path) -> None:
        self.path = output.with_name(f".{output.name}.paranet")
        self.rows_path = output.with_name(f".{output.name}.paranet-rows")
        """Where the rows of an output that is written whole wait."""
        self._file: BinaryIO | None = None
        self._start = 0

    def description(self) -> dict[str, Any]:
        """Its first line, or nothing if there is none that can be read."""
        try:
            with self.path.open("rb") as file:
                line = file.readline()
            self._start, description = len(line), json.loads(line)
        except (FileNotFoundError, ValueError, RecursionError):
            return {}
        return description if isinstance(description, dict) else {}

    def entries(self) -> Iterator[Entry]:
        with self.path.open("rb") as file:
            file.seek(self._start)
            while len(data := file.read(_ENTRY.size)) == _ENTRY.size and data[:1] in (HEADER, ROW, END):
                yield Entry(*_ENTRY.unpack(data))

    def has_ended(self) -> bool:
        return bool(self.description()) and any(entry.kind == END for entry in self.entries())

    def open(self) -> None:
        self._file = self.path.open("ab")

    def restart(self, description: Mapping[str, Any]) -> None:
        assert self._file
        self._file.truncate(0)
        self._file.write(json.dumps({"version": VERSION, **description}).encode() + b"\n")

    def keep(self, entries: int) -> None:
        assert self._file
        self._file.truncate(self._start + entries * _ENTRY.size)

    def add(self, entry: Entry) -> None:
        assert self._file
        self._file.write(_ENTRY.pack(*entry))
        self._file.flush()

    def close(self) -> None:
        if self._file:
            self._file.close()
