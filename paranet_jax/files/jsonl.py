"""Reading JSON Lines: one object on each line, whose keys are the columns."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from paranet_jax.files.source import Source
from paranet_jax.files.table import Row, Table


class _Number(float):
    """Remembers its spelling, which a float would round."""

    spelling: str


def read_jsonl(source: Source) -> Table:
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


def _objects(source: Source, lines: Iterable[str]) -> Iterator[tuple[int, str, dict[str, Any]]]:
    for number, padded in enumerate(lines, 1):
        # Files that were joined with `cat` have byte-order marks within.
        if not (line := padded.lstrip("\ufeff").strip()):
            continue
        try:
            fields = _DECODER.decode(line)
        except KeyError as error:
            raise source.fault(number, f"has the key {error} twice; rename or remove one") from error
        except (ValueError, RecursionError) as error:
            raise source.fault(
                number, f"is not JSON ({getattr(error, 'msg', 'too large')}); put one whole object on each line"
            ) from error
        if not isinstance(fields, dict):
            raise source.fault(number, 'is not a JSON object; put one on each line, such as {"text": "Hello."}')
        yield number, line, fields
