"""PPDB 2.0's judgements, PIT-2015 and STS, read and scored as their makers do."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from paranet_jax.errors import ParaNetError
from paranet_jax.evaluation.reports import Estimate, bootstrap
from paranet_jax.files.cells import as_number
from paranet_jax.files.formats import open_lines, tab_rows
from paranet_jax.files.lines import Encoding, InputFile
from paranet_jax.learned.regression import f1, pearson, spearman
from paranet_jax.remote import local

_VOTES = re.compile(r"\((\d), ?\d\)")
_VERDICTS = {"true": 1.0, "false": 0.0, "----": math.nan}
Rows = Int[np.ndarray, "row"]


class RatedPair(NamedTuple):
    a: str
    b: str
    rating: float
    group: str
    """PPDB's phrase, PIT's topic, or the STS file."""
    place: str
    label: float = math.nan
    """1, 0, or NaN for a pair that is debatable or has none."""


def read_ppdb(names: Iterable[str]) -> list[RatedPair]:
    """Rows of mean rating, category, phrase, paraphrase and single ratings."""
    return [
        RatedPair(cells[2], cells[3], _rating(cells[0], place), cells[2], place)
        for name in names
        for place, cells in _rows(name, 4, "a rating, a category and two phrases")
    ]


def read_pit(names: Iterable[str]) -> list[RatedPair]:
    """Training rows have five people's votes, of which 2 is debatable. Test rows have a digit, of which 3 is."""
    pairs = []
    for name in names:
        for place, (topic, _, a, b, judged, *_) in _rows(name, 5, "a topic's id and name, two texts and a label"):
            votes = _VOTES.fullmatch(judged.strip())
            digit, debatable = (votes[1], 2) if votes else (judged.strip(), 3)
            if digit not in tuple("012345"):
                raise ParaNetError(f"{place} has the label {judged[:40]!r}; expected votes such as (3, 2), or 0 to 5")
            label = math.nan if int(digit) == debatable else float(int(digit) > debatable)
            pairs.append(RatedPair(a, b, int(digit) / 5, topic, place, label))
    return pairs


def read_verdicts(name: str) -> list[RatedPair]:
    """PIT's test.label, or a system's output. These have no texts."""
    verdicts = []
    for place, (verdict, score, *_) in _rows(name, 2, "true or false, and a score"):
        if (label := _VERDICTS.get(verdict.strip().lower())) is None:
            raise ParaNetError(f"{place} starts with {verdict[:40]!r}; expected true or false")
        verdicts.append(RatedPair("", "", _rating(score, place), "", place, label))
    return verdicts


def read_pit_gold(name: str) -> list[RatedPair]:
    """From test.data or test.label."""
    _, cells = next(_rows(name, 2, "a row of test.data or test.label"))
    return read_verdicts(name) if cells[0].strip().lower() in _VERDICTS else read_pit([name])


def read_sts(names: Iterable[str]) -> list[RatedPair]:
    """STS.input.* beside STS.gs.*, or rows of rating and two texts, or folders of these. Unrated rows do not count."""
    files = {local(file).resolve(): file for name in names for file in _sts_files(name)}
    pairs = []
    for file in files.values():
        rated = list(_with_gold_file(file) if ".input." in Path(file).name else _with_gold_column(file))
        if not rated:
            raise ParaNetError(f"{file} has no rated pairs; leave it out")
        pairs += rated
    return pairs


def read_equivalence(name: str, encoding: Encoding = None) -> list[RatedPair]:
    """Rows of two texts and a number: 1 or 0 for a label, or a rating."""
    rows = _rows(name, 3, "two texts and a label", encoding)
    return [RatedPair(a, b, _rating(label, place), name, place) for place, (a, b, label, *_) in rows]


READERS: dict[str, Callable[[Iterable[str]], list[RatedPair]]] = {"ppdb": read_ppdb, "pit": read_pit, "sts": read_sts}


