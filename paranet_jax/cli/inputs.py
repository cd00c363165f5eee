"""Reading: the rows that a job works on, with one text in each or a pair."""

import hashlib
import json
import os
import stat
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Generic

from paranet_jax.config import Job
from paranet_jax.errors import ParaNetError
from paranet_jax.files.formats import open_table
from paranet_jax.files.journal import row_bytes
from paranet_jax.files.lines import STANDARD_STREAM
from paranet_jax.files.pairs import SIDES, PairTable, open_pairs, open_parallel
from paranet_jax.files.parts import stored_settings
from paranet_jax.files.table import Reading, Row, Table, naming
from paranet_jax.files.text import TEXT_COLUMN
from paranet_jax.remote import address
from paranet_jax.runtime.windows import Item
from paranet_jax.text.words import checked

_WORDS_IN_A_SENTENCE = 3


class Inputs(Generic[Item]):
    """A regular file is read through when opened, so that a bad line fails at once and progress has a total."""

    typed = False
    """Whether someone at a terminal waits for each result."""

    def __init__(
        self,
        table: Table,
        files: Sequence[str],
        columns: Sequence[int],
        text: Callable[[Row], Item],
        notes: Sequence[str],
    ) -> None:
        """`text` takes what the models are given from a row's `columns`. Texts given as arguments have no `files`."""
        self.table, self._files, self.columns, self.text, self.notes = table, files, columns, text, notes
        self.are_arguments = not files
        self.count = 0
        self.digest: str | None = None
        if table.repeatable:
            contents = hashlib.sha256(json.dumps(table.columns).encode())
            for row in table.rows():
                text(row)
                contents.update(row_bytes(row))
                self.count += 1
            self.digest = contents.hexdigest()

    def come_from(self, output: str) -> bool:
        """Whether they are read from that file, by any name or through a shell's `<` or `>>`."""
        if address(output):
            return address(output) in map(address, self._files)
        written = _identity(output, 1)
        return written is not None and any(_identity(name, 0) == written for name in self._files)


def text_inputs(job: Job, arguments: Sequence[str] = (), whole: bool = False) -> Inputs[str]:
    """With `whole`, a pipe is read to its end first, so that its rows can be read again."""
    if arguments:
        rows = [Row(number, [text]) for number, text in enumerate(_checked_arguments(arguments), 1)]
        table = Table("TEXT", "text", [TEXT_COLUMN], lambda: rows, repeatable=True)
    else:
        reading = Reading(
            job.input_format,
            job.header,
            job.encoding,
            job.sheet,
            live=not whole and _is_awaited(job.output),
            paragraphs=job.unwrap,
        )
        table = open_table(job.input, reading._replace(is_header=naming(job.column)))
        if whole and not table.repeatable:
            rows = list(table.rows())
            table = replace(table, rows=lambda: rows, repeatable=True)
    if arguments and (job.column or not job.header or job.input_format not in ("", "text")):
        raise ParaNetError("--column, --no-header and --input-format do not apply to TEXT; give a file with -i")
    if table.format == "text" and (job.column or not job.header):
        raise ParaNetError(
            f"{table.name} is read as text, which has no columns or header; add --input-format csv, tsv or jsonl"
        )
    column, notes = table.find(job.column), list(table.notes)
    name = table.columns[column] if table.header_line else ""
    if (not job.column or job.column.isdecimal()) and len(name.split()) >= _WORDS_IN_A_SENTENCE:
        notes.append(table.header_note)
    inputs = Inputs(table, [] if arguments else [job.input], [column], lambda row: table.text(row, column), notes)
    inputs.typed = (
        not table.repeatable and job.input in STANDARD_STREAM and table.format == "text" and sys.stdin.isatty()
    )
    return inputs


def pair_inputs(options: Namespace, references: bool = False) -> Inputs[Sequence[str]]:
    """With `references`, a text may be compared with several."""
    files = _files(options)
    if len(files) != 1 and (options.columns or options.input_format or options.header or options.sheet):
        raise ParaNetError("--columns, --header, --sheet and --input-format apply only to a table; give one with -i")
    if len(files) > 2 and not references:
        raise ParaNetError("-b was given twice; run once for each file")
    if files:
        pairs = _resumable_pairs(files[0], options) if len(files) == 1 else open_parallel(files, options.encoding)
    elif len(options.texts) == 2:
        given = Row(1, _checked_arguments(options.texts))
        pairs = PairTable(Table("TEXT", "text", SIDES, lambda: [given], repeatable=True))
    else:
        raise ParaNetError(f"A pair is two texts, not {len(options.texts)}; put each in quotes, or give a file with -i")

    def rows() -> Iterator[Row]:
        return (row._replace(notes=pairs.blanks(row) or row.notes) for row in pairs.table.rows())

    texts = pairs.with_references if references else pairs.texts
    return Inputs(replace(pairs.table, rows=rows), files, pairs.columns, texts, pairs.notes)


def _resumable_pairs(name: str, options: Namespace) -> PairTable:
    """An earlier release knew fewer headers. A run that it began goes on as it was begun."""
    pairs = pair_table(name, options, _is_awaited(options.output or ""))
    begun = (stored_settings(options.output) or {}) if options.resume and options.output else {}
    had_no_header = set(SIDES) <= set(begun.get("columns", ())) - set(pairs.table.columns)
    if had_no_header and options.header is None and pairs.table.repeatable:
        return pair_table(name, Namespace(**vars(options) | {"header": False}))
    return pairs


def _is_awaited(output: str) -> bool:
    """Whether someone may be waiting for each result, as nobody does for a regular file."""
    is_stream = output in STANDARD_STREAM or Path(output).expanduser().exists()
    return is_stream and _identity(output, 1) is None


def pair_table(name: str, options: Namespace, live: bool = False) -> PairTable:
    reading = {"encoding": options.encoding, "sheet": options.sheet or "", "live": live}
    return open_pairs(name, options.input_format or "", options.header, options.columns or "", **reading)


def _files(options: Namespace) -> list[str]:
    sides = [name for name in (options.a, *(options.b or ())) if name is not None]
    if sum(map(bool, (options.texts, options.inputs, sides))) > 1:
        raise ParaNetError("The pairs were given in several ways; choose one of TEXT, -i, or -a and -b")
    if (options.a is None) != (options.b is None):
        raise ParaNetError("-a and -b go together; give both, or a table of pairs with -i")
    if len(options.inputs) > 2:
        raise ParaNetError(f"-i was given {len(options.inputs)} times; give one table, or two files of lines")
    return [] if options.texts else sides or options.inputs or ["-"]


def _checked_arguments(texts: Sequence[str]) -> list[str]:
    return [checked(text, f"TEXT {number}") for number, text in enumerate(texts, 1)]


def _identity(name: str, standard: int) -> tuple[int, int] | None:
    try:
        status = os.fstat(standard) if name in STANDARD_STREAM else Path(name).expanduser().stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
