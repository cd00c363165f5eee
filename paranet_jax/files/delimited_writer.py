"""Writing rows of CSV and TSV whose cells a spreadsheet does not run as formulas."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

from paranet_jax.files.jsonl import as_cell
from paranet_jax.files.table import Row, Table, unused_names

_FORMULA = re.compile(r"\s*[=+\-@]\s*\S")
_NUMBER = re.compile(r"\s*[+-][\d.,]*\d\.?([eE][+-]?\d+)? ?%?\s*")


class DelimitedWriter:
    """The row's own cells, then the added ones."""

    def __init__(self, delimiter: str, table: Table, added: Sequence[str], verbatim: bool) -> None:
        self._delimiter, self._table, self._verbatim = delimiter, table, verbatim
        self.names = dict(zip(added, unused_names(added, table.columns), strict=True))

    def header(self) -> str:
        """Nothing, if the input is a table that has none."""
        if self._table.format in ("csv", "tsv") and not self._table.header_line:
            return ""
        return self._join([*self._table.columns, *self.names.values()])

    def line(self, row: Row, added: Sequence[Any]) -> str:
        self._table.refuse_late_keys(row, row.late_keys)
        return self._join([*row.values, *added])

    def _join(self, values: Iterable[Any]) -> str:
        return delimited_line(values, self._delimiter, self._verbatim)


def delimited_line(values: Iterable[Any], delimiter: str, verbatim: bool) -> str:
    cells, line = map(as_cell, values), io.StringIO()
    # With its own CRLF line end, the module quotes both characters.
    csv.writer(line, delimiter=delimiter).writerow(cells if verbatim else map(_neutralised, cells))
    return line.getvalue().removesuffix("\r\n") + "\n"


def restored(cell: str) -> str:
    """Without the mark that kept a spreadsheet from running it."""
    return cell[1:] if cell.startswith("'") and _neutralised(cell[1:]) == cell else cell


def _neutralised(cell: str) -> str:
    """A spreadsheet takes a cell that starts with ' as text."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
