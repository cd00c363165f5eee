"""CSV and TSV: reading any dialect, and writing cells that a spreadsheet does not run as formulas."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from paranet_jax.errors import ParaNetError
from paranet_jax.files.jsonl import as_cell
from paranet_jax.files.lines import PREVIEW_LINES, InputFile
from paranet_jax.files.table import Row, Table, has_decimal_comma, unused_names

# The default limit would refuse a cell of over 128 KiB.
csv.field_size_limit(2**31 - 1)

_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_DELIMITERS = ",;\t|"
_WORTH_QUOTING = re.compile(r'[,;"]|^\s|\s$|^$')
_FORMULA = re.compile(r"\s*[=+\-@]\s*\S")
_SIGNED_NUMBER = re.compile(r"\s*[+-][\d.,]*\d\.?([eE][+-]?\d+)? ?%?\s*")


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


def find_dialect(source: InputFile, format: str, header: bool) -> dict[str, Any]:
    """Arguments for `split`."""
    start = list(islice(source.preview(), PREVIEW_LINES))
    delimiter = declared_delimiter(start[0]) if start else ""
    delimiter = delimiter or ("\t" if format == "tsv" else _likeliest_delimiter(source, start, header))
    if delimiter == "\t":
        return {"delimiter": "\t", "quoting": csv.QUOTE_NONE if _quotes_are_text(source) else csv.QUOTE_MINIMAL}
    # A header typed as `id, text` shows that the spaces are not part of the cells.
    first = next(split(start, delimiter), None)
    spaced = header and first and first.cells[1:] and all(cell.startswith(" ") for cell in first.cells[1:])
    return {"delimiter": delimiter, "skipinitialspace": bool(spaced)}


def previewed(source: InputFile, **dialect: Any) -> Iterator[Split]:
    """Without a row that is broken only because the preview of a pipe ends within it."""
    for row in split(source.preview(), **dialect):
        if row.cells or source.preview_is_whole or row.line + len(row.lines) <= PREVIEW_LINES:
            yield row


def is_merged(row: Split, width: int) -> bool:
    """Whether quotes join what are whole rows or cells of a tab-separated table without them."""
    joined = len(row.lines) > 1 or len(row.cells) < width
    return joined and width > 1 and all(line.count("\t") + 1 == width for line in (row.lines[0], row.lines[-1]))


def _likeliest_delimiter(source: InputFile, lines: list[str], header: bool) -> str:
    """Of those that split the first row, the one that gives most rows its width."""
    shares = {}
    for delimiter in _DELIMITERS:
        rows = [row.cells for row in split(lines, delimiter)]
        if rows and not rows[0] and delimiter == "\t":
            rows = [row.cells for row in split(lines, delimiter, quoting=csv.QUOTE_NONE)]
        if rows and (width := len(rows[0])) > 1:
            share = sum(used_width(cells) <= width <= len(cells) for cells in rows) / len(rows)
            # With no header, the first row may only be a sentence with a semicolon in it.
            if header or share > 0.5:
                shares[delimiter] = share
    best = [delimiter for delimiter, share in shares.items() if share == max(shares.values())]
    if best == [",", ";"] and all(any(map(has_decimal_comma, row.cells)) for row in split(lines, ";")):
        return ";"
    if len(best) > 1 and "\t" not in best:
        a, b = best[:2]
        raise source.fault(1, f"could be split at {a!r} or at {b!r}; add a first line sep={a} or sep={b}")
    if best:
        return "\t" if "\t" in best else best[0]
    # One column. Where spreadsheets separate with semicolons, they leave a sentence's commas unquoted.
    after_commas = [row.cells[1] for row in split(lines, ",") if len(row.cells) > 1]
    return ";" if 2 * sum(cell.startswith(" ") for cell in after_commas) > len(after_commas) else ","


def _quotes_are_text(source: InputFile) -> bool:
    """Spreadsheets quote the cells of a TSV file as in CSV. Most corpora quote nothing, so a quote is a character."""
    bare = quoted = width = 0  # `bare` and `quoted` are the first lines that prove each.
    looks_bare = quotes_freely = False
    for row in previewed(source, delimiter="\t"):
        pieces = row.lines[0].split("\t")
        if not width:
            width, quotes_freely = len(row.cells or pieces), any(piece.startswith('"') for piece in pieces)
        if not row.cells or is_merged(row, width):
            bare = bare or row.line
        elif width == 1 and len(row.lines) > 1 and '""' not in "".join(row.lines) and not quotes_freely:
            raise source.fault(row.line, "starts one quoted cell or several rows; read it as CSV or as text")
        elif len(row.lines) > 1 or len(row.cells) != len(pieces):
            quoted = quoted or row.line
        else:
            for cell, piece in zip(row.cells, pieces, strict=True):
                if cell == piece:
                    looks_bare |= '"' in cell
                elif '"' in cell:
                    quoted = quoted or row.line
                else:
                    looks_bare |= not quotes_freely and not _WORTH_QUOTING.search(cell)
    if bare and quoted:
        raise source.fault(
            bare, f"seems to have a bare quote, but line {quoted} has a quoted cell; mend one, or save it as CSV"
        )
    return bool(bare or (looks_bare and not quoted))


def read_delimited(format: str, source: InputFile, header: bool) -> Table:
    dialect = find_dialect(source, format, header)
    tabs = dialect["delimiter"] == "\t"
    preview = previewed(source, **dialect)
    first = next(preview, None)
    if first is None:
        return Table(source.name, format, [], lambda: _no_rows(source), source.regular)
    if not first.cells:
        raise _bad_quotes(source, first, tabs)
    # Spreadsheets add columns at the right that have no name and hold nothing.
    full, width = len(first.cells), used_width(first.cells)
    if width < full:
        width = max([width, *(min(used_width(row.cells), full) for row in preview)])

    def rows() -> Iterator[Row]:
        previous = full
        for row in islice(split(source.lines(), **dialect), header, None):
            if not row.cells or (tabs and is_merged(row, full)):
                raise _bad_quotes(source, row, tabs)
            count, notes = len(row.cells), []
            if used_width(row.cells) > width:
                raise source.fault(
                    row.line,
                    f"has {used_width(row.cells)} cells, but line {first.line} has {width}; quote any cell that "
                    f"holds {dialect['delimiter']!r}, name every column, and remove any title above the header",
                )
            if count != previous and not width <= count <= full:
                notes = [f"it has {count} cells, not {width}; those at its end are taken as empty"]
            previous = count
            yield Row(row.line, (row.cells + [""] * width)[:width], notes)

    columns = first.cells[:width] if header else [str(index + 1) for index in range(width)]
    return Table(source.name, format, columns, rows, source.regular, first.line if header else 0, dialect["delimiter"])


def _no_rows(source: InputFile) -> list[Row]:
    for row in split(source.lines(), ","):
        if not source.preview_is_whole:
            raise source.fault(row.line, "ends a first row that is too far down a pipe; give the file with -i")
    return []


def _bad_quotes(source: InputFile, row: Split, tabs: bool) -> ParaNetError:
    remedy = "give the file with -i" if tabs else 'put the whole cell in quotes, and write its own as ""'
    return source.fault(row.line, f"has a quote that does not close at the end of its cell; {remedy}")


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
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell
