"""The texts that a job is to work on, and the rows that they stand in."""

import hashlib
import json
import os
import stat
import sys
from collections.abc import Sequence
from pathlib import Path

from paranet_jax.errors import ParaNetError
from paranet_jax.files.journal import row_bytes
from paranet_jax.files.names import STANDARD_STREAM
from paranet_jax.files.reading import TEXT_COLUMN, open_table, text_in
from paranet_jax.files.table import Row, Table
from paranet_jax.job import Job
from paranet_jax.text.lines import checked

_WORDS_IN_A_SENTENCE = 3


class Texts:
    """A regular file is read through when opened, so that a bad line fails at once and progress has a total."""

    def __init__(self, job: Job, arguments: Sequence[str]) -> None:
        self.table = table = _table_of(arguments) if arguments else open_table(job.input, job.input_format, job.header)
        if arguments and (job.column or not job.header or job.input_format not in ("", "text")):
            raise ParaNetError("--column, --no-header and --input-format do not apply to TEXT; give a file with -i")
        if table.format == "text" and (job.column or not job.header):
            raise ParaNetError(
                f"{table.name} is read as text, which has no columns or header; add --input-format csv, tsv or jsonl"
            )
        self.column = table.find(job.column)
        self.are_arguments = bool(arguments)
        self._file = None if arguments else job.input
        self.typed = self._file in STANDARD_STREAM and table.format == "text" and sys.stdin.isatty()

        self.notes = []
        name = table.columns[self.column] if table.header_line else ""
        if (not job.column or job.column.isdecimal()) and len(name.split()) >= _WORDS_IN_A_SENTENCE:
            self.notes.append(f"line {table.header_line}: taken as the header; add --no-header if it is data")

        self.count: int | None = None
        self.digest: str | None = None
        if table.repeatable:
            self.count, contents = 0, hashlib.sha256(json.dumps(table.columns).encode())
            for row in table.rows():
                self.text(row)
                contents.update(row_bytes(row))
                self.count += 1
            self.digest = contents.hexdigest()

    def text(self, row: Row) -> str:
        return text_in(self.table, row, self.column)

    def come_from(self, output: str) -> bool:
        """Whether they are read from that file, by any name or through a shell's `<` or `>>`."""
        try:
            return self._file is not None and _identity(self._file, 0) == _identity(output, 1) is not None
        except OSError:
            return False


def _identity(name: str, standard: int) -> tuple[int, int] | None:
    status = os.fstat(standard) if name in STANDARD_STREAM else Path(name).expanduser().stat()
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _table_of(arguments: Sequence[str]) -> Table:
    rows = [Row(number, [checked(text, f"TEXT {number}")]) for number, text in enumerate(arguments, 1)]
    return Table("TEXT", "text", [TEXT_COLUMN], lambda: rows, repeatable=True)
