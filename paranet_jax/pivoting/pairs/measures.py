"""Symmetric similarities from 0 to 1, with no fitting."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from importlib.metadata import version

import numpy as np
from jaxtyping import Float

from paranet_jax.errors import ParaNetError
from paranet_jax.job import MEASURES
from paranet_jax.pivoting.pairs.likelihoods import ONE_WAY
from paranet_jax.pivoting.pairs.matching import compared, match
from paranet_jax.pivoting.pairs.paths import Pair, Walker
from paranet_jax.pivoting.routes import Routes
from paranet_jax.store import digest_of
from paranet_jax.text.words import as_read, tidy

ALMOST = 0.9999
"""The most that different texts get, even if the models cannot tell them apart."""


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
    distinct = list(dict.fromkeys(in_order(pair) for pair in tidied if all(pair) and pair[0] != pair[1]))
    values = dict(zip(distinct, _measured(routes, distinct, measures, union, attend), strict=True)) if distinct else {}
    table = np.array([values.get(in_order(pair), np.zeros(len(measures))) for pair in tidied])
    table = table.clip(0, ALMOST) * discounts(routes, tidied)[:, None]
    table[[a == b for a, b in tidied]] = 1
    return table


def in_order(pair: Pair) -> Pair:
    """As the models read it, the shorter text first. So a result cannot depend on which side a text is on."""
    a, b = sorted(map(as_read, pair), key=lambda text: (len(text), text))
    return a, b


def _measured(
    routes: Routes, pairs: Sequence[Pair], measures: Sequence[str], union: bool, attend: bool
) -> Float[np.ndarray, "pair measure"]:
    walker, columns = Walker(routes, attend), {}
    if MEASURES[0] in measures:
        columns[MEASURES[0]] = compared(routes, pairs, "match score", lambda a, b: match(a, b)[:1])[:, 0].astype(float)
    if pivoted := [name for name in measures if name in ONE_WAY]:
        paths = walker.both_ways(pairs, union)
        columns |= {name: ONE_WAY[name](walker, paths).reshape(2, -1).mean(axis=0) for name in pivoted}
    return np.transpose([columns[name] for name in measures])


def discounts(routes: Routes, pairs: Sequence[Pair]) -> Float[np.ndarray, "pair"]:
    """What a score keeps. Differences in characters that the model lacks cost their share, and a blank text all."""
    shares = np.ones(len(pairs))
    for index, pair in enumerate(pairs):
        if not all(map(tidy, pair)):
            shares[index] = not any(map(tidy, pair))
            continue
        texts = in_order(pair)
        a, b = map(routes.encoder.tokenizer.source.lost, texts)
        if a != b:
            shares[index] -= (
                (1 - SequenceMatcher(None, a, b).ratio()) * len(a + b) / len("".join(texts).replace(" ", ""))
            )
    return shares


def signature(routes: Routes, measure: str, union: bool) -> str:
    """In the manner of sacreBLEU's. It names only what the measure uses."""
    config, fields, pivoted = routes.config, {"measure": measure}, measure != MEASURES[0]
    engines = {"outbound": routes.outbound, "inbound": routes.inbound * (measure != "cross-likelihood")}
    if not pivoted:
        engines = {"inbound" if routes.encoder in routes.inbound else "outbound": [routes.encoder]}
    fields |= {name: ",".join(f"{one.name}@{one.fingerprint}" for one in own) for name, own in engines.items() if own}
    if pivoted:
        prompts = [leg.prompt for legs in (routes.out, routes.back) for leg in legs.values()]
        fields |= {"languages": ",".join(routes.out), "prompts": digest_of(prompts).hex()[:8]}
        fields |= {"pivots": str(config.pivots), "mass": f"{config.pivot_mass:g}", "union": "yes" if union else "no"}
        if shortlists := [leg.shortlist.fingerprint for leg in routes.out.values() if leg.shortlist]:
            fields["shortlist"] = digest_of(shortlists).hex()[:8]
    fields |= {"dtype": routes.inbound[0].dtype, "version": version("paranet-jax")}
    return "|".join(f"{key}:{value}" for key, value in fields.items())
