"""Searching within a shortlist. The search has small ids of its own, which are mapped here."""

import dataclasses
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast

import jax.numpy as jnp

from paranet_jax.caches import digest
from paranet_jax.errors import ParaNetError
from paranet_jax.models.narrowed import Narrowed
from paranet_jax.models.protocol import PADDING, VOCAB_STEP, Model
from paranet_jax.search.loop import Rules
from paranet_jax.search.nudges import Nudge
from paranet_jax.translation import devices, pool
from paranet_jax.translation.buckets import Tokens
from paranet_jax.translation.engine import Engine

Direction = tuple[str, str]

_ABSENT = -2
"""No token has this id, and it is no wildcard."""


@dataclass(frozen=True, eq=False)
class Shortlist:
    common: frozenset[int]
    translations: Mapping[int, frozenset[int]]
    """By source piece."""

    def allowed(self, source: Tokens) -> Tokens:
        """Besides the common pieces."""
        return tuple(frozenset[int]().union(*(self.translations.get(piece, ()) for piece in source)))

    @cached_property
    def fingerprint(self) -> str:
        listed = sorted((piece, sorted(own)) for piece, own in self.translations.items())
        return digest(repr((sorted(self.common), listed)).encode())[:12]


def check_shortlist(place: str | os.PathLike[str] | None) -> None:
    """A mistyped folder fails before any model is loaded."""
    if place and not Path(place).expanduser().is_dir():
        raise ParaNetError(f"No such folder: {os.fspath(place)!r}; make a shortlist's folder with `paranet lexicon`")


def load_shortlists(
    place: str | os.PathLike[str] | None, engines: Mapping[Direction, Engine], assumed: Collection[Direction]
) -> dict[Direction, Shortlist]:
    """From the lexicons in that folder, if one is given."""
    if not place:
        return {}
    from paranet_jax.lexicon.shortlists import read_shortlists

    return read_shortlists(place, {key: own.tokenizer for key, own in engines.items()}, assumed)


class Searcher:
    """Runs searches over the mixture of models that share a vocabulary, within the shortlists if there are any."""

    def __init__(self, engines: Sequence[Engine], shortlists: Iterable[Shortlist | None] = ()) -> None:
        self._hardware = min((own.hardware for own in engines), key=lambda own: own.batch_tokens)
        self._models, tokenizer = [own.model for own in engines], engines[0].tokenizer
        self._common: list[int] = []
        if lists := list(filter(None, shortlists)):
            special = [tokenizer.start, tokenizer.end, tokenizer.unknown]
            self._barred = {*special, *tokenizer.tags}
            self._common = [*special, *sorted(frozenset().union(*(own.common for own in lists)) - self._barred)]
            self._numbers = {piece: number for number, piece in enumerate(self._common)}
            self._common += [PADDING] * (-len(self._common) % VOCAB_STEP)
            common, mesh = jnp.array(self._common), self._hardware.mesh
            self._models = [devices.place(cast(Model, Narrowed(own(), common)), mesh) for own in self._models]

    def search(
        self, rules: Rules, requests: Mapping[pool.Key, pool.Request]
    ) -> Iterator[tuple[pool.Key, list[pool.Hypothesis]]]:
        """A request's `extra` are the pieces that its shortlists allow."""
        if not self._common:
            yield from pool.search(self._models, self._hardware, rules, requests)
            return
        start, end, *banned = (
            self._numbers[own] for own in (rules.start, rules.end, *rules.banned) if own in self._numbers
        )
        rules = dataclasses.replace(rules, start=start, end=end, pieces=2**30, banned=tuple(banned))
        narrowed = {key: self._narrowed(request) for key, request in requests.items()}
        for key, hypotheses in pool.search(self._models, self._hardware, rules, narrowed):
            pieces = dict(enumerate(narrowed[key].extra or (), len(self._common)))
            # Padding is chosen only by a beam that is wider than the list.
            found = (
                own._replace(tokens=tuple(self._piece(token, pieces) for token in own.tokens)) for own in hypotheses
            )
            yield key, [own for own in found if PADDING not in own.tokens]

    def _piece(self, token: int, extra: Mapping[int, int]) -> int:
        return self._common[token] if token < len(self._common) else extra.get(token, PADDING)

    def _narrowed(self, request: pool.Request) -> pool.Request:
        """What the search is drawn to is allowed too."""
        wanted = {*(request.extra or ()), *(nudge.token for nudge in request.nudges if nudge.bias > 0)}
        extra = tuple(sorted(own for own in wanted - self._barred if own not in self._numbers))
        numbers = {piece: number for number, piece in enumerate(extra, len(self._common))}

        def number(piece: int) -> int:
            return piece if piece < 0 else self._numbers.get(piece, numbers.get(piece, _ABSENT))

        nudges = tuple(
            Nudge(number(token), bias, tuple(map(number, after)), (number(until[0]), until[1]))
            for token, bias, after, until in request.nudges
            if number(token) != _ABSENT
        )
        return dataclasses.replace(request, extra=extra, nudges=nudges)
