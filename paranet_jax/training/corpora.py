"""Reading a corpus, as numbered pairs or a table of versions, and dropping what is unfit for training."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from paranet_jax.errors import ParaNetError, first_line
from paranet_jax.files.formats import open_cells
from paranet_jax.files.headers import named_pair
from paranet_jax.files.lines import Encoding, aligned_lines, file_lines
from paranet_jax.files.table import Reading, Row, Table
from paranet_jax.remote import address, local, under
from paranet_jax.text.languages import language_name
from paranet_jax.text.words import checked, has_words
from paranet_jax.training.settings import Corpus, Data

_TFDS_BLOCK = 4096
_RATIO_SLACK = 5
"""Added to both lengths, because short sentences differ by large ratios."""
_CHARACTERS_PER_TOKEN = 64


class NumberedPair(NamedTuple):
    line: int
    source: str
    target: str


def paths_of(corpus: Corpus, root: str) -> list[Path]:
    names = filter(None, (corpus.source, corpus.target, corpus.tsv, corpus.table, corpus.marks))
    paths = [local(under(root, name)) for name in names]
    for path in paths:
        if not path.is_file():
            raise ParaNetError(f"No such file: {path}; check the corpus's paths and data.root")
    return paths


def read_pairs(corpus: Corpus, root: str) -> Iterator[NumberedPair]:
    if corpus.tfds:
        return _from_tfds(corpus, root)
    paths = paths_of(corpus, root)
    if corpus.back_translator:
        return _back_translated(corpus, *paths)
    if corpus.tsv:
        return _from_delimited(corpus, *paths)
    lines = aligned_lines(paths[0], paths[1], corpus.encoding)
    return (NumberedPair(number, *sides) for number, sides in enumerate(lines, 1))


def _from_delimited(corpus: Corpus, path: Path) -> Iterator[NumberedPair]:
    table = open_cells(path, Reading(header=False, encoding=corpus.encoding))
    rows = iter(table.rows())
    if (first_row := next(rows, None) if table.lacks_header else Row(1, table.columns)) is None or not table.columns:
        return
    names = [name.strip().casefold() for name in first_row.values]
    columns = _language_columns(names, corpus) or named_pair(names)
    if columns is None:
        if len(names) != 2:
            raise ParaNetError(
                f"{path}, line {first_row.line} has {len(names)} cells, not 2; put a tab between source and target, "
                f"or add a header that names the columns {' and '.join(corpus.languages)}"
            )
        rows, columns = chain([first_row] * table.lacks_header, rows), (0, 1)
    for row in rows:
        yield NumberedPair(row.line, *(row.values[column] for column in columns))


def _language_columns(names: list[str], corpus: Corpus) -> tuple[int, ...]:
    for spellings in (corpus.languages, [language_name(code) for code in corpus.languages]):
        if all(language.casefold() in names for language in spellings):
            return tuple(names.index(language.casefold()) for language in spellings)
    return ()


def _back_translated(corpus: Corpus, path: Path) -> Iterator[NumberedPair]:
    from paranet_jax.translation.translator import Translator

    translator = Translator.load(corpus.back_translator, *corpus.languages[::-1])
    lines = file_lines(path, stray_returns=True, encoding=corpus.encoding)
    for number, results in enumerate(translator.iter_translate(lines, beam=1), 1):
        yield NumberedPair(number, results[0].text if results and not results[0].truncated else "", results.source)


def _from_tfds(corpus: Corpus, root: str) -> Iterator[NumberedPair]:
    """From a data set that is already prepared, so that nothing is downloaded and TensorFlow is not needed."""
    try:
        import tensorflow_datasets as tfds
    except ImportError as error:
        raise ParaNetError(f'{corpus.tfds} needs tensorflow-datasets; install ".[tfds]"') from error
    from tensorflow_datasets.core.read_only_builder import builder_from_files

    try:
        builder = builder_from_files(
            corpus.tfds, data_dir=address(root) or (str(Path(root).expanduser()) if root else None)
        )
        examples = builder.as_data_source(split=corpus.split)
    except (tfds.core.DatasetNotFoundError, ValueError, KeyError, NotImplementedError, OSError) as error:
        raise ParaNetError(
            f"Cannot read the split {corpus.split!r} of {corpus.tfds} ({first_line(error)}); prepare it with "
            f"`tfds build {corpus.tfds} --file_format=array_record`, and set data.root to its data_dir"
        ) from error
    if missing := set(corpus.languages) - set(builder.info.features.keys()):
        raise ParaNetError(f"{corpus.tfds} has no {min(missing)!r} text; name two of its features in direction")
    for start in range(0, len(examples), _TFDS_BLOCK):
        block = examples.__getitems__(list(range(start, min(start + _TFDS_BLOCK, len(examples)))))
        for number, example in enumerate(block, start + 1):
            texts = (example[code].decode("utf-8", "surrogateescape") for code in corpus.languages)
            yield NumberedPair(number, *(checked(text, f"{corpus.tfds}, example {number}") for text in texts))


def version_names(path: Path) -> list[str]:
    return [name.strip() for name in _open_versions(path).columns if name.strip().casefold() != "id"]


def read_rows(path: Path, versions: Sequence[str], encoding: Encoding = None) -> Iterator[tuple[int, list[str]]]:
    """Each row's line, and its text in each of these versions."""
    table = _open_versions(path, encoding)
    columns = [table.find(version, "versions") for version in versions]
    for row in table.rows():
        yield row.line, [row.values[column] for column in columns]


