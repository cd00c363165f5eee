"""Keeping two runs from writing to one place."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from paranet_jax.errors import ParaNetError


@contextmanager
def locked(path: Path, name: str) -> Iterator[BinaryIO]:
    """Created if need be, but not emptied. The system frees the lock however the process ends."""
    with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o666), "r+b") as stream:
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise ParaNetError(f"Another run is writing {name}; wait for it, or choose another output") from error
            except OSError:
                pass  # Some cluster file systems have no locks.
        yield stream
