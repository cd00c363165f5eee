"""Round trips through phrase tables, combined outside the decoder (Mallinson et al. 2017, §4.2)."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from paranet_jax.lexicon import decoder
from paranet_jax.lexicon.decoder import Decoder, Derivation
from paranet_jax.lexicon.tables import Phrase
from paranet_jax.lexicon.tokens import detokenise, escaped, tokenise, unescaped
from paranet_jax.pivoting.pivots import Pivot
from paranet_jax.text.bleu import bleu

FEATURES = ("pivot_sum", "self_bleu", *decoder.FEATURES)
"""Eq. 9's log-probability, likeness to the source, and the features of the best way back."""


class Way(NamedTuple):
    out: Decoder
    back: Decoder


class Path(NamedTuple):
    language: str
    words: Phrase
    weight: float

    def shown(self) -> Pivot:
        return Pivot(self.language, unescaped_text(self.words), self.weight)


class Candidate(NamedTuple):
    text: str
    features: Float[np.ndarray, "feature"]


def unescaped_text(words: Phrase) -> str:
    return detokenise([unescaped(word) for word in words])


class Trips:
    def __init__(self, ways: Mapping[str, Way], pivots: int, beam: int) -> None:
        self.ways, self.pivots, self.beam = ways, pivots, beam
        self.table = next(iter(ways.values())).out.table
        self.paths = lru_cache(2**12)(self._paths)

    def words(self, text: str) -> Phrase:
        """As in the tables: a spelling that they lack is tried in another case. The first word prefers lower case."""
        table, found = self.table, []
        for place, word in enumerate(tokenise(text)):
            spellings = [escaped(own) for own in (word, word.lower(), word.capitalize())]
            order = (1, 0, 2) if place == 0 else (0, 1, 2) if word.isupper() or word.islower() else (0, 1)
            found.append(next((spellings[i] for i in order if spellings[i] in table), spellings[0]))
        return tuple(found)

    def _paths(self, words: Phrase) -> list[Path]:
        """Languages get equal shares, and within one the K best are normalised."""
        return [
            Path(code, found.words, math.exp(log_prob) / len(self.ways))
            for code, way in self.ways.items()
            for found, log_prob in _normalised(way.out.translate(words, self.pivots))
        ]

    def candidates(self, text: str, n: int = 1) -> list[Candidate]:
        """All pivots' lists, pooled. Each list is normalised too."""
        ways: dict[str, list[tuple[float, Derivation]]] = defaultdict(list)
        for language, words, weight in self.paths(self.words(text)):
            for found, log_prob in _normalised(self.ways[language].back.translate(words, max(n, self.beam))):
                output = unescaped_text(found.words)
                output = output[0].upper() + output[1:] if text.lstrip()[0].isupper() else output
                ways[output].append((math.log(weight) + log_prob, found))
        return [
            Candidate(
                output,
                np.array([np.logaddexp.reduce([log for log, _ in own]), bleu(output, [text]), *max(own)[1].features]),
            )
            for output, own in ways.items()
        ]

    def inward(self, paths: Sequence[Path], target: Phrase) -> float:
        """Eq. 9."""
        logs = [math.log(weight) + self.ways[code].back.log_prob(words, target) for code, words, weight in paths]
        return float(np.logaddexp.reduce(logs))

    def outward(self, paths: Sequence[Path], source: Phrase) -> list[float]:
        """Each pivot's log-probability as a translation of the source."""
        return [self.ways[code].out.log_prob(source, words) for code, words, _ in paths]

    def united(self, source: Phrase, other: Phrase) -> list[Path]:
        """Both texts' pivots, weighed as translations of the source."""
        pooled = sorted({path._replace(weight=0) for path in self.paths(source) + self.paths(other)})
        logs, codes = np.array(self.outward(pooled, source)), np.array([path.language for path in pooled])
        for code in self.ways:
            logs[codes == code] -= np.logaddexp.reduce(logs[codes == code]) + math.log(len(self.ways))
        return [
            path._replace(weight=weight) for path, log in zip(pooled, logs, strict=True) if (weight := math.exp(log))
        ]


def _normalised(found: Sequence[Derivation]) -> list[tuple[Derivation, float]]:
    total = np.logaddexp.reduce([own.score for own in found])
    return [(own, own.score - total) for own in found]
