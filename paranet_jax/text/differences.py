"""Where two lists of words differ, as `difflib` finds it with no junk, in a fraction of its time."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

_LEAP = 4


class Difference(NamedTuple):
    """The old words `first` to `last` became the new words `begin` to `end`."""

    first: int
    last: int
    begin: int
    end: int


def differences(old: Sequence[str], new: Sequence[str]) -> list[Difference]:
    """From left to right. The longest run that both have is kept, and so on to each side of it."""
    # With a character for each word, runs can be looked for as strings.
    signs = dict(zip({*old, *new}, map(chr, count()), strict=False))
    a, b = "".join(map(signs.__getitem__, old)), "".join(map(signs.__getitem__, new))
    found, waiting = [], [(0, len(a), 0, len(b))]
    while waiting:
        first, last, begin, end = waiting.pop()
        within, start, size, place = b[begin:end], first, 0, first if begin < end else last
        while place + size < last:
            if a[place : place + size + 1] in within:
                start, size = place, size + 1
                while place + size + _LEAP <= last and a[place : place + size + _LEAP] in within:
                    size += _LEAP
            else:
                place += 1
        if size:
            other = begin + within.index(a[start : start + size])
            if start + size < last or other + size < end:
                waiting.append((start + size, last, other + size, end))
            if first < start or begin < other:
                waiting.append((first, start, begin, other))
        elif first < last or begin < end:
            found.append(Difference(first, last, begin, end))
    return found
