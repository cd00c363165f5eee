"""Work with many versions of one text."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from paranet_jax.cli.options import add_encoding_argument, refuse_existing
from paranet_jax.remote import local, published
from paranet_jax.storage import whole_folder

_PREPARE = "Align versions of one text by id, mend shifted numbering, and split them into train, dev and test."


def add_arguments(parser: ArgumentParser) -> None:
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    add = commands.add_parser("prepare", help=_PREPARE, description=_PREPARE, allow_abbrev=False).add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="named LANGUAGE-VERSION; ID<tab>TEXT, or line-aligned")
    add_encoding_argument(add)
    add("-o", "--output", required=True, type=Path, metavar="DIR")
    add("--vref", type=Path, metavar="FILE", help="the id of each line of the line-aligned files")
    add("--reference", default="", metavar="VERSION", help="whose numbering to use (default: the most typical)")
    add("--within", default="", metavar="VERSION", help="write only the verses that this version has")
    add("--seed", type=int, default=0, help="for the split (default: 0)")
    add("--verbatim", action="store_true", help="leave cells that look like spreadsheet formulas as they are")
    add("--overwrite", action="store_true", help="replace the files in DIR")


def run(options: Namespace) -> None:
    with published(options.output) as folder:
        _prepare(options, folder)


def _prepare(options: Namespace, folder: Path) -> None:
    from paranet_jax.training.multiversion.preparing import FILES, prepare
    from paranet_jax.training.multiversion.reading import read_versions

    refuse_existing([folder / name for name in FILES if (folder / name).exists()], options.overwrite, in_folder=True)
    versions = read_versions(list(map(local, options.files)), options.vref, options.encoding)
    folder.mkdir(parents=True, exist_ok=True)
    files = prepare(versions, options.reference, options.within, options.seed, options.verbatim)
    with whole_folder(folder) as draft:  # Parts from two splits would share verses.
        for name, content in files.items():
            (draft / name).write_bytes(content.encode())
    _summarise(folder)


def _summarise(folder: Path) -> None:
    report = json.loads((folder / "report.json").read_bytes())
    for name, counts in report["versions"].items():
        line = "wrote {written:,} of {read:,} verses; moved {moved:,}, dropped {dropped:,}".format(**counts)
        if counts["unchecked"]:
            line += f"; {counts['unchecked']:,} could not be checked, so their ids were trusted"
        print(f"{name}: {line}", file=sys.stderr)
    rows = ", ".join(f"{count:,} {part}" for part, count in report["rows"].items())
    print(f"{rows} rows, numbered as {report['reference']}. {folder / 'changes.tsv'} has each change", file=sys.stderr)
