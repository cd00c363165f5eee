"""Pivots and their weights (Mallinson et al. 2017, Eq. 6)."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from paranet_jax.translation.engine import Translation


@dataclass(frozen=True)
class Pivot:
    """A text from which paraphrases are decoded: a translation of a sentence or, for the rewriter, the sentence."""

    language: str
    text: str
    weight: float
    """Its share of the mixture. One sentence's weights sum to 1."""


def weigh_pivots(translations: Mapping[str, Iterable[Translation]], mass: float) -> list[Pivot]:
    """Languages get equal shares. Within one, weights follow the raw probabilities of the K-best list.

    Equal texts merge, and only the likeliest pivots that together hold `mass` are kept.
    """
    languages = {code: weights for code, k_best in translations.items() if (weights := _weights(k_best, mass))}
    return [
        Pivot(code, text, weight / len(languages))
        for code, weights in languages.items()
        for text, weight in weights.items()
    ]


def _weights(translations: Iterable[Translation], mass: float) -> dict[str, float]:
    merged: dict[str, float] = {}
    for translation in translations:
        merged[translation.text] = np.logaddexp(merged.get(translation.text, -np.inf), translation.log_prob)
    if not merged:
        return {}
    texts = sorted(merged, key=merged.__getitem__, reverse=True)
    odds = np.exp([merged[text] - merged[texts[0]] for text in texts])
    needed = (np.cumsum(odds) - odds < mass * odds.sum()) | (mass == 1)  # The likelier ones do not hold `mass` yet.
    kept = odds[needed & (odds > 1e-30)]  # Weights below float32's range would be read as padding.
    return dict(zip(texts, (kept / kept.sum()).tolist(), strict=False))


def best_in_each_language(pivots: Sequence[Pivot], count: int) -> list[Pivot]:
    by_language = defaultdict(list)
    for pivot in sorted(pivots, key=lambda pivot: -pivot.weight):
        by_language[pivot.language].append(pivot)
    return [pivot for ranked in by_language.values() for pivot in ranked[:count]]
