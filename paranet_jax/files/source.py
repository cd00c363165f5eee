"""The lines of a file, which can be read again, or of a pipe, which cannot."""

import sys
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from paranet_jax.errors import ParaNetError
from paranet_jax.files.names import STANDARD_STREAM
from paranet_jax.text.lines import file_lines, read_lines

PREVIEW_LINES = 1000


class Source:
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
