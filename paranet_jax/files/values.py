"""Numbers, and yes or no, as cells spell them."""

import math
import re
from collections.abc import Iterable

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_ANSWERS = dict.fromkeys(("yes", "y", "true"), True) | dict.fromkeys(("no", "n", "false"), False)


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
