"""Reading text one line at a time."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from paranet_jax.errors import ParaNetError

# Bytes that are not UTF-8 arrive as lone surrogates. NUL gives away UTF-16 that has no byte-order mark.
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_GZIP_MAGIC = b"\x1f\x8b"


def file_lines(path: str | os.PathLike[str]) -> Iterator[str]:
    """`read_lines` of a file."""
    with Path(path).expanduser().open("rb") as stream:
        yield from read_lines(stream, str(path))


def read_lines(stream: BinaryIO, name: str) -> Iterator[str]:
    """UTF-8 lines, gzipped or not, without their ends, which may be LF, CRLF or CR. A byte-order mark is skipped."""
    content: Any = stream if hasattr(stream, "peek") else io.BufferedReader(stream)  # type: ignore[type-var]
    if content.peek(2).startswith(_GZIP_MAGIC):
        content = gzip.GzipFile(fileobj=content)
    number = 0
    try:
        with io.TextIOWrapper(content, "utf-8-sig", "surrogateescape") as text:
            for number, line in enumerate(text, 1):
                yield checked(line.removesuffix("\n"), f"{name}, line {number}")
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
