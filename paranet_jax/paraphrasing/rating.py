"""Rating rewrites: what the critic says about each, what words changed, and the probabilities that this comes to."""

import math
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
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
from paranet_jax.text.languages import Language
from paranet_jax.text.metrics import overlap
from paranet_jax.text.sentences import Sentence
from paranet_jax.text.words import Pair, has_words, plain_words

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
        signals = signals_of(self._rewriters, self._reader.language, pairs)
        calibration = refitted(self.calibration, signals, [pair.mark for pair in marked])
        before, after = (
            float(np.mean([RatedRewrite("", **probabilities(used, row)).sound for row in signals]))
            for used in (self.calibration, calibration)
        )
        return calibration, before, after


def signals_of(rewriters: Rewriters, language: Language, pairs: Sequence[RewritePair]) -> list[Signals]:
    logits = rewriters.logits([pair.visible for pair in pairs])
    return [
        dict(zip(HEADS, row, strict=True)) | _word_signals(language, *pair.shown)
        for pair, row in zip(pairs, logits, strict=True)
    ]


def promise(source: str, rewrite: str, log_prob: float) -> float:
    """A quick guess at which of a search's outputs the critic will like most."""
    signals = _word_counts(source, rewrite) | {"log_prob": log_prob}
    return sum(weight * signals[name] for name, weight in _PROMISE.items())


def _word_counts(source: str, rewrite: str) -> dict[str, float]:
    old, new = Counter(plain_words(source)), Counter(plain_words(rewrite))
    lost, added, growth = old - new, new - old, math.log((len(rewrite) + 10) / (len(source) + 10))

    def longer_than(letters: int, words: Counter[str]) -> int:
        return sum(count for word, count in words.items() if len(word) > letters)

    return {
        "shorter": max(0, -growth),
        "longer": max(0, growth),
        "lost_words": math.log1p(longer_than(3, lost)),
        "added_words": math.log1p(longer_than(3, added)),
        "net_lost": max(0, longer_than(2, lost) - longer_than(2, added)),
        "repeated": min(3, sum(word in old for word in added if len(word) > 3)),
    }


def _word_signals(language: Language, source: str, rewrite: str) -> dict[str, float]:
    old, new = plain_words(source), plain_words(rewrite)
    in_order = sum(block.size for block in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks())
    return _word_counts(source, rewrite) | {
        "question": source.endswith("?"),
        "length": math.log(len(old) + 1),
        "moved": math.log1p((Counter(old) & Counter(new)).total() - in_order),
        "overlap": overlap(rewrite, source),
        "negation": language.negation_count(source) != language.negation_count(rewrite),
        "breaks_rule": bool(language.keeps_grammar and not language.keeps_grammar(source, rewrite)),
    }
