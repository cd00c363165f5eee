"""Which n-grams a reference is likely to have, and the iBLEU that follows for a candidate.

A candidate's iBLEU is one noisy number, but each of its n-grams is an example. So this learns from far fewer sentences
than a regression on whole candidates does.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np
from jaxtyping import Bool, Float, Int

from paranet_jax.text.metrics import ALPHA, bleu, bleu_tokens

Gram = tuple[str, ...]

_ORDERS = 4
_KINDS = 2 * _ORDERS
"""Each order has one regression for the source's n-grams, and one for new ones."""
_FEATURES = 14
_RAREST = 4
"""An n-gram in fewer sentences than this tells of their topic, and not of the references' habits."""
_REPEAT = 0.6
"""What an n-gram's second use counts for."""
_QUANTILES = np.linspace(0.05, 0.95, 10)


class Drafts(NamedTuple):
    """The back-translations of a source, unfiltered. They vote on n-grams."""

    source: str
    k_best: Sequence[str]
    biased: Sequence[str]
    """From searches with a logit bias against the source's wording."""


class Phrasing(NamedTuple):
    grams: Int[np.ndarray, "gram"]
    """Checksums, in order."""
    counts: Int[np.ndarray, "gram 3"]
    """How many sources have it, how many of these have it in a reference, and how many others do."""
    coefficients: Float[np.ndarray, "kind feature"]
    length_ratios: Float[np.ndarray, "quantile"]
    """Of a reference to its source."""

    @classmethod
    def fit(
        cls, folds: Sequence[Mapping[str, Sequence[str]]], drawn: Sequence[Drafts]
    ) -> tuple["Phrasing", list["Phrasing"]]:
        """From sources with their references, in folds. With it comes, for each fold, one that has not seen that.

        All are counted, and only some need be in `drawn`. A source's n-grams are described by the other folds' counts,
        as a new document's will be.
        """

        def counted(kept: Iterable[Mapping[str, Sequence[str]]]) -> "Phrasing":
            references = {source: wanted for fold in kept for source, wanted in fold.items()}
            pairs = ((source, reference) for source in references for reference in references[source])
            ratios = [len(bleu_tokens(reference)) / max(1, len(bleu_tokens(source))) for source, reference in pairs]
            return cls(*_count(references), np.zeros((_KINDS, _FEATURES)), np.quantile(ratios or 1.0, _QUANTILES))

        whole, held_out = counted(folds), [counted(other for other in folds if other is not fold) for fold in folds]
        parts = []
        for number, (fold, model) in enumerate(zip(folds, held_out, strict=True)):
            for drafts in (drafts for drafts in drawn if drafts.source in fold):
                grams = list(_grams(*drafts.k_best, *drafts.biased))
                parts.append(
                    (*model._features(drafts, grams), _among(grams, *fold[drafts.source]), [number] * len(grams))
                )
        kinds, rows, hits, numbers = map(np.concatenate, zip(*parts, strict=True))
        for number, model in enumerate([*held_out, whole]):
            for kind in range(_KINDS):
                used = (kinds == kind) & (numbers != number)
                model.coefficients[kind] = _regression(rows[used], hits[used])
        return whole, held_out

    def is_sound(self) -> bool:
        shapes = [(self.grams.size,), (self.grams.size, 3), (_KINDS, _FEATURES), _QUANTILES.shape]
        return (
            [(array.shape, array.dtype.kind) for array in self] == list(zip(shapes, "uiff", strict=True))
            and self.grams.size > 0
            and all(np.isfinite(array).all() for array in self)
        )

    def expected_ibleu(self, drafts: Drafts, texts: Sequence[str]) -> Float[np.ndarray, "text"]:
        if not (grams := list(_grams(*texts))):
            return np.zeros(len(texts))
        kinds, rows = self._features(drafts, grams)
        chances = dict(zip(grams, 1 / (1 + np.exp(-(rows * self.coefficients[kinds]).sum(axis=1))), strict=True))
        lengths, values = self.length_ratios * len(bleu_tokens(drafts.source)), []
        for text in texts:
            # Add-one smoothing, from bigrams up.
            matches, totals = np.tile(np.arange(_ORDERS) > 0, (2, 1)).astype(float)
            for gram, uses in _grams(text).items():
                matches[len(gram) - 1] += chances[gram] * (1 + _REPEAT * (uses - 1))
                totals[len(gram) - 1] += uses
            brevity = np.exp(np.minimum(0, 1 - lengths / totals[0])).mean()
            likeness = brevity * (matches / totals).prod() ** (1 / _ORDERS)
            values.append(ALPHA * likeness - (1 - ALPHA) * bleu(text, [drafts.source]))
        return np.array(values)

    def _features(
        self, drafts: Drafts, grams: Sequence[Gram]
    ) -> tuple[Int[np.ndarray, "gram"], Float[np.ndarray, "gram feature"]]:
        """`grams` must include the single words of each."""
        copied, orders = _among(grams, drafts.source), np.array([len(gram) for gram in grams], int)
        seen, kept, added = self._counts(grams).T
        places = {gram: place for place, gram in enumerate(grams)}
        words = np.array([places[word,] for gram in grams for word in gram], int)

        def by_word(values: Sequence[float] | np.ndarray) -> Float[np.ndarray, "gram"]:
            return np.bincount(np.repeat(np.arange(len(grams)), orders), np.asarray(values)[words]) / orders

        def votes(texts: Sequence[str]) -> Float[np.ndarray, "gram"]:
            return sum((_among(grams, text) / len(texts) for text in texts), np.zeros(len(grams)))

        columns = [
            *(np.ones(len(grams)), np.full(len(grams), np.log1p(len(drafts.source)) - 4)),
            *map(votes, (drafts.k_best, drafts.k_best[:1], drafts.biased)),
            *(by_word(copied), by_word(copied) == 1),
            by_word([word[0].isupper() or word[0].isdigit() for word, *_ in grams]),
            by_word([not word[0].isalnum() for word, *_ in grams]),
            by_word([min(len(word), 20) / 5 for word, *_ in grams]),
            *(np.log1p(kept) - np.log1p(seen - kept), np.log1p(seen), np.log1p(added)),
            by_word(np.log((kept + 1) / (seen + 2))),
        ]
        return 2 * (orders - 1) + copied, np.column_stack(columns)

    def _counts(self, grams: Sequence[Gram]) -> Int[np.ndarray, "gram 3"]:
        keys = _checksums(grams)
        places = np.searchsorted(self.grams, keys).clip(max=len(self.grams) - 1)
        counts = self.counts[places] * (self.grams[places] == keys)[:, None]
        return counts * (counts[:, 0] + counts[:, 2] >= _RAREST)[:, None]


