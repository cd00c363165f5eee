"""The translators of a `ParaNet`: out to each pivot language, and back."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import astuple
from functools import cache

import jax

from paranet_jax.checkpoints.files import ModelFiles, UnknownModel
from paranet_jax.checkpoints.loading import check_direction
from paranet_jax.config import Config, Direction
from paranet_jax.errors import ParaNetError
from paranet_jax.pivoting.legs import Leg, by_vocabulary
from paranet_jax.pivoting.mixing import Opinion
from paranet_jax.pivoting.pivots import Pivot, weigh
from paranet_jax.store import Codec, Store
from paranet_jax.translation import pool, scoring
from paranet_jax.translation.buckets import MAX_TOKENS
from paranet_jax.translation.engine import Engine, length_cap
from paranet_jax.translation.narrowing import Searcher, check_shortlist, load_shortlists
from paranet_jax.translation.results import Translation
from paranet_jax.translation.translator import Translator

MAX_SOURCE_TOKENS = 256
"""Pivots are longer than their source, and must fit the inbound model."""
_PROMPT_ROOM = 32
"""A pivot leaves so many of the most tokens to the inbound prompt."""
_TRANSLATIONS = Codec[list[Translation]](
    lambda found: json.dumps(list(map(astuple, found))).encode(),
    lambda stored: [Translation(*one) for one in json.loads(stored)],
)


class Routes:
    """Languages that name the same model share its weights and its batches."""

    def __init__(self, config: Config, open_model: Callable[[str], Engine]) -> None:
        self._engine_of, ways = cache(open_model), _ways(config)
        engines = {key: self._engine_of(direction.model) for key, direction in ways.items()}
        shortlists = load_shortlists(config.shortlist, engines, [key for key in ways if key[1] == config.language])
        legs = {key: Leg(own, own.prompt(ways[key].prompt, *key), shortlists.get(key)) for key, own in engines.items()}

        self.config, self.store = config, Store(config.cache)
        self.out = {code: legs[config.language, code] for code in config.routes()}
        self.back = {code: legs[code, config.language] for code in config.routes()}
        self._searchers = {
            (engine, shortlist): Searcher([engine], [shortlist]) for engine, _, shortlist in self.out.values()
        }
        self.outbound = list(dict.fromkeys(own.engine for own in self.out.values()))
        self.inbound = list(dict.fromkeys(own.engine for own in self.back.values()))
        self.inbound_hardware = min((own.hardware for own in self.inbound), key=lambda own: own.batch_tokens)
        self.pivot_count = config.pivots * len(self.out)
        self.choruses = by_vocabulary(self.back)
        self.tokenizers = {code: own.tokenizer for own in self.choruses for code in own.legs}
        """By pivot language. Models that share a vocabulary have the same object."""

        readers = (own for own in self.inbound if own.prompts.reads(config.language))
        self.encoder = next(readers, self.outbound[0])
        """The model whose encoder compares texts. A Marian inbound model cannot read the language that it writes."""
        first = next(iter(self.back.values()))
        asked = first.engine.prompts.general or config.fluency_prompt != Config.fluency_prompt
        self.language_model = Leg(first.engine, config.fluency_prompt) if asked else first
        """Given a prompt that says nothing of a text, the inbound decoder serves as one."""

    @classmethod
    def load(cls, config: Config, devices: Sequence[jax.Device] | None) -> "Routes":
        check_shortlist(config.shortlist)
        # Mistyped folders fail before anything is downloaded, and missing pairs before any weights are.
        for fetch in (False, True):
            for (source, target), direction in _ways(config).items():
                _check(direction, source, target, fetch)
        return cls(config, lambda model: Engine.load(model, config.dtype, config.batch_tokens, devices))

    def with_config(self, config: Config) -> "Routes":
        """Other languages or settings, on the models that are already loaded."""
        return Routes(config, self._engine_of)

    def find_pivots(self, texts: Sequence[str], keep_cut: bool = False) -> dict[str, list[Pivot]]:
        """Translations that were cut short are dropped. With `keep_cut` they serve where no other is left."""
        found = self.store.fetch(
            [(text, code) for text in texts for code in self.out],
            lambda key: ("pivots", self._search_identity(key[1]), self.config.pivots, key[0]),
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

    def _search_identity(self, language: str) -> tuple[str, ...]:
        leg = self.out[language]
        return (*leg.identity, leg.shortlist.fingerprint) if leg.shortlist else leg.identity

    def _translate(self, wanted: Sequence[tuple[str, str]]) -> dict[tuple[str, str], list[Translation]]:
        """The K-best list for each (text, language)."""
        found: dict[tuple[str, str], list[Translation]] = {key: [] for key in wanted}
        for (engine, shortlist), searcher in self._searchers.items():
            requests, most = {}, min(engine.max_tokens, MAX_TOKENS - _PROMPT_ROOM)
            for text, code in wanted:
                leg = self.out[code]
                if (
                    leg.engine is engine
                    and leg.shortlist is shortlist
                    and len(own := leg.encode(text)) <= engine.max_tokens
                ):
                    requests[text, code] = pool.Request.plain(own, min(length_cap(own), most), 0, leg.allowed(own))
            for key, hypotheses in searcher.search(engine.rules(self.config.pivots), requests):
                found[key] = [engine.read(hypothesis) for hypothesis in hypotheses]
        return found

    def _fits(self, language: str, pivot: str) -> bool:
        return len(self.back[language].encode(pivot)) <= self.back[language].engine.max_tokens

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

    def opinions(
        self, pivots: Mapping[str, Sequence[Pivot]], pairs: Sequence[tuple[str, str]]
    ) -> Iterator[list[Opinion]]:
        """For each (source, target): what each of the source's pivots makes of the target."""
        encode, read = cache(lambda tokenizer, text: tokenizer.encode(text)), cache(Leg.encode)
        steps: dict[Engine, set[scoring.Pair]] = defaultdict(set)

        def step(pivot: Pivot, target: str) -> scoring.Pair:
            return read(self.back[pivot.language], pivot.text), encode(self.tokenizers[pivot.language], target)

        for source, target in pairs:
            if not pivots[source]:
                raise ParaNetError(f"No translation of {source!r:.60} fits the inbound model; split it into sentences")
            for pivot in pivots[source]:
                steps[self.back[pivot.language].engine].add(step(pivot, target))
        rows = {own: scoring.token_log_probs(own.model, own.hardware, own.tokenizer.start, steps[own]) for own in steps}
        for source, target in pairs:
            yield [
                Opinion(
                    self.tokenizers[one.language], rows[self.back[one.language].engine][step(one, target)], one.weight
                )
                for one in pivots[source]
            ]


def _ways(config: Config) -> dict[tuple[str, str], Direction]:
    """By source and target language."""
    ways = {}
    for code, route in config.routes().items():
        ways[config.language, code], ways[code, config.language] = route.outbound, route.inbound
    return ways


def _check(direction: Direction, source: str, target: str, fetch: bool) -> None:
    try:
        ModelFiles(direction.model)
        if fetch:
            check_direction(direction.model, direction.prompt, source, target)
    except UnknownModel as error:
        raise ParaNetError(f"No model for {source} to {target}. {error}") from error
