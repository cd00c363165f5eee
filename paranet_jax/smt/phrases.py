"""Phrase tables (Koehn et al. 2003): drawing them from a word alignment, and reading Moses's for both directions."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from paranet_jax.errors import ParaNetError
from paranet_jax.files.lines import file_lines
from paranet_jax.smt.corpus import Links, Side, between_spaces, escaped

Phrase = tuple[str, ...]

_FLOOR = 1e-30
_LINE = "{} ||| {} ||| {:.4g} {:.4g} {:.4g} {:.4g} |||  ||| {} {} {}"


class Spans(NamedTuple):
    start: Int[np.ndarray, "span"]
    end: Int[np.ndarray, "span"]


def consistent_spans(source: Side, target: Side, links: Links, longest: int) -> tuple[Spans, Spans]:
    """All pairs of at most `longest` words with a link inside and none that leaves."""
    lows, highs = np.full(len(source.ids), len(target.ids)), np.full(len(source.ids), -1)
    np.minimum.at(lows, links.source, links.target)
    np.maximum.at(highs, links.source, links.target)
    sides = zip(links, (source, target), strict=True)
    before = [_running(np.bincount(places, minlength=len(side.ids))) for places, side in sides]
    found, low, high = [np.zeros((4, 0), int)], lows, highs
    for size in range(1, min(longest, len(lows)) + 1):
        start = np.arange(len(lows) - size + 1)
        low, high = np.minimum(low[: len(start)], lows[size - 1 :]), np.maximum(high[: len(start)], highs[size - 1 :])
        i = start[(high >= 0) & (high - low < longest) & (source.sentences[start] == source.sentences[size - 1 :])]
        i = i[before[0][i + size] - before[0][i] == before[1][high[i] + 1] - before[1][low[i]]]
        # The target may take in unaligned words at either end.
        for left, right in product(range(longest), repeat=2):
            if left + right < longest:
                first, last = low[i] - left, high[i] + 1 + right
                kept = (last - first <= longest) & _same_links(target, before[1], low[i], high[i] + 1, first, last)
                found.append(np.stack([i, i + size, first, last])[:, kept])
    a, b, c, d = np.concatenate(found, axis=1)
    return Spans(a, b), Spans(c, d)


def _running(values: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(values)])


def _same_links(
    side: Side, before: np.ndarray, start: np.ndarray, end: np.ndarray, first: np.ndarray, last: np.ndarray
) -> Bool[np.ndarray, "span"]:
    """Whether the wider span stays in the sentence, and adds only unaligned words."""
    opening = side.starts[side.sentences[start]]
    inside = (first >= opening) & (last <= opening + side.lengths[side.sentences[start]])
    return inside & (before.take(last, mode="clip") - before.take(first, mode="clip") == before[end] - before[start])


class WordTable(NamedTuple):
    """P(target word | source word), by counting links."""

    sources: Int[np.ndarray, "pair"]
    targets: Int[np.ndarray, "pair"]
    probabilities: Float[np.ndarray, "pair"]
    of_links: Int[np.ndarray, "link"]

    @classmethod
    def of(cls, source: Side, target: Side, links: Links) -> "WordTable":
        keys = source.ids[links.source] * len(target.words) + target.ids[links.target]
        pairs, of_links, counts = np.unique(keys, return_inverse=True, return_counts=True)
        sources, targets = np.divmod(pairs, len(target.words))
        return cls(sources, targets, counts / np.bincount(sources, counts)[sources], of_links)


def _lexical_weights(source: Side, target: Side, links: Links, spans: Spans) -> Float[np.ndarray, "span"]:
    """Of spans of the target: each word's mean probability over its links, or its share of the unaligned words."""
    table, degrees = WordTable.of(source, target, links), np.bincount(links.target, minlength=len(target.ids))
    weights = np.bincount(links.target, table.probabilities[table.of_links], len(degrees)) / np.maximum(degrees, 1)
    unaligned = target.ids[degrees == 0]
    weights[degrees == 0] = np.bincount(unaligned)[unaligned] / max(1, len(unaligned))
    sums = _running(np.log(weights))
    return np.exp(sums[spans.end] - sums[spans.start])


def _numbered(side: Side, spans: Spans, longest: int) -> tuple[Int[np.ndarray, "span"], list[str]]:
    """Each span's phrase, and the phrases' texts."""
    numbers, sizes = np.empty(len(spans.start), np.int64), spans.end - spans.start
    for size, grams in enumerate(side.grams(longest), 1):
        numbers[sizes == size] = grams.numbers[spans.start[sizes == size]] * longest + size - 1
    _, firsts, numbers = np.unique(numbers, return_index=True, return_inverse=True)
    tokens = np.array([escaped(word) for word in side.words], object)[side.ids].tolist()
    places = zip(spans.start[firsts].tolist(), spans.end[firsts].tolist(), strict=True)
    return numbers, [" ".join(tokens[start:end]) for start, end in places]


def phrase_table(source: Side, target: Side, links: Links, longest: int) -> Iterator[str]:
    """Lines in Moses's format and order, with an empty alignment field. A pair has its highest lexical weights."""
    left, right = consistent_spans(source, target, links, longest)
    sources, source_texts = _numbered(source, left, longest)
    targets, target_texts = _numbered(target, right, longest)
    pairs, of_spans, counts = np.unique(sources * len(target_texts) + targets, return_inverse=True, return_counts=True)
    backward, forward = np.zeros((2, len(pairs)))
    np.maximum.at(forward, of_spans, _lexical_weights(source, target, links, right))
    np.maximum.at(backward, of_spans, _lexical_weights(target, source, Links(*links[::-1]), left))
    f, e = np.divmod(pairs, len(target_texts))
    f_counts, e_counts = np.bincount(sources)[f], np.bincount(targets)[e]
    columns = (f, e, counts / e_counts, backward, counts / f_counts, forward, e_counts, f_counts, counts)
    for block in np.array_split(
        np.lexsort((_ranks(target_texts)[e], _ranks(source_texts)[f])), 1 + len(pairs) // 100_000
    ):
        for i, j, *numbers in zip(*(column[block].tolist() for column in columns), strict=True):
            yield _LINE.format(source_texts[i], target_texts[j], *numbers)


def _ranks(phrases: list[str]) -> Int[np.ndarray, "phrase"]:
    """Each phrase's place when whole lines are sorted."""
    return np.argsort(sorted(range(len(phrases)), key=lambda i: f"{phrases[i]} |||"))


class PhraseEntry(NamedTuple):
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

    def entries(self, source: Phrase) -> list[PhraseEntry]:
        found = []
        for left, right, scores in self._rows.get(" ".join(source), ()):
            logs = tuple(math.log(max(float(score), _FLOOR)) for score in scores.split()[:4])
            target, logs = (left, logs[2:] + logs[:2]) if self._backward else (right, logs)
            found.append(PhraseEntry(tuple(between_spaces(target)), logs))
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
