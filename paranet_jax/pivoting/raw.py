"""The mixture's own n-best lists, with nothing selected or protected."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from paranet_jax.job import Sampling
from paranet_jax.pivoting.legs import Chorus
from paranet_jax.pivoting.mixing import mix_tokens, token_count
from paranet_jax.pivoting.paraphrases import Paraphrase, Paraphrases
from paranet_jax.pivoting.pivots import Pivot
from paranet_jax.pivoting.routes import Routes
from paranet_jax.translation.engine import line_seed
from paranet_jax.translation.results import Translation
from paranet_jax.translation.sources import Source

_Pivots = Mapping[str, Sequence[Pivot]]


class _Found(NamedTuple):
    output: Translation
    tokens: float


def raw_paraphrases(
    routes: Routes, n: int, sampling: Sampling | None, sources: list[Source]
) -> Iterator[tuple[int, Paraphrases]]:
    """For one window. Each vocabulary is searched apart, and if there are several, their lists are pooled."""
    pivots = routes.find_pivots([source.text for source in sources if source.tokens])
    lists = [_search(routes, chorus, pivots, n, sampling) for chorus in routes.choruses]
    found = lists[0] if len(lists) == 1 else _pooled(routes, lists, pivots, n, sampling)
    for index, (text, tokens, warnings) in enumerate(sources):
        results = Paraphrases(text, warnings, pivots[text] if tokens else ())
        if tokens and not pivots[text]:
            results.warnings.append("no translation of it ended within the length cap")
        for output, length in found.get(text, [])[:n]:
            results.append(Paraphrase(output.text, math.exp(output.log_prob / length)))
            if output.truncated:
                results.warnings.append(f"paraphrase {len(results)} was cut at the length cap")
        yield index, results


def _search(
    routes: Routes, chorus: Chorus, pivots: _Pivots, n: int, sampling: Sampling | None
) -> dict[str, list[_Found]]:
    config = routes.config
    rules = chorus.lead.rules(max(config.beam, n), config.length_penalty, sampling, allow_unknown=False)
    requests = {
        text: chorus.request(own, chorus.cap(text), line_seed(text, sampling))
        for text, own in pivots.items()
        if chorus.own(own)
    }
    return {
        text: [_Found(chorus.lead.read(one), len(one.tokens)) for one in hypotheses]
        for text, hypotheses in chorus.search(rules, requests)
    }


def _pooled(
    routes: Routes, lists: Sequence[Mapping[str, list[_Found]]], pivots: _Pivots, n: int, sampling: Sampling | None
) -> dict[str, list[_Found]]:
    """Whole outputs are scored anew, under all pivots."""
    pooled = {}
    for text in filter(pivots.get, pivots):
        outputs = [own.get(text, []) for own in lists]
        if sampling:
            # Ranking would favour likely samples. So each is taken from a vocabulary that is drawn by its weight.
            weights = np.array([sum(one.weight for one in chorus.own(pivots[text])) for chorus in routes.choruses])
            drawn = np.random.default_rng(line_seed(text, sampling)).choice(len(lists), n, p=weights / weights.sum())
            pooled[text] = [outputs[number][rank] for rank, number in enumerate(drawn)]
        else:
            pooled[text] = [one for own in outputs for one in own]
    pairs = list({(text, one.output.text) for text, own in pooled.items() for one in own if not one.output.truncated})
    rescored = {
        pair: _Found(Translation(pair[1], mix_tokens(pair[1], opinions)), token_count(opinions))
        for pair, opinions in zip(pairs, routes.opinions(pivots, pairs), strict=True)
    }

    def rank(one: _Found) -> tuple[bool, float]:
        return one.output.truncated, -one.output.log_prob / one.tokens**routes.config.length_penalty

    found = {text: [rescored.get((text, one.output.text), one) for one in own] for text, own in pooled.items()}
    return found if sampling else {text: sorted(dict.fromkeys(own), key=rank) for text, own in found.items()}
