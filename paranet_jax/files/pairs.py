"""Opening an input that has two texts in each row, and telling whether it starts with a header."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest

from paranet_jax.errors import ParaNetError
from paranet_jax.files.delimited import find_dialect, previewed, used_width
from paranet_jax.files.formats import FORMATS, format_of, text_in
from paranet_jax.files.jsonl import as_cell
from paranet_jax.files.lines import PREVIEW_LINES, STANDARD_STREAM, InputFile
from paranet_jax.files.table import Row, Table, are_values, is_value

SIDES = ("a", "b")
PAIR_FORMATS = [format for format in FORMATS if format != "text"]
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


def open_parallel(first: str, second: str) -> PairTable:
    """Two text files, line beside line."""
    if first in STANDARD_STREAM and second in STANDARD_STREAM:
        raise ParaNetError("Standard input cannot be both files; name at least one")
    a, b = InputFile(first), InputFile(second)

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
