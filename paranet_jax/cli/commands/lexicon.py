"""Align the words of a parallel corpus, and write its lexicon, phrase table and language models."""

import gzip
import io
import re
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import Any

from paranet_jax.checkpoints import lexicons
from paranet_jax.cli.options import Once, add_encoding_argument, refuse_existing
from paranet_jax.cli.outputs import tell
from paranet_jax.errors import ParaNetError, require_count
from paranet_jax.files.lines import aligned_lines
from paranet_jax.remote import address, published
from paranet_jax.storage import whole_folder

_LONGEST_PHRASE = 10
_LINES_SHOWN = 5


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--source",
        required=True,
        type=Path,
        action=Once,
        metavar="FILE",
        help="one sentence on each line, gzipped or not",
    )
    add("--target", required=True, type=Path, action=Once, metavar="FILE", help="the translation of each line")
    add_encoding_argument(add)
    add("-o", "--output", required=True, type=Path, metavar="DIR")
    guessed = "default: from a name such as train.fr, or fr-en for DIR"
    add("--from", dest="source_language", metavar="CODE", help=guessed)
    add("--to", dest="target_language", metavar="CODE", help="likewise")
    add("--alignments", type=Path, metavar="FILE", help="your own, in Pharaoh format; words are then split at spaces")
    add("--phrase-length", type=int, default=4, metavar="N", help="the most words in a phrase (default: %(default)s)")
    add("--overwrite", action="store_true", help="replace the lexicon in DIR, and drop its tuned weights")


def run(options: Namespace) -> None:
    with published(options.output) as folder:
        _build(options, folder)


def _build(options: Namespace, folder: Path) -> None:
    from paranet_jax.smt import building

    require_count("--phrase-length", options.phrase_length, _LONGEST_PHRASE)
    paths = options.source, options.target
    names = (lexicons.DESCRIPTION, lexicons.WORDS, lexicons.COUNTS, lexicons.PHRASES, "source.arpa", "target.arpa")
    old = [path for pattern in (*names, "weights.*.json") for end in ("", ".gz") for path in folder.glob(pattern + end)]
    refuse_existing(old, options.overwrite, in_folder=True)
    named = (_language_of(options.source), _language_of(options.target))
    guessed = named if all(named) and named[0] != named[1] else lexicons.languages_in_name(folder)
    languages = (options.source_language or guessed[0], options.target_language or guessed[1])
    if any(languages) and not (all(languages) and languages[0] != languages[1]):
        raise ParaNetError("--from and --to must be two different languages; give both")

    source, target, left_out = building.read_corpus(aligned_lines(*paths, options.encoding), bool(options.alignments))
    for reason, lines in left_out.items():
        shown = ", ".join(map(str, lines[:_LINES_SHOWN])) + ", …" * (len(lines) > _LINES_SHOWN)
        tell(f"left out {len(lines):,} of the pairs, for {reason}: line {shown}")
    links = building.read_pharaoh(options.alignments, source, target) if options.alignments else None
    folder.mkdir(parents=True, exist_ok=True)
    files = building.lexicon_files(source, target, links, languages, options.phrase_length)
    with whole_folder(folder) as draft:  # Files from two corpora would not fit together.
        for name, content in files.items():
            opener: Any = partial(gzip.GzipFile, compresslevel=3, mtime=0) if name.endswith(".gz") else open
            with io.TextIOWrapper(opener(draft / name, "wb"), "utf-8", newline="") as file:
                file.writelines(f"{line}\n" for line in content)
        for path in old:
            path.unlink()
    which = " to ".join(languages) if all(languages) else "languages not named; ParaStat needs --from and --to"
    tell(f"wrote {address(options.output) or folder} from {(source.lengths > 0).sum():,} pairs ({which})")


def _language_of(path: Path) -> str:
    match = re.search(r"\.([a-z]{2})$", path.name.removesuffix(".gz").removesuffix(".txt"))
    return match[1] if match else ""
