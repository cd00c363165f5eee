"""Paraphrasing by rewriting: the source is its own pivot, and the rewriter proposes whole sentences, light and deep."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from paranet_jax.config import MAX_BEAM, MIN_SCORE, Candidates, Sampling
from paranet_jax.paraphrasing.candidates import back_translations, bans, span_biases
from paranet_jax.paraphrasing.pipeline import Proposal, Wanted
from paranet_jax.paraphrasing.rating import Rater, rewrite_pair
from paranet_jax.paraphrasing.results import Choice
from paranet_jax.paraphrasing.rewriters import Rewriters
from paranet_jax.paraphrasing.selection import RatedRewrite, choose_rewrites
from paranet_jax.pivoting.pivots import Pivot
from paranet_jax.runtime.batching import Request
from paranet_jax.text.passages import PassageReader
from paranet_jax.text.rewrites import essential_words, keeps_names
from paranet_jax.text.sentences import Sentence
from paranet_jax.translation.engine import line_seed

_ROWS_PER_SENTENCE = 32
_PIVOT_SEARCHES = Candidates(lone_pivots=1, samples=0)
_POOL_SAMPLING = Sampling(temperature=0.7)
_COPY_BONUS = 1.2
_SURE = 0.8
"""A sentence is searched again unless a paraphrase has this score."""
_LEAST_MEANING = 0.5
"""A change of meaning does more harm than a slip of grammar. This limit falls with `min_score`, below its default."""


class _Search(NamedTuple):
    """One is made at each depth."""

    pivots: Sequence[Pivot]
    """The text to rewrite, then any others."""
    copy_bonus: float = 0.0


class RewriteMethod:
    """Its candidates are as the models wrote them, with stand-ins."""

    def __init__(self, rewriters: Rewriters, reader: PassageReader, wanted: Wanted) -> None:
        self._rewriters, self._routes, self._wanted = rewriters, rewriters.routes, wanted
        self.reader, self._rater = rewriters.reader(reader.keep, reader.avoid, wanted.reorder), Rater(rewriters)
        self.window = rewriters.base.hardware.window(_ROWS_PER_SENTENCE)

    def propose(self, sentences: Sequence[Sentence]) -> dict[Sentence, Proposal[str]]:
        routes, settings = self._routes, self._routes.config.rewriter
        found = routes.find_pivots([sentence.shown for sentence in sentences]) if settings.uses_pivots else {}
        foreign = {sentence: found.get(sentence.shown, []) for sentence in sentences}
        used = {sentence: self._used(sentence, foreign[sentence]) for sentence in sentences}
        rewrites = self._search({sentence: [_Search(used[sentence])] for sentence in sentences}, settings.samples)
        if settings.pivots_propose:
            texts = back_translations(routes, _PIVOT_SEARCHES, foreign, 0, self.reader.avoid, self._wanted.sampling)
            rewrites = {sentence: [*rewrites[sentence], *texts[sentence]] for sentence in sentences}
        return {sentence: Proposal(used[sentence], rewrites[sentence]) for sentence in sentences}

    def check(self, proposals: Mapping[Sentence, Proposal[str]]) -> dict[Sentence, list[RatedRewrite]]:
        """A rewrite is rejected if it breaks a guarantee, rewords nothing, or is too likely to be unsound.

        A sentence that is left with too little is searched once more.
        """
        allowed = {sentence: self.allowed(sentence, proposal.candidates) for sentence, proposal in proposals.items()}
        passed, again = self.passed(allowed), {}
        for sentence, proposal in proposals.items():
            if not self._suffices(chosen := self.choose(sentence, passed[sentence])):
                # A free rewrite often loses a part, so one search stays close. The other builds on the best so far.
                best = [
                    replace(proposal.pivots[0], text=allowed[sentence][first.text], weight=1) for first in chosen[:1]
                ]
                again[sentence] = [_Search(proposal.pivots, _COPY_BONUS), *(_Search([pivot]) for pivot in best)]
        more = {key: self.allowed(key, texts, list(allowed[key])) for key, texts in self._search(again, 0).items()}
        for sentence, rated in self.passed(more).items():
            passed[sentence] += rated
        return passed

    def choose(self, sentence: Sentence, checked: Sequence[RatedRewrite]) -> list[Choice]:
        return choose_rewrites(sentence.text, checked, self._wanted.n, self._wanted.diversity)

    def allowed(self, sentence: Sentence, rewrites: Sequence[str], known: Sequence[str] = ()) -> dict[str, str]:
        """Those that keep the guarantees and have a new wording, by their text as the user would get it."""
        reader, allowed, seen = self.reader, {}, set(map(essential_words, [sentence.text, *known]))
        protected = reader.protected(sentence.text)
        # Sorted, because searches end in any order.
        for rewrite in sorted(set(rewrites)):
            text = reader.restored(sentence, rewrite)
            if not text or not keeps_names(sentence, rewrite) or (words := essential_words(text)) in seen:
                continue
            if reader.protected(text) == protected and not reader.avoided(text):
                seen.add(words)
                allowed[text] = rewrite
        return allowed

    def passed(self, allowed: Mapping[Sentence, Mapping[str, str]]) -> dict[Sentence, list[RatedRewrite]]:
        rewrites = [(sentence, text, shown) for sentence in allowed for text, shown in allowed[sentence].items()]
        rated = self._rater.rate([text for _, text, _ in rewrites], [rewrite_pair(*rewrite) for rewrite in rewrites])
        least, passed = self._wanted.min_score, {sentence: list[RatedRewrite]() for sentence in allowed}
        least_meaning = _LEAST_MEANING * min(1, least / MIN_SCORE)
        for (sentence, _, _), rewrite in zip(rewrites, rated, strict=True):
            if rewrite.sound >= least and rewrite.meaning >= least_meaning:
                passed[sentence].append(rewrite)
        return passed

    def _suffices(self, chosen: Sequence[Choice]) -> bool:
        if self._routes.config.rewriter.quick:
            return bool(chosen)
        return len(chosen) >= self._wanted.n and any(choice.score >= _SURE for choice in chosen)

    def _search(self, searches: Mapping[Sentence, Sequence[_Search]], samples: int) -> dict[Sentence, list[str]]:
        """Those that ended within the maximum length. With `sampling`, all are samples."""
        config, ensemble, sampling = self._routes.config, self._rewriters.ensemble, self._wanted.sampling
        banned, drawing = tuple(bans(self.reader.avoid, ensemble.tokenizer)), sampling or _POOL_SAMPLING
        requests: dict[tuple[Sentence, int], Request] = {}
        for sentence, planned in searches.items():
            for ((source, *others), bonus), rewriter in product(planned, self._rewriters.by_depth.values()):
                biases = (*span_biases(sentence, ensemble.tokenizer, bonus), *banned)
                mixed = self._routes.sources(pivot for pivot in others if pivot.weight)
                sources = [rewriter.weighted_source(source.text, source.weight), *mixed]
                seed = line_seed(rewriter.prompt + source.text, drawing)
                requests[sentence, len(requests)] = ensemble.request(
                    sources, ensemble.paraphrase_length(source.text), seed, biases
                )

        # Neighbours in a beam are much alike, so many outputs need a beam that is wider than their number.
        width = max(config.beam, self._wanted.n, min(2 * (self._wanted.n - 1), MAX_BEAM))
        rewrites = {sentence: list[str]() for sentence in searches}
        ways = [(max(width, samples), drawing)] if sampling else [(width, None), (samples, drawing)]
        for count, how in (way for way in ways if way[0]):
            rules = ensemble.lead.rules(count, config.length_penalty, how, allow_unknown=False)
            for (sentence, _), hypotheses in ensemble.search(rules, requests):
                outputs = map(ensemble.lead.read, hypotheses)
                rewrites[sentence] += [output.text for output in outputs if not output.truncated]
        return rewrites

    def _used(self, sentence: Sentence, foreign: Sequence[Pivot]) -> list[Pivot]:
        """The source, then the foreign pivots, by their weights in the mixture. Those outside it weigh nothing."""
        share = self._routes.config.rewriter.pivots_mix if foreign else 0.0
        source = Pivot(self._routes.config.language, sentence.shown, 1 - share)
        return [source, *(replace(pivot, weight=pivot.weight * share) for pivot in foreign)]
