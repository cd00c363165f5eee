"""The file formats, by name. docs/contributing.md says how to add one."""

import csv
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

from paranet_jax.errors import ParaNetError
from paranet_jax.files.delimited import DelimitedWriter, Split, find_dialect, read_delimited, split
from paranet_jax.files.jsonl import as_cell, read_jsonl
from paranet_jax.files.lines import InputFile
from paranet_jax.files.table import Row, Table
from paranet_jax.text.words import checked

TEXT_COLUMN = "source"

_UNSUPPORTED = (".xlsx", ".xls", ".ods", ".parquet", ".zip", ".bz2", ".xz", ".zst")


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    read: Callable[[InputFile, bool], Table]
    """Takes the file, and whether its first row is a header."""
    row_writer: Callable[[Table, Sequence[str], bool], DelimitedWriter] | None = None
    """For rows of cells. Takes the input, the added columns' names, and whether to leave formulas as they are."""


def _read_text(source: InputFile, _header: bool) -> Table:
    """One column, which keeps its empty lines."""

    def rows() -> Iterator[Row]:
        return (Row(number, [line]) for number, line in enumerate(source.lines(), 1))

    return Table(source.name, "text", [TEXT_COLUMN], rows, source.regular)


FORMATS = {
    "text": Format((".txt",), _read_text),
    "jsonl": Format((".jsonl", ".ndjson", ".json"), lambda source, _header: read_jsonl(source)),
    "csv": Format((".csv",), partial(read_delimited, "csv"), partial(DelimitedWriter, ",")),
    "tsv": Format((".tsv",), partial(read_delimited, "tsv"), partial(DelimitedWriter, "\t")),
}


def format_of(name: str, default: str) -> str:
    suffix = PurePath(name.lower().removesuffix(".gz")).suffix
    known = next((format for format, about in FORMATS.items() if suffix in about.suffixes), None)
    if not known and suffix in _UNSUPPORTED:
        raise ParaNetError(f"{name}: {suffix} files are not supported; use .txt, .csv, .tsv or .jsonl, or their .gz")
    return known or default


def open_table(name: str, format: str = "", header: bool = True) -> Table:
    """With no `format`, the name decides."""
    return FORMATS[format or format_of(name, "text")].read(InputFile(name), header)


def text_in(table: Table, row: Row, index: int) -> str:
    """A cell as text for a model. JSON's null is no text, and a number is its digits."""
    if table.format != "jsonl":
        return row.values[index]
    value, key = (row.values[index], table.columns[index]) if table.columns else (None, "")
    where = f"{table.name}, line {row.line}: {key!r}"
    return checked(value if isinstance(value, bool | list | dict) else as_cell(value), where)  # type: ignore[arg-type]


def tab_rows(source: InputFile, expected: str, quotes_are_text: bool = False) -> list[Split]:
    """All of a data set that has no header, and whose rows may differ in width. `expected` describes a row."""
    dialect = {"delimiter": "\t", "quoting": csv.QUOTE_NONE} if quotes_are_text else find_dialect(source, "tsv", False)
    rows = list(split(source.preview(), **dialect))
    if not source.preview_is_whole:
        raise ParaNetError(f"{source.name} is a long pipe; save it as a file")
    if not rows:
        raise ParaNetError(f"{source.name} is empty; give lines of {expected}")
    return rows
