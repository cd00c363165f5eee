"""The texts that a job is to work on, and the rows that they stand in."""

import sys
from collections.abc import Sequence

from paranet_jax.cli.inputs import Inputs
from paranet_jax.errors import ParaNetError
from paranet_jax.files.names import STANDARD_STREAM
from paranet_jax.files.reading import TEXT_COLUMN, open_table, text_in
from paranet_jax.files.table import Row, Table
from paranet_jax.job import Job
from paranet_jax.text.lines import checked

_WORDS_IN_A_SENTENCE = 3


class Texts(Inputs[str]):
    def __init__(self, job: Job, arguments: Sequence[str]) -> None:
        table = _table_of(arguments) if arguments else open_table(job.input, job.input_format, job.header)
        if arguments and (job.column or not job.header or job.input_format not in ("", "text")):
            raise ParaNetError("--column, --no-header and --input-format do not apply to TEXT; give a file with -i")
        if table.format == "text" and (job.column or not job.header):
            raise ParaNetError(
                f"{table.name} is read as text, which has no columns or header; add --input-format csv, tsv or jsonl"
            )
        self.column = table.find(job.column)
        super().__init__(table, [] if arguments else [job.input], self.column + 1)
        self.typed = not arguments and job.input in STANDARD_STREAM and table.format == "text" and sys.stdin.isatty()

        name = table.columns[self.column] if table.header_line else ""
        if (not job.column or job.column.isdecimal()) and len(name.split()) >= _WORDS_IN_A_SENTENCE:
            self.notes.append(f"line {table.header_line}: taken as the header; add --no-header if it is data")

    def text(self, row: Row) -> str:
        return text_in(self.table, row, self.column)


def _table_of(arguments: Sequence[str]) -> Table:
    rows = [Row(number, [checked(text, f"TEXT {number}")]) for number, text in enumerate(arguments, 1)]
    return Table("TEXT", "text", [TEXT_COLUMN], lambda: rows, repeatable=True)
