"""Rating rewrites: what the critic says about each, what words changed, and the probabilities that this comes to."""

import math
from bisect import bisect
from collections.abc import Iterator, Sequence
from operator import mul
from typing import NamedTuple

import numpy as np

from paranet_jax.checkpoints.critics import HEADS, Calibration, read_calibration
from paranet_jax.files.marks import MarkedPair
from paranet_jax.paraphrasing.calibration import Signals, probabilities, refitted
from paranet_jax.paraphrasing.rewriters import Rewriters
from paranet_jax.paraphrasing.selection import RatedRewrite
from paranet_jax.similarity.critic import critic_of
from paranet_jax.similarity.pairs import fits
from paranet_jax.storage import digest_of
from paranet_jax.text.differences import differences
from paranet_jax.text.languages import Language
from paranet_jax.text.metrics import overlap, word_bag
from paranet_jax.text.sentences import Sentence
from paranet_jax.text.words import Pair, has_words

_OF_WORDS = "question length shorter longer lost_words added_words net_lost repeated moved overlap negation breaks_rule"
_PROMISE = {
    "log_prob": 0.07,
    "shorter": -0.61,
    "longer": -0.44,
    "lost_words": -0.17,
    "net_lost": -0.03,
    "repeated": -0.13,
}
"""From a linear regression of the critic's scores on development sentences."""


class RewritePair(NamedTuple):
    """A sentence and its rewrite."""

    visible: Pair
    """As the critic reads them."""
    shown: Pair
    """As the rewriter does, with stand-ins and in ordinary case."""


def rewrite_pair(sentence: Sentence, text: str, shown: str) -> RewritePair:
    """The critic reads what the user will, unless that has markup, which it does not know."""
    has_markup = any(span.stand_in not in (None, sentence.text[span.start : span.end]) for span in sentence.spans)
    return RewritePair((sentence.shown, shown) if has_markup else (sentence.text, text), (sentence.shown, shown))


class Rater:
    def __init__(self, rewriters: Rewriters) -> None:
        self._routes, self._critic, self._reader = rewriters.routes, critic_of(rewriters.routes), rewriters.reader()
        self._rewriters = rewriters
        self.calibration = read_calibration(self._critic.folder, {*HEADS, *_OF_WORDS.split()})

    @property
    def name(self) -> str:
        """For signatures."""
        return f"{self._critic.name}+{digest_of(self.calibration).hex()[:8]}"

    def can_rate(self, pair: MarkedPair) -> bool:
        return has_words(pair.source) and fits(self._routes, pair.source) and fits(self._routes, pair.candidate)

    def refitted(self, marked: Sequence[MarkedPair]) -> tuple[Calibration, float, float]:
        """With the mean score of these pairs before and after."""
        sentence, shown = self._reader.sentence, self._reader.training_pair
        pairs = [rewrite_pair(sentence(old), new, shown(old, new)[1]) for old, new, _ in marked]
        signals = list(signals_of(self._rewriters, self._reader.language, pairs))
        calibration = refitted(self.calibration, signals, [pair.mark for pair in marked])
        before, after = (
            float(np.mean([RatedRewrite("", **probabilities(used, row)).sound for row in signals]))
            for used in (self.calibration, calibration)
        )
        return calibration, before, after


def signals_of(rewriters: Rewriters, language: Language, pairs: Sequence[RewritePair]) -> Iterator[Signals]:
    logits = rewriters.logits([pair.visible for pair in pairs])
    for pair, row in zip(pairs, logits, strict=True):
        yield dict(zip(HEADS, row, strict=True)) | _word_signals(language, *pair.shown)


def promise(source: str, rewrite: str, log_prob: float) -> float:
    """A quick guess at which of a search's outputs the critic will like most."""
    signals = _word_counts(source, rewrite)
    signals["log_prob"] = log_prob
    return sum(map(mul, _PROMISE.values(), map(signals.__getitem__, _PROMISE)))


def _word_counts(source: str, rewrite: str) -> dict[str, float]:
    (_, old), (_, new) = word_bag(source), word_bag(rewrite)
    lost, added = sorted(map(len, map(str.rstrip, old - new))), list(map(str.rstrip, new - old))
    gained, growth = sorted(map(len, added)), math.log((len(rewrite) + 10) / (len(source) + 10))
    return {
        "shorter": max(0, -growth),
        "longer": max(0, growth),
        "lost_words": math.log1p(len(lost) - bisect(lost, 3)),
        "added_words": math.log1p(len(gained) - bisect(gained, 3)),
        "net_lost": max(0, len(lost) - bisect(lost, 2) - len(gained) + bisect(gained, 2)),
        "repeated": min(3, sum(len(word) > 3 for word in old.intersection(added))),
    }


def _word_signals(language: Language, source: str, rewrite: str) -> dict[str, float]:
    (old, old_bag), (new, new_bag) = word_bag(source), word_bag(rewrite)
    in_order = len(old) - sum(changed.last - changed.first for changed in differences(old, new))
    return _word_counts(source, rewrite) | {
        "question": source.endswith("?"),
        "length": math.log(len(old) + 1),
        "moved": math.log1p(len(old_bag & new_bag) - in_order),
        "overlap": overlap(rewrite, source),
        "negation": language.negation_count(source) != language.negation_count(rewrite),
        "breaks_rule": bool(language.keeps_grammar and not language.keeps_grammar(source, rewrite)),
    }
