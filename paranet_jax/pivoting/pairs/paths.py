"""What the translators make of the way from one text, through its pivots, to another."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from paranet_jax.errors import ParaNetError
from paranet_jax.pivoting.legs import Leg
from paranet_jax.pivoting.mixing import Opinion
from paranet_jax.pivoting.pivots import Pivot, weigh
from paranet_jax.pivoting.routes import Routes
from paranet_jax.store import Codec
from paranet_jax.text.words import spelling
from paranet_jax.translation import scoring
from paranet_jax.translation.results import Translation
from paranet_jax.translation.scoring import Reading

Pair = tuple[str, str]
_Step = tuple[Leg, str, str]
"""A translator, its source and its target."""


class Path(NamedTuple):
    source: str
    target: str
    pivots: Sequence[Pivot]
    """Weighted as translations of the source."""

    @property
    def weights(self) -> Float[np.ndarray, "pivot"]:
        return np.array([pivot.weight for pivot in self.pivots])

    def home(self) -> "Path":
        """Back to the source, through the same pivots."""
        return self._replace(target=self.source)


def _dump(reading: Reading) -> bytes:
    sizes = np.array([len(reading.log_probs), *reading.attention.shape], "<u4")
    return sizes.tobytes() + reading.log_probs.astype("<f4").tobytes() + reading.attention.astype("<f2").tobytes()


def _load(stored: bytes) -> Reading:
    tokens, *shape = np.frombuffer(stored, "<u4", 3).tolist()
    attention = np.frombuffer(stored[12 + 4 * tokens :], "<f2").reshape(shape)
    return Reading(np.frombuffer(stored, "<f4", tokens, 12), attention)


class Walker:
    """Reads paths for one window of pairs, and computes nothing twice. Attention is from word to word."""

    def __init__(self, routes: Routes, attend: bool) -> None:
        self._routes, self._attend = routes, attend
        self._read: dict[_Step, Reading] = {}

    def paths(self, pairs: Sequence[Pair], union: bool) -> list[Path]:
        """With `union`, the target's K-best lists join the source's, and all are weighed by forced scoring."""
        texts = [text for pair in pairs for text in pair[: 1 + union]]
        found = self._routes.find_pivots(list(dict.fromkeys(texts)), keep_cut=True)
        for text, own in found.items():
            if not own:
                raise ParaNetError(f"No translation of {text!r:.60} fits the inbound model; split it into sentences")
        if not union:
            return [Path(source, target, found[source]) for source, target in pairs]
        pooled = [Path(source, target, _distinct(found[source] + found[target])) for source, target in pairs]
        paths = []
        for path, readings in zip(pooled, self.outward(path.home() for path in pooled), strict=True):
            lists = defaultdict(list)
            for pivot, reading in zip(path.pivots, readings, strict=True):
                lists[pivot.language].append(Translation(pivot.text, float(reading.log_probs.sum())))
            paths.append(path._replace(pivots=weigh(lists, 1.0)))
        return paths

    def both_ways(self, pairs: Sequence[Pair], union: bool) -> list[Path]:
        """The paths from each a to its b, and then those from each b to its a."""
        return self.paths([*pairs, *((b, a) for a, b in pairs)], union)

    def outward(self, paths: Iterable[Path]) -> list[list[Reading]]:
        """Each pivot, as a translation of the path's target."""
        legs = self._routes.out
        return self._steps([[(legs[one.language], path.target, one.text) for one in path.pivots] for path in paths])

    def inward(self, paths: Iterable[Path]) -> list[list[Reading]]:
        """The path's target, as a translation of each pivot."""
        legs = self._routes.back
        return self._steps([[(legs[one.language], one.text, path.target) for one in path.pivots] for path in paths])

    def opinions(self, paths: Sequence[Path]) -> Iterator[list[Opinion]]:
        """`inward`, ready to be mixed."""
        tokenizers = self._routes.tokenizers
        for path, readings in zip(paths, self.inward(paths), strict=True):
            pairs = zip(path.pivots, readings, strict=True)
            yield [Opinion(tokenizers[pivot.language], own.log_probs, pivot.weight) for pivot, own in pairs]

    def unprompted(self, texts: Sequence[str]) -> list[Reading]:
        return self._steps([[(self._routes.language_model, "", text) for text in texts]])[0]

    def _steps(self, groups: Sequence[Sequence[_Step]]) -> list[list[Reading]]:
        self._read |= self._routes.store.fetch(
            (step for steps in groups for step in steps if step not in self._read),
            lambda step: ("reading", step[0].identity, self._attend, *step[1:]),
            self._force,
            Codec(_dump, _load),
        )
        return [[self._read[step] for step in steps] for steps in groups]

    def _force(self, steps: Sequence[_Step]) -> dict[_Step, Reading]:
        readings, spelled = {}, cache(spelling)
        for engine in dict.fromkeys(leg.engine for leg, _, _ in steps):
            tokenizer, by_tokens = engine.tokenizer, defaultdict(list)
            for leg, source, target in steps:
                if leg.engine is engine:
                    by_tokens[leg.encode(source), tokenizer.encode(target)].append((leg, source, target))
            forced = scoring.force(engine.model, engine.hardware, tokenizer.start, by_tokens, self._attend)
            for tokens, (log_probs, attention) in forced:
                for leg, source, target in by_tokens[tokens]:
                    by_word = attention
                    if self._attend:
                        read = spelled(tokenizer.source, source, leg.prompt)
                        by_word = spelled(tokenizer, target) @ attention @ read.T
                    readings[leg, source, target] = Reading(log_probs, by_word.astype(np.float16))
        return readings


def _distinct(pivots: Iterable[Pivot]) -> list[Pivot]:
    return [Pivot(*key, 0.0) for key in sorted({(pivot.language, pivot.text) for pivot in pivots})]
