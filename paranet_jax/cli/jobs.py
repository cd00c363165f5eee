"""Running a command over its input: texts in, records out."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Generic

from paranet_jax.cli.inputs import Inputs, Item
from paranet_jax.cli.layouts import PARAPHRASES, Kind
from paranet_jax.cli.records import Record
from paranet_jax.cli.sink import open_sink
from paranet_jax.cli.texts import Texts
from paranet_jax.config import Config
from paranet_jax.errors import ParaNetError
from paranet_jax.files.table import Row
from paranet_jax.job import Job

Work = Callable[[Iterable[str]], Iterable[Record]]


def run_job(
    job: Job,
    arguments: Sequence[str],
    load: Callable[[], Work],
    settings: Mapping[str, Any] | None = None,
    kind: Kind = PARAPHRASES,
) -> None:
    """`run_over` for one text in each row."""
    run_over(job, Texts(job, arguments), load, settings or {}, kind)


def run_over(
    job: Job,
    texts: Inputs[Item],
    load: Callable[[], Callable[[Iterable[Item]], Iterable[Record]]],
    settings: Mapping[str, Any],
    kind: Kind,
) -> None:
    """The files are checked before `load` spends time on models.

    `settings` is whatever affects the results besides `job`. A run is resumed only with the same.
    """
    with open_sink(job, texts, settings, kind) as sink:
        if sink.output.finished:
            return
        work = load()
        feed = _Feed(texts, sink.rows) if texts.count is None else _SizedFeed(texts, sink.rows, sink.output.done)
        if texts.typed:
            print("Type a sentence on each line. End with Ctrl-D.", file=sys.stderr)
        records = (record for text in feed for record in work([text])) if texts.typed else work(feed)
        sink.write((record, feed.waiting.popleft()) for record in records)
        if feed.fault:
            raise feed.fault
        sink.finish()


def model_settings(config: Config, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """For `run_job`. A run that ran out of memory can be resumed with fewer `batch_tokens`, or on other hosts."""
    settings = asdict(config) | {key: value for key, value in overrides.items() if value is not None}
    return {key: value for key, value in settings.items() if key not in ("job", "hosts", "batch_tokens", "cache")}


class _Feed(Generic[Item]):
    """The rows' texts. Each row waits here for its record."""

    def __init__(self, texts: Inputs[Item], rows: Iterator[Row]) -> None:
        self._texts, self._rows = texts, rows
        self.waiting: deque[Row] = deque()
        self.fault: ParaNetError | None = None

    def __iter__(self) -> Iterator[Item]:
        try:
            for row in self._rows:
                text = self._texts.text(row)
                self.waiting.append(row)
                yield text
        except ParaNetError as fault:
            # Held back, so that the rows that were read ahead of a bad line are still written.
            self.fault = fault


class _SizedFeed(_Feed[Item]):
    """Gives the progress bar its total."""

    def __init__(self, texts: Inputs[Item], rows: Iterator[Row], done: int) -> None:
        super().__init__(texts, rows)
        self._count = (texts.count or 0) - done

    def __len__(self) -> int:
        return self._count
