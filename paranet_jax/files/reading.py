"""Opening any input as a table."""

import csv
from collections.abc import Iterator

from paranet_jax.errors import ParaNetError
from paranet_jax.files.delimited import read_delimited
from paranet_jax.files.dialects import find_dialect
from paranet_jax.files.jsonl import as_cell, read_jsonl
from paranet_jax.files.names import format_of
from paranet_jax.files.source import Source
from paranet_jax.files.splitting import Split, split
from paranet_jax.files.table import Row, Table
from paranet_jax.text.lines import checked

TEXT_COLUMN = "source"


def open_table(name: str, format: str = "", header: bool = True) -> Table:
    """With no `format`, the name decides. Text is one column, and keeps its empty lines."""
    format = format or format_of(name, "text")
    return read_table(Source(name), format, header)


def read_table(source: Source, format: str, header: bool) -> Table:
    if format == "jsonl":
        return read_jsonl(source)
    if format != "text":
        return read_delimited(source, format, header)

    def rows() -> Iterator[Row]:
        return (Row(number, [line]) for number, line in enumerate(source.lines(), 1))

    return Table(source.name, format, [TEXT_COLUMN], rows, source.regular)


def text_in(table: Table, row: Row, index: int) -> str:
    """A cell as text for a model. JSON's null is no text, and a number is its digits."""
    if table.format != "jsonl":
        return row.values[index]
    value, key = (row.values[index], table.columns[index]) if table.columns else (None, "")
    where = f"{table.name}, line {row.line}: {key!r}"
    return checked(value if isinstance(value, bool | list | dict) else as_cell(value), where)  # type: ignore[arg-type]


def tab_rows(source: Source, expected: str, quotes_are_text: bool = False) -> list[Split]:
    """All of a data set that has no header, and whose rows may differ in width. `expected` describes a row."""
    dialect = {"delimiter": "\t", "quoting": csv.QUOTE_NONE} if quotes_are_text else find_dialect(source, "tsv", False)
    rows = list(split(source.preview(), **dialect))
    if not source.preview_is_whole:
        raise ParaNetError(f"{source.name} is a long pipe; save it as a file")
    if not rows:
        raise ParaNetError(f"{source.name} is empty; give lines of {expected}")
    return rows
