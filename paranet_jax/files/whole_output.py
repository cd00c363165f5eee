"""Outputs that cannot be continued, such as Parquet. The rows are journalled beside the file, which is written last."""

import gzip
import json
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from tempfile import TemporaryFile
from typing import Any, BinaryIO

from paranet_jax.errors import ParaNetError, needed
from paranet_jax.files.formats import Format
from paranet_jax.files.journal import END, ROW, Entry, Journal
from paranet_jax.files.output import (
    Output,
    OutputFile,
    Plain,
    is_gzip,
    open_stream,
    refuse_existing,
    remove_if_empty,
    staging,
)
from paranet_jax.files.parts import Staged
from paranet_jax.files.table import OutputRow, Row, Table, unused_names
from paranet_jax.storage import drafted, locked

Assemble = Callable[[BinaryIO, Iterator[bytes]], None]
"""Writes the whole file, from the lines that were written for its rows."""


class BinaryWriter:
    """Until the end, each row's added cells wait as a line of JSON. So do its own, unless they can be read again."""

    def __init__(self, format: Format, table: Table, added: Mapping[str, type]) -> None:
        self._format, self._table = format, table
        self.names = dict(zip(added, unused_names(list(added), unused_names(table.columns)), strict=True))
        self._types = {self.names[name]: kind for name, kind in added.items()}
        needed(*format.library)
        for row in table.rows() if format.check_row and table.repeatable else ():
            self.line(row, [()])

    def line(self, row: Row, added: Sequence[Sequence[Any]]) -> str:
        self._table.refuse_late_keys(row, row.late_keys)
        if self._format.check_row:
            self._format.check_row(self._table, row, list(chain(*added)))
        return json.dumps([row.line, added, None if self._table.repeatable else row.values]) + "\n"

    def assemble(self, stream: BinaryIO, lines: Iterator[bytes]) -> None:
        assert self._format.write_whole
        self._format.write_whole(stream, self._table, self._types, self._rows(lines))

    def _rows(self, lines: Iterator[bytes]) -> Iterator[OutputRow]:
        again = iter(self._table.rows() if self._table.repeatable else ())
        for number, added, values in map(json.loads, lines):
            row = next((row for row in again if row.line == number), None) if values is None else Row(number, values)
            if row is None:
                raise ParaNetError(f"{self._table.name} has changed during the run; restore it, and add --resume")
            yield from ((row, cells) for cells in added)


def _assembled(assemble: Assemble, rows: BinaryIO, stream: BinaryIO, name: str) -> None:
    rows.seek(0)
    if is_gzip(name):
        with gzip.GzipFile("", "wb", fileobj=stream, mtime=0) as packed:
            assemble(packed, iter(rows))  # type: ignore[arg-type]
    else:
        assemble(stream, iter(rows))


class _WholeStream(Output):
    def __init__(self, rows: BinaryIO, stream: BinaryIO, name: str, assemble: Assemble) -> None:
        super().__init__(rows, "", "")
        self._write = lambda: _assembled(assemble, rows, stream, name)

    def finish(self) -> None:
        self._write()


class _WholeFile(OutputFile):
    """Its stream holds the rows. The journal's last entry is for the finished file."""

    def __init__(
        self, rows: BinaryIO, name: str, journal: Journal, about: Mapping[str, Any], assemble: Assemble, stage: Staged
    ) -> None:
        super().__init__(rows, name, "", journal, about, stage)
        self._packing, self._assemble, self._path = Plain(), assemble, stage.path

    def finish(self) -> None:
        self._begin()
        if self._unproven:
            raise self._changed()
        if not self._started:
            self._start()
        with drafted(self._path) as stream:
            _assembled(self._assemble, self._stream, stream, self._name)
        self._journal.add(self._last_entry())
        self._stream.truncate(0)

    def earlier_lines(self) -> Iterator[bytes]:
        with self._journal.rows_path.open("rb") as file:
            yield from file

    def confirm_finished(self, rows: Iterator[Row], implied: Mapping[str, Any]) -> None:
        self._check_description(implied)
        entry = None
        for entry in self._journal.entries():
            self._check_row(entry, rows)
            self.done += entry.kind == ROW
        if entry != self._last_entry():
            raise self._changed()
        self.finished = True

    def _last_entry(self) -> Entry:
        checksum = 0
        with self._path.open("rb") as file:
            while block := file.read(2**20):
                checksum = zlib.crc32(block, checksum)
        return Entry(END, 0, checksum, 0)


@contextmanager
def open_whole_output(
    name: str,
    assemble: Assemble,
    rows: Iterator[Row],
    *,
    settings: Mapping[str, Any],
    digest: str | None,
    overwrite: bool,
    resume: bool,
    implied: Mapping[str, Any],
) -> Iterator[Output]:
    """As `open_output`."""
    with open_stream(name, resume) as stream:
        if stream:
            with TemporaryFile() as waiting:
                yield _WholeStream(waiting, stream, name, assemble)
            return
    with staging(name, resume, overwrite) as stage, ExitStack() as stack:
        path, journal = stage.path, stack.enter_context(closing(Journal(stage.path)))
        kept = stack.enter_context(locked(journal.rows_path, name))
        stack.callback(remove_if_empty, journal.rows_path)
        output = _WholeFile(kept, name, journal, {"settings": settings, "input": digest}, assemble, stage)
        begun, written = journal.rows_path.stat().st_size, path.exists() and path.stat().st_size
        if resume and written and (journal.has_ended() or not begun):
            output.confirm_finished(rows, implied)
            kept.truncate(0)
        elif resume and begun and not journal.has_ended():
            output.resume(rows, implied)
        elif begun and not (overwrite or resume):
            raise ParaNetError(f"{name} was begun by an earlier run; finish it with --resume, or add --overwrite")
        elif written and not overwrite:
            refuse_existing(name)
        yield output
