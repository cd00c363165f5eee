"""ParaNet: translate into many pivots, and decode them all back at once."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from paranet_jax.config import Config, language_codes, resolve, updated, with_languages
from paranet_jax.errors import ParaNetError
from paranet_jax.job import MEASURES
from paranet_jax.pivoting.mixing import mix_sentences, mix_tokens
from paranet_jax.pivoting.pairs.alignment import Alignment, align
from paranet_jax.pivoting.pairs.batches import checked_pairs, checked_texts, fits, for_all, window_texts
from paranet_jax.pivoting.pairs.matching import encode_words
from paranet_jax.pivoting.pairs.measures import check_measure, signature, similarities
from paranet_jax.pivoting.paraphraser import Paraphraser, Wanted
from paranet_jax.pivoting.paraphrases import Paraphrases, assemble
from paranet_jax.pivoting.pivots import Pivot
from paranet_jax.pivoting.raw import raw_paraphrases
from paranet_jax.pivoting.rewording import Rewording
from paranet_jax.pivoting.routes import MAX_SOURCE_TOKENS, Routes
from paranet_jax.pivoting.selection import Choice
from paranet_jax.text.lines import checked
from paranet_jax.text.passage import Passage, Reader
from paranet_jax.text.sentence import Sentence
from paranet_jax.text.spans import Keep
from paranet_jax.text.words import as_read
from paranet_jax.translation.buckets import chunks
from paranet_jax.translation.sources import encode_all, read_source
from paranet_jax.translation.windows import in_windows, paired, progress_bar

_MIXES = {"token": mix_tokens, "sentence": mix_sentences}
_ROWS_PER_SENTENCE = 128
"""About what a sentence's searches and edits add up to. It sets how many are worked on at a time."""


