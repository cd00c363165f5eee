"""ParaStat, the phrase-based baseline of Mallinson et al. 2017."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version

import numpy as np
from jaxtyping import Float

from paranet_jax.errors import ParaNetError, require_count
from paranet_jax.job import DIVERSITY, MAX_BEAM, PARASTAT_MEASURES
from paranet_jax.lexicon.mert import Choices, Weights, mean_gain, mert
from paranet_jax.lexicon.pivoting import FEATURES, Candidate, Trips
from paranet_jax.lexicon.system import UNTUNED, System
from paranet_jax.lexicon.tables import Phrase, PhraseTable
from paranet_jax.lexicon.tokens import escaped, tokenise
from paranet_jax.pivoting.pairs.batches import TOO_LONG, broadcast, fitting_texts
from paranet_jax.pivoting.pairs.measures import ALMOST
from paranet_jax.pivoting.paraphraser import Paraphraser, Wanted
from paranet_jax.pivoting.paraphrases import Paraphrase, Paraphrases, assemble
from paranet_jax.pivoting.routes import MAX_SOURCE_TOKENS
from paranet_jax.pivoting.selection import Choice
from paranet_jax.text.bleu import ibleu
from paranet_jax.text.edits import applied, edits_between
from paranet_jax.text.passage import Reader
from paranet_jax.text.sentence import Sentence
from paranet_jax.text.spans import Keep
from paranet_jax.text.wording import has_words, wording
from paranet_jax.text.words import as_read, tidy
from paranet_jax.translation.windows import each_text, in_windows, paired, progress_bar

_WINDOW = 16
_NATS_PER_SELF_BLEU = 20
"""What each unit of `diversity` above the default charges for likeness to the source."""


@dataclass(frozen=True)
class _Words:
    """Any word can pass through a phrase table, but only those in it are common."""

    table: PhraseTable

    def encode(self, text: str) -> list[str]:
        return tokenise(text)

    def count(self, word: str) -> int:
        return 1 if escaped(word) in self.table else 2


class ParaStat(Paraphraser):
    """Paraphrases and scores as `ParaNet` does, but by phrase-based translation. Make one with `ParaStat.load`."""

    _window_texts = 64

    def __init__(self, system: System, trips: Trips) -> None:
        self._system, self._trips = system, trips

    @classmethod
    def load(
        cls,
        folder: str | os.PathLike[str],
        *,
        language: str | None = None,
        languages: str | Iterable[str] | None = None,
        pivots: int = 4,
        beam: int = 20,
    ) -> "ParaStat":
        """Open a folder from `paranet lexicon`, or one that holds such a folder for each pivot language.

        `language` is that of the texts. `pivots` is the number for each of the `languages`, and `beam` that of the
        ways back from each pivot.
        """
        require_count("pivots", pivots, MAX_BEAM)
        require_count("beam", beam, MAX_BEAM)
        system = System.read(folder, language, languages)
        return cls(system, Trips(system.ways, pivots, beam))

    @property
    def languages(self) -> list[str]:
        return list(self._trips.ways)

    def _fits(self, text: str) -> bool:
        return fits(text)

    def _iter_raw(self, texts: Iterable[str], wanted: Wanted, progress: bool) -> Iterator[Paraphrases]:
        return _each(texts, partial(self._raw, n=wanted.n), wanted, progress)

    def _iter_selected(
        self, texts: Iterable[str], reader: Reader, wanted: Wanted, progress: bool
    ) -> Iterator[Paraphrases]:
        weights = self._system.weights.copy()
        weights[FEATURES.index("self_bleu")] -= (
            (wanted.diversity - DIVERSITY) * _NATS_PER_SELF_BLEU * np.abs(weights).sum()
        )
        return _each(
            texts, lambda text: self._selected(reader, text, wanted.n, weights, wanted.min_score), wanted, progress
        )

    def _reader(self, keep: Keep | Iterable[Keep] = (), avoid: str | Iterable[str] = ()) -> Reader:
        return Reader(_Words(self._trips.table), self._system.language, MAX_SOURCE_TOKENS, keep, avoid)

    def _raw(self, text: str, n: int) -> Paraphrases:
        """By Eq. 9 alone, which is also the score."""
        if not (has_words(text) and fits(text)):
            return Paraphrases(text, [f"the line {TOO_LONG}" if has_words(text) else "the line has no words"])
        results = Paraphrases(text, (), (path.shown() for path in self._trips.paths(self._trips.words(text))))
        best = _ranked(self._trips.candidates(text, n), UNTUNED)[:n]
        results += (Paraphrase(one.text, min(1.0, math.exp(one.features[0]))) for one in best)
        return results

    def _selected(self, reader: Reader, text: str, n: int, weights: Weights, min_score: float) -> Paraphrases:
        passage, trips, pivots, choices = reader.read(text), self._trips, {}, {}
        for sentence in (part.sentence for part in passage.parts if part.sentence):
            source, found = trips.words(sentence.shown), dict[str, Choice]()
            for one in _ranked(self._sound(reader, sentence), weights):
                if len(found) < n and wording(one.text) not in found:
                    target = trips.words(reader.sentence(one.text).shown)
                    score = min(ALMOST, self._one_way("cross-likelihood", False, source, target))
                    found |= {wording(one.text): Choice(one.text, score)} if score >= min_score else {}
            pivots[sentence], choices[sentence] = [path.shown() for path in trips.paths(source)], list(found.values())
        return assemble(reader, passage, pivots, choices, n)

    def _sound(self, reader: Reader, sentence: Sentence) -> list[Candidate]:
        """Each back-translation's changes, made to the user's own text. Copies and broken guarantees are dropped."""
        source, sound = sentence.text, []
        for one in self._trips.candidates(sentence.shown):
            text = applied(source, edits_between(sentence, one.text))
            if wording(text) != wording(source) and reader.may_become(source, text) and not reader.avoided(text):
                sound.append(one._replace(text=text))
        return sound

    def tune(
        self, sources: Iterable[str], references: Iterable[Sequence[str]], *, progress: bool = True
    ) -> tuple[float, float]:
        """Fit the weights that rank paraphrases to iBLEU, by MERT. `save_weights` keeps them.

        Each source is one sentence, with a list of reference paraphrases. Gives the mean iBLEU before and after.
        """
        texts, wanted = list(each_text(sources, "sources")), [list(each_text(own, "references")) for own in references]
        if len(texts) != len(wanted) or not all(wanted):
            raise ParaNetError(
                f"There are {len(texts)} sources but {sum(map(bool, wanted))} with references; give each some"
            )
        reader, lists = self._reader(), []
        with progress_bar(len(texts), "line", progress) as bar:
            for text, own in zip(texts, wanted, strict=True):
                if has_words(text) and fits(text) and (found := self._sound(reader, reader.sentence(text))):
                    gains = {output: ibleu(output, text, own) for output in {one.text for one in found}}
                    lists.append(
                        Choices(np.array([one.features for one in found]), np.array([gains[one.text] for one in found]))
                    )
                bar.update()
        if not lists:
            raise ParaNetError(
                "No source has a paraphrase under these lexicons; give sentences of their language and kind"
            )
        before, self._system.weights = self._system.weights, mert(lists, self._system.weights)
        return mean_gain(lists, before), mean_gain(lists, self._system.weights)

    def save_weights(self) -> None:
        """In the folder that it was loaded from, in place of any for this language."""
        self._system.save_weights()

    def score(
        self,
        a: Iterable[str],
        b: Iterable[str],
        *,
        measure: str = PARASTAT_MEASURES[0],
        union: bool = False,
        progress: bool = True,
    ) -> Float[np.ndarray, "pair"]:
        """As `ParaNet.score`. `measure` is "pscore" (Eq. 10), "cross-likelihood" or "sentence-mix" (Eq. 9)."""
        _check_measure(measure)
        pairs, scores = broadcast(a, b, _checked), []
        with progress_bar(len(pairs), "pair", progress) as bar:
            for first, second in ((tidy(one), tidy(other)) for one, other in pairs):
                if first == second or not (first and second):
                    scores.append(float(first == second))
                else:
                    both = [self._trips.words(as_read(text)) for text in (first, second)]
                    scores.append(
                        min(ALMOST, sum(self._one_way(measure, union, *own) for own in (both, both[::-1])) / 2)
                    )
                bar.update()
        return np.array(scores)

    def _one_way(self, measure: str, union: bool, source: Phrase, target: Phrase) -> float:
        trips = self._trips
        paths = trips.united(source, target) if union else trips.paths(source)
        if measure == "cross-likelihood":
            losses = np.subtract(trips.outward(paths, target), trips.outward(paths, source))
            return math.exp(min(0, losses @ [path.weight / len(path.words) for path in paths]))
        there = trips.inward(paths, target) / len(target)
        if measure == "sentence-mix":
            return math.exp(there)
        home = trips.inward(trips.united(target, source) if union else trips.paths(target), target) / len(target)
        return min(1, 2 * math.exp(there - np.logaddexp(there, home)))

    def log_prob(
        self, sources: Iterable[str], targets: Iterable[str], *, mix: str = "sentence", progress: bool = True
    ) -> Float[np.ndarray, "pair"]:
        """log P(target | source) for each pair, by Eq. 9."""
        if mix != "sentence":
            raise ParaNetError(f"ParaStat mixes only whole sentences, so mix cannot be {mix!r}; leave it out")
        left, right = paired(_checked(sources, "sources"), _checked(targets, "targets"))
        trips, scores = self._trips, []
        with progress_bar(len(left), "pair", progress) as bar:
            for source, target in zip(left, right, strict=True):
                scores.append(trips.inward(trips.paths(trips.words(as_read(source))), trips.words(as_read(target))))
                bar.update()
        return np.array(scores)

    def signature(self, *, measure: str = PARASTAT_MEASURES[0], union: bool = False) -> str:
        """The tables and settings behind `score` with these arguments."""
        _check_measure(measure)
        tables = ",".join(f"{code}@{self._system.fingerprints[code]}" for code in self.languages)
        settings = f"pivots:{self._trips.pivots}|union:{'yes' if union else 'no'}"
        return f"measure:{measure}|parastat:{tables}|{settings}|version:{version('paranet-jax')}"


def fits(text: str) -> bool:
    return len(text) <= 64 * MAX_SOURCE_TOKENS and len(tokenise(text)) <= MAX_SOURCE_TOKENS


_checked = partial(fitting_texts, fits)


def varied(stat: ParaStat, languages: str | None = None, pivots: int | None = None) -> ParaStat:
    """On the tables that are already loaded. It is not public."""
    ways = {code: stat._trips.ways[code] for code in (languages.split(",") if languages else stat.languages)}
    return ParaStat(stat._system, Trips(ways, pivots or stat._trips.pivots, stat._trips.beam))


def round_trip(stat: ParaStat, texts: Sequence[str], language: str) -> list[str]:
    """The best translation of the best translation. Empty where there is none."""
    trips = Trips({language: stat._trips.ways[language]}, 1, 1)
    return [trips.candidates(text)[0].text if has_words(text) and fits(text) else "" for text in texts]


def _each(
    texts: Iterable[str], work: Callable[[str], Paraphrases], wanted: Wanted, progress: bool
) -> Iterator[Paraphrases]:
    if wanted.sampling:
        raise ParaNetError("ParaStat does not sample; leave that out")
    return in_windows(texts, _WINDOW, str, lambda window: enumerate(map(work, window)), progress)


def _ranked(candidates: Sequence[Candidate], weights: Weights) -> list[Candidate]:
    return sorted(candidates, key=lambda one: -(one.features @ weights))


def _check_measure(measure: str) -> None:
    if measure not in PARASTAT_MEASURES:
        raise ParaNetError(f"ParaStat has no measure {measure!r}; choose from {', '.join(PARASTAT_MEASURES)}")
