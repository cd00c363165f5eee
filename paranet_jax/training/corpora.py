"""Reading a corpus as numbered pairs, one at a time."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from paranet_jax.caches import file_digest
from paranet_jax.errors import ParaNetError, first_line
from paranet_jax.files.headers import named_pair
from paranet_jax.files.names import format_of
from paranet_jax.files.reading import open_table
from paranet_jax.files.writing import restored
from paranet_jax.text.lines import aligned_lines, checked, file_lines
from paranet_jax.text.prompts import LANGUAGES
from paranet_jax.training.settings import Corpus

_TFDS_BLOCK = 4096


class Pair(NamedTuple):
    line: int
    source: str
    target: str


def paths_of(corpus: Corpus, root: str) -> list[Path]:
    names = filter(None, (corpus.source, corpus.target, corpus.tsv, corpus.table))
    paths = [Path(root).expanduser() / Path(name).expanduser() for name in names]
    for path in paths:
        if not path.is_file():
            raise ParaNetError(f"No such file: {path}; check the corpus's paths and data.root")
    return paths


def file_digests(corpus: Corpus, root: str) -> list[str]:
    return list(map(file_digest, paths_of(corpus, root)))


def read_pairs(corpus: Corpus, root: str) -> Iterator[Pair]:
    if corpus.tfds:
        return _from_tfds(corpus, root)
    paths = paths_of(corpus, root)
    if corpus.back_translator:
        return _back_translated(corpus, *paths)
    if corpus.tsv:
        return _from_table(corpus, *paths)
    return (Pair(number, *sides) for number, sides in enumerate(aligned_lines(*paths), 1))


def _from_table(corpus: Corpus, path: Path) -> Iterator[Pair]:
    table = open_table(str(path), "csv" if format_of(path.name, "tsv") == "csv" else "tsv", header=False)
    rows = iter(table.rows())
    if (first := next(rows, None)) is None:
        return
    names = [name.strip().casefold() for name in first.values]
    columns = _language_columns(names, corpus) or named_pair(names)
    if columns is None:
        if len(names) != 2:
            raise ParaNetError(
                f"{path}, line {first.line} has {len(names)} cells, not 2; put a tab between source and target, "
                f"or add a header that names the columns {' and '.join(corpus.languages)}"
            )
        rows, columns = chain([first], rows), (0, 1)
    for row in rows:
        yield Pair(row.line, *(restored(row.values[column]) for column in columns))


def _language_columns(names: list[str], corpus: Corpus) -> tuple[int, ...]:
    for spellings in (corpus.languages, [LANGUAGES.get(code, code) for code in corpus.languages]):
        if all(own.casefold() in names for own in spellings):
            return tuple(names.index(own.casefold()) for own in spellings)
    return ()


def _back_translated(corpus: Corpus, path: Path) -> Iterator[Pair]:
    from paranet_jax.translation.translator import Translator

    translator = Translator.load(corpus.back_translator, *corpus.languages[::-1])
    for number, results in enumerate(translator.iter_translate(file_lines(path, stray_returns=True), beam=1), 1):
        yield Pair(number, results[0].text if results and not results[0].truncated else "", results.source)


def _from_tfds(corpus: Corpus, root: str) -> Iterator[Pair]:
    """From a data set that is already prepared, so that nothing is downloaded and TensorFlow is not needed."""
    try:
        import tensorflow_datasets as tfds
    except ImportError as error:
        raise ParaNetError(f'{corpus.tfds} needs tensorflow-datasets; install ".[tfds]"') from error
    from tensorflow_datasets.core.read_only_builder import builder_from_files

    try:
        builder = builder_from_files(corpus.tfds, data_dir=str(Path(root).expanduser()) if root else None)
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
            yield Pair(number, *(checked(text, f"{corpus.tfds}, example {number}") for text in texts))
