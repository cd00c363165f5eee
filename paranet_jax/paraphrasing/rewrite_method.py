"""Paraphrasing by rewriting: the source is its own pivot, and the rewriter proposes whole sentences, light and deep."""

import copy
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice, zip_longest
from typing import Any, NamedTuple, Self

from paranet_jax.config import DIVERSITY, MIN_SCORE, Candidates, Sampling
from paranet_jax.paraphrasing.calibration import probabilities
from paranet_jax.paraphrasing.candidates import back_translations, bans, span_biases
from paranet_jax.paraphrasing.pipeline import Proposal, Wanted
from paranet_jax.paraphrasing.rating import Rater, promise, rewrite_pair, signals_of
from paranet_jax.paraphrasing.results import Choice
from paranet_jax.paraphrasing.rewriters import Asked, Rewriters
from paranet_jax.paraphrasing.selection import RatedRewrite, choose_rewrites
from paranet_jax.paraphrasing.waiting import Waiting
from paranet_jax.pivoting.pivots import Pivot
from paranet_jax.runtime.devices import spare_cores
from paranet_jax.search.branching import Branching, paths
from paranet_jax.search.logit_bias import LogitBias
from paranet_jax.search.sampling import Sampler
from paranet_jax.text.passages import PassageReader
from paranet_jax.text.sentences import Sentence
from paranet_jax.tokenization.tokenizers import Tokens
from paranet_jax.translation.engine import line_seed
from paranet_jax.translation.ensemble import paraphrase_length

_ROWS_PER_SENTENCE = 32
_PIVOT_SEARCHES = Candidates(lone_pivots=1, samples=0)
_POOL_SAMPLING = Sampling(temperature=0.7)
_COPY_BONUS = 1.2
_MARGIN = 2.5
_WIDEST = 32
_PATHS, _LIKELIEST = 8, 3
"""For each paraphrase that is wanted, how many outputs a search gives, and how many of them compete to be first."""
_USUAL_N = 3
"""A smaller `n` gets the same effort, so that its first paraphrase is as good."""
_DIVERSITY_EFFORT = 3
"""A high diversity needs more candidates to choose from, as a larger `n` does."""
_SURE = 0.8
"""A sentence gets more candidates until a paraphrase has this score."""
_LEAST_MEANING = 0.5
"""A change of meaning does more harm than a slip of grammar. This limit falls with `min_score`, below its default."""

_chosen = lru_cache(8192)(choose_rewrites)
"""Checking chooses too, to see whether a sentence has enough."""


class Search(NamedTuple):
    depth: str
    pivots: Sequence[Pivot]
    """The text to rewrite, then any others."""
    copy_bonus: float = 0.0
    without: tuple[str, ...] = ()
    """Words that it may not write."""


