"""The likelihood of a given text through another's pivots (Mallinson et al. 2017, Eq. 7 and 9)."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from paranet_jax.errors import ParaNetError
from paranet_jax.pivoting.cache import Codec, ResultCache
from paranet_jax.pivoting.pivots import Pivot, weigh_pivots
from paranet_jax.pivoting.routes import MAX_SOURCE_TOKENS, Routes
from paranet_jax.runtime.scoring import TokenLogProbs
from paranet_jax.runtime.windows import chunks, progress_bar
from paranet_jax.text.words import Pair
from paranet_jax.tokenization.sources import encode_all
from paranet_jax.tokenization.tokenizers import Tokenizer, spelling, word_numbers
from paranet_jax.translation.engine import Translation
from paranet_jax.translation.translator import Translator

_Step = tuple[Translator, str, str]
"""A translator, its source and its target."""


class PivotPath(NamedTuple):
    """From one text, through its pivots, to another."""

    source: str
    target: str
    pivots: Sequence[Pivot]
    """Weighted as translations of the source."""

    @property
    def weights(self) -> Float[np.ndarray, "pivot"]:
        return np.array([pivot.weight for pivot in self.pivots])

    def home(self) -> "PivotPath":
        """Back to the source, through the same pivots."""
        return self._replace(target=self.source)


class PivotLogProbs(NamedTuple):
    """A target's token log-probabilities, given one pivot. The weights of a path's pivots sum to 1."""

    tokenizer: Tokenizer
    """One object for all models that share a vocabulary."""
    log_probs: Float[np.ndarray, "token"]
    weight: float


def mix_tokens(text: str, pivots: Sequence[PivotLogProbs]) -> float:
    """Eq. 7. Pivots of one vocabulary are mixed at every token, and then the vocabularies at every word."""
    groups: dict[Tokenizer, list[PivotLogProbs]] = defaultdict(list)
    for pivot in pivots:
        groups[pivot.tokenizer].append(pivot)
    if len(groups) == 1:
        return float(_mixed(pivots).sum())
    by_word = [
        PivotLogProbs(tokenizer, np.bincount(word_numbers(tokenizer, text), _mixed(group)), _weight(group))
        for tokenizer, group in groups.items()
    ]
    return float(_mixed(by_word).sum())


def mix_sentences(_text: str, pivots: Sequence[PivotLogProbs]) -> float:
    """Eq. 9: each pivot scores the whole text, and those probabilities are mixed."""
    return float(_mixed([pivot._replace(log_probs=pivot.log_probs.sum(dtype=np.float64)) for pivot in pivots]))


Mix = Callable[[str, Sequence[PivotLogProbs]], float]
MIXES: dict[str, Mix] = {"token": mix_tokens, "sentence": mix_sentences}


def token_count(pivots: Sequence[PivotLogProbs]) -> float:
    """The text's length, averaged over the vocabularies."""
    return sum(pivot.weight * len(pivot.log_probs) for pivot in pivots)


def _weight(pivots: Sequence[PivotLogProbs]) -> float:
    return sum(pivot.weight for pivot in pivots)


def _mixed(pivots: Sequence[PivotLogProbs]) -> Float[np.ndarray, "*unit"]:
    total = _weight(pivots)
    return np.logaddexp.reduce([pivot.log_probs + np.log(pivot.weight / total) for pivot in pivots])


