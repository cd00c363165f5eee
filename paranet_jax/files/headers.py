"""Telling whether a table of pairs starts with a header."""

import re
from collections.abc import Sequence
from itertools import islice

from paranet_jax.files.dialects import find_dialect, previewed
from paranet_jax.files.source import PREVIEW_LINES, Source
from paranet_jax.files.splitting import used_width
from paranet_jax.files.values import are_values, is_value

_STEMS = ("sentence", "sent", "s", "text", "question", "string", "phrase", "word")
_NAME_PAIRS = [
    ("a", "b"),
    *((stem + one, stem + other) for stem in _STEMS for one, other in ("12", "ab") if (stem, one) != ("s", "a")),
    ("source", "target"),
    *((one, other) for one in ("source", "original", "text", "sentence") for other in ("paraphrase", "rewrite")),
    ("input", "output"),
    ("src", "tgt"),
    ("premise", "hypothesis"),
    *(("reference", other) for other in ("candidate", "hypothesis", "prediction", "output")),
]
_NO_VALUE = ("", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null")
_SENTENCE = re.compile(r"\S\s+\S.*[.!?]\W*$")


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def is_row_name(name: str) -> bool:
    """Whether a column of that name numbers the rows, as pandas' index does."""
    return plain_name(name) in ("", "id", "idx", "index", "row", "pairid", "unnamed:0")


def named_pair(names: Sequence[str]) -> tuple[int, int] | None:
    """The indices of two names that are often given to the texts of a pair."""
    plain = list(map(plain_name, names))
    found = ((plain.index(a), plain.index(b)) for a, b in _NAME_PAIRS if plain.count(a) == plain.count(b) == 1)
    return next(found, None)


def has_header(source: Source, format: str) -> bool:
    """Only on evidence, because a row that is taken for a header is lost."""
    rows = [row.cells for row in islice(previewed(source, **find_dialect(source, format, False)), PREVIEW_LINES)]
    first = rows[0] if rows else []
    if named_pair(first):
        return True
    # Two columns are both texts, even if these are numbers. Two sentences are a pair, even if its rating is faulty.
    if used_width(first) <= 2 or sum(bool(_SENTENCE.search(cell)) for cell in first) >= 2:
        return False
    return any(
        cell.strip().casefold() not in _NO_VALUE
        and not is_value(cell)
        and are_values(row[index] for row in rows[1:] if index < len(row))
        for index, cell in enumerate(first)
    )
