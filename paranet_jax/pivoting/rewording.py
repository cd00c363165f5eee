"""From sentences to their paraphrases: draw rewrites, cut them into edits, rate each, and combine the best."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from paranet_jax.config import Config
from paranet_jax.job import Sampling
from paranet_jax.pivoting.evidence import Trial, fluency_gains, gather_signals, safety
from paranet_jax.pivoting.pivots import Pivot
from paranet_jax.pivoting.rewrites import draw_rewrites
from paranet_jax.pivoting.routes import MAX_SOURCE_TOKENS, Routes
from paranet_jax.pivoting.selection import Choice, Rated, choose
from paranet_jax.text.edits import Edit, applied, edits_between
from paranet_jax.text.passage import Reader
from paranet_jax.text.sentence import Sentence

_LEAST_FLUENCY = -6.0
"""Most edits that lose more nats than this are bad English."""


@dataclass(frozen=True)
class Rewording:
    config: Config
    routes: Routes
    reader: Reader
    n: int
    diversity: float
    min_score: float
    sampling: Sampling | None

    def choices(self, sentences: Mapping[Sentence, Sequence[Pivot]]) -> dict[Sentence, list[Choice]]:
        edits = self.trials(sentences)
        pivots = {sentence.shown: own for sentence, own in sentences.items()}
        signals = gather_signals(self.routes, pivots, list({one for own in edits.values() for one in own.values()}))
        safe = {trial: score for trial, own in signals.items() if (score := safety(own)) >= self.min_score}
        gains = fluency_gains(self.routes.language_model, list(safe))
        sound = {trial: (safe[trial], gain) for trial, gain in gains.items() if gain > _LEAST_FLUENCY}
        return {
            sentence: self._choose(sentence, {edit: sound[one] for edit, one in own.items() if one in sound})
            for sentence, own in edits.items()
        }

    def trials(self, sentences: Mapping[Sentence, Sequence[Pivot]]) -> dict[Sentence, dict[Edit, Trial]]:
        """The edits of each sentence that break no rule."""
        translated = {sentence: pivots for sentence, pivots in sentences.items() if pivots}
        rewrites = draw_rewrites(self.config, self.routes, translated, self.diversity, self.reader.avoid, self.sampling)
        return {sentence: self._trials(sentence, rewrites.get(sentence, [])) for sentence in sentences}

    def _trials(self, sentence: Sentence, rewrites: Sequence[str]) -> dict[Edit, Trial]:
        trials, tokenizer = {}, self.routes.inbound[0].tokenizer
        for edit in sorted({edit for rewrite in set(rewrites) for edit in edits_between(sentence, rewrite)}):
            text = applied(sentence.text, [edit])
            if self.reader.may_become(sentence.text, text):
                shown = self.reader.sentence(text).shown
                if 1 < len(tokenizer.encode(shown)) <= MAX_SOURCE_TOKENS * 3 // 2:
                    trials[edit] = Trial(sentence.shown, shown, len(edit.changes))
        return trials

    def _choose(self, sentence: Sentence, edits: Mapping[Edit, tuple[float, float]]) -> list[Choice]:
        reader, source = self.reader, sentence.text
        banned = reader.avoided(source)
        rated = [
            Rated(edit, score, fluency, banned - reader.avoided(applied(source, [edit])))
            for edit, (score, fluency) in edits.items()
        ]

        def allowed(text: str) -> bool:
            return reader.may_become(source, text) and not reader.avoided(text)

        return choose(source, rated, self.n, self.diversity, self.min_score, allowed, banned)
