"""Reading and writing JSON Lines: one object on each line, whose keys are the columns."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from paranet_jax.files.lines import InputFile
from paranet_jax.files.table import Row, Table, unused_names

# Valid inside a JSON string, but many readers of JSON Lines would end the line there.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


class _Number(float):
    """Remembers its spelling, which a float would round."""

    spelling: str


def read_jsonl(source: InputFile) -> Table:
    keys = dict.fromkeys(key for _, _, fields in _objects(source, source.preview()) for key in fields)

    def rows() -> Iterator[Row]:
        for number, line, fields in _objects(source, source.lines()):
            late = [key for key in fields if key not in keys]
            yield Row(number, [fields.get(key) for key in keys], json=line, late_keys=late)

    return Table(source.name, "jsonl", list(keys), rows, source.regular)


def as_cell(value: Any) -> str:
    """A string as it is, null as nothing, and any other value as JSON."""
    if isinstance(value, _Number):
        return value.spelling
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def _number(spelling: str) -> _Number:
    number = _Number(spelling)
    number.spelling = spelling
    return number


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise KeyError(key)
        fields[key] = value
    return fields


_DECODER = json.JSONDecoder(parse_float=_number, object_pairs_hook=_distinct)


def _objects(source: InputFile, lines: Iterable[str]) -> Iterator[tuple[int, str, dict[str, Any]]]:
    for number, padded in enumerate(lines, 1):
        # Files that were joined with `cat` have byte-order marks within.
        if not (line := padded.lstrip("\ufeff").strip()):
            continue
        try:
            fields = _DECODER.decode(line)
        except KeyError as error:
            raise source.fault(number, f"has the key {error} twice; rename or remove one") from error
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "too large")
            raise source.fault(number, f"is not JSON ({reason}); put one whole object on each line") from error
        if not isinstance(fields, dict):
            raise source.fault(number, 'is not a JSON object; put one on each line, such as {"text": "Hello."}')
        yield number, line, fields


def as_json(fields: Mapping[str, Any]) -> str:
    return json.dumps(fields, ensure_ascii=False).translate(_LINE_BREAKS)


class JsonWriter:
    """The row's own fields, then the added ones. A line of text has none of its own."""

    def __init__(self, table: Table, added: Sequence[str]) -> None:
        self._table = table
        self._keys = [] if table.format == "text" else unused_names(table.columns)
        self.names = dict(zip(added, unused_names(added, self._keys), strict=True))

    def line(self, row: Row, added: Mapping[str, Any]) -> str:
        names = unused_names([self.names.get(key, key) for key in added], self._keys)
        fields = dict(zip(names, added.values(), strict=True))
        self._table.refuse_late_keys(row, [key for key in row.late_keys if key in fields])
        if not row.json:
            return as_json(dict(zip(self._keys, row.values, strict=False)) | fields) + "\n"
        # Spliced, so that each number keeps its digits.
        spelled = row.json[1:-1].strip().translate(_LINE_BREAKS)
        return "{" + (f"{spelled}, " if spelled else "") + as_json(fields)[1:] + "\n"
