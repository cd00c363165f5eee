"""From raw corpora to the record files that batches are read from. Memory use does not grow with the corpora."""

import json
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int
from tqdm import tqdm

from paranet_jax.errors import ParaNetError
from paranet_jax.models.protocol import PADDING
from paranet_jax.storage import whole_folder
from paranet_jax.text.languages import Direction
from paranet_jax.text.rewrites import RewriteReader
from paranet_jax.tokenization.prompts import rewriting_prompt
from paranet_jax.tokenization.tokenizers import Tokenizer
from paranet_jax.training.corpora import Cleaner, NumberedPair, paths_of, read_pairs, read_rows
from paranet_jax.training.settings import PARTS, Corpus, Data, Settings
from paranet_jax.training.vocabulary import Sample, require_coverage

REPORT = "report.json"

_BLOCK = 10_000
_SAMPLED_BYTES = 2**21


class PreparedCorpus(NamedTuple):
    key: str
    """Its key in the config, such as `data.train.news`."""
    part: str
    corpus: Corpus
    directions: list[Direction]
    """The directions that it is used for. A training corpus with none still shapes the vocabulary."""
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


class RecordFile:
    """A corpus's tokenised pairs of one bucket, or a table's rows.

    All records have one size, so no index is needed. The file is read, not mapped, so it takes no memory.
    """

    def __init__(self, path: Path, length: int, tokenizer: Tokenizer, texts: int = 2) -> None:
        self._type, self._length = np.dtype(_stored_type(tokenizer)), length
        self._record_bytes = texts * length * self._type.itemsize
        self._count = path.stat().st_size // self._record_bytes
        self._file, self._lock = path.open("rb", buffering=0), Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens the file for itself."""
        return _reopened, (
            {key: value for key, value in vars(self).items() if key not in ("_file", "_lock")},
            self._file.name,
        )

    def __del__(self) -> None:
        self._file.close()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Int[np.ndarray, "text length"]:
        with self._lock:
            self._file.seek(index * self._record_bytes)
            record = self._file.read(self._record_bytes)
        return np.frombuffer(record, self._type).reshape(-1, self._length).astype(np.int32) + PADDING


def _reopened(fields: dict[str, Any], path: str) -> RecordFile:
    records = object.__new__(RecordFile)
    vars(records).update(fields, _file=Path(path).open("rb", buffering=0), _lock=Lock())  # noqa: SIM115
    return records


def _stored_type(tokenizer: Tokenizer) -> str:
    return "<u2" if max(tokenizer.size, tokenizer.source.size) < 2**16 else "<u4"


def _append_records(path: Path, length: int, tokenizer: Tokenizer, rows: Sequence[Sequence[list[int]]]) -> None:
    records = np.full((len(rows), len(rows[0]), length), PADDING)
    for record, texts in zip(records, rows, strict=True):
        for row, tokens in zip(record, texts, strict=True):
            row[: len(tokens)] = tokens
    with path.open("ab") as file:
        file.write((records - PADDING).astype(_stored_type(tokenizer)).tobytes())


def entries(data: Data, folder: Path) -> list[PreparedCorpus]:
    directions = data.trained_directions()
    return [
        PreparedCorpus(
            f"data.{part}.{name}", part, corpus, list(filter(corpus.serves, directions)), folder / f"{part}-{index}"
        )
        for part in PARTS
        for index, (name, corpus) in enumerate(data.corpora(part).items())
    ]


def prepare(settings: Settings, folder: Path, tokenizer: Tokenizer | None) -> None:
    """With no `tokenizer`, one is learned. The folder appears only once it is whole."""
    with whole_folder(folder) as draft:
        _fill(settings, draft, tokenizer)


def _fill(settings: Settings, folder: Path, tokenizer: Tokenizer | None) -> None:
    data = settings.data
    corpora = entries(data, folder)
    wanted = [entry for entry in corpora if entry.directions or (tokenizer is None and entry.part == "train")]
    for entry in wanted if tokenizer and tokenizer.source is not tokenizer else ():
        if entry.corpus.table or len(entry.directions) > 1:
            raise ParaNetError(
                f"{entry.key} serves several directions, but Marian cuts sources and targets differently; "
                "give a corpus with one_way for each"
            )
    # Back-translation is slow, so any faulty file is found before it.
    wanted.sort(key=lambda entry: bool(entry.corpus.back_translator))
    languages = {code for entry in wanted if entry.part == "train" for code in entry.corpus.codes}
    sample, report = Sample(languages, settings.vocabulary), {}
    with (folder / "dropped.tsv").open("w", encoding="utf-8") as log:
        log.write("corpus\tline\treason\n")
        cleaners = [Cleaner(entry.key, data, log, "texts" if entry.corpus.table else "pairs") for entry in wanted]
        for entry, cleaner in zip(wanted, cleaners, strict=True):
            sampled = sample if tokenizer is None and entry.part == "train" else None
            if entry.corpus.table:
                _copy_clean_table(entry, cleaner, data.root, sampled)
            else:
                _copy_clean_text(entry, cleaner, _pairs(entry, settings, tokenizer), sampled)
        for entry in wanted:
            if tokenizer and entry.part == "train":
                require_coverage(entry.key, _sides(entry), tokenizer, data.max_unknown)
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


def _sides(entry: PreparedCorpus) -> Iterator[tuple[str, bool, list[str]]]:
    """Each language that is trained, whether it is written or read, and a sample of its texts."""
    with entry.text.open(encoding="utf-8") as file:
        step = 1 + entry.text.stat().st_size // _SAMPLED_BYTES
        rows = [line.removesuffix("\n").split("\t")[1:] for line in islice(file, 0, None, step)]
    for index, code in enumerate(entry.corpus.codes):
        for is_target in (True, False):
            if any(direction[is_target] == code for direction in entry.directions):
                yield code, is_target, [row[index] for row in rows if row[index]]


def _pairs(entry: PreparedCorpus, settings: Settings, tokenizer: Tokenizer | None) -> Iterator[NumberedPair]:
    """A rewriter is trained on text as it will read it, with stand-ins for markup."""
    pairs = islice(read_pairs(entry.corpus, settings.data.root), entry.corpus.limit or None)
    if not (tokenizer and settings.adapter.rank and rewriting_prompt(*entry.corpus.languages)):
        return pairs
    reader = RewriteReader(tokenizer, entry.corpus.languages[0], settings.data.buckets[-1])
    return (NumberedPair(line, *reader.training_pair(source, target)) for line, source, target in pairs)


def _copy_clean_text(
    entry: PreparedCorpus, cleaner: Cleaner, pairs: Iterator[NumberedPair], sample: Sample | None
) -> None:
    languages = entry.corpus.languages
    with entry.text.open("w", encoding="utf-8") as file:
        for line, source, target in cleaner.by_text(_counted(pairs, f"Reading {entry.key}")):
            if entry.directions:
                file.write(f"{line}\t{source}\t{target}\n")
            if sample:
                sample.add(languages[0], source)
                sample.add(languages[1], target)


def _tokenise(entry: PreparedCorpus, cleaner: Cleaner, data: Data, tokenizer: Tokenizer) -> None:
    pairs = _counted(entry.pairs(), f"Tokenising {entry.key}")
    source_side, target_side = (tokenizer.source, tokenizer)[:: 1 if entry.corpus.languages in entry.directions else -1]
    while block := list(islice(pairs, _BLOCK)):
        lines, sources, targets = map(list, zip(*block, strict=True))
        by_bucket = defaultdict(list)
        encoded = source_side.encode_many(sources), target_side.encode_many(targets)
        for line, source, target in zip(lines, *encoded, strict=True):
            if cleaner.keeps(line, source, target):
                cleaner.with_unknown += source_side.unknown in source or target_side.unknown in target
                bucket = data.buckets[bisect_left(data.buckets, max(len(source), len(target)))]
                by_bucket[bucket].append((source, target))
        for bucket, rows in by_bucket.items():
            _append_records(entry.record_file(bucket), bucket, tokenizer, rows)
    cleaner.require_not_empty()


def _copy_clean_table(entry: PreparedCorpus, cleaner: Cleaner, root: str, sample: Sample | None) -> None:
    versions = entry.corpus.codes
    with entry.text.open("w", encoding="utf-8") as file:
        rows = read_rows(paths_of(entry.corpus, root)[0], versions, entry.corpus.encoding)
        for line, cells in islice(rows, entry.corpus.limit or None):
            texts = [cleaner.cell(line, cell) for cell in cells]
            print(line, *texts, sep="\t", file=file)
            for version, text in zip(versions, texts, strict=True):
                if sample and text:
                    sample.add(version, text)
    cleaner.require_not_empty()


def _tokenise_table(entry: PreparedCorpus, cleaner: Cleaner, data: Data, tokenizer: Tokenizer) -> None:
    longest, block_rows = data.buckets[-1], _BLOCK // len(entry.corpus.codes)
    with entry.text.open(encoding="utf-8") as file:
        while block := [line.removesuffix("\n").split("\t") for line in islice(file, block_rows)]:
            lines, *versions = map(list, zip(*block, strict=True))
            columns = [
                [
                    cleaner.cell_tokens(int(line), tokens) if text else []
                    for line, text, tokens in zip(lines, texts, tokenizer.encode_many(texts), strict=True)
                ]
                for texts in versions
            ]
            cleaner.with_unknown += sum(tokenizer.unknown in tokens for column in columns for tokens in column)
            _append_records(entry.record_file(longest), longest, tokenizer, list(zip(*columns, strict=True)))
    cleaner.require_not_empty()


def _counted(pairs: Iterator[NumberedPair], name: str) -> Iterator[NumberedPair]:
    return iter(tqdm(pairs, name, unit=" pairs", unit_scale=True, leave=False, delay=2, disable=None))
