"""Word alignments between two texts, through their pivots (Mallinson et al. 2017, Eq. 8)."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from jaxtyping import Float

from paranet_jax.models.word_match import WordVectors
from paranet_jax.pivoting.likelihoods import PivotPath, PivotScorer
from paranet_jax.pivoting.routes import Routes
from paranet_jax.remote import require_local
from paranet_jax.similarity.matching import encode_words
from paranet_jax.similarity.phrase_links import Evidence, Matrix, links_in, phrase_links
from paranet_jax.similarity.picture import draw, picture_format
from paranet_jax.text.words import Pair, as_read, tidy, words

_BALANCING_ROUNDS = 3
_ATTENTION_SHARE = 1 / 3
_LEAST_LINK = 0.2
_NEIGHBOUR_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Alignment:
    """How the words of two texts correspond. A notebook shows it as a picture."""

    words_a: list[str]
    words_b: list[str]
    matrix: Matrix
    """Eq. 8: how much each word of b attends to each word of a. A column sums to 1."""
    links: list[tuple[int, int]]
    """Indices into `words_a` and `words_b`. A word has one link at most, unless phrases were asked for."""

    @property
    def unaligned_a(self) -> list[int]:
        return sorted(set(range(len(self.words_a))) - {i for i, _ in self.links})

    @property
    def unaligned_b(self) -> list[int]:
        return sorted(set(range(len(self.words_b))) - {j for _, j in self.links})

    def save(self, path: str | os.PathLike[str]) -> None:
        """The picture, as SVG or PNG by the file's name."""
        require_local(path, "A picture")
        Path(path).expanduser().write_bytes(self._picture(picture_format(path)))

    def _picture(self, format: str) -> bytes:
        return draw(self.words_a, self.words_b, self.matrix, self.links, format)

    def _repr_svg_(self) -> str:
        return self._picture("svg").decode()

    def _repr_png_(self) -> bytes:
        return self._picture("png")


def align(routes: Routes, pairs: Sequence[Pair], both_ways: bool = True, phrases: bool = False) -> list[Alignment]:
    """For one window of pairs. Without `both_ways`, only the first texts are translated."""
    alignments = []
    for (a, b), evidence in zip(pairs, evidence_for(routes, pairs, both_ways), strict=True):
        words_a, words_b = words(tidy(a)), words(tidy(b))
        links = phrase_links(evidence) if phrases else links_in(evidence.linked)
        # A blank text was read as one word.
        matrix = evidence.there[: len(words_a), : len(words_b)]
        alignments.append(Alignment(words_a, words_b, matrix, links if matrix.size else []))
    return alignments


def evidence_for(routes: Routes, pairs: Sequence[Pair], both_ways: bool = True) -> list[Evidence]:
    scorer, shown = PivotScorer(routes, attend=True, cached=True), [(as_read(a), as_read(b)) for a, b in pairs]
    matrices = attention(scorer, (scorer.both_ways if both_ways else scorer.paths)(shown, False))
    backward = matrices[len(pairs) :] if both_ways else [matrix.T for matrix in matrices]
    encoded = encode_words(routes, chain.from_iterable(shown))
    return [weighed(encoded[a], encoded[b], *ways) for (a, b), *ways in zip(shown, matrices, backward, strict=False)]


def weighed(a: WordVectors, b: WordVectors, there: Matrix, back: Float[np.ndarray, "b a"]) -> Evidence:
    # Attention alone tends to link by position where roles are swapped, as in a passive.
    strengths = _ATTENTION_SHARE * (there + back.T) / 2 + (1 - _ATTENTION_SHARE) * (a.alone @ b.alone.T)
    linked = np.zeros(there.shape, bool)
    for link in hard_links(strengths):
        linked[link] = True
    return Evidence(a, b, there, back, linked)


def attention(scorer: PivotScorer, paths: Sequence[PivotPath]) -> list[Matrix]:
    """Eq. 8, from each source's words to its target's. A pivot counts by its weight and by how well it predicts."""
    matrices = []
    for path, inward, outward in zip(
        paths, scorer.inward(paths), scorer.outward(path.home() for path in paths), strict=True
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


def hard_links(strengths: Matrix) -> list[tuple[int, int]]:
    """The strongest one-to-one matching. Neighbours settle which "the" goes with which."""
    from scipy.optimize import linear_sum_assignment

    padded, strong = np.pad(strengths, 1), strengths >= _LEAST_LINK
    gains = (strengths + _NEIGHBOUR_SHARE * (padded[2:, 2:] + padded[:-2, :-2])) * strong
    return [(int(i), int(j)) for i, j in zip(*linear_sum_assignment(gains, maximize=True), strict=True) if strong[i, j]]
