"""A Moses phrase table, read for both directions."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from paranet_jax.errors import ParaNetError
from paranet_jax.lexicon.tokens import between_spaces
from paranet_jax.text.lines import file_lines

Phrase = tuple[str, ...]

_FLOOR = 1e-30


class Entry(NamedTuple):
    target: Phrase
    logs: tuple[float, ...]
    """Of P(source | target), its lexical weight, P(target | source), and its lexical weight."""


class PhraseTable:
    """One direction. Words are escaped, as in the file."""

    def __init__(self, rows: dict[str, list[list[str]]], backward: bool) -> None:
        self._rows, self._backward = rows, backward
        self.longest = 1 + max(phrase.count(" ") for phrase in rows)

    def __contains__(self, phrase: str) -> bool:
        return phrase in self._rows

    def entries(self, source: Phrase) -> list[Entry]:
        found = []
        for first, second, scores in self._rows.get(" ".join(source), ()):
            logs = tuple(math.log(max(float(score), _FLOOR)) for score in scores.split()[:4])
            target, logs = (first, logs[2:] + logs[:2]) if self._backward else (second, logs)
            found.append(Entry(tuple(between_spaces(target)), logs))
        return found


def read_phrase_table(path: Path) -> tuple[PhraseTable, PhraseTable]:
    """As it is written, and backward."""
    forward, backward = defaultdict(list), defaultdict(list)
    for row in _rows(path):
        forward[row[0]].append(row)
        backward[row[1]].append(row)
    if not forward:
        raise ParaNetError(f"{path} has no phrases; build the lexicon from more text, or with a higher --phrase-length")
    return PhraseTable(forward, False), PhraseTable(backward, True)


def _rows(path: Path) -> Iterator[list[str]]:
    texts: dict[str, str] = {}
    for number, line in enumerate(file_lines(path), 1):
        if not line.strip():
            continue
        try:
            source, target, scores = map(str.strip, line.split("|||", 3)[:3])
            a, b, c, d = map(float, scores.split()[:4])
            if not (source and target and min(a, b, c, d) >= 0 and a + b + c + d < math.inf):
                raise ValueError(line)
        except ValueError as error:
            raise ParaNetError(
                f"{path}, line {number} is not SOURCE ||| TARGET ||| four probabilities; give a Moses table as text"
            ) from error
        yield [texts.setdefault(source, source), texts.setdefault(target, target), scores]
