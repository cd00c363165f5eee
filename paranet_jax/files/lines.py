"""The lines of a file, which can be read again, or of a pipe, which cannot."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, BinaryIO

from paranet_jax.errors import ParaNetError
from paranet_jax.text.words import checked

_GZIP_MAGIC = b"\x1f\x8b"
PREVIEW_LINES = 1000
STANDARD_STREAM = ("", "-")


def file_lines(path: str | os.PathLike[str], stray_returns: bool = False) -> Iterator[str]:
    """`read_lines` of a file."""
    with Path(path).expanduser().open("rb") as stream:
        yield from read_lines(stream, str(path), stray_returns)


def aligned_lines(source: Path, target: Path) -> Iterator[tuple[str, str]]:
    """Of two files that match line by line."""
    # Crawled text has stray carriage returns, each of which would shift all pairs after it.
    lines = partial(file_lines, stray_returns=True)
    for sides in zip_longest(lines(source), lines(target)):
        if None not in sides:
            yield sides
        elif "".join(filter(None, sides)).strip():  # Empty lines at the end of one file shift nothing.
            counts = [sum(1 for _ in lines(path)) for path in (source, target)]
            raise ParaNetError(
                f"{source} has {counts[0]} lines but {target} has {counts[1]}; give files that match line by line"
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


class InputFile:
    """A file, a pipe or standard input, whose start can be looked at before it is read."""

    def __init__(self, name: str) -> None:
        self._previewed: list[str] = []
        if name in STANDARD_STREAM:
            self.name, self.regular = "standard input", False
            self._stream = read_lines(sys.stdin.buffer, self.name)
            return
        path = Path(name).expanduser()
        if not path.exists() or path.is_dir():
            raise ParaNetError(f"No such file: {name}; give a text, CSV, TSV or JSON Lines file")
        self.name, self.regular = name, path.is_file()
        self._stream = file_lines(name)

    def lines(self) -> Iterator[str]:
        return file_lines(self.name) if self.regular else chain(self._previewed, self._stream)

    def preview(self) -> Iterator[str]:
        """What can be looked at before `lines`: all of a regular file, or the start of a pipe."""
        if not self.regular and not self._previewed:
            self._previewed += islice(self._stream, PREVIEW_LINES)
        return self.lines() if self.regular else iter(self._previewed)

    @cached_property
    def preview_is_whole(self) -> bool:
        return self.regular or sum(1 for _ in self.preview()) < PREVIEW_LINES

    def fault(self, line: int, problem: str) -> ParaNetError:
        return ParaNetError(f"{self.name}, line {line} {problem}")