class RewriteMethod:
    """Its candidates are as the models wrote them, with stand-ins.

    Without pivots, it asks `rewriters` only to `search` and for `logits`, so the rest can run in another process.
    """

    def __init__(self, rewriters: Rewriters, reader: PassageReader, wanted: Wanted) -> None:
        self._rewriters, self._config, self._wanted = rewriters, rewriters.routes.config, wanted
        self.reader, self._calibration = (
            rewriters.reader(reader.keep, reader.avoid, wanted.reorder),
            Rater(rewriters).calibration,
        )
        engine = rewriters.engine
        self.window, self.streams = engine.hardware.window(_ROWS_PER_SENTENCE), engine.hardware.streams
        self.workers = 0 if self._config.rewriter.uses_pivots else spare_cores(engine.hardware.mesh)
        self._effort = max(wanted.n, _USUAL_N, round(_USUAL_N + _DIVERSITY_EFFORT * (wanted.diversity - DIVERSITY)))
        rewriters.load()
        self._tokenizer, self._max_tokens = engine.tokenizer, rewriters.ensemble.max_tokens
        self._prompts = {depth: translator.prompt for depth, translator in rewriters.by_depth.items()}
        self._rules = engine.rules(1, allow_unknown=False)

    @property
    def models(self) -> Rewriters:
        return self._rewriters

    def with_models(self, models: Any) -> Self:
        """For a worker, which is one stream."""
        other = copy.copy(self)
        other._rewriters, other.streams, other.workers = models, 1, 0
        return other

    def propose(self, sentences: Sequence[Sentence]) -> dict[Sentence, Proposal[str]]:
        settings, shown = self._config.rewriter, [sentence.shown for sentence in sentences]
        found = self._rewriters.routes.find_pivots(shown) if settings.uses_pivots else {}
        foreign = {sentence: found.get(sentence.shown, []) for sentence in sentences}
        used = {sentence: self._used(sentence, foreign[sentence]) for sentence in sentences}
        searches = {key: [Search(depth, used[key]) for depth in self._prompts] for key in sentences}
        rewrites = self._search(searches, settings.samples)
        if settings.pivots_propose:
            routes = self._rewriters.routes
            texts = back_translations(routes, _PIVOT_SEARCHES, foreign, 0, self.reader.avoid, self._wanted.sampling)
            rewrites = {sentence: in_turns([rewrites[sentence], sorted(texts[sentence])]) for sentence in sentences}
        return {sentence: Proposal(used[sentence], rewrites[sentence]) for sentence in sentences}

    def check(self, proposals: Mapping[Sentence, Proposal[str]]) -> dict[Sentence, list[RatedRewrite]]:
        """A rewrite is rejected if it breaks a guarantee, rewords nothing, or is too likely to be unsound.

        The likeliest are rated first. Only a sentence that is left with too little goes on to the next, costlier kind.
        """
        settings, passed = self._config.rewriter, {sentence: list[RatedRewrite]() for sentence in proposals}
        waiting = {sentence: Waiting(self.reader, sentence) for sentence in proposals}
        short = {sentence: list[Choice]() for sentence in proposals}

        def rate(count: int) -> None:
            sure = {key: [choice.text for choice in chosen if choice.score >= _SURE] for key, chosen in short.items()}
            for sentence, rated in self._rated({key: waiting[key].take(count, sure[key]) for key in short}):
                if not rated:
                    continue
                passed[sentence] += rated
                short[sentence] = self.choose(sentence, passed[sentence])
                if self._suffices(short[sentence]):
                    del short[sentence]

        for sentence, proposal in proposals.items():
            waiting[sentence].add(proposal.candidates)
        rate(2 * (self._effort + settings.samples + settings.pivots_propose) - 1)
        for sentence in short:
            waiting[sentence].add_single_edits(proposals[sentence].candidates)
        rate(self._effort)
        again = {
            sentence: self._again(proposals[sentence].pivots, [waiting[sentence].shown(best.text) for best in chosen])
            for sentence, chosen in short.items()
            if not (settings.quick and chosen)
        }
        for sentence, rewrites in self._search(again, 0).items():
            waiting[sentence].add(rewrites)
        rate(self._effort)
        if not settings.quick:
            rate(2 * (self._effort - 2))
        return passed

    def choose(self, sentence: Sentence, checked: Sequence[RatedRewrite]) -> list[Choice]:
        return list(_chosen(sentence.text, tuple(checked), self._wanted.n, self._wanted.diversity))

    def passed(self, allowed: Mapping[Sentence, Mapping[str, str]]) -> dict[Sentence, list[RatedRewrite]]:
        return dict(self._rated(allowed))

    def _rated(self, allowed: Mapping[Sentence, Mapping[str, str]]) -> Iterator[tuple[Sentence, list[RatedRewrite]]]:
        """A sentence at a time, while what is known of its words is still at hand."""
        pairs = [rewrite_pair(sentence, *rewrite) for sentence in allowed for rewrite in allowed[sentence].items()]
        signals, least = signals_of(self._rewriters, self.reader.language, pairs), self._wanted.min_score
        least_meaning = _LEAST_MEANING * min(1, least / MIN_SCORE)
        for sentence, texts in allowed.items():
            rated = [RatedRewrite(text, **probabilities(self._calibration, next(signals))) for text in texts]
            yield sentence, [found for found in rated if found.sound >= least and found.meaning >= least_meaning]

    def _suffices(self, chosen: Sequence[Choice]) -> bool:
        return len(chosen) >= self._wanted.n and any(choice.score >= _SURE for choice in chosen)

    def _again(self, pivots: Sequence[Pivot], chosen: Sequence[str]) -> list[Search]:
        """Build on the best so far. If there is none, stay close, since a free rewrite often loses a part."""
        further = [Search("deep", [replace(pivots[0], text=text, weight=1)]) for text in chosen[: self._effort - 2]]
        return further or [Search(depth, pivots, _COPY_BONUS) for depth in self._prompts]

    def _search(self, searches: Mapping[Sentence, Sequence[Search]], samples: int) -> dict[Sentence, list[str]]:
        """Each search's first output, then each one's second, and so on. With `sampling`, all are samples."""
        config, tokenizer, sampling = self._config, self._tokenizer, self._wanted.sampling
        # The rule that does nothing lets a sentence with no others use the same compiled code.
        shared, drawing = (*bans(self.reader.avoid, tokenizer), LogitBias(0, 0.0)), sampling or _POOL_SAMPLING
        owners, asked = list[Sentence](), list[Asked]()
        for sentence, planned in searches.items():
            bonuses = {search.copy_bonus for search in planned}
            biases = {bonus: (*span_biases(sentence, tokenizer, bonus), *shared) for bonus in bonuses}
            for depth, (source, *others), bonus, without in planned:
                text, mixed = self._prompts[depth] + source.text, [pivot for pivot in others if pivot.weight]
                longest = paraphrase_length(tokenizer, source.text, self._max_tokens)
                steering = (*biases[bonus], *bans(without, tokenizer))
                asked.append(
                    Asked(
                        tokenizer.source.encode(text), source.weight, mixed, longest, line_seed(text, drawing), steering
                    )
                )
                owners.append(sentence)

        ranked: list[list[list[str]]] = [[] for _ in asked]
        if not sampling:
            width = max(config.beam - 1, min(self._effort, _WIDEST))
            branching = Branching(width, _MARGIN + math.log(self._effort / _USUAL_N), results=4 * width + 4)
            found = self._rewriters.search(replace(self._rules, strategy=branching), asked)
            for lists, sentence, branches in zip(ranked, owners, found, strict=True):
                lists.append(self._ranked(sentence, islice(paths(branches, tokenizer.end), _PATHS * self._effort)))
        if count := max(samples, config.beam, self._wanted.n) if sampling else samples:
            found = self._rewriters.search(
                replace(self._rules, strategy=Sampler(count, drawing.temperature, drawing.top_p)), asked
            )
            for lists, sentence, drawn in zip(ranked, owners, found, strict=True):
                lists.append(self._ranked(sentence, drawn))
        by_sentence = {sentence: list[list[str]]() for sentence in searches}
        for sentence, lists in zip(owners, ranked, strict=True):
            by_sentence[sentence] += lists
        return {sentence: in_turns(lists) for sentence, lists in by_sentence.items()}

    def _ranked(self, sentence: Sentence, hypotheses: Iterable[tuple[Tokens, float]]) -> list[str]:
        """Those that ended within the maximum length. The likeliest come first, in the order of their promise."""
        whole = [(tokens, log_prob) for tokens, log_prob in hypotheses if tokens[-1] == self._tokenizer.end]
        outputs = [(self._tokenizer.decode(tokens), log_prob) for tokens, log_prob in whole]
        outputs.sort(key=lambda output: -output[1])
        likeliest = sorted(outputs[: _LIKELIEST * self._effort], key=lambda output: -promise(sentence.shown, *output))
        return [text for text, _ in (*likeliest, *outputs[len(likeliest) :])]

    def _used(self, sentence: Sentence, foreign: Sequence[Pivot]) -> list[Pivot]:
        """The source, then the foreign pivots, by their weights in the mixture. Those outside it weigh nothing."""
        share = self._config.rewriter.pivots_mix if foreign else 0.0
        source = Pivot(self._config.language, sentence.shown, 1 - share)
        return [source, *(replace(pivot, weight=pivot.weight * share) for pivot in foreign)]


def in_turns(lists: Sequence[Sequence[str]]) -> list[str]:
    return [text for turn in zip_longest(*lists) for text in turn if text is not None]
