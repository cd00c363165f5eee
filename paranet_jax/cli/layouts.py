"""How a row and its record look in each output format."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from paranet_jax.cli.inputs import Inputs
from paranet_jax.cli.records import Record
from paranet_jax.files.table import Row, Table
from paranet_jax.files.writing import DelimitedWriter, JsonWriter
from paranet_jax.job import Job
from paranet_jax.text.wording import has_words


class Layout(NamedTuple):
    render: Callable[[Row, Record], tuple[str, list[str]]]
    """The text, and warnings about what it could not hold."""
    header: str = ""
    between: str = ""
    names: Mapping[str, str] = {}
    """What each added column is called, given the names that the input has taken."""


class Kind(Protocol):
    """What a command's records hold."""

    @property
    def key(self) -> str: ...

    def layout(self, format: str, job: Job, texts: Any) -> Layout: ...


class Outputs(NamedTuple):
    """Where a record keeps its texts, and how a table shows each."""

    key: str
    column: str
    measure: str

    def layout(self, format: str, job: Job, texts: Inputs[str]) -> Layout:
        return _layout_for(format, job, texts.table, self, for_reading=texts.typed or texts.are_arguments)


PARAPHRASES = Outputs("paraphrases", "paraphrase", "score")
TRANSLATIONS = Outputs("translations", "translation", "log_prob")


def _layout_for(format: str, job: Job, table: Table, kind: Outputs, for_reading: bool) -> Layout:
    """Text for reading has one output on each line. Otherwise each input has one line, with tabs."""
    pivots = ["pivots"] if job.show_pivots else []
    if format == "jsonl":
        objects = JsonWriter(table, ["source", kind.key, "warnings", *pivots])
        return Layout(lambda row, record: (objects.line(row, record), []), names=objects.names)
    if format != "text":
        writer = DelimitedWriter(table, [kind.column, kind.measure, "warnings", *pivots], format, job.verbatim)

        def as_rows(row: Row, record: Record) -> tuple[str, list[str]]:
            shared = ["; ".join(record["warnings"]), *(record[key] for key in pivots)]
            outputs = [(one["text"], one[kind.measure]) for one in record[kind.key]] or [("", "")]
            return "".join(writer.line(row, [*output, *shared]) for output in outputs), []

        return Layout(as_rows, writer.header(), names=writer.names)
    if for_reading or job.show_pivots:
        spaced = job.n > 1 or job.show_pivots
        return Layout(lambda row, record: (_as_block(record, kind), []), between="\n" * spaced)
    # With one output on each line, a tab separates nothing.
    separators = re.compile(r"\r\n|[\r\n\t]" if job.n > 1 else r"\r\n|[\r\n]")
    return Layout(lambda row, record: _as_line(_texts(record, kind), separators))


def _as_line(texts: list[str], separators: re.Pattern[str]) -> tuple[str, list[str]]:
    flat = [separators.sub(" ", text) for text in texts]
    warnings = [] if flat == texts else ["a tab or line break was written as a space; --format jsonl keeps it"]
    return "\t".join(flat) + "\n", warnings


def _as_block(record: Record, kind: Outputs) -> str:
    pivots = [f"  [{one['language']} {one['weight']:.2f}] {one['text']}" for one in record.get("pivots", [])]
    return "\n".join(_texts(record, kind) + pivots) + "\n"


def _texts(record: Record, kind: Outputs) -> list[str]:
    return [one["text"] for one in record[kind.key]] if has_words(record["source"]) else [record["source"]]
