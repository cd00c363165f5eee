"""Paraphrasing by foreign pivots: back-translations are cut into edits, which are rated and then combined."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from paranet_jax.models.word_match import dot_products, soft_alignment
from paranet_jax.paraphrasing.candidates import back_translations
from paranet_jax.paraphrasing.pipeline import Proposal, Wanted
from paranet_jax.paraphrasing.results import Choice
from paranet_jax.paraphrasing.selection import RatedEdit, combine_edits
from paranet_jax.pivoting.likelihoods import PivotPath, PivotScorer
from paranet_jax.pivoting.pivots import Pivot, best_in_each_language
from paranet_jax.pivoting.routes import MAX_SOURCE_TOKENS, Routes
from paranet_jax.runtime.scoring import States
from paranet_jax.text.edits import Edit, applied, edits_between
from paranet_jax.text.passages import PassageReader
from paranet_jax.text.sentences import Sentence

_ROWS_PER_SENTENCE = 128
"""About what a sentence's searches and edits add up to."""
_LEAST_FLUENCY = -6.0
"""Most edits that lose more nats than this are bad English."""
_NATS_PER_TOKEN = 1.5
"""What an extra token costs in a sound edit, so that deleting words does not pass for fluency."""
_SAFETY = json.loads((files("paranet_jax.paraphrasing") / "edit_safety.json").read_text())


class Trial(NamedTuple):
    """A sentence before and after one edit, as the models read it."""

    before: str
    after: str
    changes: int


class Signals(NamedTuple):
    """What the translators themselves say about one edit."""

    surprise: float
    """Cross-likelihood: how much less likely the edit makes a pivot's worst-hit token, averaged over languages."""
    worst_added: float
    worst_lost: float
    """The token of each side that is least like any of the other, weighted by the size of its encoder state."""
    lost_sum: float
    lost_norm: float
    """Together, these tell a few unaligned source tokens from a slight shift in many."""
    drift: float
    """The distance between the sums of the encoder states."""
    changes: float


class PivotMethod:
    def __init__(self, routes: Routes, reader: PassageReader, wanted: Wanted) -> None:
        self._routes, self.reader, self._wanted = routes, reader, wanted
        self.window = routes.inbound_hardware.window(_ROWS_PER_SENTENCE)
        self.streams = routes.inbound_hardware.streams

    def propose(self, sentences: Sequence[Sentence]) -> dict[Sentence, Proposal[str]]:
        routes, diversity, sampling = self._routes, self._wanted.diversity, self._wanted.sampling
        found = routes.find_pivots([sentence.shown for sentence in sentences])
        pivots = {sentence: found[sentence.shown] for sentence in sentences}
        texts = back_translations(routes, routes.config.candidates, pivots, diversity, self.reader.avoid, sampling)
        return {sentence: Proposal(pivots[sentence], texts[sentence]) for sentence in sentences}

    def check(self, proposals: Mapping[Sentence, Proposal[str]]) -> dict[Sentence, list[RatedEdit]]:
        """An edit is rejected if it breaks a rule, if it is too likely to change the meaning, or if it reads badly."""
        edits = {sentence: self.trials(sentence, proposal.candidates) for sentence, proposal in proposals.items()}
        pivots = {sentence.shown: proposal.pivots for sentence, proposal in proposals.items()}
        signals = gather_signals(
            self._routes, pivots, list({trial for by_edit in edits.values() for trial in by_edit.values()})
        )
        safe = {trial: score for trial in signals if (score := safety(signals[trial])) >= self._wanted.min_score}
        fluent = {
            trial: gain for trial, gain in _fluency_gains(self._routes, list(safe)).items() if gain > _LEAST_FLUENCY
        }
        return {
            sentence: [
                RatedEdit(edit, safe[trial], fluent[trial]) for edit, trial in by_edit.items() if trial in fluent
            ]
            for sentence, by_edit in edits.items()
        }

    def choose(self, sentence: Sentence, checked: Sequence[RatedEdit]) -> list[Choice]:
        reader, source, (n, diversity, min_score, *_) = self.reader, sentence.text, self._wanted
        banned = reader.avoided(source)
        edits = [rated._replace(clears=banned - reader.avoided(applied(source, [rated.edit]))) for rated in checked]

        def allowed(text: str) -> bool:
            return reader.may_become(source, text) and not reader.avoided(text)

        return combine_edits(source, edits, n, diversity, min_score, allowed, banned)

    def trials(self, sentence: Sentence, candidates: Sequence[str]) -> dict[Edit, Trial]:
        """The candidates' edits that break no rule."""
        trials, tokenizer = {}, self._routes.inbound[0].tokenizer
        for edit in sorted({edit for candidate in set(candidates) for edit in edits_between(sentence, candidate)}):
            text = applied(sentence.text, [edit])
            if self.reader.may_become(sentence.text, text):
                shown = self.reader.sentence(text).shown
                if 1 < len(tokenizer.encode(shown)) <= MAX_SOURCE_TOKENS * 3 // 2:
                    trials[edit] = Trial(sentence.shown, shown, len(edit.changes))
        return trials


