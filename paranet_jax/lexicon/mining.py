"""Phrase pairs from the alignments between texts and their paraphrases, as Mallinson et al. 2017 propose."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from paranet_jax.lexicon.phrases import consistent_spans
from paranet_jax.lexicon.sides import Links, Side
from paranet_jax.pivoting.pairs.alignment import Alignment
from paranet_jax.text.wording import WORD

LONGEST = 4
Phrase = tuple[str, ...]

_DOUBT = 4
"""So many more texts are taken to speak against each pair, because one that is found once is often an accident."""
_ENDINGS_SHARE = 0.5


class Found(NamedTuple):
    phrase: Phrase
    paraphrase: Phrase
    links: tuple[tuple[int, int], ...]


def reworded_phrases(alignment: Alignment) -> Iterator[Found]:
    """Pairs that agree with the links, share no linked word, and leave no unaligned word beside them."""
    a, b = (_without_first_capital(own) for own in (alignment.words_a, alignment.words_b))
    links = sorted(alignment.links)
    sides = [Side([""], np.zeros(len(own), int), np.array([len(own)])) for own in (a, b)]
    left, right = consistent_spans(sides[0], sides[1], Links(*np.array(links, int).reshape(-1, 2).T), LONGEST)
    loose_a, loose_b = set(alignment.unaligned_a), set(alignment.unaligned_b)
    for i, k, j, m in np.stack([*left, *right], axis=1).tolist():
        inside = [(x, y) for x, y in links if i <= x < k]
        if {i - 1, k} & loose_a or {j - 1, m} & loose_b or any(a[x].lower() == b[y].lower() for x, y in inside):
            continue
        if all(map(WORD.fullmatch, (*a[i:k], *b[j:m]))):
            yield Found(a[i:k], b[j:m], tuple((x - i, y - j) for x, y in inside))


def _without_first_capital(words: Sequence[str]) -> Phrase:
    return tuple(word.lower() if place == 0 and word.istitle() else word for place, word in enumerate(words))


class Miner:
    """A text counts once for a pair, however many of its paraphrases have it."""

    def __init__(self) -> None:
        self._phrases: Counter[Phrase] = Counter()
        self._texts: dict[tuple[Phrase, Phrase], list[float]] = defaultdict(list)
        self._links: dict[tuple[Phrase, Phrase], tuple[tuple[int, int], ...]] = {}

    def add(self, paraphrases: Sequence[tuple[Alignment, float]]) -> None:
        """One text's alignments with its paraphrases, each with a score from 0 to 1."""
        best: dict[tuple[Phrase, Phrase], float] = {}
        for alignment, score in paraphrases:
            for phrase, paraphrase, links in reworded_phrases(alignment):
                best[phrase, paraphrase] = max(score, best.get((phrase, paraphrase), 0))
                self._links.setdefault((phrase, paraphrase), links)
        for pair, score in best.items():
            self._texts[pair].append(score)
        sides = (own for alignment, _ in paraphrases for own in (alignment.words_a, alignment.words_b))
        self._phrases.update({phrase for words in sides for phrase in _phrases_in(_without_first_capital(words))})

    def lines(self, min_count: int = 1) -> list[str]:
        """In PPDB 2.0's format, best first."""
        rules = []
        for (phrase, paraphrase), scores in self._texts.items():
            if len(scores) >= min_count:
                forward, backward = (len(scores) / self._phrases[own] for own in (phrase, paraphrase))
                score = (forward * backward) ** 0.25 * sum(scores) / (len(scores) + _DOUBT)
                score *= _ENDINGS_SHARE if _differ_in_endings(phrase, paraphrase) else 1
                features = {"Score": score, "Count": len(scores), "MeanSentenceScore": sum(scores) / len(scores)}
                features |= {"p(e|f)": 0 - math.log(forward), "p(f|e)": 0 - math.log(backward)}
                cells = [
                    *("[X]", " ".join(phrase), " ".join(paraphrase)),
                    " ".join(f"{name}={round(value, 5)}" for name, value in features.items()),
                    *(" ".join(f"{x}-{y}" for x, y in self._links[phrase, paraphrase]), "Unknown"),
                ]
                rules.append((-score, " ||| ".join(cells)))
        return [line for _, line in sorted(rules)]


def _differ_in_endings(a: Phrase, b: Phrase) -> bool:
    """As a singular and a plural do, which fit the same sentence but do not mean the same."""
    return len(a) == len(b) and all(x.startswith(y) or y.startswith(x) for x, y in zip(a, b, strict=True))


def _phrases_in(words: Phrase) -> Iterator[Phrase]:
    return (words[start : start + size] for size in range(1, LONGEST + 1) for start in range(len(words) - size + 1))
