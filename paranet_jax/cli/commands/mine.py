"""Draw phrase pairs from the alignments between texts and their paraphrases, in PPDB's format."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import paranet_jax
from paranet_jax.cli.commands.paraphrase import paraphrase_arguments
from paranet_jax.cli.inputs import text_inputs
from paranet_jax.cli.options import (
    Once,
    add_input_arguments,
    add_model_arguments,
    job_from,
    model_overrides,
    refuse_existing,
    refuse_options,
)
from paranet_jax.cli.outputs import tell
from paranet_jax.config import METHODS
from paranet_jax.errors import ParaNetError, require_count
from paranet_jax.files.lines import file_lines
from paranet_jax.files.output import is_same_file, open_output
from paranet_jax.files.table import Row
from paranet_jax.presets import resolve
from paranet_jax.remote import local
from paranet_jax.runtime.windows import chunks, progress_bar

if TYPE_CHECKING:
    from paranet_jax.paranet import ParaNet
    from paranet_jax.smt.mining import Miner

_Paraphrased = tuple[str, list[tuple[str, float]]]
_WINDOW = 128


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_input_arguments(add)
    add(
        "--paraphrases",
        type=Path,
        action=Once,
        metavar="FILE",
        help="your own: a line for each text, with tabs between several",
    )
    add("-n", type=int, help="paraphrases to make of each text (default: 3)")
    add("--method", choices=METHODS, help="as for paraphrase")
    add("--min-count", type=int, default=1, metavar="N", help="leave out pairs that fewer texts have (default: 1)")
    add("-o", "--output", metavar="FILE", help="gzipped if it ends in .gz (default: standard output)")
    add("--overwrite", action="store_true", default=None, help="replace an existing output file")
    add_model_arguments(parser)
    parser.set_defaults(texts=[])


def run(options: Namespace) -> None:
    from paranet_jax.smt.mining import Miner

    require_count("--min-count", options.min_count)
    if options.paraphrases:
        refuse_options(options, "n method", "does not apply with --paraphrases")
    config = resolve(options.model or "default")
    job = job_from(options, config.job)
    inputs = text_inputs(job)
    if inputs.come_from(job.output) or (options.paraphrases and is_same_file(job.output, str(options.paraphrases))):
        raise ParaNetError(f"{job.output} is also an input; choose another output file")
    refuse_existing([job.output] if job.output and local(job.output).is_file() else [], job.overwrite)
    for note in inputs.notes:
        tell(note)
    texts = [inputs.text(row) for row in inputs.table.rows()]
    given = _given(texts, options.paraphrases, job.encoding) if options.paraphrases else None
    with open_output(job.output, "", iter(()), settings={}, digest=None, overwrite=True) as output:
        net, miner = paranet_jax.ParaNet.load(config, **model_overrides(options)), Miner()
        if given is None:
            results = net.iter_paraphrase(texts, job.n, **paraphrase_arguments(job))
            given = [(result.source, [(found.text, found.score) for found in result]) for result in results]
        _mine(net, miner, given)
        pairs = miner.pairs(options.min_count)
        likeness = net.score([a for a, _ in pairs], [b for _, b in pairs]).tolist()
        lines = miner.lines(dict(zip(pairs, likeness, strict=True)))
        output.write(Row(0, []), "".join(f"{line}\n" for line in lines))
        output.finish()
    tell(f"found {len(lines):,} pairs in {len(texts):,} texts")


def _given(texts: list[str], path: Path, encoding: str) -> list[_Paraphrased]:
    lines = list(file_lines(path, encoding=encoding))
    if any(line.strip() for line in (*lines[len(texts) :], *texts[len(lines) :])):
        raise ParaNetError(f"There are {len(texts)} texts but {path} has {len(lines)} lines; give a line for each")
    cells = ([(cell, 1.0) for cell in line.split("\t") if cell.strip()] for line in lines)
    return list(zip(texts, cells, strict=False))


def _mine(net: "ParaNet", miner: "Miner", paraphrased: list[_Paraphrased]) -> None:
    from paranet_jax.similarity.alignment import align
    from paranet_jax.similarity.pairs import TOO_LONG

    usable = []
    for number, (text, scored) in enumerate(paraphrased, 1):
        if not (net.fits(text) and all(net.fits(paraphrase) for paraphrase, _ in scored)):
            tell(f"text {number} is left out: it or a paraphrase {TOO_LONG}")
        elif text.strip() and scored:
            usable.append((text, scored))
    with progress_bar(len(usable), "line", True) as bar:
        for window in chunks(usable, _WINDOW):
            pairs = [(text, paraphrase) for text, scored in window for paraphrase, _ in scored]
            alignments = iter(align(net.routes, pairs, both_ways=False, phrases=True))
            for _, scored in window:
                miner.add([(next(alignments), score) for _, score in scored])
            bar.update(len(window))
