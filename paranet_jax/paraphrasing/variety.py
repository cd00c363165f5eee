"""Many rewrites of a sentence, with as many new words as can be had, for training data to be chosen from."""

from collections.abc import Mapping, Sequence

from paranet_jax.paraphrasing.pipeline import Proposal
from paranet_jax.paraphrasing.results import Choice
from paranet_jax.paraphrasing.rewrite_method import RewriteMethod, Search, in_turns
from paranet_jax.paraphrasing.selection import RatedRewrite
from paranet_jax.paraphrasing.waiting import Waiting
from paranet_jax.text.sentences import Sentence

_COPY_PENALTY = 4.0
_REPLACED_WORDS = 4
_RATED_PER_OUTPUT = 3
_FUNCTION_WORDS = frozenset(
    "the and for you your are was can please this that what with from about have has how when where who will "  # noqa: SIM905
    "would could there some any all not".split()
)


class VariedRewrites(RewriteMethod):
    """Left alone, the rewriter keeps most content words. So further searches must do without one, or without all."""

    def propose(self, sentences: Sequence[Sentence]) -> dict[Sentence, Proposal[str]]:
        usual, depths = super().propose(sentences), self._prompts
        searches = {
            sentence: [
                *(Search("light", pivots, without=(word,)) for word in _content_words(sentence)),
                Search("light", pivots, without=tuple(_content_words(sentence))),
                *(Search(depth, pivots, -_COPY_PENALTY) for depth in depths),
            ]
            for sentence, (pivots, _) in usual.items()
        }
        forced = self._search(searches, 0)
        return {key: Proposal(pivots, in_turns([found, forced[key]])) for key, (pivots, found) in usual.items()}

    def check(self, proposals: Mapping[Sentence, Proposal[str]]) -> dict[Sentence, list[RatedRewrite]]:
        waiting = {sentence: Waiting(self.reader, sentence) for sentence in proposals}
        for sentence, proposal in proposals.items():
            waiting[sentence].add(proposal.candidates)
        count = _RATED_PER_OUTPUT * (self._effort + 2)
        passed = self.passed({sentence: queue.take(count, apart=0) for sentence, queue in waiting.items()})
        # The usual way has more to try for a hard sentence.
        hard = {key: proposals[key] for key, rated in passed.items() if len(rated) < self._wanted.n}
        for sentence, rated in super().check(hard).items():
            passed[sentence] = list({rewrite.text: rewrite for rewrite in (*passed[sentence], *rated)}.values())
        return passed

    def choose(self, sentence: Sentence, checked: Sequence[RatedRewrite]) -> list[Choice]:
        """All of them, the safest first."""
        choices = (Choice(rewrite.text, rewrite.sound, rewrite.meaning, rewrite.grammar) for rewrite in checked)
        return sorted(choices, key=lambda choice: -choice.score)


def _content_words(sentence: Sentence) -> list[str]:
    free = [word.shown for word in sentence.words if not word.locked and "'" not in word.shown]
    kept = {word.shown.lower() for word in sentence.words if word.locked} | _FUNCTION_WORDS
    words = dict.fromkeys(word for word in free if len(word) > 2 and word.lower() not in kept)
    return sorted(words, key=len, reverse=True)[:_REPLACED_WORDS]
