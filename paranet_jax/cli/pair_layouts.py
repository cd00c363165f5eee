"""How a pair and its record look in each output format."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from paranet_jax.cli.layouts import Layout
from paranet_jax.cli.pairs import Pairs
from paranet_jax.cli.records import Record
from paranet_jax.files.pairs import SIDES
from paranet_jax.files.table import Row
from paranet_jax.files.writing import DelimitedWriter, JsonWriter
from paranet_jax.job import Job


@dataclass(frozen=True)
class PairKind:
    """The record of a pair that could not be worked on has only `warnings`. Its fields are written as empty."""

    key: str
    fields: Sequence[str]
    """Of a record, as JSON has them."""
    columns: Sequence[str]
    cells: Callable[[Record], Sequence[Any]]
    """One for each of `columns`."""
    line: Callable[[Record], str]
    for_reading: Callable[[Record], str] | None = None
    """In place of `line`, for texts that were given as arguments."""

    def layout(self, format: str, job: Job, texts: Pairs) -> Layout:
        if format == "jsonl":
            return self._as_objects(texts)
        if format == "text":
            show = self.for_reading if self.for_reading and texts.are_arguments else self.line
            return Layout(lambda row, record: (show(record) + "\n" if self._is_done(record) else "\n", []))
        writer = DelimitedWriter(texts.table, self.columns, format, job.verbatim)

        def as_row(row: Row, record: Record) -> tuple[str, list[str]]:
            return writer.line(row, self.cells(record) if self._is_done(record) else [""] * len(self.columns)), []

        return Layout(as_row, writer.header(), names=writer.names)

    def _is_done(self, record: Record) -> bool:
        return self.fields[0] in record

    def _as_objects(self, pairs: Pairs) -> Layout:
        table = pairs.table
        names = {} if table.format == "text" else dict(enumerate(table.columns))
        own = {side: index for side, index in zip(SIDES, pairs.columns, strict=True) if names.get(index) == side}
        writer = JsonWriter(table, [*(side for side in SIDES if side not in own), *self.fields, "warnings"])

        def as_object(row: Row, record: Record) -> tuple[str, list[str]]:
            added: Record = {side: text for side, text in zip(SIDES, pairs.text(row), strict=True) if side not in own}
            added |= {key: record.get(key) for key in self.fields}
            if record["warnings"]:
                added["warnings"] = record["warnings"]
            for side, index in own.items():
                if row.values[index] is None:
                    row = _with_key(row, side)
            return writer.line(row, added), []

        return Layout(as_object, names=writer.names)


def _with_key(row: Row, key: str) -> Row:
    """A JSON object may lack a key that the other rows have."""
    fields = json.loads(row.json)
    return row if key in fields else row._replace(json=f'{row.json[:-1]}{", " if fields else ""}"{key}": ""}}')
