"""From raw corpora to the folder that batches are read from. CrossCache does not grow with the corpora."""

import json
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from paranet_jax.errors import ParaNetError
from paranet_jax.text.languages import Direction
from paranet_jax.tokenization.tokenizers import Tokenizer
from paranet_jax.training.corpora import Cleaner, NumberedPair, paths_of, read_pairs
from paranet_jax.training.multiversion.tables import read_rows
from paranet_jax.training.records import append_records
from paranet_jax.training.settings import Corpus, Data, Settings
from paranet_jax.training.vocabulary import Sample

REPORT = "report.json"

_BLOCK = 10_000


class PreparedCorpus(NamedTuple):
    key: str
    """As in the config."""
    part: str
    corpus: Corpus
    directions: list[Direction]
    """Those that it is used for. A training corpus with none still shapes the vocabulary."""
    stem: Path

    def record_file(self, bucket: int) -> Path:
        return self.stem.with_suffix(f".{bucket}.tokens")

    @property
    def text(self) -> Path:
        return self.stem.with_suffix(".txt")

    def pairs(self) -> Iterator[NumberedPair]:
        with self.text.open(encoding="utf-8") as lines:
            for line in lines:
                number, source, target = line.removesuffix("\n").split("\t")
                yield NumberedPair(int(number), source, target)


def entries(data: Data, folder: Path) -> list[PreparedCorpus]:
    directions = data.trained_directions()
    return [
        PreparedCorpus(
            f"data.{part}.{name}", part, corpus, list(filter(corpus.serves, directions)), folder / f"{part}-{index}"
        )
        for part in ("train", "validation")
        for index, (name, corpus) in enumerate(data.corpora(part).items())
    ]


def prepare(settings: Settings, folder: Path, tokenizer: Tokenizer | None) -> None:
    """With no `tokenizer`, one is learned."""
    data = settings.data
    wanted = [own for own in entries(data, folder) if own.directions or (tokenizer is None and own.part == "train")]
    for entry in wanted if tokenizer and tokenizer.source is not tokenizer else ():
        if entry.corpus.table or len(entry.directions) > 1:
            raise ParaNetError(
                f"{entry.key} serves several directions, but Marian cuts sources and targets differently; "
                "give a corpus with one_way for each"
            )
    # Back-translation is slow, so any faulty file is found before it.
    wanted.sort(key=lambda own: bool(own.corpus.back_translator))
    sample = Sample({code for own in wanted if own.part == "train" for code in own.corpus.codes}, settings.vocabulary)
    report = {}
    with (folder / "dropped.tsv").open("w", encoding="utf-8") as log:
        log.write("corpus\tline\treason\n")
        cleaners = [Cleaner(own.key, data, log, "texts" if own.corpus.table else "pairs") for own in wanted]
        for entry, cleaner in zip(wanted, cleaners, strict=True):
            sampled = tokenizer is None and entry.part == "train"
            (_copy_clean_table if entry.corpus.table else _copy_clean_text)(
                entry, cleaner, data.root, sample if sampled else None
            )
        tokenizer = tokenizer or sample.learn()
        for name, content in tokenizer.files().items():
            (folder / name).write_bytes(content)
        for entry, cleaner in zip(wanted, cleaners, strict=True):
            if entry.directions:
                (_tokenise_table if entry.corpus.table else _tokenise)(entry, cleaner, data, tokenizer)
            if entry.part == "train":
                entry.text.unlink()
            report[entry.key] = cleaner.report()
            print(cleaner.summary() + ("" if entry.directions else "; used only for the vocabulary"), file=sys.stderr)
    (folder / REPORT).write_text(json.dumps(report, indent=2) + "\n")


def _copy_clean_text(entry: PreparedCorpus, cleaner: Cleaner, root: str, sample: Sample | None) -> None:
    languages, pairs = entry.corpus.languages, islice(read_pairs(entry.corpus, root), entry.corpus.limit or None)
    with entry.text.open("w", encoding="utf-8") as file:
        for line, source, target in cleaner.by_text(_counted(pairs, f"Reading {entry.key}")):
            if entry.directions:
                file.write(f"{line}\t{source}\t{target}\n")
            if sample:
                sample.add(languages[0], source)
                sample.add(languages[1], target)


def _tokenise(entry: PreparedCorpus, cleaner: Cleaner, data: Data, tokenizer: Tokenizer) -> None:
    pairs = _counted(entry.pairs(), f"Tokenising {entry.key}")
    first, second = (tokenizer.source, tokenizer)[:: 1 if entry.corpus.languages in entry.directions else -1]
    while block := list(islice(pairs, _BLOCK)):
        lines, sources, targets = map(list, zip(*block, strict=True))
        by_bucket = defaultdict(list)
        for line, source, target in zip(lines, first.encode_many(sources), second.encode_many(targets), strict=True):
            if cleaner.keeps(line, source, target):
                cleaner.with_unknown += first.unknown in source or second.unknown in target
                by_bucket[data.buckets[bisect_left(data.buckets, max(len(source), len(target)))]].append(
                    (source, target)
                )
        for bucket, own in by_bucket.items():
            append_records(entry.record_file(bucket), bucket, tokenizer, own)
    cleaner.require_some()


def _copy_clean_table(entry: PreparedCorpus, cleaner: Cleaner, root: str, sample: Sample | None) -> None:
    versions = entry.corpus.codes
    with entry.text.open("w", encoding="utf-8") as file:
        for line, cells in islice(read_rows(paths_of(entry.corpus, root)[0], versions), entry.corpus.limit or None):
            texts = [cleaner.cell(line, cell) for cell in cells]
            print(line, *texts, sep="\t", file=file)
            for version, text in zip(versions, texts, strict=True):
                if sample and text:
                    sample.add(version, text)
    cleaner.require_some()


def _tokenise_table(entry: PreparedCorpus, cleaner: Cleaner, data: Data, tokenizer: Tokenizer) -> None:
    with entry.text.open(encoding="utf-8") as file:
        while block := [
            line.removesuffix("\n").split("\t") for line in islice(file, _BLOCK // len(entry.corpus.codes))
        ]:
            lines, *versions = map(list, zip(*block, strict=True))
            columns = [
                [
                    cleaner.cell_tokens(int(line), tokens) if text else []
                    for line, text, tokens in zip(lines, texts, tokenizer.encode_many(texts), strict=True)
                ]
                for texts in versions
            ]
            cleaner.with_unknown += sum(tokenizer.unknown in tokens for column in columns for tokens in column)
            longest = data.buckets[-1]
            append_records(entry.record_file(longest), longest, tokenizer, list(zip(*columns, strict=True)))
    cleaner.require_some()


def _counted(pairs: Iterator[NumberedPair], name: str) -> Iterator[NumberedPair]:
    return iter(tqdm(pairs, name, unit=" pairs", unit_scale=True, leave=False, delay=2, disable=None))