def safety(signals: Signals) -> float:
    """The estimated probability that the edit keeps the meaning."""
    return math.exp(-np.logaddexp(0, -_SAFETY["intercept"] - np.dot(Signals(**_SAFETY["weights"]), signals)))


def gather_signals(
    routes: Routes, pivots: Mapping[str, Sequence[Pivot]], trials: Sequence[Trial]
) -> dict[Trial, Signals]:
    surprise = dict(
        zip(trials, _surprises(routes, [(*trial[:2], pivots[trial.before]) for trial in trials]), strict=True)
    )
    tokenizer, by_tokens = routes.encoder.tokenizer.source, defaultdict(list)
    for trial in trials:
        by_tokens[tokenizer.encode(trial.after)].append(trial)
    sources = {trial.before: tokenizer.encode(trial.before) for trial in trials}
    before, signals = dict(routes.encoder.encoder_states(sources.values())), {}
    for tokens, after in routes.encoder.encoder_states(by_tokens):
        for trial in by_tokens[tokens]:
            signals[trial] = Signals(
                surprise[trial], *_encoder_signals(before[sources[trial.before]], after), trial.changes
            )
    return signals


def _surprises(routes: Routes, changes: Sequence[tuple[str, str, Sequence[Pivot]]]) -> list[float]:
    """`Signals.surprise` for each (text before, text after, pivots of the first). It is 0 where there is no pivot."""
    paths = [PivotPath(before, after, best_in_each_language(pivots, 1)) for before, after, pivots in changes]
    outward = PivotScorer(routes).outward([*(path.home() for path in paths), *paths])
    drops = (
        [(old.log_probs - new.log_probs).max() for old, new in zip(before, after, strict=True)]
        for before, after in zip(outward, outward[len(paths) :], strict=False)
    )
    return [math.asinh(np.mean(by_pivot)) if by_pivot else 0.0 for by_pivot in drops]


def _encoder_signals(before: States, after: States) -> tuple[float, float, float, float, float]:
    old, new = (np.maximum(np.linalg.norm(states[:-1], axis=1), 1e-9) for states in (before, after))
    cosines = dot_products(before[:-1], after[:-1]) / np.outer(old, new)
    lost, added = (np.maximum(1 - closest, 0) for closest in soft_alignment(cosines))
    drift = np.linalg.norm(before.sum(axis=0) - after.sum(axis=0)) / np.linalg.norm(before, axis=1).mean()
    return (
        float((added * new).max() / new.mean()),
        float((lost * old).max() / old.mean()),
        math.log(lost.sum() + 0.05),
        float(np.linalg.norm(lost)),
        math.log(drift + 0.01),
    )


def _fluency_gains(routes: Routes, trials: Sequence[Trial]) -> dict[Trial, float]:
    """In nats."""
    texts = list({text for trial in trials for text in trial[:2]})
    totals = {
        text: float((forced.log_probs + _NATS_PER_TOKEN).sum())
        for text, forced in zip(texts, PivotScorer(routes).unprompted(texts), strict=True)
    }
    return {trial: totals[trial.after] - totals[trial.before] for trial in trials}
