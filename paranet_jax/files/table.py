"""Rows and columns, whichever format they came from, and the numbers and answers that cells spell."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from paranet_jax.errors import ParaNetError

_LISTED = 20
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_ANSWERS = dict.fromkeys(("yes", "y", "true"), True) | dict.fromkeys(("no", "n", "false"), False)


class Row(NamedTuple):
    line: int
    """Where it starts in the file."""
    values: Sequence[Any]
    """One for each column. Only JSON has values that are not strings."""
    notes: Sequence[str] = ()
    """What the user should check."""
    json: str = ""
    """A JSON object as it was spelled."""
    late_keys: Sequence[str] = ()
    """Its keys that are not columns, because they first appear far down a pipe."""


@dataclass(frozen=True)
class Table:
    name: str
    format: str
    columns: Sequence[str]
    rows: Callable[[], Iterable[Row]]
    repeatable: bool
    """Whether `rows` can be called more than once."""
    header_line: int = 0
    """0 if no line is a header."""
    delimiter: str = ""

    def find(self, column: str, flag: str = "--column") -> int:
        """A column's index, from its name or else its number. The only column needs neither."""
        if not self.columns or (not column and len(self.columns) == 1):
            return 0
        if not column:
            raise ParaNetError(f"{self.name} has several columns; choose with {flag} from {self.listing()}")
        for spelling in (str, lambda name: name.strip().casefold()):
            found = [index for index, name in enumerate(self.columns) if spelling(name) == spelling(column)]
            if len(found) == 1:
                return found[0]
            if found:
                numbers = " or ".join(str(index + 1) for index in found)
                raise ParaNetError(f"{self.name} has {len(found)} columns named {column!r}; give {flag} {numbers}")
        if column.isdecimal() and 1 <= int(column) <= len(self.columns):
            return int(column) - 1
        hint = f", or remove line {self.header_line} if it is a title and not the header" if self.header_line else ""
        if self.format == "tsv" and len(self.columns) == 1 and {",", ";"} & set(self.columns[0]):
            hint = ", or add --input-format csv"
        raise ParaNetError(f"{self.name} has no column {column!r}; choose from {self.listing()}{hint}")

    def refuse_late_keys(self, row: Row, keys: Sequence[str]) -> None:
        if keys:
            raise ParaNetError(
                f"{self.name}, line {row.line} brings a new key, {keys[0]!r}, after the output's columns were set; "
                "give the file with -i"
            )

    def listing(self) -> str:
        listed = ", ".join(f"{name[:40]!r}" for name in self.columns[:_LISTED])
        return listed + (f" and {len(self.columns) - _LISTED} more" if len(self.columns) > _LISTED else "")


def as_number(cell: str, decimal_comma: bool = True) -> float | None:
    """None unless it is a finite number."""
    if not _NUMBER.fullmatch(cell.strip()) or ("," in cell and not decimal_comma):
        return None
    number = float(cell.replace(",", "."))
    return number if math.isfinite(number) else None


def has_decimal_comma(cell: str) -> bool:
    return "," in cell and as_number(cell) is not None


def as_answer(cell: str) -> bool | None:
    """None unless it says yes or no, in words or as 1 or 0."""
    number = as_number(cell)
    return bool(number) if number in (0, 1) else _ANSWERS.get(cell.strip().casefold())


def is_value(cell: str) -> bool:
    return as_number(cell) is not None or as_answer(cell) is not None


def are_values(cells: Iterable[str]) -> bool:
    """Whether most of those that hold something do. So a column of ratings is still one with a slip in it."""
    found = [is_value(cell) for cell in cells if cell.strip()]
    return 2 * sum(found) > len(found)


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
