"""Tuning glibc's allocator for training on a CPU."""

import ctypes
from contextlib import suppress

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """glibc hands a step's buffers back to the system, and a CPU then spends a quarter of the next on page faults.

    Call it before JAX starts its threads, each of which would take an arena of its own.
    """
    with suppress(AttributeError, OSError, TypeError):  # Not glibc.
        for option, value in ((_TRIM_THRESHOLD, -1), (_MMAP_MAX, 0), (_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)
