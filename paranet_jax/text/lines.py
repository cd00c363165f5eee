"""Reading text one line at a time."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any, BinaryIO

from paranet_jax.errors import ParaNetError

# Bytes that are not UTF-8 arrive as lone surrogates. NUL gives away UTF-16 that has no byte-order mark.
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_GZIP_MAGIC = b"\x1f\x8b"


def file_lines(path: str | os.PathLike[str], stray_returns: bool = False) -> Iterator[str]:
    """`read_lines` of a file."""
    with Path(path).expanduser().open("rb") as stream:
        yield from read_lines(stream, str(path), stray_returns)


def aligned_lines(first: Path, second: Path) -> Iterator[tuple[str, str]]:
    """Of two files that match line by line."""
    # Crawled text has stray carriage returns, each of which would shift all pairs after it.
    lines = partial(file_lines, stray_returns=True)
    for sides in zip_longest(lines(first), lines(second)):
        if None not in sides:
            yield sides
        elif "".join(filter(None, sides)).strip():  # Empty lines at the end of one file shift nothing.
            counts = [sum(1 for _ in lines(path)) for path in (first, second)]
            raise ParaNetError(
                f"{first} has {counts[0]} lines but {second} has {counts[1]}; give files that match line by line"
            )


def read_lines(stream: BinaryIO, name: str, stray_returns: bool = False) -> Iterator[str]:
    """UTF-8 lines, gzipped or not, without their ends, which may be LF, CRLF or CR. A byte-order mark is skipped.

    With `stray_returns`, a CR within a line of an LF or CRLF file is text, as it is to `wc -l`.
    """
    content: Any = stream if hasattr(stream, "peek") else io.BufferedReader(stream)  # type: ignore[type-var]
    if content.peek(2).startswith(_GZIP_MAGIC):
        content = gzip.GzipFile(fileobj=content)
    number = 0
    try:
        start = content.peek(io.DEFAULT_BUFFER_SIZE) if stray_returns else b""
        newline = "\n" if stray_returns and (b"\n" in start or b"\r" not in start) else None
        with io.TextIOWrapper(content, "utf-8-sig", "surrogateescape", newline) as text:
            for number, line in enumerate(text, 1):
                yield checked(line.removesuffix("\n").removesuffix("\r"), f"{name}, line {number}")
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ParaNetError(
            f"{name} is a gzip file that is cut short or damaged after line {number}; copy or compress it again"
        ) from error


def checked(text: str, where: str) -> str:
    if not isinstance(text, str):
        raise ParaNetError(f"{where} is {text!r:.40}, not a string; convert or remove it")
    if found := _NOT_TEXT.search(text):
        sign = " (it holds a NUL)" if found[0] == "\0" else ""
        raise ParaNetError(f"{where} is not UTF-8 text{sign}; save or convert it as UTF-8")
    return text
