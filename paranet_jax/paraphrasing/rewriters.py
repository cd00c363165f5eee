"""The rewriter: a model with an adapter, as a translator from a language to its own light and deep paraphrases."""

from collections.abc import Iterable
from functools import cached_property

from paranet_jax.checkpoints.adapters import Adapter, read_adapter
from paranet_jax.config import Config, Rewriter
from paranet_jax.errors import ParaNetError
from paranet_jax.pivoting.routes import MAX_SOURCE_TOKENS, Routes
from paranet_jax.presets import rewriter_folder
from paranet_jax.text.languages import short_code
from paranet_jax.text.rewrites import RewriteReader
from paranet_jax.text.spans import Keep
from paranet_jax.tokenization.prompts import REWRITING_PROMPTS, rewriting_prompt
from paranet_jax.translation.engine import Engine
from paranet_jax.translation.ensemble import Ensemble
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


class Rewriters:
    """One `Translator` for each depth. They share their weights with the inbound model, if that is their base."""

    def __init__(self, routes: Routes, adapter: Adapter) -> None:
        self.routes, self._adapter, settings = routes, adapter, routes.config.rewriter
        self.base = routes.models.open(settings.model)
        if settings.adapter or settings.model != Rewriter.model:
            self.base.check_adapter(adapter)
        vocabularies = {(engine.vocab, engine.tokenizer.identity) for engine in (self.base, *routes.inbound)}
        if settings.pivots_mix and len(vocabularies) > 1:
            raise ParaNetError(
                "The rewriter and the inbound models write different vocabularies; leave out rewriter.pivots_mix"
            )

    def reader(self, keep: Iterable[Keep] = (), avoid: Iterable[str] = (), reorder: bool = False) -> RewriteReader:
        return RewriteReader(self.base.tokenizer, self.routes.config.language, MAX_SOURCE_TOKENS, keep, avoid, reorder)

    @cached_property
    def engine(self) -> Engine:
        """Made on first use, since scoring and aligning do without it."""
        return self.base.with_adapter(self._adapter)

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
