"""The Grain pipeline. A batch depends only on the seed and its step, so the step is all the state there is."""

import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import grain
import numpy as np
from jaxtyping import Int, UInt32

from paranet_jax.checkpoints.description import Description
from paranet_jax.errors import ParaNetError
from paranet_jax.models.protocol import PADDING
from paranet_jax.text.languages import Direction
from paranet_jax.tokenization.tokenizers import Tokenizer
from paranet_jax.training.preparation import PreparedCorpus, RecordFile
from paranet_jax.training.settings import Settings

TokenisedExample = tuple[Int[np.ndarray, "source"], Int[np.ndarray, "target"]]
Streams = dict[int, list[tuple[grain.MapDataset[TokenisedExample], float]]]
"""For each bucket, each with its weight."""


class Batch(NamedTuple):
    """Gradients are accumulated over the parts, which rows of nothing but padding make equal in size."""

    sources: Int[Any, "part sentence source"]
    targets: Int[Any, "part sentence target"]
    seeds: UInt32[Any, "part sentence"]


class Share(NamedTuple):
    """Which rows of a batch this host reads."""

    devices: int = 1
    hosts: int = 1
    host: int = 0
    workers: int = 0
    """The processes that make its batches. With none, a thread does."""

    def rows(self, count: int, parts: int) -> Int[np.ndarray, "part sentence"]:
        """Numbers from `count` on stand for rows of padding."""
        rows = np.arange(count + -count % (parts * self.devices)).reshape(parts, self.hosts, -1)
        return rows[:, self.host]


class PathPairs:
    """The pairs in a table of versions. Each text is stored once, and a pair is put together when it is drawn.

    Pairs are numbered within each bucket, and a path has as many numbers as it has weight.
    """

    def __init__(self, entry: PreparedCorpus, buckets: Sequence[int], tokenizer: Tokenizer) -> None:
        versions, path_weights = entry.corpus.codes, entry.corpus.directions
        self._records = RecordFile(entry.record_file(buckets[-1]), buckets[-1], tokenizer, len(versions))
        self._buckets, self._paths = list(buckets), entry.directions
        self._columns = np.array([[versions.index(version) for version in path] for path in self._paths])
        weights = [path_weights[path] for path in self._paths]
        self._lightest = min(weights)
        self._weights = np.array(weights) / self._lightest
        self._ends = np.zeros((len(buckets), len(self._records) + 1))
        for row in range(len(self._records)):
            places = self._bucket_places(self._records[row])
            self._ends[:, row + 1] = np.bincount(places, self._weights, len(buckets) + 1)[:-1]
        self._ends = self._ends.cumsum(axis=1)
        if not any(map(self.count, buckets)):
            raise ParaNetError(f"No row of {entry.key} has both versions of any path; check its versions and paths")

    def weight(self, bucket: int) -> float:
        return float(self._ends[self._buckets.index(bucket), -1]) * self._lightest

    def count(self, bucket: int) -> int:
        return int(np.ceil(self._ends[self._buckets.index(bucket), -1] - 0.5))

    def pair(self, bucket: int, number: int) -> tuple[Direction, Int[np.ndarray, "2 bucket"]]:
        ends, point = self._ends[place := self._buckets.index(bucket)], number + 0.5
        texts = self._records[row := int(ends.searchsorted(point, "right")) - 1]
        fitting = np.flatnonzero(self._bucket_places(texts) == place)
        path = fitting[self._weights[fitting].cumsum()[:-1].searchsorted(point - ends[row], "right")]
        return self._paths[path], texts[self._columns[path], :bucket]

    def _bucket_places(self, texts: Int[np.ndarray, "version length"]) -> Int[np.ndarray, "path"]:
        """The index of each path's bucket. For a path with a missing text, it is past the last."""
        lengths = (texts != PADDING).sum(axis=1)
        return np.where(lengths, np.searchsorted(self._buckets, lengths), len(self._buckets))[self._columns].max(axis=1)


