"""Putting all versions under one numbering."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from paranet_jax.training.multiversion.matching import NONE, Bags, match
from paranet_jax.training.multiversion.reading import Verse, VerseId, Version

MOVED = "moved"
DIVIDED = "dropped: its text is divided otherwise in the reference"
UNMATCHED = "dropped: no verse of the reference matches it"


class VerseChange(NamedTuple):
    verse: Verse
    what: str
    new_id: str = ""


@dataclass
class Aligned:
    version: Version
    verses: dict[VerseId, Verse] = field(default_factory=dict)
    """By their keys in the common numbering."""
    changes: list[VerseChange] = field(default_factory=list)
    unchecked: int = 0


def by_agreement(versions: Sequence[Version]) -> list[Version]:
    """First comes the one whose ids, and whose verses' lengths at those ids, are most like the others'."""
    places = {key: place for place, key in enumerate(dict.fromkeys(key for own in versions for key in own.verses))}
    lengths = np.full((len(versions), len(places)), np.nan, np.float32)
    for row, version in zip(lengths, versions, strict=True):
        row[[places[key] for key in version.verses]] = np.log([len(own.text) for own in version.verses.values()])
    lengths -= np.nanmean(lengths, axis=1, keepdims=True)
    present = ~np.isnan(lengths)
    scores = [
        ((abs(lengths - row) < 0.4).sum(axis=1) / (present | own).sum(axis=1)).sum()
        for row, own in zip(lengths, present, strict=True)
    ]
    return [versions[index] for index in np.argsort(-np.round(scores, 9), kind="stable")]


def align(ranked: Sequence[Version]) -> list[Aligned]:
    """Each book is numbered as in the first version that has it."""
    results = [Aligned(own, changes=[VerseChange(verse, DIVIDED) for verse in own.merged]) for own in ranked]
    done: set[str] = set()
    for place, reference in enumerate(results):
        books = {book: number for number, book in enumerate({book for book, _ in reference.version.verses} - done)}
        if not books:
            continue
        done |= books.keys()
        basis = _part(reference.version, books)
        reference.verses |= basis.verses
        for other in tqdm(results[place + 1 :], "Aligning", unit=" versions", leave=False, delay=2, disable=None):
            if any(book in books for book, _ in other.version.verses):
                _renumber(other, _part(other.version, books), basis)
    return results


class _AlignedGroup(NamedTuple):
    verses: dict[VerseId, Verse]
    """In the order of their keys."""
    bags: Bags


def _part(version: Version, books: dict[str, int]) -> _AlignedGroup:
    verses = {key: version.verses[key] for key in sorted(version.verses) if key[0] in books}
    return _AlignedGroup(verses, Bags([own.text for own in verses.values()], [books[book] for book, _ in verses]))


def _renumber(result: Aligned, own: _AlignedGroup, reference: _AlignedGroup) -> None:
    keys, reference_keys = list(own.verses), list(reference.verses)
    places = {key: place for place, key in enumerate(reference_keys)}
    by_id = np.array([places.get(key, NONE) for key in keys])
    partners, divided, checked = match(own.bags, reference.bags, by_id)
    result.unchecked += 0 if checked else len(keys)
    # A verse that the reference lacks keeps its id only if the last verse with a partner did.
    in_step = True
    for key, partner, same, is_divided in zip(keys, partners, by_id, divided, strict=True):
        verse, in_step = result.version.verses[key], in_step if partner == NONE else partner == same
        if is_divided or (partner == NONE and not (same == NONE and in_step)):
            result.changes.append(VerseChange(verse, DIVIDED if is_divided else UNMATCHED))
        elif partner == same:
            result.verses[key] = verse
        else:
            result.verses[reference_keys[partner]] = verse
            result.changes.append(VerseChange(verse, MOVED, reference.verses[reference_keys[partner]].id))
