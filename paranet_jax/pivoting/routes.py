"""The translators of a `ParaNet`: out to each pivot language, and back."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import astuple
from functools import cache
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from paranet_jax.checkpoints.files import ModelFiles
from paranet_jax.checkpoints.loading import check_direction
from paranet_jax.config import Config, Direction
from paranet_jax.errors import ParaNetError
from paranet_jax.pivoting.pivots import Pivot, weigh
from paranet_jax.search.loop import Rules
from paranet_jax.store import Codec, Store
from paranet_jax.translation import pool, scoring
from paranet_jax.translation.buckets import MAX_TOKENS, Tokens
from paranet_jax.translation.engine import Engine, length_cap
from paranet_jax.translation.results import Translation
from paranet_jax.translation.translator import Translator

MAX_SOURCE_TOKENS = 256
"""Pivots are longer than their source, and must fit the inbound model."""
_MAX_PIVOT_TOKENS = MAX_TOKENS - 32
"""Leaves room for the inbound prompt."""
_TRANSLATIONS = Codec[list[Translation]](
    lambda found: json.dumps(list(map(astuple, found))).encode(),
    lambda stored: [Translation(*one) for one in json.loads(stored)],
)


class Leg(NamedTuple):
    engine: Engine
    prompt: str

    def encode(self, text: str) -> Tokens:
        return self.engine.tokenizer.encode(self.prompt + text)

    @property
    def identity(self) -> tuple[str, ...]:
        """All that its results depend on, for the keys of the cache."""
        return self.engine.fingerprint, self.engine.dtype, self.prompt


class Routes:
    """Languages that name the same model share its weights and its batches."""

    def __init__(self, config: Config, open_model: Callable[[str], Engine]) -> None:
        self._engine_of = cache(open_model)

        def leg(direction: Direction, source: str, target: str) -> Leg:
            engine = self._engine_of(direction.model)
            return Leg(engine, engine.prompt(direction.prompt, source, target))

        self.config, self.store = config, Store(config.cache)
        self.out = {code: leg(route.outbound, config.language, code) for code, route in config.routes().items()}
        self.back = {code: leg(route.inbound, code, config.language) for code, route in config.routes().items()}
        self.outbound = list(dict.fromkeys(own.engine for own in self.out.values()))
        self.inbound = list(dict.fromkeys(own.engine for own in self.back.values()))
        self.inbound_hardware = min((own.hardware for own in self.inbound), key=lambda own: own.batch_tokens)
        self.pivot_count = config.pivots * len(self.out)

        first, *others = self.inbound
        for other in others:
            if (other.vocab, other.tokenizer.vocabulary()) != (first.vocab, first.tokenizer.vocabulary()):
                raise ParaNetError(
                    f"{first.name} and {other.name} have different vocabularies, so they cannot be mixed; "
                    "choose inbound models that share a tokenizer"
                )

    @classmethod
    def load(cls, config: Config, devices: Sequence[jax.Device] | None) -> "Routes":
        # Mistyped languages and folders fail before any download.
        for code, route in config.routes().items():
            ModelFiles(route.outbound.model), ModelFiles(route.inbound.model)
            check_direction(route.outbound.model, route.outbound.prompt, config.language, code)
            check_direction(route.inbound.model, route.inbound.prompt, code, config.language)
        return cls(config, lambda model: Engine.load(model, config.dtype, config.batch_tokens, devices))

    def with_config(self, config: Config) -> "Routes":
        """Other languages or settings, on the models that are already loaded."""
        return Routes(config, self._engine_of)

    def find_pivots(self, texts: Sequence[str], keep_cut: bool = False) -> dict[str, list[Pivot]]:
        """Translations that were cut short are dropped. With `keep_cut` they serve where no other is left."""
        found = self.store.fetch(
            [(text, code) for text in texts for code in self.out],
            lambda key: ("pivots", self.out[key[1]].identity, self.config.pivots, key[0]),
            self._translate,
            _TRANSLATIONS,
        )

        def usable(text: str, cut: bool) -> list[Pivot]:
            fitting = {
                code: [one for one in found[text, code] if one.truncated == cut and self._fits(code, one.text)]
                for code in self.out
            }
            return weigh(fitting, self.config.pivot_mass)

        return {text: usable(text, False) or (usable(text, True) if keep_cut else []) for text in texts}

    def _translate(self, wanted: Sequence[tuple[str, str]]) -> dict[tuple[str, str], list[Translation]]:
        """The K-best list for each (text, language)."""
        found: dict[tuple[str, str], list[Translation]] = {key: [] for key in wanted}
        for engine in self.outbound:
            requests = {
                (text, code): pool.Request.plain(tokens, min(length_cap(tokens), _MAX_PIVOT_TOKENS))
                for text, code in wanted
                if self.out[code].engine is engine and len(tokens := self.out[code].encode(text)) <= MAX_TOKENS
            }
            rules = engine.rules(self.config.pivots)
            for key, hypotheses in pool.search([engine.model], engine.hardware, rules, requests):
                found[key] = [engine.read(hypothesis) for hypothesis in hypotheses]
        return found

    def _fits(self, language: str, pivot: str) -> bool:
        return len(self.back[language].encode(pivot)) <= MAX_TOKENS

    def inbound_sources(self, pivots: Sequence[Pivot]) -> pool.Sources:
        """The pivots as each inbound model reads them. Those that it cannot tell apart merge."""
        weights: dict[Engine, dict[Tokens, float]] = {engine: defaultdict(float) for engine in self.inbound}
        for pivot in pivots:
            leg = self.back[pivot.language]
            weights[leg.engine][leg.encode(pivot.text)] += pivot.weight
        return tuple(tuple(own.items()) for own in weights.values())

    def search_back(
        self, rules: Rules, requests: Mapping[pool.Key, pool.Request]
    ) -> Iterator[tuple[pool.Key, list[pool.Hypothesis]]]:
        return pool.search([own.model for own in self.inbound], self.inbound_hardware, rules, requests)

    def round_trip(self, texts: Sequence[str], language: str) -> list[str]:
        """The baseline: the best translation of the best translation. Empty where a text is too long."""
        own = self.config.language
        for leg, codes in ((self.out[language], (own, language)), (self.back[language], (language, own))):
            results = Translator(leg.engine, *codes, leg.prompt).translate(texts)
            texts = [found[0].text if found else "" for found in results]
        return list(texts)

    def outbound_log_probs(self, pairs: Collection[tuple[str, Pivot]]) -> dict[tuple[str, Pivot], scoring.Row]:
        """For each (text, pivot): the log-probability of each of the pivot's tokens, as a translation of the text."""
        rows: dict[tuple[str, Pivot], scoring.Row] = {}
        for engine in self.outbound:
            encoded = {
                (text, pivot): (leg.encode(text), engine.tokenizer.encode(pivot.text))
                for text, pivot in pairs
                if (leg := self.out[pivot.language]).engine is engine
            }
            table = scoring.token_log_probs(engine.model, engine.hardware, engine.tokenizer.start, encoded.values())
            rows |= {pair: table[tokens] for pair, tokens in encoded.items()}
        return rows

    def token_tables(
        self, pivots: Mapping[str, Sequence[Pivot]], pairs: Sequence[tuple[str, Tokens]]
    ) -> Iterator[tuple[Float[np.ndarray, "pivot token"], Float[np.ndarray, "pivot"]]]:
        """For each (source text, target): its tokens' log-probabilities under each pivot, and the weights."""
        sources = {text: self.inbound_sources(own) for text, own in pivots.items()}
        rows = [
            scoring.token_log_probs(
                engine.model,
                engine.hardware,
                engine.tokenizer.start,
                ((pivot, target) for text, target in pairs for pivot, _ in sources[text][number]),
            )
            for number, engine in enumerate(self.inbound)
        ]
        for text, target in pairs:
            if not pivots[text]:
                raise ParaNetError(f"No translation of {text!r:.60} fits the inbound model; split it into sentences")
            mixed = [(rows[i][pivot, target], weight) for i, own in enumerate(sources[text]) for pivot, weight in own]
            table, weights = map(np.array, zip(*mixed, strict=True))
            yield table, weights