class ParaNet(Paraphraser):
    """Paraphrases sentences and scores pairs. Make one with `ParaNet.load`."""

    def __init__(self, config: Config, routes: Routes) -> None:
        self._config, self._routes = config, routes

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] | Mapping[str, Any] | Any = "default",
        *,
        language: str | None = None,
        languages: str | Iterable[str] | None = None,
        pivots: int | None = None,
        pivot_mass: float | None = None,
        beam: int | None = None,
        shortlist: str | os.PathLike[str] | None = None,
        dtype: str | None = None,
        batch_tokens: int | None = None,
        cache: str | os.PathLike[str] | None = None,
        devices: Sequence[jax.Device] | None = None,
    ) -> "ParaNet":
        """Open a preset, a config, a config file, or one checkpoint (folder or hub name) for both ways.

        The other arguments override the config. `language` is that of the texts, `languages` are the pivots', and
        `pivots` is the number for each. `shortlist` is a folder of lexicons, which speed up the searches.
        `cache` is an SQLite file in which pivots and features are kept.
        """
        config = with_languages(resolve(model), language, languages)
        changes = dict(
            pivots=pivots,
            pivot_mass=pivot_mass,
            beam=beam,
            shortlist=shortlist,
            dtype=dtype,
            batch_tokens=batch_tokens,
            cache=cache,
        )
        config = updated(config, {key: value for key, value in changes.items() if value is not None})
        return cls(config, Routes.load(config, devices))

    def __deepcopy__(self, memo: object) -> "ParaNet":
        """It never changes, so scikit-learn's clones of an estimator can share it."""
        return self

    @property
    def languages(self) -> list[str]:
        return language_codes(self._config.languages)

    @property
    def dtype(self) -> str:
        return self._routes.inbound[0].dtype

    @property
    def _window_texts(self) -> int:
        return window_texts(self._routes)

    def _fits(self, text: str) -> bool:
        return fits(self._routes, text)

    def _reader(self, keep: Keep | Iterable[Keep], avoid: str | Iterable[str]) -> Reader:
        return Reader(self._routes.inbound[0].tokenizer, self._config.language, MAX_SOURCE_TOKENS, keep, avoid)

    def _iter_selected(
        self, texts: Iterable[str], reader: Reader, wanted: Wanted, progress: bool
    ) -> Iterator[Paraphrases]:
        routes, n = self._routes, wanted.n
        rewording = Rewording(self._config, routes, reader, *wanted)
        size = routes.inbound_hardware.window(_ROWS_PER_SENTENCE)

        def work(passages: list[Passage]) -> Iterator[tuple[int, Paraphrases]]:
            sentences = dict.fromkeys(part.sentence for own in passages for part in own.parts if part.sentence)
            pivots: dict[Sentence, list[Pivot]] = {}
            choices: dict[Sentence, list[Choice]] = {}
            for some in chunks(list(sentences), size):
                found = routes.find_pivots([sentence.shown for sentence in some])
                pivots |= {sentence: found[sentence.shown] for sentence in some}
                choices |= rewording.choices({sentence: pivots[sentence] for sentence in some})
            return enumerate(assemble(reader, passage, pivots, choices, n) for passage in passages)

        return in_windows(texts, size, reader.read, work, progress)

    def _iter_raw(self, texts: Iterable[str], wanted: Wanted, progress: bool) -> Iterator[Paraphrases]:
        routes, n, sampling = self._routes, wanted.n, wanted.sampling
        size = routes.inbound_hardware.window(max(self._config.beam, n) * routes.pivot_count)
        prepare = partial(read_source, routes.outbound[0].tokenizer.source, "", MAX_SOURCE_TOKENS)
        return in_windows(texts, size, prepare, partial(raw_paraphrases, routes, n, sampling), progress)

    def score(
        self,
        a: Iterable[str],
        b: Iterable[str],
        *,
        measure: str = MEASURES[0],
        union: bool = False,
        progress: bool = True,
    ) -> Float[np.ndarray, "pair"]:
        """How alike each pair is in meaning, from 0 to 1. The order does not matter, and only identical texts get 1.

        A lone string is scored against every text of the other side. `measure` is "match", "cross-likelihood",
        "pscore" (Eq. 10), "token-mix" (Eq. 7) or "sentence-mix" (Eq. 9). With `union`, the last four use both
        texts' pivots in each direction.
        """
        check_measure(measure, union)
        work = partial(similarities, self._routes, measures=[measure], union=union)
        return for_all(self._routes, checked_pairs(self._routes, a, b), work, progress).ravel()

    def signature(self, *, measure: str = MEASURES[0], union: bool = False) -> str:
        """The models and settings behind `score` with these arguments, to be quoted beside its results."""
        check_measure(measure, union)
        return signature(self._routes, measure, union)

    def align(self, a: str, b: str) -> Alignment:
        """Which words of two texts correspond, by the attention through their pivots (Eq. 8)."""
        return align(self._routes, checked_pairs(self._routes, checked(a, "a"), checked(b, "b")))[0]

    def embed(self, texts: Iterable[str], *, progress: bool = True) -> Float[np.ndarray, "text width"]:
        """A unit vector for each text: the mean of its encoder states, in which rare words weigh more."""
        routes = self._routes
        shown = [as_read(text) for text in checked_texts(routes, texts, "texts")]
        shown = [text if len(routes.encoder.tokenizer.source.encode(text)) > 1 else as_read("") for text in shown]
        vectors = np.empty((len(shown), len(encode_words(routes, ["."])["."].mean_state)), np.float32)
        with progress_bar(len(shown), "text", progress) as bar:
            for window in chunks(range(len(shown)), window_texts(routes)):
                encoded = encode_words(routes, (shown[index] for index in window))
                vectors[window] = [encoded[shown[index]].vector() for index in window]
                bar.update(len(window))
        return vectors

    def log_prob(
        self, sources: Iterable[str], targets: Iterable[str], *, mix: str = "token", progress: bool = True
    ) -> Float[np.ndarray, "pair"]:
        """log P(target | source) for each pair, through the source's pivots.

        `mix="token"` mixes the pivots at every token, as decoding does (Eq. 7). `mix="sentence"` mixes
        their probabilities of the whole target (Eq. 9). Where inbound vocabularies differ, the first mixes them at
        every word.
        """
        if mix not in _MIXES:
            raise ParaNetError(f"Unknown mix {mix!r}; choose from {', '.join(_MIXES)}")
        routes = self._routes
        left, right = paired(sources, targets)
        encode_all(routes.outbound[0].tokenizer.source, "", MAX_SOURCE_TOKENS, left, "sources")
        for chorus in routes.choruses:
            encode_all(chorus.tokenizer, "", chorus.max_tokens, right, "targets")
        by_source: dict[str, list[int]] = defaultdict(list)
        for index, text in enumerate(left):
            by_source[text].append(index)

        scores = np.empty(len(left))
        with progress_bar(len(left), "pair", progress) as bar:
            for window in chunks(sorted(by_source, key=len), routes.inbound_hardware.window(routes.pivot_count)):
                pivots = routes.find_pivots(window, keep_cut=True)
                indices = [index for text in window for index in by_source[text]]
                opinions = routes.opinions(pivots, [(left[index], right[index]) for index in indices])
                scores[indices] = [_MIXES[mix](right[i], own) for i, own in zip(indices, opinions, strict=True)]
                bar.update(len(indices))
        return scores


def routes_of(net: ParaNet) -> Routes:
    """For the layers above this one. It is not public."""
    if not isinstance(net, ParaNet):
        raise ParaNetError(f"Expected a ParaNet, not {net!r:.40}; make one with ParaNet.load()")
    return net._routes