def _regression(
    rows: Float[np.ndarray, "gram feature"], hits: Bool[np.ndarray, "gram"]
) -> Float[np.ndarray, "feature"]:
    from sklearn.linear_model import LogisticRegression

    # Two empty rows, so that there are always both outcomes.
    x, y = np.vstack([rows, np.zeros((2, _FEATURES))]), [*hits, False, True]
    return LogisticRegression(fit_intercept=False, solver="newton-cg").fit(x, y).coef_[0]


def _count(references: Mapping[str, Sequence[str]]) -> tuple[Int[np.ndarray, "gram"], Int[np.ndarray, "gram 3"]]:
    keys, tallies = [np.zeros(_RAREST, np.uint32)], [np.zeros((_RAREST, 3), bool)]
    for source, wanted in references.items():
        grams = list(_grams(source, *wanted))
        keys.append(_checksums(grams))
        tallies.append(_tally(_among(grams, source), _among(grams, *wanted)))
    # The empty entry that leads is kept, so that there is always one to look up.
    unique, places, sentences = np.unique(np.concatenate(keys), return_inverse=True, return_counts=True)
    counts = np.column_stack([np.bincount(places, column) for column in np.concatenate(tallies).T])
    return unique[sentences >= _RAREST], counts[sentences >= _RAREST].astype(np.int32)


def _tally(in_source: Bool[np.ndarray, "gram"], in_reference: Bool[np.ndarray, "gram"]) -> Bool[np.ndarray, "gram 3"]:
    return np.column_stack([in_source, in_source & in_reference, ~in_source & in_reference])


def _grams(*texts: str) -> Counter[Gram]:
    return Counter(
        tuple(words[start : start + order])
        for words in map(bleu_tokens, texts)
        for order in range(1, _ORDERS + 1)
        for start in range(len(words) - order + 1)
    )


def _among(grams: Sequence[Gram], *texts: str) -> Bool[np.ndarray, "gram"]:
    present = _grams(*texts)
    return np.array([gram in present for gram in grams], bool)


def _checksums(grams: Sequence[Gram]) -> Int[np.ndarray, "gram"]:
    return np.array([crc32(" ".join(gram).encode()) for gram in grams], np.uint32)
