"""Find which words of each pair of texts correspond."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

import paranet_jax
from paranet_jax.cli.inputs import pair_inputs
from paranet_jax.cli.models import model_settings
from paranet_jax.cli.options import (
    add_model_arguments,
    add_pair_arguments,
    check_picture,
    job_from,
    model_overrides,
)
from paranet_jax.cli.outputs import Record, Schema
from paranet_jax.cli.runner import Work, pair_work, run_job, too_long
from paranet_jax.config import Job
from paranet_jax.errors import ParaNetError
from paranet_jax.files.output import is_same_file
from paranet_jax.files.pairs import SIDES
from paranet_jax.presets import resolve
from paranet_jax.text.words import Pair

if TYPE_CHECKING:
    from paranet_jax.similarity.alignment import Alignment

_COLUMNS = ("words_a", "words_b", "links", "unaligned_a", "unaligned_b")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--picture", metavar="FILE", help="draw the alignment of two TEXTs, as .svg or .png")
    parser.add_argument("--phrases", action="store_true", help="let a word have several links")
    add_pair_arguments(parser)
    add_model_arguments(parser)


def run(options: Namespace) -> None:
    job, overrides = job_from(options, Job()), model_overrides(options)
    config = resolve(options.model or "default")
    if options.picture is not None:
        _check_picture(options)

    def load() -> Work[Sequence[str]]:
        from paranet_jax.similarity.alignment import align

        net = paranet_jax.ParaNet.load(config, **overrides)
        if options.picture and (faults := too_long(net, tuple(options.texts))):
            raise ParaNetError(f"Cannot draw the pair: {faults[0]}")

        def work(pairs: Sequence[Pair]) -> list[Record]:
            alignments = align(net.routes, pairs, phrases=options.phrases)
            if options.picture:
                alignments[0].save(options.picture)
            return list(map(alignment_record, alignments))

        return pair_work(net, work)

    fields = (*_COLUMNS, "matrix")
    columns: dict[str, type] = dict.fromkeys(_COLUMNS, str)
    schema = Schema("alignments", fields, columns, _rows, lambda record: [_pharaoh(record)], for_reading=_for_reading)
    settings = model_settings(config, overrides) | ({"phrases": True} if options.phrases else {})
    run_job(job, pair_inputs(options), load, settings, schema)


def alignment_record(alignment: "Alignment") -> Record:
    return {key: getattr(alignment, key) for key in _COLUMNS} | {"matrix": alignment.matrix.round(3).tolist()}


def _check_picture(options: Namespace) -> None:
    if len(options.texts) != 2:
        raise ParaNetError("--picture draws one pair; give its two texts as arguments")
    if options.output and is_same_file(options.picture, options.output):
        raise ParaNetError(f"{options.picture} is also the output; choose another name")
    check_picture(options.picture, options.overwrite)


def _pharaoh(record: Record) -> str:
    return " ".join(f"{i}-{j}" for i, j in record["links"])


def _unaligned(record: Record, side: str) -> str:
    return " ".join(record[f"words_{side}"][index] for index in record[f"unaligned_{side}"])


def _rows(record: Record) -> list[list[str]]:
    words = [" ".join(record[f"words_{side}"]) for side in SIDES]
    return [[*words, _pharaoh(record), *(_unaligned(record, side) for side in SIDES)]]


def _for_reading(record: Record) -> str:
    linked = [(record["words_a"][i], record["words_b"][j]) for i, j in record["links"]]
    width = max((len(a) for a, _ in linked), default=0)
    left = [f"Unaligned in {side}: {words}" for side in SIDES if (words := _unaligned(record, side))]
    return "\n".join([*(f"{a:{width}} -> {b}" for a, b in linked), *left])
