"""Paraphrasing by rewriting: the source is its own pivot, and the rewriter proposes whole sentences, light and deep."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from paranet_jax.config import Candidates, Sampling
from paranet_jax.paraphrasing.candidates import back_translations, bans, span_biases
from paranet_jax.paraphrasing.pipeline import Proposal, Wanted
from paranet_jax.paraphrasing.rating import RewritePair, rate, rewrite_signals
from paranet_jax.paraphrasing.results import Choice
from paranet_jax.paraphrasing.rewriters import Rewriters
from paranet_jax.paraphrasing.selection import RatedRewrite, choose_rewrites
from paranet_jax.pivoting.pivots import Pivot
from paranet_jax.pivoting.routes import MAX_SOURCE_TOKENS
from paranet_jax.text.passages import PassageReader
from paranet_jax.text.rewrites import RewriteReader, essential_words, keeps_names
from paranet_jax.text.sentences import Sentence
from paranet_jax.translation.engine import line_seed

_ROWS_PER_SENTENCE = 32
_PIVOT_SEARCHES = Candidates(lone_pivots=1, samples=0)
_POOL_SAMPLING = Sampling(temperature=0.7)
_LONG_SENTENCE = 20
_COPY_BONUS = 1.2
"""Free rewrites of a sentence with that many words often lose a part, so it is also searched close to its wording."""


class Rewrite(NamedTuple):
    shown: str
    """As the models wrote it, with stand-ins."""
    depth: str
    """The prompt under which it is scored."""


class RewriteMethod:
    def __init__(self, rewriters: Rewriters, reader: PassageReader, wanted: Wanted) -> None:
        self._rewriters, self._routes, self._wanted = rewriters, rewriters.routes, wanted
        tokenizer, language = rewriters.base.tokenizer, rewriters.routes.config.language
        self.reader = RewriteReader(tokenizer, language, MAX_SOURCE_TOKENS, reader.keep, reader.avoid, wanted.reorder)
        self.window = rewriters.base.hardware.window(_ROWS_PER_SENTENCE)

    def propose(self, sentences: Sequence[Sentence]) -> dict[Sentence, Proposal[Rewrite]]:
        routes, settings = self._routes, self._routes.config.rewriter
        found = routes.find_pivots([sentence.shown for sentence in sentences]) if settings.uses_pivots else {}
        foreign = {sentence: found.get(sentence.shown, []) for sentence in sentences}
        rewrites = self._search(foreign)
        if settings.pivots_propose:
            wanted = self._wanted
            texts = back_translations(routes, _PIVOT_SEARCHES, foreign, 0, self.reader.avoid, wanted.sampling)
            rewrites = {key: [*rewrites[key], *(Rewrite(text, "deep") for text in texts[key])] for key in sentences}
        return {
            sentence: Proposal(self._used(sentence, foreign[sentence]), rewrites[sentence]) for sentence in sentences
        }

    def check(self, proposals: Mapping[Sentence, Proposal[Rewrite]]) -> dict[Sentence, list[RatedRewrite]]:
        """A rewrite is rejected if it breaks a guarantee, rewords nothing, or is too likely to be unsound."""
        rated = {
            sentence: [rate(text, signals) for text, signals in by_text.items()]
            for sentence, by_text in self.signals(proposals).items()
        }
        return {key: [found for found in rated[key] if found.sound >= self._wanted.min_score] for key in rated}

    def choose(self, sentence: Sentence, checked: Sequence[RatedRewrite]) -> list[Choice]:
        return choose_rewrites(sentence.text, checked, self._wanted.n, self._wanted.diversity)

    def signals(self, proposals: Mapping[Sentence, Proposal[Rewrite]]) -> dict[Sentence, dict[str, dict[str, float]]]:
        """For each rewrite that keeps the guarantees, by its text as the user would get it."""
        kept = {sentence: self._allowed(sentence, proposal.candidates) for sentence, proposal in proposals.items()}
        pairs = [
            RewritePair(key.shown, *rewrite, proposals[key].pivots[1:])
            for key in kept
            for rewrite in kept[key].values()
        ]
        signals = iter(rewrite_signals(self._rewriters, self.reader.language, pairs))
        return {sentence: {text: next(signals) for text in by_text} for sentence, by_text in kept.items()}

    def _allowed(self, sentence: Sentence, rewrites: Sequence[Rewrite]) -> dict[str, Rewrite]:
        reader, allowed, seen = self.reader, {}, {essential_words(sentence.text)}
        protected = reader.protected(sentence.text)
        # Sorted, because searches end in any order.
        for rewrite in sorted(set(rewrites)):
            text = reader.restored(sentence, rewrite.shown)
            if not text or not keeps_names(sentence, rewrite.shown) or (words := essential_words(text)) in seen:
                continue
            if reader.protected(text) == protected and not reader.avoided(text):
                seen.add(words)
                allowed[text] = rewrite
        return allowed

    def _search(self, foreign: Mapping[Sentence, Sequence[Pivot]]) -> dict[Sentence, list[Rewrite]]:
        """Those that ended within the maximum length. With `sampling`, all are samples."""
        config, ensemble, sampling = self._routes.config, self._rewriters.ensemble, self._wanted.sampling
        banned, drawing = tuple(bans(self.reader.avoid, ensemble.tokenizer)), sampling or _POOL_SAMPLING
        requests = {}
        for sentence, pivots in foreign.items():
            source, *others = self._used(sentence, pivots)
            mixed = self._routes.sources(pivot for pivot in others if pivot.weight)
            bonuses = [0, _COPY_BONUS] if len(sentence.words) >= _LONG_SENTENCE and not config.rewriter.quick else [0]
            for (depth, rewriter), bonus in product(self._rewriters.by_depth.items(), bonuses):
                biases = (*span_biases(sentence, ensemble.tokenizer, bonus), *banned)
                sources = [rewriter.weighted_source(source.text, source.weight), *mixed]
                seed = line_seed(rewriter.prompt + source.text, drawing)
                requests[sentence, depth, bonus] = ensemble.request(
                    sources, ensemble.paraphrase_length(source.text), seed, biases
                )

        width, rewrites = max(config.beam, self._wanted.n), {sentence: list[Rewrite]() for sentence in foreign}
        searches = (
            [(max(width, config.rewriter.samples), drawing)]
            if sampling
            else [(width, None), (config.rewriter.samples, drawing)]
        )
        for count, how in (search for search in searches if search[0]):
            rules = ensemble.lead.rules(count, config.length_penalty, how, allow_unknown=False)
            for (sentence, depth, _), hypotheses in ensemble.search(rules, requests):
                outputs = map(ensemble.lead.read, hypotheses)
                rewrites[sentence] += [Rewrite(output.text, depth) for output in outputs if not output.truncated]
        return rewrites

    def _used(self, sentence: Sentence, foreign: Sequence[Pivot]) -> list[Pivot]:
        """The source, then the foreign pivots, by their weights in the mixture. Those outside it weigh nothing."""
        share = self._routes.config.rewriter.pivots_mix if foreign else 0.0
        source = Pivot(self._routes.config.language, sentence.shown, 1 - share)
        return [source, *(replace(pivot, weight=pivot.weight * share) for pivot in foreign)]
