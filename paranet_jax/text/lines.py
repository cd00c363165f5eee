"""Reading text one line at a time."""

import io
import re
from collections.abc import Iterator
from typing import BinaryIO

from paranet_jax.errors import ParaNetError

# Bytes that are not UTF-8 arrive as lone surrogates. NUL gives away UTF-16 that has no byte-order mark.
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def read_lines(stream: BinaryIO, name: str) -> Iterator[str]:
    """UTF-8 lines without their ends, which may be LF, CRLF or CR. A byte-order mark is skipped."""
    for number, line in enumerate(io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape"), 1):
        yield checked(line.removesuffix("\n"), f"{name}, line {number}")


def checked(text: str, where: str) -> str:
    if not isinstance(text, str):
        raise ParaNetError(f"{where} is {text!r:.40}, not a string; convert or remove it")
    if _NOT_TEXT.search(text):
        raise ParaNetError(f"{where} is not UTF-8 text; save or convert it as UTF-8")
    return text
