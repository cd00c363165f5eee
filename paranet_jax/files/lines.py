"""The lines of a file, which can be read again, or of a pipe, which cannot."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, BinaryIO

from paranet_jax.errors import ParaNetError
from paranet_jax.files.pipes import ReadAhead
from paranet_jax.limits import LINE_BYTES, LINE_LIMIT
from paranet_jax.remote import local
from paranet_jax.text.words import NOT_TEXT

_GZIP_MAGIC = b"\x1f\x8b"
_PIECE = 2**16
_PREVIEW_CHARACTERS = 2**21
PREVIEW_LINES = 1000
PREVIEW_PAUSE = 0.5
STANDARD_STREAM = ("", "-")

Encoding = str | None
"""A codec's name. Both "" and None are UTF-8, but with None the user has no way to name another."""


def file_lines(path: str | os.PathLike[str], stray_returns: bool = False, encoding: Encoding = None) -> Iterator[str]:
    """`read_lines` of a file."""
    with local(path).open("rb") as stream:
        yield from read_lines(stream, str(path), stray_returns, encoding)


def aligned_lines(source: Path, target: Path, encoding: Encoding = None) -> Iterator[tuple[str, str]]:
    """Of two files that match line by line."""
    # Crawled text has stray carriage returns, each of which would shift all pairs after it.
    lines = partial(file_lines, stray_returns=True, encoding=encoding)
    for sides in zip_longest(lines(source), lines(target)):
        if None not in sides:
            yield sides
        elif "".join(filter(None, sides)).strip():  # Empty lines at the end of one file shift nothing.
            counts = [sum(1 for _ in lines(path)) for path in (source, target)]
            raise ParaNetError(
                f"{source} has {counts[0]} lines but {target} has {counts[1]}; give files that match line by line"
            )


def read_lines(stream: BinaryIO, name: str, stray_returns: bool = False, encoding: Encoding = None) -> Iterator[str]:
    """Lines, gzipped or not, without their ends, which may be LF, CRLF or CR. A byte-order mark is skipped.

    With `stray_returns`, a CR within a line of an LF or CRLF file is text, as it is to `wc -l`.
    """
    for number, piece in enumerate(_pieces(stream, name, LINE_BYTES + 3, stray_returns, encoding), 1):
        line = piece.removesuffix("\n").removesuffix("\r")
        if 4 * len(line) > LINE_BYTES and len(line.encode()) > LINE_BYTES:
            raise ParaNetError(f"{name}, line {number} is over {LINE_LIMIT} for a line; split it")
        yield line


def _pieces(stream: BinaryIO, name: str, longest: int, stray_returns: bool, encoding: Encoding) -> Iterator[str]:
    """Lines with their ends, cut after `longest` characters."""
    check_encoding(encoding)
    content: Any = stream if hasattr(stream, "peek") else io.BufferedReader(stream)  # type: ignore[type-var]
    if content.peek(2).startswith(_GZIP_MAGIC):
        content = gzip.GzipFile(fileobj=content)
    number = 1
    try:
        start = content.peek(io.DEFAULT_BUFFER_SIZE) if stray_returns else b""
        newline = "\n" if stray_returns and (b"\n" in start or b"\r" not in start) else None
        with io.TextIOWrapper(content, encoding or "utf-8", "surrogateescape", newline) as text:
            piece = text.readline(longest).removeprefix("\ufeff")
            while piece:
                if ("\0" in piece or not piece.isascii()) and (found := NOT_TEXT.search(piece)):
                    raise _not_text(f"{name}, line {number}", encoding, " (it holds a NUL)" * (found[0] == "\0"))
                yield piece
                number += piece.endswith("\n")
                piece = text.readline(longest)
    except UnicodeError as error:
        raise _not_text(f"{name}, at or after line {number},", encoding) from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ParaNetError(
            f"{name} is a gzip file that is cut short or damaged after line {number - 1}; copy or compress it again"
        ) from error


def check_encoding(encoding: Encoding) -> None:
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, ValueError) as error:
        raise ParaNetError(f"Unknown encoding {encoding!r}; give one of Python's, such as cp1252 or utf-16") from error


def _not_text(where: str, encoding: Encoding, sign: str = "") -> ParaNetError:
    other = "" if encoding is None else ", or give --encoding (`encoding` in a config), such as cp1252 or utf-16"
    return ParaNetError(f"{where} is not {encoding or 'UTF-8'} text{sign}; save it as UTF-8{other}")


def first_lines(lines: Iterable[str]) -> list[str]:
    """Enough to show how a file is laid out."""
    start, size = [], 0
    for line in lines:
        start.append(line)
        size += len(line)
        if len(start) == PREVIEW_LINES or (size > _PREVIEW_CHARACTERS and len(start) > 1):
            break
    return start


class InputFile:
    """A file, a pipe or standard input, whose start can be looked at before it is read.

    With `live`, someone may be waiting for the first results, so a pipe's start ends where it first pauses.
    """

    def __init__(self, name: str, encoding: Encoding = None, live: bool = False) -> None:
        self.path, self._encoding, self._live = local(name), encoding, live
        self._standard = name in STANDARD_STREAM
        if not self._standard and (not self.path.exists() or self.path.is_dir()):
            raise ParaNetError(f"No such file: {name}; give a text file or a table")
        self.name = "standard input" if self._standard else name
        self.regular = not self._standard and self.path.is_file()
        self.preview_is_whole, self.paused = self.regular, False
        self.title = range(0)
        """The numbers of lines that are read as empty."""
        self.in_pieces = False
        """Whether lines keep their ends, and long ones come in pieces, for a format to which they mean nothing."""
        self._previewed: list[str] | None = None
        self._rest: Iterator[str] = self._read()

    def _read(self) -> Iterator[str]:
        # Not `sys.stdin.buffer`, whose lock Python needs at exit, when a thread may still be waiting on it.
        with getattr(sys.stdin.buffer, "raw", sys.stdin.buffer) if self._standard else self.path.open("rb") as stream:
            if self.in_pieces:
                yield from _pieces(stream, self.name, _PIECE, False, self._encoding)
            else:
                yield from read_lines(stream, self.name, encoding=self._encoding)

    def lines(self) -> Iterator[str]:
        return self._untitled(self._read() if self.regular else chain(self._previewed or (), self._rest))

    def preview(self) -> Iterator[str]:
        """What can be looked at before `lines`: all of a regular file, or the start of a pipe."""
        if self.regular:
            return self.lines()
        if self._previewed is None:
            pipe = ReadAhead(self._rest)
            burst = pipe.burst(PREVIEW_PAUSE if self._live else None)
            self._previewed, self._rest = first_lines(burst), pipe.burst(None)
            self._previewed += (following := list(islice(burst, 1)))
            self.preview_is_whole, self.paused = pipe.ended, not (following or pipe.ended)
        return self._untitled(iter(self._previewed))

    def _untitled(self, lines: Iterator[str]) -> Iterator[str]:
        return ("" if number in self.title else line for number, line in enumerate(lines, 1)) if self.title else lines

    def fault(self, line: int, problem: str) -> ParaNetError:
        return ParaNetError(f"{self.name}, line {line} {problem}")
