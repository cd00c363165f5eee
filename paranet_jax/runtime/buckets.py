"""The few sizes that arrays may have, so that any input compiles few programs."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import chain

import numpy as np
from jaxtyping import Bool, Int

from paranet_jax.models.protocol import PADDING

MAX_TOKENS = 512
"""The longest source or output, with its prompt and end token. T5 was trained on no more."""

FINE = (16, 32, 48, 64, 80, 96, 128, 192, 256, 384, 512)
"""For lengths whose padding costs matrix products: the encoder's input, and forced targets."""

COARSE = (32, 64, 128, 256, 512)
"""For sources whose padding costs little."""

CACHE_LENGTHS = (64, 128, 256, 512)
"""For the decoding loop's cache and its sources, and for all that the CPU's kernels read, since they skip padding."""

_MEDIUM = (32, 48, 64, 96, 128, 256, 512)


def bucket(size: int, ladder: Sequence[int]) -> int:
    return ladder[bisect_left(ladder, size)]


def encoder_bucket(size: int, on_accelerator: bool) -> int:
    """An accelerator takes longer to compile a length, and loses less time to padding."""
    return bucket(size, _MEDIUM if on_accelerator else FINE)


def pair_bucket(size: int, native: bool) -> int:
    """For the two texts that a cross-encoder reads together. It has no limit of its own."""
    return bucket(size, CACHE_LENGTHS if native else _MEDIUM) if size <= MAX_TOKENS else size + -size % MAX_TOKENS


def pivot_bucket(count: int) -> int:
    """Round up to 1, 2, 3, 4, 6, 8, 12, 16, 24... Hundreds fill a device, so they get steps of half the size."""
    power = 1 << max(0, count - 1).bit_length()
    return max(1, count + -count % max(1, power // (4 if count <= 256 else 8)))


def bias_bucket(count: int) -> int:
    """Round up to 0, 256, 1024, 4096..."""
    return 0 if count == 0 else 256 if count <= 256 else 4 * bias_bucket(-(-count // 4))


def shortlist_bucket(count: int) -> int:
    """Round up to 64, 128, 256..."""
    return max(64, 1 << (count - 1).bit_length())


def floor_power_of_two(size: int) -> int:
    return 1 << (max(size, 1).bit_length() - 1)


def pad(
    rows: Sequence[Sequence[int]], length: int
) -> tuple[Int[np.ndarray, "row length"], Bool[np.ndarray, "row length"]]:
    mask = np.arange(length) < np.array([len(row) for row in rows])[:, None]
    tokens = np.full(mask.shape, PADDING, np.int32)
    tokens[mask] = np.fromiter(chain.from_iterable(rows), np.int32)
    return tokens, mask
