"""Writing CSV and TSV, with cells that a spreadsheet does not run as formulas."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from paranet_jax.files.cells import as_cell
from paranet_jax.files.table import Row, Table, unused_names

_FORMULA = re.compile(r"\s*+[=+\-@]\s*+\S")
_SIGNED_NUMBER = re.compile(r"\s*+[+-][\d.,]*\d\.?([eE][+-]?\d++)? ?%?\s*+")
# Within a cell, signs are common in prose, so they count only before a call or a reference.
_INNER = r"""(?="{0,9}(?:=\S|[+\-@][\w(][^\s(|!]{0,60}[(|!]))"""
_INNER_FORMULA = re.compile(rf"([,;\t\r\n]){_INNER}")
_INNER_MARK = re.compile(rf"([,;\t\r\n])'{_INNER}")
_NEEDS_CARE = re.compile(r"""[=+\-@,;"\t\r\n]""")


class DelimitedWriter:
    """The row's own cells, then the added ones."""

    def __init__(self, delimiter: str, table: Table, added: Sequence[str], verbatim: bool) -> None:
        self._delimiter, self._table, self._verbatim = delimiter, table, verbatim
        self.names = dict(zip(added, unused_names(added, table.columns), strict=True))

    def header(self) -> str:
        """Nothing, if the input is a table that has none."""
        if self._table.lacks_header:
            return ""
        return self._join([*self._table.columns, *self.names.values()])

    def line(self, row: Row, added: Sequence[Any]) -> str:
        self._table.refuse_late_keys(row, row.late_keys)
        return self._join([*row.values, *added])

    def _join(self, values: Iterable[Any]) -> str:
        return delimited_line(values, self._delimiter, self._verbatim)


def delimited_line(values: Iterable[Any], delimiter: str, verbatim: bool) -> str:
    def written(index: int, cell: str) -> str:
        if not (_NEEDS_CARE.search(cell) or delimiter in cell):
            return cell
        # A spreadsheet that expects another delimiter splits the cell there, and heeds only the quotes of the first.
        splits = not verbatim and _INNER_FORMULA.search(cell)
        if splits and index:
            cell = _INNER_FORMULA.sub(lambda match: match[0] + "'" * (match[0] != delimiter), cell)
        cell = cell if verbatim else _neutralised(cell)
        quoted = splits or delimiter in cell or '"' in cell or "\n" in cell or "\r" in cell
        return '"{}"'.format(cell.replace('"', '""')) if quoted else cell

    return (delimiter.join(written(index, as_cell(value)) for index, value in enumerate(values)) or '""') + "\n"


def restored(cell: str) -> str:
    """Without the marks that kept a spreadsheet from running it."""
    if "'" not in cell:
        return cell
    return _INNER_MARK.sub(r"\1", cell[1:] if cell.startswith("'") and _neutralised(cell[1:]) == cell else cell)


def _neutralised(cell: str) -> str:
    """A spreadsheet takes a cell that starts with ' as text."""
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell
