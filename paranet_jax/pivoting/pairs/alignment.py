"""Word alignments between two texts, through their pivots (Mallinson et al. 2017, Eq. 8)."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path as FilePath

import numpy as np
from jaxtyping import Float

from paranet_jax.pivoting.pairs.paths import Pair, Path, Walker
from paranet_jax.pivoting.pairs.picture import draw, picture_format
from paranet_jax.pivoting.routes import Routes
from paranet_jax.text.words import as_read, tidy, words

Matrix = Float[np.ndarray, "a b"]

_BALANCING_ROUNDS = 3
_LEAST_LINK = 0.1
_LEAST_EXTRA_LINK = 0.35


@dataclass(frozen=True, eq=False)
class Alignment:
    """How the words of two texts correspond. A notebook shows it as a picture."""

    words_a: list[str]
    words_b: list[str]
    matrix: Matrix
    """Eq. 8: how much each word of b attends to each word of a. A column sums to 1."""
    links: list[tuple[int, int]]
    """Indices into `words_a` and `words_b`."""

    @property
    def unaligned_a(self) -> list[int]:
        return sorted(set(range(len(self.words_a))) - {i for i, _ in self.links})

    @property
    def unaligned_b(self) -> list[int]:
        return sorted(set(range(len(self.words_b))) - {j for _, j in self.links})

    def save(self, path: str | os.PathLike[str]) -> None:
        """The picture, as SVG or PNG by the file's name."""
        FilePath(path).expanduser().write_bytes(self._picture(picture_format(path)))

    def _picture(self, format: str) -> bytes:
        return draw(self.words_a, self.words_b, self.matrix, self.links, format)

    def _repr_svg_(self) -> str:
        return self._picture("svg").decode()

    def _repr_png_(self) -> bytes:
        return self._picture("png")


def align(routes: Routes, pairs: Sequence[Pair]) -> list[Alignment]:
    """For one window of pairs. Links follow the attention in both directions."""
    walker = Walker(routes, attend=True)
    matrices = attention(walker, walker.both_ways([(as_read(a), as_read(b)) for a, b in pairs], union=False))
    alignments = []
    for (a, b), there, back in zip(pairs, matrices, matrices[len(pairs) :], strict=False):
        words_a, words_b = words(tidy(a)), words(tidy(b))
        kept = np.s_[: len(words_a), : len(words_b)]  # A blank text was read as one word.
        alignments.append(Alignment(words_a, words_b, there[kept], hard_links((there + back.T)[kept] / 2)))
    return alignments


def attention(walker: Walker, paths: Sequence[Path]) -> list[Matrix]:
    """Eq. 8, from each source's words to its target's. A pivot counts by its weight and by how well it predicts."""
    matrices = []
    for path, inward, outward in zip(
        paths, walker.inward(paths), walker.outward(path.home() for path in paths), strict=True
    ):
        total = sum(
            weight * np.exp(back.log_probs.mean()) * _balanced(back.attention) @ _balanced(out.attention)
            for weight, back, out in zip(path.weights, inward, outward, strict=True)
        )
        matrices.append(_as_shares(np.asarray(total) + 1e-300).T)
    return matrices


def _balanced(weights: Float[np.ndarray, "target source"]) -> Float[np.ndarray, "target source"]:
    """Heads park their attention on a few tokens. Evening out the columns takes that away."""
    shares = weights.astype(float) + 1e-7
    for _ in range(_BALANCING_ROUNDS):
        shares = _as_shares(_as_shares(shares).T).T
    return _as_shares(shares)


def _as_shares(rows: Float[np.ndarray, "row column"]) -> Float[np.ndarray, "row column"]:
    return rows / rows.sum(axis=1, keepdims=True)


def hard_links(matrix: Matrix) -> list[tuple[int, int]]:
    """Words that prefer each other, and those with a strong preference that is not returned."""
    if not matrix.size:
        return []
    by_a, by_b = (matrix == matrix.max(axis=axis, keepdims=True) for axis in (1, 0))
    linked = (by_a & by_b & (matrix >= _LEAST_LINK)) | ((by_a | by_b) & (matrix >= _LEAST_EXTRA_LINK))
    return [(i, j) for i, j in np.argwhere(linked).tolist()]
