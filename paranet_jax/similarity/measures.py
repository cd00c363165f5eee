"""Symmetric similarities from 0 to 1, with no fitting. Those through pivots are per-token means of both directions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
from jaxtyping import Float

from paranet_jax.config import EQUIVALENCE, MEASURES
from paranet_jax.errors import ParaNetError
from paranet_jax.pivoting.likelihoods import Mix, PivotPath, PivotScorer, mix_sentences, mix_tokens, token_count
from paranet_jax.pivoting.routes import Routes
from paranet_jax.similarity.critic import critic_of
from paranet_jax.similarity.matching import match_scores
from paranet_jax.storage import digest_of
from paranet_jax.text.words import Pair, as_read, tidy
from paranet_jax.tokenization.tokenizers import Tokenizer
from paranet_jax.translation.engine import Engine

PathScores = Float[np.ndarray, "path"]
ALMOST = 0.9999
"""The most that different texts get, even if the models cannot tell them apart."""


def mixed(mix: Mix, scorer: PivotScorer, paths: Sequence[PivotPath]) -> PathScores:
    """log P(target | source) for each of the target's tokens."""
    by_pivot = zip(paths, scorer.by_pivot(paths), strict=True)
    return np.array([mix(path.target, pivots) / token_count(pivots) for path, pivots in by_pivot])


def pscore(scorer: PivotScorer, paths: Sequence[PivotPath], reversed_paths: Sequence[PivotPath]) -> PathScores:
    """Eq. 10. It is a half where the source predicts the target as well as the target itself does."""
    there, home = np.split(mixed(mix_tokens, scorer, [*paths, *(path.home() for path in reversed_paths)]), 2)
    return np.exp(there - np.logaddexp(there, home))


def cross_likelihood(scorer: PivotScorer, paths: Sequence[PivotPath]) -> PathScores:
    """How well the target predicts the source's pivots, over how well the source does (Vamvas and Sennrich 2022)."""
    both = [*paths, *(path.home() for path in paths)]
    means = [
        path.weights @ [forced.log_probs.mean() for forced in by_pivot]
        for path, by_pivot in zip(both, scorer.outward(both), strict=True)
    ]
    return np.exp(np.minimum(np.subtract(*np.split(np.array(means), 2)), 0))


def _probability(mix: Mix, scorer: PivotScorer, paths: Sequence[PivotPath]) -> PathScores:
    return np.exp(mixed(mix, scorer, paths))


def _doubled_pscore(scorer: PivotScorer, paths: Sequence[PivotPath]) -> PathScores:
    half = len(paths) // 2
    return np.minimum(2 * pscore(scorer, paths, [*paths[half:], *paths[:half]]), 1)


ONE_WAY: dict[str, Callable[[PivotScorer, Sequence[PivotPath]], PathScores]] = {
    "token-mix": partial(_probability, mix_tokens),
    "sentence-mix": partial(_probability, mix_sentences),
    "pscore": _doubled_pscore,
    "cross-likelihood": cross_likelihood,
}
"""Each takes what `PivotScorer.both_ways` gives."""


def check_measure(measure: str, union: bool) -> None:
    if measure not in MEASURES:
        raise ParaNetError(f"Unknown measure {measure!r}; choose from {', '.join(MEASURES)}")
    if union and measure not in ONE_WAY:
        raise ParaNetError(f"The measure {measure} uses no pivots to unite; choose from {', '.join(ONE_WAY)}")


def similarities(
    routes: Routes, pairs: Sequence[Pair], measures: Sequence[str], union: bool, attend: bool = False
) -> Float[np.ndarray, "pair measure"]:
    """For one window of pairs."""
    tidied = [(tidy(a), tidy(b)) for a, b in pairs]
    read = [in_order(pair) for pair in tidied]
    distinct = list(dict.fromkeys(key for key, (a, b) in zip(read, tidied, strict=True) if a and b and a != b))
    measured = _measured(routes, distinct, measures, union, attend) if distinct else np.zeros((0, len(measures)))
    rows = {pair: row for row, pair in enumerate(distinct)}
    table = np.vstack([measured, np.zeros(len(measures))])[[rows.get(pair, -1) for pair in read]]
    reader = critic_of(routes).tokenizer if EQUIVALENCE in measures else routes.encoder.tokenizer.source
    table = table.clip(0, ALMOST) * discounts(reader, tidied)[:, None]
    table[[a == b for a, b in tidied]] = 1
    return table


