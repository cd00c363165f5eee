"""Augmenting a file. Its new examples are journalled as they are chosen, and it is written at the end."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from paranet_jax.config import Augmenting
from paranet_jax.errors import ParaNetError
from paranet_jax.files.journal import row_bytes
from paranet_jax.files.labelled.examples import Addition, DataSet, Example
from paranet_jax.files.labelled.opening import every_text
from paranet_jax.files.output import Output, is_same_file
from paranet_jax.files.table import Row
from paranet_jax.files.whole_output import open_whole_output
from paranet_jax.remote import local
from paranet_jax.storage import digest_of, file_digest

if TYPE_CHECKING:
    from paranet_jax.augmentation.choosing import Models


class Destination(NamedTuple):
    name: str
    resume: bool = False
    overwrite: bool = False


def augment_file(
    data: DataSet,
    output: Destination,
    settings: Augmenting,
    exclude: Sequence[str],
    load: Callable[[], "Models"],
    model_settings: Mapping[str, Any],
    tell: Callable[[str], None],
    progress: bool = True,
) -> dict[str, Any]:
    """Gives the summary. The files are checked before `load` spends time on models."""
    from paranet_jax.augmentation.choosing import Chooser

    if output.resume and output.overwrite:
        raise ParaNetError("--resume keeps the output and --overwrite replaces it; choose one")
    target = data.output_file(output.name, output.resume, output.overwrite)
    if any(is_same_file(target, name) for name in (data.name, *exclude)):
        raise ParaNetError(f"{target} is also an input; choose another output")
    excluded = [text for name in exclude for text in every_text(name, data.encoding)]
    if exclude and not any(map(str.strip, excluded)):
        tell("the files of --exclude hold no text")
    chooser = Chooser(data.examples(), settings, excluded)
    contents = hashlib.sha256(file_digest(local(data.name)).encode())
    if settings.per_label and not data.has_labels:
        raise ParaNetError(f"{data.name} has no labels to balance; name their column with --label, or give only -n")
    for note in data.notes:
        tell(note)
    for example in data.examples():
        contents.update(row_bytes(_row(example)))
        if reason := chooser.reason_to_skip(example):
            tell(f"{reason}; it is kept as it is")

    def assemble(stream: BinaryIO, lines: Iterator[bytes]) -> None:
        data.write(stream, target, map(_additions, lines), settings.each > 0)

    conflicts: list[list[str]] = []

    def report(pair: tuple[Example, Example]) -> None:
        a, b = pair
        conflicts.append([a.where, b.where])
        tell(f"{a.where} and {b.where} are nearly the same, but are labelled {a.label!r} and {b.label!r}")

    shaping = {**model_settings, **asdict(settings), "outputs": "examples", "exclude": digest_of(excluded).hex()}
    options: dict[str, Any] = {"resume": output.resume, "overwrite": output.overwrite, "implied": {}}
    rows = map(_row, data.examples())
    with open_whole_output(target, assemble, rows, settings=shaping, digest=contents.hexdigest(), **options) as written:
        if written.finished:
            tell(f"{output.name} is already complete")
            return {}
        examples = data.examples()
        for line, example in zip(islice(written.earlier_lines(), written.done), examples, strict=False):
            chooser.record(example, (addition.text for addition in _additions(line)))
        if written.done:
            tell(f"resuming {output.name} after {written.done:,} examples")
        chosen = chooser.chosen(load(), examples, report, progress) if settings.each else repeat(())
        _journal(written, rows, chosen)
    labels = {label: {"originals": count, "added": chooser.added[label]} for label, count in chooser.originals.items()}
    return {"labels": labels, "dropped": dict(chooser.dropped), "conflicts": conflicts}


def _journal(written: Output, rows: Iterator[Row], chosen: Iterable[Sequence[Any]]) -> None:
    for paraphrases, row in zip(chosen, rows, strict=False):
        added = [[found.text, round(found.score, 4), [span[:2] for span in found.spans]] for found in paraphrases]
        written.write(row, json.dumps(added) + "\n")
    written.finish()


def _row(example: Example) -> Row:
    return Row(
        example.line, [example.text, example.label, example.answer, *chain(*(span[:2] for span in example.spans))]
    )


def _additions(line: bytes) -> list[Addition]:
    return [Addition(*fields) for fields in json.loads(line)]
