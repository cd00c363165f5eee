"""Tokenising and escaping words as Moses does, and one side of a corpus as flat arrays."""

import html
import re
import unicodedata
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from paranet_jax.text.words import LETTERS, TYPOGRAPHY

_CLITIC = r"'(?:s|t|m|d|ll|re|ve)\b"
# An apostrophe goes with the English clitic after it, or else with the elided word before it, as in Moses.
_TOKEN = re.compile(rf"(?<=\w){_CLITIC}|{LETTERS}(?:-{LETTERS}|(?<=\d)[.,:]\d+)*(?:(?!{_CLITIC})'(?=\w))?|\S")
_NEEDLESS_SPACE = re.compile(rf" (?=[.,;:?!)\]%]|{_CLITIC})|(?<=[(\[$£¿¡]) |(?<=\w') ")
_QUOTED = re.compile(r'" ?([^"]*?) ?"')
_ESCAPES = {"&": "&amp;", "|": "&#124;", "<": "&lt;", ">": "&gt;", "'": "&apos;", '"': "&quot;"}
_ESCAPES |= {"[": "&#91;", "]": "&#93;"}
_ESCAPING = str.maketrans(_ESCAPES)
_ESCAPED = re.compile("|".join(_ESCAPES.values()))


def tokenise(text: str) -> list[str]:
    return _TOKEN.findall(unicodedata.normalize("NFC", text).translate(TYPOGRAPHY))


def between_spaces(text: str) -> list[str]:
    """As aligners and Moses split a line. A no-break space is part of a word."""
    return list(filter(None, text.replace("\t", " ").split(" ")))


def detokenise(tokens: Sequence[str]) -> str:
    return _QUOTED.sub(r'"\1"', _NEEDLESS_SPACE.sub("", " ".join(tokens)))


def escaped(text: str) -> str:
    return text.translate(_ESCAPING)


def unescaped(text: str) -> str:
    return _ESCAPED.sub(lambda match: html.unescape(match[0]), text) if "&" in text else text


class Links(NamedTuple):
    """Aligned pairs of places in the two sides' `ids`, in rising order."""

    source: Int[np.ndarray, "link"]
    target: Int[np.ndarray, "link"]


class Grams(NamedTuple):
    """The n-grams of one length. Equal ones have one number."""

    numbers: Int[np.ndarray, "token"]
    """Of the n-gram that starts at each place, or -1 where the sentence ends too soon."""
    places: Int[np.ndarray, "gram"]
    """Where each first starts."""


@dataclass(frozen=True)
class Side:
    words: list[str]
    ids: Int[np.ndarray, "token"]
    lengths: Int[np.ndarray, "sentence"]

    @cached_property
    def starts(self) -> Int[np.ndarray, "sentence"]:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def sentences(self) -> Int[np.ndarray, "token"]:
        """The number of each token's sentence."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @cached_property
    def counts(self) -> Int[np.ndarray, "word"]:
        return np.bincount(self.ids, minlength=len(self.words))

    def truecased(self) -> "Side":
        """A sentence's first word loses its capital if it is commoner without one elsewhere."""
        firsts = self.starts[self.lengths > 0]
        inside = self.counts - np.bincount(self.ids[firsts], minlength=len(self.words))
        numbers = {word: number for number, word in enumerate(self.words)}
        lower = np.array([numbers.get(word.lower(), number) for word, number in numbers.items()], int)
        usual, ids = np.where(inside[lower] > inside, lower, np.arange(len(lower))), self.ids.copy()
        ids[firsts] = usual[ids[firsts]]
        return Side(self.words, ids, self.lengths)

    def grams(self, longest: int) -> Iterator[Grams]:
        remaining = (self.starts + self.lengths)[self.sentences] - np.arange(len(self.ids))
        numbers = np.zeros(len(self.ids), np.int64)
        for size in range(1, longest + 1):
            (fitting,) = np.nonzero(remaining >= size)
            keys = numbers[fitting] * len(self.words) + self.ids[fitting + size - 1]
            _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
            numbers = np.full(len(self.ids), -1)
            numbers[fitting] = inverse
            yield Grams(numbers, fitting[firsts])


class SideBuilder:
    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._ids, self._lengths = array("q"), array("q")

    def add(self, words: Sequence[str]) -> None:
        numbers = self._numbers
        self._ids.extend([numbers.setdefault(word, len(numbers)) for word in words])
        self._lengths.append(len(words))

    def side(self) -> Side:
        return Side(list(self._numbers), np.array(self._ids, np.int64), np.array(self._lengths, np.int64))