class Batches:
    """Each batch is from one bucket, whose streams take turns by their weights."""

    def __init__(self, settings: Settings, streams: Streams, share: Share, prompt_length: int = 0) -> None:
        self._settings, self._streams, self._share, self._prompt_length = settings, streams, share, prompt_length
        self._steps = {
            bucket: sum(weight for _, weight in streams) / settings.batch.rows(bucket)
            for bucket, streams in self._streams.items()
        }
        self.steps_per_epoch = sum(self._steps.values())

    def endless(self, first_step: int) -> grain.DatasetIterator[Batch]:
        """Each stream is shuffled anew for every pass, and takes turns with the others by its weight."""
        by_bucket = []
        for bucket, streams in self._streams.items():
            seeds = np.random.SeedSequence([self._settings.seed, bucket]).generate_state(len(streams))
            shuffled = [stream.shuffle(int(seed)).repeat() for (stream, _), seed in zip(streams, seeds, strict=True)]
            mixed = grain.MapDataset.mix(shuffled, [weight for _, weight in streams])
            by_bucket.append(grain.MapDataset.range(sys.maxsize).map(partial(self._batch, bucket, mixed)))
        batches = grain.MapDataset.mix(by_bucket, list(self._steps.values()))
        ahead = batches[first_step:].to_iter_dataset(grain.ReadOptions(num_threads=1, prefetch_buffer_size=4))
        return iter(
            ahead.mp_prefetch(grain.MultiprocessingOptions(self._share.workers), _ignore_stop_requests)
            if self._share.workers
            else ahead
        )

    def once(self) -> Iterator[Batch]:
        """Every pair in each of its directions, whatever its weight."""
        for bucket, streams in self._streams.items():
            examples = grain.MapDataset.concatenate([stream for stream, _ in streams])
            count = -(-len(examples) // self._settings.batch.rows(bucket))
            yield from (self._batch(bucket, examples, number) for number in range(count))

    def _batch(self, bucket: int, examples: grain.MapDataset[TokenisedExample], number: int) -> Batch:
        size = self._settings.batch.rows(bucket)
        rows, end = self._share.rows(size, self._settings.accumulation), min(size, len(examples) - number * size)
        sources = np.full((*rows.shape, self._prompt_length + bucket), PADDING, np.int32)
        targets = np.full((*rows.shape, bucket), PADDING, np.int32)
        for place, row in np.ndenumerate(rows):
            if row < end:
                source, targets[place] = examples[number * size + int(row)]
                sources[place][: len(source)] = source
        seeds = np.random.default_rng([self._settings.seed, bucket, number]).integers(2**32, size=size, dtype=np.uint32)
        return Batch(sources, targets, seeds[rows % size])


def _ignore_stop_requests(*_: int) -> None:
    """Slurm and Ctrl-C signal a worker too, but the run needs batches until it has saved."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)


def corpus_batches(settings: Settings, entries: Sequence[PreparedCorpus], model: Description, share: Share) -> Batches:
    """A bucket has a stream for each corpus and direction, and one for each table."""
    prompts = {key: model.tokenizer.source.encode(prompt)[:-1] for key, prompt in model.prompts.trained.items()}
    streams: Streams = {}
    buckets, used = settings.data.buckets, [entry for entry in entries if entry.directions]
    tables = [(entry, PathPairs(entry, buckets, model.tokenizer)) for entry in used if entry.corpus.table]
    for bucket in buckets:
        for entry, pairs in tables:
            if count := pairs.count(bucket):
                examples = grain.MapDataset.range(count).map(partial(_drawn_example, prompts, pairs, bucket))
                streams.setdefault(bucket, []).append((examples, entry.corpus.weight * pairs.weight(bucket)))
        for entry in (entry for entry in used if not entry.corpus.table and entry.record_file(bucket).exists()):
            records = grain.MapDataset.source(RecordFile(entry.record_file(bucket), bucket, model.tokenizer))
            for direction in entry.directions:
                examples = records.map(partial(_example, prompts[direction], direction != entry.corpus.languages))
                streams.setdefault(bucket, []).append((examples, entry.corpus.weight * len(records)))
    return Batches(settings, streams, share, max(map(len, prompts.values())))


def _example(prompt: Sequence[int], backward: bool, pair: Int[np.ndarray, "2 length"]) -> TokenisedExample:
    source, target = pair[::-1] if backward else pair
    return np.concatenate([np.array(prompt, np.int32), source]), target


def _drawn_example(
    prompts: Mapping[Direction, Sequence[int]], pairs: PathPairs, bucket: int, number: int
) -> TokenisedExample:
    direction, pair = pairs.pair(bucket, number)
    return _example(prompts[direction], False, pair)
