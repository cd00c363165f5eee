"""The measures that go through pivots, one way at a time. Each is per token, and from 0 to 1."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from jaxtyping import Float

from paranet_jax.pivoting.mixing import Opinion, mix_sentences, mix_tokens, token_count
from paranet_jax.pivoting.pairs.paths import Path, Walker

Values = Float[np.ndarray, "path"]
_Mix = Callable[[str, Sequence[Opinion]], float]


def mixed(mix: _Mix, walker: Walker, paths: Sequence[Path]) -> Values:
    """log P(target | source) for each of the target's tokens."""
    opinions = zip(paths, walker.opinions(paths), strict=True)
    return np.array([mix(path.target, own) / token_count(own) for path, own in opinions])


def pscore(walker: Walker, paths: Sequence[Path], reversed_paths: Sequence[Path]) -> Values:
    """Eq. 10. It is a half where the source predicts the target as well as the target itself does."""
    there, home = np.split(mixed(mix_tokens, walker, [*paths, *(path.home() for path in reversed_paths)]), 2)
    return np.exp(there - np.logaddexp(there, home))


def cross_likelihood(walker: Walker, paths: Sequence[Path]) -> Values:
    """How well the target predicts the source's pivots, over how well the source does (Vamvas and Sennrich 2022)."""
    both = [*paths, *(path.home() for path in paths)]
    means = [
        path.weights @ [reading.log_probs.mean() for reading in own]
        for path, own in zip(both, walker.outward(both), strict=True)
    ]
    return np.exp(np.minimum(np.subtract(*np.split(np.array(means), 2)), 0))


def _probability(mix: _Mix, walker: Walker, paths: Sequence[Path]) -> Values:
    return np.exp(mixed(mix, walker, paths))


def _doubled_pscore(walker: Walker, paths: Sequence[Path]) -> Values:
    half = len(paths) // 2
    return np.minimum(2 * pscore(walker, paths, [*paths[half:], *paths[:half]]), 1)


ONE_WAY: dict[str, Callable[[Walker, Sequence[Path]], Values]] = {
    "token-mix": partial(_probability, mix_tokens),
    "sentence-mix": partial(_probability, mix_sentences),
    "pscore": _doubled_pscore,
    "cross-likelihood": cross_likelihood,
}
"""Each takes what `Walker.both_ways` gives."""
