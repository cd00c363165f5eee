"""Examples as the rows of any table, with a column for the text and perhaps ones for a label and for spans."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, BinaryIO

from paranet_jax.errors import ParaNetError, needed
from paranet_jax.files.cells import as_cell, as_utf8
from paranet_jax.files.delimited_output import DelimitedWriter, delimited_line
from paranet_jax.files.formats import FORMATS, open_table, output_format, refuse_double_packing
from paranet_jax.files.headers import plain_name
from paranet_jax.files.json_array import write_array
from paranet_jax.files.jsonl import DECODER, JsonWriter, as_json
from paranet_jax.files.labelled.examples import Addition, Additions, DataSet, Example, write_texts
from paranet_jax.files.labelled.offsets import are_entities, marks_places, moved, parsed, with_entities
from paranet_jax.files.table import OutputRow, Reading, Row, naming, unused_names
from paranet_jax.remote import local

_ADDED = {"source_row": int, "augmented": bool, "score": float}
_TEXT_NAMES = ("text", "sentence", "utterance", "question", "query")
_LABEL_NAMES = ("label", "intent", "category", "class", "labels", "cats")
_SPAN_NAMES = ("entities", "spans", "ents")
_TOKEN_NAMES = ("tokens", "words", "sents")
_TAG_NAMES = ("nertags", "postags")


class TableSet(DataSet):
    _marks_formulas = False

    def __init__(self, name: str, reading: Reading, column: str, label: str, spans: str, verbatim: bool) -> None:
        super().__init__(name, reading.encoding or "")
        self._table, self._verbatim = open_table(name, reading._replace(is_header=naming(column, label))), verbatim
        if self._lacks_header(label):
            self._table = open_table(name, reading._replace(header=False))
            self.notes.append(f"{self._table.unit} 1 is taken as data, since other rows have its label")
        table = self._table
        self.notes += table.notes
        with_spans, with_places = self._columns_with_places()
        self._spans = table.find(spans, "--spans") if spans else next(iter(with_spans), None)
        self._text = table.find(column or self._named(_TEXT_NAMES, with_spans))
        guessed = "" if label else self._named(_LABEL_NAMES, [self._text, *with_spans, *with_places])
        self._label = table.find(label or guessed, "--label") if table.columns and (label or guessed) else None
        if len({self._text, self._label, self._spans} - {None}) < 3 - [self._label, self._spans].count(None):
            raise ParaNetError(f"The text, the label and the spans need a column each; choose from {table.listing()}")
        self.has_labels = self._label is not None
        names = list(map(plain_name, table.columns))
        tokens = {index for index, name in enumerate(names) if name in _TOKEN_NAMES}
        self._stale = sorted({*with_spans, *with_places, *tokens} - {self._text, self._spans})
        if lost := [
            index for index in self._stale if index not in tokens and (self._spans is None or index == self._label)
        ]:
            raise ParaNetError(
                f"{name}: column {table.columns[lost[0]]!r} has tags or offsets that cannot follow a new text; "
                "give a column of [start, end, label], or CoNLL, or remove it"
            )
        self.notes += [f"column {table.columns[int(self._label or 0)]!r} is taken as the label"] if guessed else []
        self.notes += [
            f"column {table.columns[i]!r} fits only the original, so new rows leave it empty" for i in self._stale
        ]
        if table.header_line and len(table.columns[self._text].split()) > 2:
            self.notes.append(table.header_note)

    def _lacks_header(self, label: str) -> bool:
        if not (self._table.header_line and label.isdecimal()):
            return False
        index = self._table.find(label, "--label")
        return any(as_cell(row.values[index]) == self._table.columns[index] for row in self._table.rows())

    def _named(self, names: Sequence[str], taken: Sequence[int]) -> str:
        free = {plain_name(name): name for index, name in enumerate(self._table.columns) if index not in taken}
        return next((free[name] for name in names if name in free), "")

    def _columns_with_places(self) -> tuple[list[int], list[int]]:
        """Those with lists of entities, the likeliest first, and those with any other offsets or tags."""
        names, spans, others = list(map(plain_name, self._table.columns)), set[int](), set[int]()
        for row in self._table.rows():
            for index, value in enumerate(row.values):
                named = names[index] in _SPAN_NAMES and isinstance(parsed(value), list | dict) and parsed(value)
                if are_entities(value) or (named and _has_digits(value)):
                    spans.add(index)
                elif marks_places(value) or (value and names[index] in _TAG_NAMES):
                    others.add(index)
        ranked = sorted(spans, key=lambda index: (names[index] in _TOKEN_NAMES, names[index] not in _SPAN_NAMES, index))
        return [index for index in ranked if names[index] not in _TOKEN_NAMES], sorted(others - spans)

    def examples(self) -> Iterator[Example]:
        table = self._table
        for row in table.rows():
            label = "" if self._label is None else as_cell(row.values[self._label]).strip()
            example = Example(table.where(row), row.line, table.text(row, self._text), label)
            yield example if self._spans is None else with_entities(example, row.values[self._spans])

    def output_file(self, name: str, resume: bool, overwrite: bool) -> str:
        about = FORMATS[format := output_format(name, self._table)]
        if format == "text" and len(self._table.columns) > 1:
            raise ParaNetError(f"{name} would be plain text, which has no place for labels; name a table")
        refuse_double_packing(format, name)
        if about.write_whole:
            needed(*about.library)
        for row in self._table.rows() if about.check_row else ():
            about.check_row(self._table, row, ())  # type: ignore[misc]
        self._marks_formulas = bool(about.delimiter) and not self._verbatim
        if self._marks_formulas and (first := next(filter(_has_formula, self._table.rows()), None)):
            self.notes.append(f"{self._table.where(first)} has a cell that looks like a formula, so it gets a '")
        for example in self.examples() if self._spans is not None else ():
            if example.spans and self._would_shift(example.text):
                raise ParaNetError(
                    f"{example.where} looks like a formula, and a ' would shift its spans; add --verbatim"
                )
            if example.spans and "\n" in example.text and self._table.all_text and self._has_returns:
                raise ParaNetError(
                    f"{example.where} has a line break, which its offsets may count as one character or two; "
                    "save the table as JSON Lines"
                )
        return name

    def _would_shift(self, text: str) -> bool:
        return self._marks_formulas and _has_formula(Row(0, ["", text]))

    @cached_property
    def _has_returns(self) -> bool:
        with local(self.name).open("rb") as file:
            return b"\r" in file.readline(2**16)

    def write(self, stream: BinaryIO, name: str, additions: Additions, grows: bool) -> None:
        table, added = self._table, _ADDED if grows else {}
        about = FORMATS[format := output_format(name, table)]
        rows = ((row, cells[: len(added)]) for row, cells in self._rows(additions))
        if about.write_whole:
            edited = [index for index in (self._text, self._spans, *self._stale) if index is not None]
            names = unused_names(list(added), unused_names(table.columns))
            about.write_whole(
                stream, replace(table, edited=edited), dict(zip(names, added.values(), strict=True)), rows
            )
        elif about.delimiter:
            delimiter = table.delimiter if format == table.format and len(table.columns) > 1 else about.delimiter
            cells = DelimitedWriter(delimiter, table, list(added), self._verbatim)
            write_texts(stream, [cells.header()] if table.columns else [])
            write_texts(stream, (cells.line(*row) for row in rows))
        elif format == "text":
            write_texts(stream, (f"{table.text(row, 0)}\n" for row, _ in rows))
        else:
            objects = JsonWriter(replace(table, format="csv") if table.format == "text" else table, list(added))
            lines = (objects.line(row, dict(zip(added, cells, strict=True))) for row, cells in rows)
            encoded = map(as_utf8, lines)
            write_array(stream, encoded) if format == "json" else stream.writelines(encoded)

    def _rows(self, additions: Additions) -> Iterator[OutputRow]:
        for number, (row, new) in enumerate(zip(self._table.rows(), additions, strict=True), 1):
            yield row, [number, False, None]
            for addition in new:
                if not (addition.offsets and self._would_shift(addition.text)):
                    yield self._reworded(row, addition), [number, True, addition.score]

    def _reworded(self, row: Row, addition: Addition) -> Row:
        changed: dict[int, Any] = {self._text: addition.text} | {
            i: None for i in self._stale if row.values[i] is not None
        }
        if self._spans is not None and addition.offsets:
            changed[self._spans] = moved(row.values[self._spans], addition.offsets)
        fields = {self._table.columns[index]: value for index, value in changed.items()}
        spelled = row.json and as_json(DECODER.decode(row.json) | fields)
        return row._replace(values=[changed.get(index, value) for index, value in enumerate(row.values)], json=spelled)


def _has_digits(value: Any) -> bool:
    return any(map(str.isdigit, as_cell(value)))


def _has_formula(row: Row) -> bool:
    return delimited_line(row.values, ",", False) != delimited_line(row.values, ",", True)
