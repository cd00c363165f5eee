"""Reading CSV and TSV."""

from collections.abc import Iterator
from itertools import islice

from paranet_jax.errors import ParaNetError
from paranet_jax.files.dialects import find_dialect, is_merged, previewed
from paranet_jax.files.source import Source
from paranet_jax.files.splitting import Split, split, used_width
from paranet_jax.files.table import Row, Table


def read_delimited(source: Source, format: str, header: bool) -> Table:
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


def _no_rows(source: Source) -> list[Row]:
    for row in split(source.lines(), ","):
        if not source.preview_is_whole:
            raise source.fault(row.line, "ends a first row that is too far down a pipe; give the file with -i")
    return []


def _bad_quotes(source: Source, row: Split, tabs: bool) -> ParaNetError:
    remedy = "give the file with -i" if tabs else 'put the whole cell in quotes, and write its own as ""'
    return source.fault(row.line, f"has a quote that does not close at the end of its cell; {remedy}")