def in_order(pair: Pair) -> Pair:
    """As the models read it, the shorter text first. So a result cannot depend on which side a text is on."""
    a, b = as_read(pair[0]), as_read(pair[1])
    return (a, b) if (len(a), a) <= (len(b), b) else (b, a)


def _measured(
    routes: Routes, pairs: Sequence[Pair], measures: Sequence[str], union: bool, attend: bool
) -> Float[np.ndarray, "pair measure"]:
    scorer, columns = PivotScorer(routes, attend=attend, cached=True), {}
    if MEASURES[0] in measures:
        columns[MEASURES[0]] = match_scores(routes, pairs)
    if EQUIVALENCE in measures:
        columns[EQUIVALENCE] = critic_of(routes).same_meaning(pairs, routes.cache)
    if pivoted := [name for name in measures if name in ONE_WAY]:
        paths = scorer.both_ways(pairs, union)
        columns |= {name: ONE_WAY[name](scorer, paths).reshape(2, -1).mean(axis=0) for name in pivoted}
    return np.transpose([columns[name] for name in measures])


def discounts(tokenizer: Tokenizer, pairs: Sequence[Pair]) -> Float[np.ndarray, "pair"]:
    """What a score keeps. Differences in characters that the model lacks cost their share, and a blank text all."""
    shares = np.ones(len(pairs))
    for index, pair in enumerate(pairs):
        if not all(map(str.strip, pair)):
            shares[index] = not any(map(str.strip, pair))
            continue
        if all(map(tokenizer.plain_characters.issuperset, pair)):
            continue
        texts = in_order(pair)
        a, b = map(tokenizer.lost, texts)
        if a != b:
            difference = 1 - SequenceMatcher(None, a, b).ratio()
            shares[index] -= difference * len(a + b) / len("".join(texts).replace(" ", ""))
    return shares


def signature(routes: Routes, measure: str, union: bool) -> str:
    """In the manner of sacreBLEU's. It names only what the measure uses."""
    if measure == MEASURES[0]:
        fields = {"inbound" if routes.encoder in routes.inbound else "outbound": _names([routes.encoder])}
    elif measure == EQUIVALENCE:
        fields = {"critic": critic_of(routes).name}
    else:
        fields = pivot_fields(routes, measure != "cross-likelihood", union="yes" if union else "no")
    return as_signature(routes, {"measure": measure} | fields)


def pivot_fields(routes: Routes, inbound: bool, **others: str) -> dict[str, str]:
    fields = {"outbound": _names(routes.outbound)} | ({"inbound": _names(routes.inbound)} if inbound else {})
    prompts = [translator.prompt for translator in (*routes.out.values(), *routes.back.values())]
    fields |= {"languages": ",".join(routes.out), "prompts": digest_of(prompts).hex()[:8]}
    fields |= {"pivots": str(routes.config.pivots), "mass": f"{routes.config.pivot_mass:g}", **others}
    if shortlists := [out.shortlist.fingerprint for out in routes.out.values() if out.shortlist]:
        fields["shortlist"] = digest_of(shortlists).hex()[:8]
    return fields


def as_signature(routes: Routes, fields: Mapping[str, Any]) -> str:
    ending = {"dtype": routes.models.dtype, "version": version("paranet-jax")}
    return "|".join(f"{key}:{value}" for key, value in {**fields, **ending}.items())


def _names(engines: Iterable[Engine]) -> str:
    return ",".join(f"{engine.name}@{engine.fingerprint}" for engine in engines)
