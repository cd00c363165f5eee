"""Reading an input that has two texts in each row, and any ratings, labels and groups beside them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from typing import NamedTuple, TypeVar

from paranet_jax.errors import ParaNetError
from paranet_jax.files.delimited import find_dialect, previewed, used_width
from paranet_jax.files.formats import FORMATS, format_of, text_in
from paranet_jax.files.jsonl import as_cell
from paranet_jax.files.lines import PREVIEW_LINES, STANDARD_STREAM, InputFile
from paranet_jax.files.table import Row, Table, are_values, as_answer, as_number, is_value

Parsed = TypeVar("Parsed")

SIDES = ("a", "b")
PAIR_FORMATS = [format for format in FORMATS if format != "text"]
_STEMS = ("sentence", "sent", "s", "text", "question", "string", "phrase", "word")
_NAME_PAIRS = [
    ("a", "b"),
    *((stem + a, stem + b) for stem in _STEMS for a, b in ("12", "ab") if (stem, a) != ("s", "a")),
    ("source", "target"),
    *((a, b) for a in ("source", "original", "text", "sentence") for b in ("paraphrase", "rewrite")),
    ("input", "output"),
    ("src", "tgt"),
    ("premise", "hypothesis"),
    *(("reference", b) for b in ("candidate", "hypothesis", "prediction", "output")),
]
_JUDGEMENT_NAMES = ("score", "rating", "label", "similarity", "gold", "isduplicate")
_NO_VALUE = ("", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null")
_SENTENCE = re.compile(r"\S\s+\S.*[.!?]\W*$")


@dataclass(frozen=True)
class PairTable:
    table: Table
    columns: tuple[int, int] = (0, 1)
    """The indices of the two texts."""
    notes: Sequence[str] = ()
    """What was guessed, for the user to check."""

    def texts(self, row: Row) -> tuple[str, str]:
        return text_in(self.table, row, self.columns[0]), text_in(self.table, row, self.columns[1])

    def blanks(self, row: Row) -> list[str]:
        sides = zip(("first", "second"), self.texts(row), strict=True)
        return [f"its {side} text is empty" for side, text in sides if not text.strip()]


def open_pairs(name: str, format: str = "", header: bool | None = None, columns: str = "") -> PairTable:
    """`columns` is two names or numbers, with a comma between. What is not given is found from the file."""
    wanted = [column.strip() for column in columns.split(",")] if columns else []
    if wanted and (len(wanted) != 2 or not all(wanted)):
        raise ParaNetError(f"--columns is {columns!r}; give two names or numbers, such as --columns 1,2")
    format = format or format_of(name, "text").replace("text", "tsv")
    source = InputFile(name)
    if not all(map(str.isdecimal, wanted)) and header is None:
        header = True
    guessed = header is None and format != "jsonl" and has_header(source, format)
    table = FORMATS[format].read(source, bool(header or guessed))
    if not table.columns:
        return PairTable(table)
    if len(table.columns) == 1:
        raise _one_column(table)

    if wanted:
        a, b = (table.find(column, "--columns") for column in wanted)
        if a == b:
            raise ParaNetError(f"--columns gives one column twice; choose two from {table.listing()}")
    elif len(table.columns) == 2 and tuple(table.columns) != SIDES[::-1] and not any(map(is_row_name, table.columns)):
        a, b = 0, 1
    elif named := named_pair(table.columns):
        a, b = named
    else:
        table, start = _with_start(table)
        a, b = _text_columns(table, start)

    if format != "jsonl" and not table.header_line:
        names = {a: SIDES[0], b: SIDES[1]}
        table = replace(table, columns=[names.get(index, name) for index, name in enumerate(table.columns)])
    doubtful = guessed and not named_pair(table.columns)
    note = f"line {table.header_line}: taken as the header; add --no-header if it is data"
    return PairTable(table, (a, b), [note] if doubtful else [])


def open_parallel(name_a: str, name_b: str) -> PairTable:
    """Two text files, line beside line."""
    if name_a in STANDARD_STREAM and name_b in STANDARD_STREAM:
        raise ParaNetError("Standard input cannot be both files; name at least one")
    a, b = InputFile(name_a), InputFile(name_b)

    def rows() -> Iterator[Row]:
        lines = zip_longest(a.lines(), b.lines())
        for number, pair in enumerate(lines, 1):
            if None in pair:
                longer = number + sum(1 for _ in lines)
                count_a, count_b = (number - 1 if line is None else longer for line in pair)
                raise ParaNetError(
                    f"{a.name} has {count_a} lines but {b.name} has {count_b}; give each one line for each pair"
                )
            yield Row(number, pair)

    return PairTable(Table(f"{a.name} and {b.name}", "text", SIDES, rows, a.regular and b.regular))


def _with_start(table: Table) -> tuple[Table, list[Row]]:
    """Its first rows, and a table that still has them even if it is a pipe."""
    rest = iter(table.rows())
    start = list(islice(rest, PREVIEW_LINES))
    return table if table.repeatable else replace(table, rows=lambda: chain(start, rest)), start


def _text_columns(table: Table, rows: Sequence[Row]) -> tuple[int, int]:
    columns = zip(*(map(as_cell, row.values) for row in rows), strict=True)
    found = [index for index, cells in enumerate(columns) if any(map(str.strip, cells)) and not are_values(cells)]
    if len(found) != 2:
        raise ParaNetError(
            f"{table.name} does not show which two columns are the texts; "
            f"choose with --columns A,B from {table.listing()}"
        )
    return found[0], found[1]


def _one_column(table: Table) -> ParaNetError:
    if table.format == "jsonl":
        return ParaNetError(
            f'{table.name} has only the key {table.listing()}; write {{"a": "…", "b": "…"}} on each line'
        )
    line = table.header_line or next(iter(table.rows())).line
    return ParaNetError(
        f"{table.name}, line {line} has one cell, not two texts; put a {'tab' if table.format == 'tsv' else 'comma'} "
        "between them and remove any title, or give another --input-format"
    )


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


def has_header(source: InputFile, format: str) -> bool:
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


class Judgements(NamedTuple):
    lines: list[int]
    a: list[str]
    b: list[str]
    ratings: list[float] | None
    labels: list[bool | None] | None
    groups: list[str] | None
    note: str
    """Which column was taken, if none was named."""


def read_judgements(pairs: PairTable, rating: str = "", label: str = "", group: str = "") -> Judgements:
    """The arguments name columns. With no `rating` or `label`, the likely column's values show which it is."""
    table, rows = pairs.table, list(pairs.table.rows())
    if not rows:
        raise ParaNetError(f"{table.name} has no pairs; give rows of two texts and a rating or label")
    for row in rows:
        if blanks := pairs.blanks(row):
            raise ParaNetError(f"{table.name}, line {row.line}: {blanks[0]}; fill it in, or remove the row")
    rated, labelled, grouped = (
        table.find(name, flag) if name else None
        for name, flag in ((rating, "--rating"), (label, "--label"), (group, "--group"))
    )
    note = ""
    if rated is None and labelled is None:
        index = _likely_column(table, (*pairs.columns, grouped))
        rated, labelled = (None, index) if _are_labels([as_cell(row.values[index]) for row in rows]) else (index, None)
        note = f"column {table.columns[index]!r} is taken as the {'labels' if rated is None else 'ratings'}"

    def read(index: int, parse: Callable[[str], Parsed | None], wanted: str, row: Row) -> Parsed:
        cell = as_cell(row.values[index])
        if (value := parse(cell)) is None:
            found = f"has {cell[:40]!r}" if cell.strip() else "has nothing"
            raise ParaNetError(f"{table.name}, line {row.line} {found} in column {table.columns[index]!r}; {wanted}")
        return value

    def as_rating(cell: str) -> float | None:
        # Where commas separate cells, 1,234 may be a thousand and more.
        return as_number(cell, decimal_comma=table.delimiter not in ("", ","))

    def label_in(index: int, row: Row) -> bool | None:
        if rated is not None and not as_cell(row.values[index]).strip():
            return None
        return read(index, as_answer, "write yes or no, true or false, or 1 or 0", row)

    a, b = map(list, zip(*map(pairs.texts, rows), strict=True))
    return Judgements(
        [row.line for row in rows],
        a,
        b,
        None if rated is None else [read(rated, as_rating, "write a number, such as 3.5", row) for row in rows],
        None if labelled is None else [label_in(labelled, row) for row in rows],
        None if grouped is None else [read(grouped, _as_group, "name its group", row) for row in rows],
        note,
    )


def _as_group(cell: str) -> str | None:
    return cell.strip() or None


def _likely_column(table: Table, taken: Sequence[int | None]) -> int:
    free = [index for index, name in enumerate(table.columns) if index not in taken and not is_row_name(name)]
    if not free:
        raise ParaNetError(f"{table.name} has no column to learn from; add one with ratings, or with yes or no")
    named = [index for index in free if plain_name(table.columns[index]) in _JUDGEMENT_NAMES]
    likely = free if len(free) == 1 else named
    if len(likely) != 1:
        raise ParaNetError(
            f"{table.name} does not show which column to learn from; "
            f"choose with --rating or --label from {table.listing()}"
        )
    return likely[0]


def _are_labels(cells: Sequence[str]) -> bool:
    """Cells that are neither numbers nor answers do not count, so that the error is about them."""
    return all(as_answer(cell) is not None for cell in cells if as_number(cell) is not None)
