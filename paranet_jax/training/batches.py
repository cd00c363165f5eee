"""The Grain pipeline. A batch depends only on the seed and its step, so the step is all the state there is."""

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
from paranet_jax.training.multiversion.tables import PathPairs
from paranet_jax.training.preparation import PreparedCorpus
from paranet_jax.training.records import RecordFile
from paranet_jax.training.settings import Settings

TokenisedExample = tuple[Int[np.ndarray, "source"], Int[np.ndarray, "target"]]


class Batch(NamedTuple):
    """The parts are worked through in turn. Rows of nothing but padding even them out."""

    sources: Int[Any, "part sentence source"]
    targets: Int[Any, "part sentence target"]
    seeds: UInt32[Any, "part sentence"]


class Share(NamedTuple):
    """Which rows of a batch this host reads."""

    devices: int = 1
    hosts: int = 1
    host: int = 0

    def rows(self, count: int, parts: int) -> Int[np.ndarray, "part sentence"]:
        """Some are past `count`."""
        rows = np.arange(count + -count % (parts * self.devices)).reshape(parts, self.hosts, -1)
        return rows[:, self.host]


class Batches:
    """The corpora of one part. A bucket has a stream for each corpus and direction, and one for each table."""

    def __init__(self, settings: Settings, entries: Sequence[PreparedCorpus], model: Description, share: Share) -> None:
        self._settings, self._share = settings, share
        prompts = {key: model.tokenizer.source.encode(prompt)[:-1] for key, prompt in model.prompts.trained.items()}
        self._prompt_room = max(map(len, prompts.values()))
        self._streams: dict[int, list[tuple[grain.MapDataset[TokenisedExample], float]]] = {}
        tables = [(own, self._pairs(own, model)) for own in entries if own.corpus.table and own.directions]
        for bucket in settings.data.buckets:
            for entry, pairs in tables:
                if count := pairs.count(bucket):
                    examples = grain.MapDataset.range(count).map(partial(_drawn_example, prompts, pairs, bucket))
                    self._streams.setdefault(bucket, []).append((examples, entry.corpus.weight * pairs.weight(bucket)))
            for entry in (own for own in entries if not own.corpus.table and own.record_file(bucket).exists()):
                record_file = grain.MapDataset.source(RecordFile(entry.record_file(bucket), bucket, model.tokenizer))
                for direction in entry.directions:
                    examples = record_file.map(
                        partial(_example, prompts[direction], direction != entry.corpus.languages)
                    )
                    self._streams.setdefault(bucket, []).append((examples, entry.corpus.weight * len(record_file)))
        self._steps = {
            bucket: sum(weight for _, weight in streams) / settings.batch.rows(bucket)
            for bucket, streams in self._streams.items()
        }
        self.steps_per_epoch = sum(self._steps.values())

    def _pairs(self, entry: PreparedCorpus, model: Description) -> PathPairs:
        buckets, versions, weights = self._settings.data.buckets, entry.corpus.codes, entry.corpus.directions
        record_file = RecordFile(entry.record_file(buckets[-1]), buckets[-1], model.tokenizer, len(versions))
        pairs = PathPairs(record_file, versions, {path: weights[path] for path in entry.directions}, buckets)
        if not any(map(pairs.count, buckets)):
            raise ParaNetError(f"No row of {entry.key} has both versions of any path; check its versions and paths")
        return pairs

    def endless(self, first_step: int) -> grain.DatasetIterator[Batch]:
        """Each stream is shuffled anew for every pass, and takes turns with the others by its weight."""
        by_bucket = []
        for bucket, streams in self._streams.items():
            seeds = np.random.SeedSequence([self._settings.seed, bucket]).generate_state(len(streams))
            shuffled = [own.shuffle(int(seed)).repeat() for (own, _), seed in zip(streams, seeds, strict=True)]
            mixed = grain.MapDataset.mix(shuffled, [weight for _, weight in streams])
            by_bucket.append(grain.MapDataset.range(sys.maxsize).map(partial(self._batch, bucket, mixed)))
        batches = grain.MapDataset.mix(by_bucket, list(self._steps.values()))
        return iter(batches[first_step:].to_iter_dataset(grain.ReadOptions(num_threads=1, prefetch_buffer_size=4)))

    def once(self) -> Iterator[Batch]:
        """Every pair in each of its directions, whatever its weight."""
        for bucket, streams in self._streams.items():
            examples = grain.MapDataset.concatenate([own for own, _ in streams])
            count = -(-len(examples) // self._settings.batch.rows(bucket))
            yield from (self._batch(bucket, examples, number) for number in range(count))

    def _batch(self, bucket: int, examples: grain.MapDataset[TokenisedExample], number: int) -> Batch:
        size = self._settings.batch.rows(bucket)
        rows, end = self._share.rows(size, self._settings.accumulation), min(size, len(examples) - number * size)
        sources = np.full((*rows.shape, self._prompt_room + bucket), PADDING, np.int32)
        targets = np.full((*rows.shape, bucket), PADDING, np.int32)
        for place, row in np.ndenumerate(rows):
            if row < end:
                source, targets[place] = examples[number * size + int(row)]
                sources[place][: len(source)] = source
        seeds = np.random.default_rng([self._settings.seed, bucket, number]).integers(2**32, size=size, dtype=np.uint32)
        return Batch(sources, targets, seeds[rows % size])


def _example(prompt: Sequence[int], backward: bool, pair: Int[np.ndarray, "2 length"]) -> TokenisedExample:
    source, target = pair[::-1] if backward else pair
    return np.concatenate([np.array(prompt, np.int32), source]), target


def _drawn_example(
    prompts: Mapping[Direction, Sequence[int]], pairs: PathPairs, bucket: int, number: int
) -> TokenisedExample:
    direction, pair = pairs.pair(bucket, number)
    return _example(prompts[direction], False, pair)
