"""From version files to train.tsv, dev.tsv and test.tsv, with an account of every verse."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from paranet_jax.errors import ParaNetError
from paranet_jax.files.delimited_writer import delimited_line
from paranet_jax.training.multiversion.aligning import MOVED, Aligned, VerseChange, align, by_agreement
from paranet_jax.training.multiversion.reading import VerseId, Version

FORMAT_VERSION = 1
FILES = ("train.tsv", "dev.tsv", "test.tsv", "changes.tsv", "report.json")

_DEV, _TEST = 0.15, 0.10
_ALONE = "dropped: no other version has it"


def prepare(versions: Sequence[Version], reference: str, within: str, seed: int, verbatim: bool) -> dict[str, str]:
    """The content of each of `FILES`. `reference` and `within` are versions' names, or empty."""
    names = [own.name for own in versions]
    for name in {reference, within} - {"", *names}:
        raise ParaNetError(f"No version is named {name!r}; choose from {', '.join(names)}")
    ranked = align(sorted(by_agreement(versions), key=lambda own: own.name != reference))
    columns = sorted(ranked, key=lambda own: names.index(own.version.name))
    ids = _shared_ids(ranked)
    if within:
        ids = {key: id for key, id in ids.items() if key in columns[names.index(within)].verses}
    parts = split(list(ids), seed)

    def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
        return "".join(delimited_line(row, "\t", verbatim) for row in (header, *rows))

    files = {
        f"{part}.tsv": table(
            ["id", *names],
            ([ids[key], *(own.verses[key].text if key in own.verses else "" for own in columns)] for key in keys),
        )
        for part, keys in parts.items()
    }
    files["changes.tsv"] = table(
        ["version", "line", "id", "change", "new_id", "text"],
        (
            [own.version.name, verse.line, verse.id, what, new_id, verse.text]
            for own in columns
            for verse, what, new_id in sorted(own.changes)
        ),
    )
    report = {
        "format_version": FORMAT_VERSION,
        "reference": ranked[0].version.name,
        "seed": seed,
        "rows": {part: len(keys) for part, keys in parts.items()},
        "versions": {own.version.name: _account(own, ids) for own in columns},
    }
    return files | {"report.json": json.dumps(report, indent=2) + "\n"}


def split(keys: Sequence[VerseId], seed: int) -> dict[str, list[VerseId]]:
    """By a hash of the id alone, so that adding a version moves only the few ids at the parts' edges."""
    order = sorted(keys, key=lambda key: hashlib.sha256(json.dumps([seed, key]).encode()).digest())
    test, dev = (max(1, round(share * len(keys))) for share in (_TEST, _DEV))
    if len(keys) <= test + dev:
        raise ParaNetError(
            f"Only {len(keys)} ids are in two or more versions, too few to split; check that the files' ids agree"
        )
    parts = {"train": set(order[test + dev :]), "dev": set(order[test : test + dev]), "test": set(order[:test])}
    return {part: [key for key in keys if key in own] for part, own in parts.items()}


def _shared_ids(ranked: Sequence[Aligned]) -> dict[VerseId, str]:
    """The spelling of each id that two versions have, in the order of the reference's books. Others are dropped."""
    counts = Counter(key for own in ranked for key in own.verses)
    ids: dict[VerseId, str] = {}
    for own in ranked:
        for key, verse in own.version.verses.items():
            ids.setdefault(key, verse.id)
        own.changes += [VerseChange(own.verses.pop(key), _ALONE) for key in list(own.verses) if counts[key] == 1]
    books = {book: place for place, book in enumerate(dict.fromkeys(book for book, _ in ids))}
    return {key: ids[key] for key in sorted(ids, key=lambda key: (books[key[0]], key[1])) if counts[key] > 1}


def _account(own: Aligned, ids: dict[VerseId, str]) -> dict[str, int]:
    moved, written = sum(change.what == MOVED for change in own.changes), len(own.verses.keys() & ids.keys())
    return {
        "read": len(own.version.verses) + len(own.version.merged),
        "written": written,
        "dropped": len(own.changes) - moved,
        "outside": len(own.verses) - written,
        "moved": moved,
        "unchecked": own.unchecked,
    }
