"""What the models themselves say about a rewrite, and the probabilities that it is sound and that it is deep."""

import json
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from difflib import SequenceMatcher
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from paranet_jax.paraphrasing.pivot_method import NATS_PER_TOKEN, Signals, encoder_signals, surprises
from paranet_jax.paraphrasing.rewriters import Rewriters
from paranet_jax.paraphrasing.selection import RatedRewrite
from paranet_jax.pivoting.likelihoods import PivotScorer
from paranet_jax.pivoting.pivots import Pivot
from paranet_jax.text.languages import Language
from paranet_jax.text.metrics import overlap
from paranet_jax.text.words import plain_words
from paranet_jax.translation.translator import Translator

_FITTED = json.loads((files("paranet_jax.paraphrasing") / "rewrite_ratings.json").read_text())
_SAME_MEANING = "Here are two sentences:\n{}\n{}\nDo they have the same meaning? OPTIONS: - no - yes"
_FLUENCY_PROMPT = "Write a sentence."
_WORST_TOKENS = 3

_LogProbs = Float[np.ndarray, "token"]


class RewritePair(NamedTuple):
    """A sentence and its rewrite, both as the models read them."""

    source: str
    rewrite: str
    depth: str
    pivots: Sequence[Pivot]
    """The source's foreign ones."""


def rate(text: str, signals: Mapping[str, float]) -> RatedRewrite:
    """By the logistic regression that uses the most of these signals. benchmarks/ratings.py fits them."""

    def probability(regression: Mapping[str, float]) -> float:
        logit = sum(weight * {**signals, "intercept": 1}[name] for name, weight in regression.items())
        return math.exp(-np.logaddexp(0, -logit))

    usable = (regression for regression in _FITTED["sound"].values() if regression.keys() <= {*signals, "intercept"})
    return RatedRewrite(text, probability(max(usable, key=len)), probability(_FITTED["deep"]))


def rewrite_signals(rewriters: Rewriters, language: Language, pairs: Sequence[RewritePair]) -> list[dict[str, float]]:
    """No one signal tells a sound rewrite from an unsound one, but they fail on different faults."""
    settings = rewriters.routes.config.rewriter
    base, by_depth, scorer = rewriters.base, rewriters.by_depth, PivotScorer(rewriters.routes)

    def forced(step: Callable[[RewritePair], tuple[Translator, str, str]]) -> list[_LogProbs]:
        return [result.log_probs for result in scorer.steps([list(map(step, pairs))])[0]]

    encode = base.tokenizer.source.encode
    states = dict(base.encoder_states(encode(text) for pair in pairs for text in pair[:2]))
    columns = [
        [_string_signals(language, pair) for pair in pairs],
        [
            dict(zip(Signals._fields[1:6], encoder_signals(*(states[encode(text)] for text in pair[:2])), strict=True))
            for pair in pairs
        ],
        _losses("forward", forced(lambda pair: (by_depth[pair.depth], pair.source, pair.rewrite))),
    ]
    if not settings.quick:
        language_model = Translator(base, "en", "en", _FLUENCY_PROMPT)
        before = forced(lambda pair: (language_model, "", pair.source))
        after = forced(lambda pair: (language_model, "", pair.rewrite))
        columns += [
            _losses("backward", forced(lambda pair: (by_depth[pair.depth], pair.rewrite, pair.source))),
            _same_meaning(Translator(base, "en", "en", ""), scorer, pairs),
            list(map(_fluency, before, after)),
        ]
    if settings.pivots_check:
        found = surprises(rewriters.routes, [(pair.source, pair.rewrite, pair.pivots) for pair in pairs])
        columns.append([{"surprise": value} if pair.pivots else {} for pair, value in zip(pairs, found, strict=True)])
    return [{name: value for part in row for name, value in part.items()} for row in zip(*columns, strict=True)]


def _losses(direction: str, texts: Sequence[_LogProbs]) -> list[dict[str, float]]:
    """One wrong word shows in the worst tokens, where a long sentence's mean would hide it."""
    return [
        {
            f"{direction}_total": math.log1p(-log_probs.sum()),
            f"{direction}_mean": float(-log_probs.mean()),
            f"{direction}_worst": float(-log_probs.min()),
            f"{direction}_top": float(-np.sort(log_probs)[:_WORST_TOKENS].sum()),
        }
        for log_probs in texts
    ]


def _same_meaning(model: Translator, scorer: PivotScorer, pairs: Sequence[RewritePair]) -> list[dict[str, float]]:
    """The log-odds that the base model answers yes. Two texts that it cannot read together go without."""
    questions = (_SAME_MEANING.format(pair.source, pair.rewrite) for pair in pairs)
    steps = [[(model, text, "yes")] if len(model.encode(text)) <= model.engine.max_tokens else [] for text in questions]
    answers = ([float(answer.log_probs[0]) for answer in asked] for asked in scorer.steps(steps))
    return [{"same": yes[0] - math.log(1.0001 - math.exp(yes[0]))} if yes else {} for yes in answers]


def _fluency(before: _LogProbs, after: _LogProbs) -> dict[str, float]:
    return {
        "fluency": float((after + NATS_PER_TOKEN).sum() - (before + NATS_PER_TOKEN).sum()),
        "fluency_worst": float(after.min() - before.min()),
    }


def _string_signals(language: Language, pair: RewritePair) -> dict[str, float]:
    source, rewrite = pair[:2]
    old, new = plain_words(source), plain_words(rewrite)
    lost, added = Counter(old) - Counter(new), Counter(new) - Counter(old)
    in_order = sum(block.size for block in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks())
    moved, growth = len(old) - lost.total() - in_order, math.log((len(rewrite) + 10) / (len(source) + 10))

    def longer_than(letters: int, words: Counter[str]) -> int:
        return sum(count for word, count in words.items() if len(word) > letters)

    return {
        "asked_deep": pair.depth == "deep",
        "question": source.endswith("?"),
        "length": math.log(len(old) + 1),
        "shorter": max(0, -growth),
        "longer": max(0, growth),
        "lost_words": math.log1p(longer_than(3, lost)),
        "added_words": math.log1p(longer_than(3, added)),
        "net_lost": max(0, longer_than(2, lost) - longer_than(2, added)),
        "repeated": min(3, sum(word in old for word in added if len(word) > 3)),
        "moved": math.log1p(moved),
        "any_moved": moved > 0,
        "overlap": overlap(rewrite, source),
        "negation": language.negation_count(source) != language.negation_count(rewrite),
        "breaks_rule": bool(language.keeps_grammar and not language.keeps_grammar(source, rewrite)),
    }
