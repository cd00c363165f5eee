"""Telling glibc's allocator when to keep freed memory, and when to give it back."""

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


def release_free_memory() -> None:
    """glibc keeps what each thread frees. After compiling or resizing, that can be half of the process."""
    with suppress(AttributeError, OSError, TypeError):  # Not glibc.
        ctypes.CDLL(None).malloc_trim(0)
