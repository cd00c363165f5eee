"""The folder of a lexicon, and a folder of several."""

import csv
import json
import math
import os
import re
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import langcodes

from paranet_jax.errors import ParaNetError, require_version
from paranet_jax.files.delimited_output import restored
from paranet_jax.files.lines import file_lines
from paranet_jax.remote import local
from paranet_jax.text.languages import short_code

FORMAT_VERSION = 1
"""Of a lexicon's folder, and of weights.json."""
DESCRIPTION, WORDS, COUNTS, PHRASES = "lexicon.json", "lexicon.tsv", "counts.tsv", "phrase-table"

_PAIR = re.compile(r"([a-z]{2,3})-([a-z]{2,3})")


class Lexicon(NamedTuple):
    folder: Path
    source: str
    target: str
    """Both are empty if the languages are not known."""

    def file(self, name: str) -> Path:
        for path in (self.folder / name, self.folder / f"{name}.gz"):
            if path.is_file():
                return path
        raise ParaNetError(f"{self.folder} has no {name}; make the folder with `paranet lexicon`")

    def rows(self, name: str) -> Iterator[tuple[str, str, float]]:
        """The rows of a table that has two texts and a number on each line."""
        path = self.file(name)
        for number, line in enumerate(file_lines(path), 1):
            try:
                cells = next(csv.reader([line], delimiter="\t")) if '"' in line else line.split("\t")
                cells = list(map(str.strip, cells))
                if not any(cells):
                    continue
                left, right, value = cells
                if not 0 <= float(value) < math.inf:
                    raise ValueError(value)
            except (ValueError, csv.Error) as error:
                raise ParaNetError(f"{path}, line {number} is not two words and a number, with tabs between") from error
            yield restored(left), restored(right), float(value)


def languages_in_name(folder: Path) -> tuple[str, str]:
    """Only two-letter languages count, because most other short words are some language's code."""
    match = _PAIR.fullmatch(folder.absolute().name)
    known = match and all(len(code) == 2 and langcodes.tag_is_valid(code) for code in map(short_code, match.groups()))
    return (match[1], match[2]) if match and known else ("", "")


def read_versioned(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
        version = content["format_version"]
    except (ValueError, LookupError, TypeError) as error:
        raise ParaNetError(f"{path} is damaged ({error!r:.80}); restore the file") from error
    require_version(path, version, FORMAT_VERSION)
    return content


def is_lexicon(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (DESCRIPTION, PHRASES, f"{PHRASES}.gz"))


def lexicon_folders(place: str | os.PathLike[str]) -> list[Path]:
    """The lexicons among the folder itself and its subfolders."""
    folder = local(place)
    if not (os.fspath(place) and folder.is_dir()):
        return []
    return sorted(filter(is_lexicon, [folder, *folder.glob("[!.]*")]))


def find_lexicons(place: str | os.PathLike[str]) -> list[Lexicon]:
    """A lexicon with no description, such as a table from Moses, has its languages in its folder's name."""
    if not (folders := lexicon_folders(place)):
        raise ParaNetError(f"{place} is not a lexicon or a folder of them; make one with `paranet lexicon`")
    found = []
    for folder in folders:
        known = read_versioned(folder / DESCRIPTION) if (folder / DESCRIPTION).exists() else {}
        languages = (str(known.get("source") or ""), str(known.get("target") or ""))
        found.append(Lexicon(folder, *(languages if all(languages) else languages_in_name(folder))))
    return found


def lexicon_for(lexicons: list[Lexicon], source: str, target: str) -> tuple[Lexicon, bool] | None:
    """The lexicon for the direction, and whether it is to be read backward."""
    spellings: list[Callable[[str], str]] = [str, short_code]
    for spell, backward in product(spellings, (False, True)):
        wanted = (spell(target), spell(source)) if backward else (spell(source), spell(target))
        if fitting := [entry for entry in lexicons if (spell(entry.source), spell(entry.target)) == wanted]:
            if len(fitting) > 1:
                raise ParaNetError(f"{fitting[0].folder} and {fitting[1].folder} are for the same languages; keep one")
            return fitting[0], backward
    return None
