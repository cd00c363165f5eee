"""A table of versions as a corpus. Each text is stored once, and a pair is put together when it is drawn."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int

from paranet_jax.errors import ParaNetError
from paranet_jax.files.delimited_writer import restored
from paranet_jax.files.formats import format_of, open_table
from paranet_jax.files.table import Table
from paranet_jax.models.protocol import PADDING
from paranet_jax.text.languages import Direction
from paranet_jax.training.records import RecordFile


def version_names(path: Path) -> list[str]:
    return [name.strip() for name in _open(path).columns if name.strip().casefold() != "id"]


def read_rows(path: Path, versions: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row's line, and its text in each of these versions."""
    table = _open(path)
    columns = [table.find(version, "versions") for version in versions]
    for row in table.rows():
        yield row.line, [restored(row.values[column]) for column in columns]


def _open(path: Path) -> Table:
    if not path.is_file():
        raise ParaNetError(f"No such file: {path}; set data.root to the folder that `paranet corpus prepare` wrote")
    table = open_table(str(path), "csv" if format_of(path.name, "tsv") == "csv" else "tsv")
    if len(table.columns) < 2:
        raise ParaNetError(f"{path} needs a header that names two or more versions; see `paranet corpus prepare`")
    return table


class PathPairs:
    """All pairs of a record_file's rows, numbered within each bucket. A path has as many numbers as it has weight."""

    def __init__(
        self,
        record_file: RecordFile,
        versions: Sequence[str],
        weights: Mapping[Direction, float],
        buckets: Sequence[int],
    ) -> None:
        self._shelf, self._buckets, self._paths = record_file, list(buckets), list(weights)
        self._columns = np.array([[versions.index(own) for own in path] for path in weights])
        self._lightest = min(weights.values())
        self._weights = np.array(list(weights.values())) / self._lightest
        self._ends = np.zeros((len(buckets), len(record_file) + 1))
        for row in range(len(record_file)):
            self._ends[:, row + 1] = np.bincount(
                self._bucket_places(record_file[row]), self._weights, len(buckets) + 1
            )[:-1]
        self._ends = self._ends.cumsum(axis=1)

    def weight(self, bucket: int) -> float:
        return float(self._ends[self._buckets.index(bucket), -1]) * self._lightest

    def count(self, bucket: int) -> int:
        return int(np.ceil(self._ends[self._buckets.index(bucket), -1] - 0.5))

    def pair(self, bucket: int, number: int) -> tuple[Direction, Int[np.ndarray, "2 bucket"]]:
        ends, point = self._ends[place := self._buckets.index(bucket)], number + 0.5
        texts = self._shelf[row := int(ends.searchsorted(point, "right")) - 1]
        fitting = np.flatnonzero(self._bucket_places(texts) == place)
        path = fitting[self._weights[fitting].cumsum()[:-1].searchsorted(point - ends[row], "right")]
        return self._paths[path], texts[self._columns[path], :bucket]

    def _bucket_places(self, texts: Int[np.ndarray, "version length"]) -> Int[np.ndarray, "path"]:
        """A path with a missing text is past the last."""
        lengths = (texts != PADDING).sum(axis=1)
        return np.where(lengths, np.searchsorted(self._buckets, lengths), len(self._buckets))[self._columns].max(axis=1)
