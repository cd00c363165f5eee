"""What one run is asked to do, as against which models do it."""

import math
import re
from dataclasses import dataclass
from numbers import Real

from paranet_jax.errors import ParaNetError, require_count, require_share

FORMATS = ("text", "jsonl", "csv", "tsv")
MEASURES = ("match", "cross-likelihood", "pscore", "token-mix", "sentence-mix")
PARASTAT_MEASURES = ("pscore", "cross-likelihood", "sentence-mix")
"""The first of each is the default."""
MAX_BEAM = 256
DIVERSITY = 0.3
MIN_SCORE = 0.3


@dataclass(frozen=True)
class Sampling:
    """Draw samples instead of searching. A line's samples depend only on `seed` and its own text."""

    temperature: float = 1.0
    top_p: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.temperature < math.inf:
            raise ParaNetError(f"temperature must be above 0, not {self.temperature}")
        require_share("top_p", self.top_p)


def check_choices(diversity: float, min_score: float, raw: bool, has_terms: bool) -> None:
    for name, value in (("diversity", diversity), ("min_score", min_score)):
        if not isinstance(value, Real) or not 0 <= float(value) <= 1:
            raise ParaNetError(f"{name} must be from 0 to 1, not {value!r}")
    if raw and (has_terms or (diversity, min_score) != (DIVERSITY, MIN_SCORE)):
        raise ParaNetError("Raw output is not selected or protected; leave out diversity, min_score, keep and avoid")


@dataclass(frozen=True)
class Job:
    """What to do with a `ParaNet`. Empty paths mean the standard streams, and empty formats follow the names."""

    input: str = ""
    input_format: str = ""
    column: str = ""
    header: bool = True
    output: str = ""
    overwrite: bool = False
    resume: bool = False
    format: str = ""
    verbatim: bool = False
    n: int = 3
    diversity: float = DIVERSITY
    min_score: float = MIN_SCORE
    keep: tuple[str, ...] = ()
    keep_pattern: tuple[str, ...] = ()
    avoid: tuple[str, ...] = ()
    raw: bool = False
    show_pivots: bool = False
    sample: bool = False
    sampling: Sampling = Sampling()

    def __post_init__(self) -> None:
        require_count("n", self.n, MAX_BEAM)
        check_choices(self.diversity, self.min_score, self.raw, bool(self.keep or self.keep_pattern or self.avoid))
        for pattern in self.keep_pattern:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ParaNetError(f"The pattern {pattern!r} is faulty ({error}); use Python's syntax") from error
        for name in (self.input_format, self.format):
            if name and name not in FORMATS:
                raise ParaNetError(f"Unknown format {name!r}; choose from {', '.join(FORMATS)}")
        if self.resume and self.overwrite:
            raise ParaNetError("--resume keeps the output and --overwrite replaces it; choose one")


@dataclass(frozen=True)
class Hosts:
    """Arguments of `jax.distributed.initialize`. With no coordinator, JAX detects the cluster."""

    enabled: bool = False
    coordinator: str = ""
    count: int = 1
    index: int = 0