def _open_versions(path: Path, encoding: Encoding = None) -> Table:
    if not local(path).is_file():
        raise ParaNetError(f"No such file: {path}; set data.root to the folder that `paranet corpus prepare` wrote")
    table = open_cells(path, Reading(encoding=encoding))
    if len(table.columns) < 2:
        raise ParaNetError(f"{path} needs a header that names two or more versions; see `paranet corpus prepare`")
    return table


class Cleaner:
    """Filters one corpus, and writes a line to `log` for each pair that it drops."""

    def __init__(self, name: str, data: Data, log: TextIO, unit: str = "pairs") -> None:
        self.name, self._data, self._log, self._unit = name, data, log, unit
        self._too_long = f"over {data.buckets[-1]} tokens"
        self.read = self.with_unknown = 0
        self.dropped: Counter[str] = Counter()

    def by_text(self, pairs: Iterable[NumberedPair]) -> Iterator[NumberedPair]:
        """The pairs whose text is fit, with single spaces between words."""
        for line, *sides in pairs:
            self.read += 1
            source, target = (" ".join(side.split()) for side in sides)
            if not (has_words(source) and has_words(target)):
                self._drop(line, "a side has no words")
            elif max(len(source), len(target)) > self._data.buckets[-1] * _CHARACTERS_PER_TOKEN:
                self._drop(line, self._too_long)
            elif source == target and self._data.drop_copies:
                self._drop(line, "both sides are the same")
            else:
                yield NumberedPair(line, source, target)
        self.require_not_empty()

    def keeps(self, line: int, source: Sized, target: Sized) -> bool:
        """Whether the pair's lengths in tokens are fit."""
        short, long = sorted((len(source), len(target)))
        if long > self._data.buckets[-1]:
            self._drop(line, self._too_long)
        elif long + _RATIO_SLACK > self._data.max_ratio * (short + _RATIO_SLACK):
            self._drop(line, "the lengths differ too much")
        else:
            return True
        return False

    def cell(self, line: int, text: str) -> str:
        """A table's texts are dropped one by one, by leaving them empty."""
        text = " ".join(text.split())
        self.read += bool(text)
        if text and not has_words(text):
            self._drop(line, "it has no words")
        elif len(text) > self._data.buckets[-1] * _CHARACTERS_PER_TOKEN:
            self._drop(line, self._too_long)
        else:
            return text
        return ""

    def cell_tokens(self, line: int, tokens: list[int]) -> list[int]:
        if len(tokens) <= self._data.buckets[-1]:
            return tokens
        self._drop(line, self._too_long)
        return []

    def require_not_empty(self) -> None:
        if not self.read:
            raise ParaNetError(f"{self.name} is empty; give files with one sentence a line")
        if self.read == self.dropped.total():
            raise ParaNetError(f"{self.name} is empty after cleaning ({self._reasons()}); check its files")

    def report(self) -> dict[str, Any]:
        kept = self.read - self.dropped.total()
        return {"read": self.read, "kept": kept, "dropped": dict(self.dropped), "with_unknown": self.with_unknown}

    def summary(self) -> str:
        parts = [f"{self.name}: kept {self.report()['kept']:,} of {self.read:,} {self._unit}"]
        if self.dropped:
            parts.append(f"dropped {self._reasons()}")
        if self.with_unknown:
            parts.append(f"{self.with_unknown:,} have characters that the vocabulary lacks")
        return "; ".join(parts)

    def _reasons(self) -> str:
        return ", ".join(f"{count:,} ({reason})" for reason, count in self.dropped.most_common())

    def _drop(self, line: int, reason: str) -> None:
        self.dropped[reason] += 1
        self._log.write(f"{self.name}\t{line}\t{reason}\n")
