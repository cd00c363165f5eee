"""Spelling a table's rows, with added columns, as CSV, TSV or JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from paranet_jax.errors import ParaNetError
from paranet_jax.files.jsonl import as_cell
from paranet_jax.files.table import Row, Table

# Valid inside a JSON string, but many readers of JSON Lines would end the line there.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
_FORMULA = re.compile(r"\s*[=+\-@]\s*\S")
_NUMBER = re.compile(r"\s*[+-][\d.,]*\d\.?([eE][+-]?\d+)? ?%?\s*")


def as_json(fields: Mapping[str, Any]) -> str:
    return json.dumps(fields, ensure_ascii=False).translate(_LINE_BREAKS)


def unused_names(wanted: Sequence[str], taken: Iterable[str] = ()) -> list[str]:
    """A name that is taken gets a number: `score_2`."""
    used, names = set(taken), []
    for name in wanted:
        free, number = name, 1
        while free in used or (free != name and free in wanted):
            number += 1
            free = f"{name}_{number}"
        used.add(free)
        names.append(free)
    return names


class JsonWriter:
    """The row's own fields, then the added ones. A line of text has none of its own."""

    def __init__(self, table: Table, added: Sequence[str]) -> None:
        self._table = table
        self._keys = [] if table.format == "text" else unused_names(table.columns)
        self.names = dict(zip(added, unused_names(added, self._keys), strict=True))

    def line(self, row: Row, added: Mapping[str, Any]) -> str:
        names = unused_names([self.names.get(key, key) for key in added], self._keys)
        fields = dict(zip(names, added.values(), strict=True))
        _refuse_late_keys(self._table, row, [key for key in row.late_keys if key in fields])
        if not row.json:
            return as_json(dict(zip(self._keys, row.values, strict=False)) | fields) + "\n"
        # Spliced, so that each number keeps its digits.
        own = row.json[1:-1].strip().translate(_LINE_BREAKS)
        return "{" + (f"{own}, " if own else "") + as_json(fields)[1:] + "\n"


class DelimitedWriter:
    """The row's own cells, then the added ones."""

    def __init__(self, table: Table, added: Sequence[str], format: str, verbatim: bool) -> None:
        self._table, self._verbatim = table, verbatim
        self._delimiter = "\t" if format == "tsv" else ","
        self.names = dict(zip(added, unused_names(added, table.columns), strict=True))

    def header(self) -> str:
        """Nothing, if the input is a table that has none."""
        if self._table.format in ("csv", "tsv") and not self._table.header_line:
            return ""
        return self._join([*self._table.columns, *self.names.values()])

    def line(self, row: Row, added: Sequence[Any]) -> str:
        _refuse_late_keys(self._table, row, row.late_keys)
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


def _refuse_late_keys(table: Table, row: Row, keys: Sequence[str]) -> None:
    if keys:
        raise ParaNetError(
            f"{table.name}, line {row.line} brings a new key, {keys[0]!r}, after the output's columns were set; "
            "give the file with -i"
        )
