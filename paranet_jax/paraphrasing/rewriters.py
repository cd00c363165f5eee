"""The rewriter: a model with an adapter, as a translator from a language to its own light and deep paraphrases."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import starmap
from typing import Any, NamedTuple

from paranet_jax.checkpoints.adapters import Adapter, read_adapter
from paranet_jax.checkpoints.loading import fetch
from paranet_jax.config import Config
from paranet_jax.errors import ParaNetError
from paranet_jax.pivoting.pivots import Pivot
from paranet_jax.pivoting.routes import MAX_SOURCE_TOKENS, Routes
from paranet_jax.presets import REWRITERS, rewriter_folder
from paranet_jax.runtime.batching import Request
from paranet_jax.search.logit_bias import LogitBias
from paranet_jax.search.loop import Rules
from paranet_jax.similarity.critic import critic_of
from paranet_jax.text.languages import short_code
from paranet_jax.text.rewrites import RewriteReader
from paranet_jax.text.spans import Keep
from paranet_jax.text.words import Pair
from paranet_jax.tokenization.prompts import REWRITING_PROMPTS, rewriting_prompt
from paranet_jax.tokenization.tokenizers import Tokens
from paranet_jax.translation.engine import Engine
from paranet_jax.translation.ensemble import Ensemble, WeightedSource
from paranet_jax.translation.translator import Translator


def read_rewriter(config: Config) -> Adapter:
    """It is read before any model, so that a faulty one fails at once."""
    adapter, language = read_adapter(rewriter_folder(config)), short_code(config.language)
    known = [source for source, target in adapter.prompts if rewriting_prompt(source, target)]
    if known and language not in map(short_code, known):
        raise ParaNetError(
            f"The rewriter knows {known[0]}, not {config.language}; use --method pivot, or give one for that language"
        )
    return adapter


def base_model(config: Config, adapter: Adapter) -> str:
    """An adapter for one preset's base model runs on that, with any preset."""
    wanted, own = config.rewriter.model, adapter.base.partition("@")[0]
    return own if wanted in REWRITERS and own in REWRITERS else wanted


class Asked(NamedTuple):
    """One search: what the rewriter reads, with its weight beside any foreign pivots."""

    tokens: Tokens
    weight: float
    pivots: Sequence[Pivot]
    max_length: int
    seed: int
    biases: tuple[LogitBias, ...]


class Rewriters:
    """One `Translator` for each depth, on a model that has the adapter merged in."""

    def __init__(self, routes: Routes, adapter: Adapter) -> None:
        self.routes, self._adapter, settings = routes, adapter, routes.config.rewriter
        self.base_model = base_model(routes.config, adapter)
        if settings.adapter or self.base_model not in REWRITERS:
            _ = self.engine  # One that does not fit its model fails now.
        else:
            fetch(self.base_model)
            critic_of(routes).fetch()
        if (
            settings.pivots_mix
            and len({(on.vocab, on.tokenizer.identity) for on in (self.engine, *routes.inbound)}) > 1
        ):
            raise ParaNetError(
                "The rewriter and the inbound models write different vocabularies; leave out rewriter.pivots_mix"
            )

    def load(self) -> None:
        """All that paraphrasing needs. Streams would otherwise each open it."""
        _ = self.ensemble, self.by_depth
        critic_of(self.routes).load()
        if self.routes.config.rewriter.uses_pivots:
            self.routes.opened()

    def reader(self, keep: Iterable[Keep] = (), avoid: Iterable[str] = (), reorder: bool = False) -> RewriteReader:
        return RewriteReader(
            self.engine.tokenizer, self.routes.config.language, MAX_SOURCE_TOKENS, keep, avoid, reorder
        )

    @cached_property
    def engine(self) -> Engine:
        """Made on first use, since scoring and aligning do without it."""
        return self.routes.models.load(self.base_model, merged=self._adapter)

    def search(self, rules: Rules, asked: Sequence[Asked]) -> list[list[tuple[Tokens, float]]]:
        """Plain tuples, which pickle several times as fast."""

        def request(tokens: Tokens, weight: float, pivots: Sequence[Pivot], *rest: Any) -> Request:
            return self.ensemble.request(
                [WeightedSource(self.engine, tokens, weight, None), *self.routes.sources(pivots)], *rest
            )

        found = dict(self.ensemble.search(rules, dict(enumerate(starmap(request, asked)))))
        return [[hypothesis[:] for hypothesis in found[number]] for number in range(len(asked))]

    def logits(self, pairs: Sequence[Pair]) -> list[list[float]]:
        """The critic's."""
        found = critic_of(self.routes).logits(pairs, self.routes.cache)
        return [found[pair].tolist() for pair in pairs]

    @cached_property
    def by_depth(self) -> dict[str, Translator]:
        language = self.routes.config.language
        return {
            depth: Translator(self.engine, language, f"{language}-{depth}", prompt)
            for depth, prompt in REWRITING_PROMPTS.items()
        }

    @cached_property
    def ensemble(self) -> Ensemble:
        return Ensemble([self.engine, *(self.routes.inbound if self.routes.config.rewriter.pivots_mix else ())], ())