class PivotScorer:
    """Forced scoring along paths, for one window of texts. It computes nothing twice.

    With `attend`, it also gives the attention from word to word. With `cached`, results go through the routes' cache.
    """

    def __init__(self, routes: Routes, *, attend: bool = False, cached: bool = False) -> None:
        self._routes, self._attend, self._cache = routes, attend, routes.cache if cached else ResultCache("")
        self._known: dict[_Step, TokenLogProbs] = {}

    def paths(self, pairs: Sequence[Pair], union: bool = False) -> list[PivotPath]:
        """With `union`, the target's K-best lists join the source's, and all are weighed by forced scoring."""
        texts = [text for pair in pairs for text in pair[: 1 + union]]
        found = self._routes.find_pivots(list(dict.fromkeys(texts)), keep_cut=True)
        for text, pivots in found.items():
            if not pivots:
                raise ParaNetError(f"No translation of {text!r:.60} fits the inbound model; split it into sentences")
        if not union:
            return [PivotPath(source, target, found[source]) for source, target in pairs]
        pooled = [PivotPath(source, target, _distinct(found[source] + found[target])) for source, target in pairs]
        paths = []
        for path, by_pivot in zip(pooled, self.outward(path.home() for path in pooled), strict=True):
            k_best = defaultdict(list)
            for pivot, forced in zip(path.pivots, by_pivot, strict=True):
                k_best[pivot.language].append(Translation(pivot.text, float(forced.log_probs.sum())))
            paths.append(path._replace(pivots=weigh_pivots(k_best, 1.0)))
        return paths

    def both_ways(self, pairs: Sequence[Pair], union: bool) -> list[PivotPath]:
        """The paths from each a to its b, and then those from each b to its a."""
        return self.paths([*pairs, *((b, a) for a, b in pairs)], union)

    def outward(self, paths: Iterable[PivotPath]) -> list[list[TokenLogProbs]]:
        """Each pivot, as a translation of the path's target."""
        out = self._routes.out
        return self.steps([[(out[via.language], path.target, via.text) for via in path.pivots] for path in paths])

    def inward(self, paths: Iterable[PivotPath]) -> list[list[TokenLogProbs]]:
        """The path's target, as a translation of each pivot."""
        back = self._routes.back
        return self.steps([[(back[via.language], via.text, path.target) for via in path.pivots] for path in paths])

    def by_pivot(self, paths: Sequence[PivotPath]) -> Iterator[list[PivotLogProbs]]:
        """`inward`, ready to be mixed."""
        tokenizers = self._routes.tokenizers
        for path, by_pivot in zip(paths, self.inward(paths), strict=True):
            pairs = zip(path.pivots, by_pivot, strict=True)
            yield [PivotLogProbs(tokenizers[pivot.language], forced.log_probs, pivot.weight) for pivot, forced in pairs]

    def unprompted(self, texts: Iterable[str]) -> list[TokenLogProbs]:
        """Under the inbound decoder as a language model."""
        return self.steps([[(self._routes.language_model, "", text) for text in texts]])[0]

    def steps(self, groups: Sequence[Sequence[_Step]]) -> list[list[TokenLogProbs]]:
        self._known |= self._cache.fetch(
            (step for steps in groups for step in steps if step not in self._known),
            lambda step: ("reading", step[0].identity, self._attend, *step[1:]),
            self._force,
            Codec(_dump, _load),
        )
        return [[self._known[step] for step in steps] for steps in groups]

    def _force(self, steps: Sequence[_Step]) -> dict[_Step, TokenLogProbs]:
        results, spelled, read = {}, cache(spelling), cache(Translator.encode)
        for engine in dict.fromkeys(translator.engine for translator, _, _ in steps):
            tokenizer, written, by_tokens = engine.tokenizer, cache(engine.tokenizer.encode), defaultdict(list)
            for translator, source, target in steps:
                if translator.engine is engine:
                    by_tokens[read(translator, source), written(target)].append((translator, source, target))
            for tokens, (log_probs, attention) in engine.force(by_tokens, self._attend):
                for translator, source, target in by_tokens[tokens]:
                    by_word = attention
                    if self._attend:
                        source_words = spelled(tokenizer.source, source, translator.prompt)
                        by_word = spelled(tokenizer, target) @ attention @ source_words.T
                    results[translator, source, target] = TokenLogProbs(log_probs, by_word.astype(np.float16))
        return results


def log_probs_through_pivots(
    routes: Routes, sources: list[str], targets: list[str], mix: Mix, progress: bool
) -> Float[np.ndarray, "pair"]:
    """Pairs are grouped by source, so that each is translated once."""
    encode_all(routes.outbound[0].tokenizer.source, "", MAX_SOURCE_TOKENS, sources, "sources")
    for ensemble in routes.ensembles:
        encode_all(ensemble.tokenizer, "", ensemble.max_tokens, targets, "targets")
    by_source: dict[str, list[int]] = defaultdict(list)
    for index, text in enumerate(sources):
        by_source[text].append(index)

    scores = np.empty(len(sources))
    with progress_bar(len(sources), "pair", progress) as bar:
        for window in chunks(sorted(by_source, key=len), routes.inbound_hardware.window(routes.pivot_count)):
            scorer, indices = PivotScorer(routes), [index for text in window for index in by_source[text]]
            paths = scorer.paths([(sources[index], targets[index]) for index in indices])
            scores[indices] = list(map(mix, (path.target for path in paths), scorer.by_pivot(paths)))
            bar.update(len(indices))
    return scores


def _distinct(pivots: Iterable[Pivot]) -> list[Pivot]:
    return [Pivot(*key, 0.0) for key in sorted({(pivot.language, pivot.text) for pivot in pivots})]


def _dump(forced: TokenLogProbs) -> bytes:
    sizes = np.array([len(forced.log_probs), *forced.attention.shape], "<u4")
    return sizes.tobytes() + forced.log_probs.astype("<f4").tobytes() + forced.attention.astype("<f2").tobytes()


def _load(stored: bytes) -> TokenLogProbs:
    tokens, *shape = np.frombuffer(stored, "<u4", 3).tolist()
    attention = np.frombuffer(stored[12 + 4 * tokens :], "<f2").reshape(shape)
    return TokenLogProbs(np.frombuffer(stored, "<f4", tokens, 12), attention)
