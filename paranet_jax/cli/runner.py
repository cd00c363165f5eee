"""The one runner of file jobs: read rows, work on their texts, write the records."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from operator import length_hint
from typing import TYPE_CHECKING, Any, Generic

from paranet_jax.cli.inputs import Inputs
from paranet_jax.cli.outputs import Record, Schema, open_writer
from paranet_jax.config import Job
from paranet_jax.errors import ParaNetError
from paranet_jax.files.table import Row
from paranet_jax.runtime.windows import Item, progress_bar
from paranet_jax.text.words import Pair

if TYPE_CHECKING:
    from paranet_jax.smt.parastat import System

Work = Callable[[Iterable[Item]], Iterable[Record]]
"""Gives a record for each text or pair, in order. It may read ahead."""


def run_job(
    job: Job, inputs: Inputs[Item], load: Callable[[], Work[Item]], settings: Mapping[str, Any], schema: Schema
) -> None:
    """The files are checked before `load` spends time on models.

    `settings` is whatever affects the results besides `job`. A run is resumed only with the same.
    """
    rows = iter(inputs.table.rows())
    with open_writer(job, inputs, rows, settings, schema) as writer:
        if writer.finished:
            return
        work, texts = load(), _Texts(inputs, rows, inputs.count - writer.done)
        if inputs.typed:
            print("Type a sentence on each line. End with Ctrl-D.", file=sys.stderr)
        for record in (record for text in texts for record in work([text])) if inputs.typed else work(texts):
            writer.write(texts.waiting.popleft(), record)
        if texts.fault:
            raise texts.fault
        writer.finish()


class _Texts(Generic[Item]):
    """The rows' texts. Each row waits here for its record."""

    def __init__(self, inputs: Inputs[Item], rows: Iterator[Row], count: int) -> None:
        self._inputs, self._rows, self._count = inputs, rows, count
        self.waiting: deque[Row] = deque()
        self.fault: ParaNetError | None = None

    def __length_hint__(self) -> int:
        return max(0, self._count)

    def __iter__(self) -> Iterator[Item]:
        try:
            for row in self._rows:
                text = self._inputs.text(row)
                self.waiting.append(row)
                yield text
        except ParaNetError as fault:
            # Held back, so that the rows that were read ahead of a bad line are still written.
            self.fault = fault


def too_long(system: "System", pair: Pair) -> list[str]:
    """A message about each text that the models cannot take."""
    from paranet_jax.similarity.pairs import TOO_LONG

    sides = zip(("first", "second"), pair, strict=True)
    return [f"its {side} text {TOO_LONG}" for side, text in sides if not system.fits(text)]


def pair_work(system: "System", work: Callable[[list[Pair]], Iterable[Record]]) -> Work[Pair]:
    """`work` gets the pairs of a window that fit. The record of any other has only its warnings."""
    from paranet_jax.similarity.pairs import windows

    def records(pairs: Iterable[Pair]) -> Iterator[Record]:
        with progress_bar(length_hint(pairs) or None, "pair", True) as bar:
            for window in windows(system.window_texts, pairs):
                warnings = [too_long(system, pair) for pair in window]
                fitting = [pair for pair, faults in zip(window, warnings, strict=True) if not faults]
                done = iter(work(fitting) if fitting else ())
                yield from (({} if faults else next(done)) | {"warnings": faults} for faults in warnings)
                bar.update(len(window))

    return records
