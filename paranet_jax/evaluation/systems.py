"""What the evaluators need of a ParaNet or a ParaStat, besides `paraphrase` and `score`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from paranet_jax.lexicon import parastat
from paranet_jax.lexicon.parastat import ParaStat
from paranet_jax.pivoting.paranet import ParaNet, routes_of

System = ParaNet | ParaStat


def varied(system: System, **changes: Any) -> System:
    """With other `languages` or `pivots`, on what is already loaded."""
    if isinstance(system, ParaStat):
        return parastat.varied(system, **changes)
    routes = routes_of(system).with_config(replace(routes_of(system).config, **changes))
    return ParaNet(routes.config, routes)


def round_trip(system: System, texts: Sequence[str], language: str) -> list[str]:
    """The baseline: the best translation of the best translation. Empty where there is none."""
    if isinstance(system, ParaStat):
        return parastat.round_trip(system, texts, language)
    return routes_of(system).round_trip(texts, language)
