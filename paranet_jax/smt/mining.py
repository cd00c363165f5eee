"""Phrase pairs from the alignments between texts and their paraphrases, as Mallinson et al. 2017 propose."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from paranet_jax.similarity.alignment import Alignment
from paranet_jax.smt.corpus import Links, Side
from paranet_jax.smt.phrases import Phrase, consistent_spans
from paranet_jax.text.words import WORD

LONGEST = 4

_DOUBT = 4
"""Added to each pair's count in its mean score, because a pair that is found once is often an accident."""
_STEM = 5
_ONE_STEM_SHARE = 0.25


class PhrasePair(NamedTuple):
    phrase: str
    paraphrase: str
    links: tuple[tuple[int, int], ...]


def reworded_phrases(alignment: Alignment) -> Iterator[PhrasePair]:
    """Pairs that agree with the links, share no linked word, and leave no unaligned word beside them."""
    a, b = (_without_first_capital(words) for words in (alignment.words_a, alignment.words_b))
    links = sorted(alignment.links)
    sides = [Side([""], np.zeros(len(words), int), np.array([len(words)])) for words in (a, b)]
    left, right = consistent_spans(sides[0], sides[1], Links(*np.array(links, int).reshape(-1, 2).T), LONGEST)
    loose_a, loose_b = set(alignment.unaligned_a), set(alignment.unaligned_b)
    for i, k, j, m in np.stack([*left, *right], axis=1).tolist():
        inside = [(x, y) for x, y in links if i <= x < k]
        if {i - 1, k} & loose_a or {j - 1, m} & loose_b or any(a[x].lower() == b[y].lower() for x, y in inside):
            continue
        if all(map(WORD.fullmatch, (*a[i:k], *b[j:m]))):
            yield PhrasePair(" ".join(a[i:k]), " ".join(b[j:m]), tuple((x - i, y - j) for x, y in inside))


def _without_first_capital(words: Sequence[str]) -> Phrase:
    return tuple(word.lower() if place == 0 and word.istitle() else word for place, word in enumerate(words))


class Miner:
    """A text counts once for a pair, however many of its paraphrases have it."""

    def __init__(self) -> None:
        self._phrases: Counter[str] = Counter()
        self._scores: dict[tuple[str, str], list[float]] = defaultdict(list)
        self._links: dict[tuple[str, str], tuple[tuple[int, int], ...]] = {}

    def add(self, paraphrases: Sequence[tuple[Alignment, float]]) -> None:
        """One text's alignments with its paraphrases, each with a score from 0 to 1."""
        best: dict[tuple[str, str], float] = {}
        for alignment, score in paraphrases:
            for phrase, paraphrase, links in reworded_phrases(alignment):
                best[phrase, paraphrase] = max(score, best.get((phrase, paraphrase), 0))
                self._links.setdefault((phrase, paraphrase), links)
        for pair, score in best.items():
            self._scores[pair].append(score)
        sides = (words for alignment, _ in paraphrases for words in (alignment.words_a, alignment.words_b))
        self._phrases.update({phrase for words in sides for phrase in _phrases_in(_without_first_capital(words))})

    def pairs(self, min_count: int) -> list[tuple[str, str]]:
        return [pair for pair, scores in self._scores.items() if len(scores) >= min_count]

    def lines(self, likeness: Mapping[tuple[str, str], float]) -> list[str]:
        """For those pairs, each with how alike its phrases are out of context. In PPDB 2.0's format, best first."""
        rules = []
        for pair, alike in likeness.items():
            count, total = len(self._scores[pair]), sum(self._scores[pair])
            forward, backward = (count / self._phrases[phrase] for phrase in pair)
            score = (forward * backward) ** 0.25 * total / (count + _DOUBT) * alike
            score *= _ONE_STEM_SHARE if _share_a_stem(*pair) else 1
            features = {"Score": score, "Count": count, "MeanSentenceScore": total / count, "Match": alike}
            features |= {"p(e|f)": 0 - math.log(forward), "p(f|e)": 0 - math.log(backward)}
            named = " ".join(f"{name}={round(value, 5)}" for name, value in features.items())
            links = " ".join(f"{x}-{y}" for x, y in self._links[pair])
            rules.append((-score, " ||| ".join(["[X]", *pair, named, links, "Unknown"])))
        return [line for _, line in sorted(rules)]


def _share_a_stem(a: str, b: str) -> bool:
    """As a singular and a plural do, or a verb and its noun. They fit like sentences, but cannot replace each other."""
    return any(
        (x.startswith(y[:_STEM]) or y.startswith(x[:_STEM])) and (min(len(x), len(y)) > 1 or len(x + y) < 4)
        for x, y in product(a.lower().split(), b.lower().split())
    )


def _phrases_in(words: Phrase) -> Iterator[str]:
    sizes = range(1, LONGEST + 1)
    return (" ".join(words[start : start + size]) for size in sizes for start in range(len(words) - size + 1))
