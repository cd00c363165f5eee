"""What the translators themselves say about one edit of a sentence."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from paranet_jax.pivoting.legs import Leg
from paranet_jax.pivoting.pivots import Pivot
from paranet_jax.pivoting.rewrites import best_in_each_language
from paranet_jax.pivoting.routes import Routes
from paranet_jax.translation import scoring
from paranet_jax.translation.encoding import States, encoder_states


class Trial(NamedTuple):
    """A sentence before and after one edit, as the models read it."""

    before: str
    after: str
    changes: int


class Signals(NamedTuple):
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


# A logistic regression for the default models. docs/quality.md says how it was fitted.
_WEIGHTS = Signals(-2.09, -2.17, -2.48, 2.4, -2.66, -1.25, 0.22)
_INTERCEPT = 10.02

_NATS_PER_TOKEN = 1.5
"""What an extra token costs in a sound edit, so that deleting words does not pass for fluency."""


def safety(signals: Signals) -> float:
    """The estimated probability that the edit keeps the meaning."""
    return math.exp(-np.logaddexp(0, -_INTERCEPT - np.dot(_WEIGHTS, signals)))


def gather_signals(
    routes: Routes, pivots: Mapping[str, Sequence[Pivot]], trials: Sequence[Trial]
) -> dict[Trial, Signals]:
    best = {text: best_in_each_language(own, 1) for text, own in pivots.items()}
    tables = routes.outbound_log_probs(
        {(text, pivot) for trial in trials for text in trial[:2] for pivot in best[trial.before]}
    )
    engine, tokenizer, by_tokens = routes.encoder, routes.encoder.tokenizer.source, defaultdict(list)
    for trial in trials:
        by_tokens[tokenizer.encode(trial.after)].append(trial)
    sources = {trial.before: tokenizer.encode(trial.before) for trial in trials}
    before = dict(encoder_states(engine.model, engine.hardware, sources.values()))
    signals = {}
    for tokens, after in encoder_states(engine.model, engine.hardware, by_tokens):
        for trial in by_tokens[tokens]:
            drops = [(tables[trial.before, one] - tables[trial.after, one]).max() for one in best[trial.before]]
            alignment = _alignment(before[sources[trial.before]], after)
            signals[trial] = Signals(math.asinh(np.mean(drops)), *alignment, trial.changes)
    return signals


def _alignment(before: States, after: States) -> tuple[float, float, float, float, float]:
    old, new = (np.maximum(np.linalg.norm(states[:-1], axis=1), 1e-9) for states in (before, after))
    # Not `@`, whose threads would compete with the models'.
    distances = 1 - np.einsum("ad,bd->ab", before[:-1], after[:-1]) / np.outer(old, new)
    lost, added = np.maximum(distances.min(axis=1), 0), np.maximum(distances.min(axis=0), 0)
    drift = np.linalg.norm(before.sum(axis=0) - after.sum(axis=0)) / np.linalg.norm(before, axis=1).mean()
    return (
        float((added * new).max() / new.mean()),
        float((lost * old).max() / old.mean()),
        math.log(lost.sum() + 0.05),
        float(np.linalg.norm(lost)),
        math.log(drift + 0.01),
    )


def fluency_gains(language_model: Leg, trials: Sequence[Trial]) -> dict[Trial, float]:
    """In nats."""
    engine, source = language_model.engine, language_model.encode("")
    tokens = {text: engine.tokenizer.encode(text) for own in trials for text in own[:2]}
    pairs = [(source, target) for target in tokens.values()]
    rows = scoring.token_log_probs(engine.model, engine.hardware, engine.tokenizer.start, pairs)
    totals = {text: float((rows[source, own] + _NATS_PER_TOKEN).sum()) for text, own in tokens.items()}
    return {trial: totals[trial.after] - totals[trial.before] for trial in trials}
