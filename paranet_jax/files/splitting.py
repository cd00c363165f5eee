"""Splitting lines into cells, with the `csv` module."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

# The default limit would refuse a cell of over 128 KiB.
csv.field_size_limit(2**31 - 1)

_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)


class Split(NamedTuple):
    line: int
    cells: list[str]
    """Empty if its quotes do not pair up."""
    lines: list[str]


def declared_delimiter(line: str) -> str:
    """From Excel's `sep=;` line."""
    match = _DECLARATION.fullmatch(line)
    return match[1] if match else ""


def split(lines: Iterable[str], delimiter: str, **options: Any) -> Iterator[Split]:
    """The rows that hold something, each with the lines that it came from."""
    taken: list[str] = []

    def feed() -> Iterator[str]:
        for number, line in enumerate(lines, 1):
            taken.append(line)
            yield "\n" if number == 1 and declared_delimiter(line) else f"{line}\n"

    reader, start = csv.reader(feed(), delimiter=delimiter, strict=True, **options), 1
    while True:
        try:
            if used_width(cells := next(reader)):
                yield Split(start, cells, taken.copy())
        except csv.Error:
            yield Split(start, [], taken.copy())
        except StopIteration:
            return
        start += len(taken)
        taken.clear()


def used_width(cells: list[str]) -> int:
    """Without the empty cells at the end."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width