def sample(pairs: Sequence[RatedPair], count: int | None) -> list[RatedPair]:
    """Seeded, in the files' order. A larger sample holds a smaller one, so they share a cache."""
    return [pairs[index] for index in sorted(np.random.default_rng(0).permutation(len(pairs))[:count])]


def _sts_files(name: str) -> list[str]:
    if not (folder := local(name)).is_dir():
        return [name]
    found = sorted({str(file) for pattern in ("*.input.*", "*.tsv", "*.tsv.gz") for file in folder.glob(pattern)})
    if not found:
        raise ParaNetError(f"{name} has no STS.input.* or .tsv files; give a folder that has")
    return found


def _with_gold_column(name: str) -> Iterator[RatedPair]:
    for place, (gold, a, b, *_) in _rows(name, 3, "a rating and two texts"):
        if gold.strip():
            yield RatedPair(a, b, _rating(gold, place), name, place)


def _with_gold_file(name: str) -> Iterator[RatedPair]:
    gold = InputFile(str(Path(name).with_name(Path(name).name.replace(".input.", ".gs."))))
    ratings, rows = list(gold.lines()), list(_rows(name, 2, "two texts"))
    # Blank lines at the end may be unrated pairs or nothing at all.
    if len(ratings) < len(rows) or any(map(str.strip, ratings[len(rows) :])):
        raise ParaNetError(f"{name} has {len(rows)} pairs but {gold.name} has {len(ratings)} lines; they must match")
    for line, ((place, (a, b, *_)), rating) in enumerate(zip(rows, ratings, strict=False), 1):
        if rating.strip():
            yield RatedPair(a, b, _rating(rating, f"{gold.name}, line {line}"), name, place)


def _rows(name: str, width: int, expected: str, encoding: Encoding = None) -> Iterator[tuple[str, list[str]]]:
    source = open_lines(name, encoding)
    for row in tab_rows(source, expected, quotes_are_text=True):
        if len(row.cells) < width:
            raise source.fault(row.line, f"is not {expected}; put tabs between them")
        yield f"{source.name}, line {row.line}", row.cells


def _rating(cell: str, place: str) -> float:
    if (rating := as_number(cell)) is None:
        raise ParaNetError(f"{place} has {cell[:40]!r} for a rating; write a number, and remove any header")
    return rating


class Answers(NamedTuple):
    """What a system says of each test pair."""

    scores: Float[np.ndarray, "pair"]
    guesses: Bool[np.ndarray, "pair"] | None = None


class OfficialMetrics:
    def __init__(self, task: str, pairs: Sequence[RatedPair]) -> None:
        self._ratings, self._labels = np.array([(pair.rating, pair.label) for pair in pairs]).T
        self.metric, self._correlation = ("Spearman", spearman) if task == "ppdb" else ("Pearson", pearson)
        # STS correlates each file by itself, and weighs the files by their rated pairs.
        files = np.array([pair.group if task == "sts" else "" for pair in pairs])
        self._parts = [np.flatnonzero(files == name) for name in dict.fromkeys(files)]

    def figures(self, answers: Answers) -> dict[str, Estimate]:
        """F1 leaves out the debatable pairs. The correlation keeps them."""
        figures, guesses = {}, answers.guesses
        if guesses is not None:
            figures["F1"] = self._estimate(lambda rows: f1(guesses[rows], self._labels[rows]))
        return figures | {self.metric: self._estimate(lambda rows: self._correlated(answers, rows))}

    def gain(self, answers: Answers, over: Answers) -> Estimate:
        """How much higher the correlation is, with both systems on the same resamples."""
        return self._estimate(lambda rows: self._correlated(answers, rows) - self._correlated(over, rows))

    def _correlated(self, answers: Answers, rows: Rows) -> float:
        return self._correlation(answers.scores[rows], self._ratings[rows])

    def _estimate(self, figure: Callable[[Rows], float]) -> Estimate:
        total = len(self._ratings)
        return bootstrap(lambda parts: sum(figure(rows) * len(rows) for rows in parts) / total, self._parts)
