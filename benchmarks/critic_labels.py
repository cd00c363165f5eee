"""Labelled outputs for training a critic. configs/critic/README.md describes them.

`sheets` writes blind sheets of outputs for a file of `genre<TAB>source`. Once they are marked, `table` adds the rows.
"""

import argparse
import csv
import random
import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from paranet_jax import ParaNet
from paranet_jax.config import DIVERSITY
from paranet_jax.evaluation import sheets
from paranet_jax.evaluation.generation import Example, SystemOutput
from paranet_jax.files.lines import file_lines
from paranet_jax.paraphrasing.pipeline import Wanted
from paranet_jax.paraphrasing.rewrite_method import RewriteMethod
from paranet_jax.paraphrasing.waiting import Waiting

_SOURCES_PER_FOLDER = 400
_DEV_SHARE = 25
_COLUMNS = ["genre", "source", "candidate", "marks", "made_by"]
_REWRITES = 6
_PICKS, _PICKS_DIVERSITY = 4, 0.7
_PIVOT_SHARE = 10
"""One source in so many goes through the pivot method, and one through each language's round trip."""

Outputs = dict[str, list[tuple[str, str]]]
"""For each source, what made an output and its text."""


def rewrites(net: ParaNet, sources: Sequence[str]) -> Outputs:
    """Drawn at random from the first that keep the guarantees, since a critic must see what the score would drop."""
    assert net.rewriters
    method = RewriteMethod(net.rewriters, net.reader(), Wanted(3, DIVERSITY, 0, None))
    passages = {source: [part.sentence for part in method.reader.read(source).parts] for source in sources}
    sentences = {source: list(filter(None, found)) for source, found in passages.items()}
    proposals, outputs = method.propose([found[0] for found in sentences.values() if len(found) == 1]), {}
    for source, found in sentences.items():
        if len(found) == 1:
            (waiting := Waiting(method.reader, found[0])).add(proposals[found[0]].candidates)
            allowed = [text for _ in range(2) for text in waiting.take(_REWRITES)]
            drawn = random.Random(source).sample(sorted(allowed), min(_REWRITES, len(allowed)))
            outputs[source] = [("rewriter", source.replace(found[0].text, text, 1)) for text in drawn]
    return outputs


def picks(net: ParaNet, sources: Sequence[str]) -> Outputs:
    """What a critic lets through, so that the next one learns from its mistakes."""
    results = net.paraphrase(sources, _PICKS, diversity=_PICKS_DIVERSITY, progress=False)
    return {result.source: [("picked", found.text) for found in result] for result in results}


def through_pivots(net: ParaNet, sources: Sequence[str]) -> Outputs:
    edited = sources[::_PIVOT_SHARE]
    results = zip(edited, net.paraphrase(edited, progress=False), strict=True)
    outputs = {source: [("pivot", found.text) for found in result] for source, result in results}
    for start, language in enumerate(net.routes.out, 1):
        some = sources[start::_PIVOT_SHARE]
        outputs |= {key: [("round-trip", text)] for key, text in zip(some, net.round_trip(some, language), strict=True)}
    return outputs


def write(options: argparse.Namespace) -> None:
    """A folder that exists is passed over, so a stopped run goes on."""
    rows = [line.split("\t") for line in file_lines(options.file) if line.strip()]
    if options.picked_by:
        makers = [partial(picks, ParaNet.load(critic=options.picked_by))]
    else:
        makers = [partial(rewrites, ParaNet.load()), partial(through_pivots, ParaNet.load("fast", method="pivot"))]
    for start in range(0, len(rows), _SOURCES_PER_FOLDER):
        if (folder := options.folder / f"{start // _SOURCES_PER_FOLDER + 1:02}").exists():
            continue
        batch, files = rows[start : start + _SOURCES_PER_FOLDER], dict[str, list[Example]]()
        for genre, source in batch:
            files.setdefault(genre, []).append(Example(source, []))
        sources = [example.source for examples in files.values() for example in examples]
        runs: dict[str, list[list[SystemOutput]]] = {}
        for outputs in (make(sources) for make in makers):
            for index, source in enumerate(sources):
                for rank, (maker, text) in enumerate(outputs.get(source, [])):
                    runs.setdefault(f"{maker} {rank}", [[] for _ in sources])[index].append(SystemOutput(text))
        sheets.write_sheets(folder, files, {name: sheets.SystemRun(found, 1) for name, found in runs.items()})
        print(folder, flush=True)


def table(options: argparse.Namespace) -> None:
    """Adds the rows to the two tables. A checksum of the source decides which, so no source is in both."""
    rows: dict[str, list[list[str]]] = {"train": [], "dev": []}
    for folder in options.folders:
        marks = sheets.read_marks(folder, key := sheets.read_key(folder))
        for sentence in key["sentences"]:
            outputs = {found["id"]: (found["text"], name) for name, found in sentence["outputs"].items() if found["id"]}
            part = rows["train" if zlib.crc32(sentence["source"].encode()) % _DEV_SHARE else "dev"]
            for candidate, (text, name) in sorted(outputs.items()):
                part.append([sentence["file"], sentence["source"], text, str(marks[candidate]), name.split()[0]])
    for name, part in rows.items():
        with (options.tables / f"outputs.{name}.tsv").open("a", encoding="utf-8", newline="") as file:
            csv.writer(file, "excel-tab", lineterminator="\n").writerows(part if file.tell() else [_COLUMNS, *part])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    (command := commands.add_parser("sheets")).set_defaults(run=write)
    command.add_argument("file", type=Path)
    command.add_argument("--sheets", dest="folder", type=Path, required=True)
    command.add_argument("--picked-by", metavar="CRITIC", help="give that critic's picks, and not random outputs")
    (command := commands.add_parser("table")).set_defaults(run=table)
    command.add_argument("folders", nargs="+", type=Path)
    command.add_argument("--tables", type=Path, default=Path("configs/critic"))
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
