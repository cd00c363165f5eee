"""The weighted paths between the versions in a table."""

import math
import re
from fnmatch import fnmatchcase
from functools import cache
from itertools import permutations

from paranet_jax.errors import ParaNetError
from paranet_jax.text.languages import Direction

_RULE = re.compile(r"\s*([^\s:=]+):([^\s:=]+)\s*(?:=\s*(\d+\.?\d*|\.\d+)\s*)?")
_WIDEST_RANGE = 1e6


@cache
def weighted_paths(versions: tuple[str, ...], rules: str) -> dict[Direction, float]:
    """`rules` is such as `*:*, fr-*:en-kjv=3`. The last that matches a path gives its weight."""
    for version in versions:
        if not re.fullmatch(r"[\w.-]+", version, re.ASCII) or versions.count(version) > 1:
            raise ParaNetError(f"The version {version!r} needs a name of its own, of letters, digits, -, _ and .")
    weights = dict.fromkeys(permutations(versions, 2), 0.0)
    for text in filter(str.strip, rules.split(",")):
        if not (rule := _RULE.fullmatch(text)):
            raise ParaNetError(f"Cannot read the path {text.strip()!r}; write it as fr-*:en-kjv or fr-*:en-kjv=3")
        if not (matched := [(a, b) for a, b in weights if fnmatchcase(a, rule[1]) and fnmatchcase(b, rule[2])]):
            raise ParaNetError(f"No path matches {text.strip()!r}; the versions are {', '.join(versions)}")
        weights |= dict.fromkeys(matched, float(rule[3] or 1))
    weights = {path: weight for path, weight in weights.items() if weight}
    if not min(weights.values(), default=math.inf) * _WIDEST_RANGE > max(weights.values(), default=math.inf):
        raise ParaNetError(f"The paths {rules!r} need weights above 0, within a factor of {_WIDEST_RANGE:,.0f}")
    return weights
