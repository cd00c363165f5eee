"""Telling which format a labelled data set is in."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from paranet_jax.errors import ParaNetError
from paranet_jax.files.formats import FORMATS, format_of, open_table, suffix_of
from paranet_jax.files.labelled import offset_pairs
from paranet_jax.files.labelled.examples import DataSet
from paranet_jax.files.labelled.squad import Squad
from paranet_jax.files.labelled.tables import TableSet
from paranet_jax.files.labelled.tagged import TOKENS, Conll, Snips, is_token_line
from paranet_jax.files.lines import InputFile, first_lines
from paranet_jax.files.table import Reading
from paranet_jax.remote import local

LABELLED_FORMATS = ("rasa", "conll", "snips", "squad")
_SUFFIXES = {".yml": "rasa", ".yaml": "rasa"} | dict.fromkeys((".conll", ".conllu", ".bio", ".iob"), "conll")
_SQUAD = re.compile(r'\s*+\{(?=.*?"data"\s*+:\s*+\[\s*+\{)(?=.*?"paragraphs"\s*+:)', re.DOTALL)


def open_data(
    name: str, reading: Reading, column: str = "", label: str = "", spans: str = "", verbatim: bool = False
) -> DataSet:
    if reading.format and reading.format not in (*FORMATS, *LABELLED_FORMATS):
        raise ParaNetError(f"Unknown format {reading.format!r}; choose from {', '.join([*FORMATS, *LABELLED_FORMATS])}")
    data = _structured(name, reading.format, reading.encoding or "")
    if data and (column or label or spans or reading.sheet or not reading.header):
        raise ParaNetError(f"{name} is not a table; leave out --column, --label, --spans, --sheet and --no-header")
    return data or TableSet(name, reading, column, label, spans, verbatim)


def _structured(name: str, format: str, encoding: str) -> DataSet | None:
    """None for a table."""
    if format == "snips" or (not format and name not in ("", "-") and (name.endswith(TOKENS) or local(name).is_dir())):
        return Snips(name, encoding)
    if not (source := InputFile(name, encoding)).regular:
        raise ParaNetError(f"{source.name} is a pipe, and all examples are read before any is reworded; give a file")
    named = format or _SUFFIXES.get(suffix_of(name)) or format_of(name, "text")
    if named == "rasa":
        from paranet_jax.files.labelled.rasa import Rasa

        return Rasa(name, encoding)
    if named == "conll" or (not format and named in ("text", "tsv") and _looks_like_conll(source)):
        return Conll(name, encoding)
    source.in_pieces = True
    start = "".join(first_lines(source.preview()))[: 2**17] if named in ("json", "jsonl") else ""
    if named == "squad" or _SQUAD.match(start):
        return Squad(name, encoding)
    pairs = offset_pairs.START.match(start)
    return offset_pairs.OffsetPairs(name, encoding, bool(pairs[1])) if pairs else None


def _looks_like_conll(source: InputFile) -> bool:
    lines = [line for line in first_lines(source.preview()) if line.strip()]
    # A table's labels may be letters too, but its texts have spaces.
    tagged = [line for line in lines if is_token_line(line) and " " not in line.partition("\t")[0] * ("\t" in line)]
    return len(tagged) > 0.8 * len(lines) and any(line.rstrip().endswith("O") for line in islice(tagged, 1000))


def every_text(name: str, encoding: str) -> Iterator[str]:
    """Of a table, all its cells, so that no column need be named."""
    is_tokens = name.endswith(TOKENS)
    if not is_tokens and (data := _structured(name, "", encoding)):
        yield from (example.text for example in data.examples())
        return
    format = format_of(name, "text")
    for row in open_table(name, Reading(format, False, "" if FORMATS[format].write_whole else encoding)).rows():
        yield from _strings([*row.values, *(row.values[0].split("\t") if format == "text" else ())])


def _strings(value: Any) -> Iterator[str]:
    """At any depth. A list of them may be a text's tokens."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        items = list(value.values()) if isinstance(value, dict) else value
        yield from (text for item in items for text in _strings(item))
        yield from [" ".join(items)] if all(isinstance(item, str) for item in items) else []
