"""ParaNet: translate into many pivots, and decode them all back at once."""

import inspect
import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from paranet_jax.augmentation.choosing import Models, augment_texts
from paranet_jax.augmentation.job import Destination, augment_file
from paranet_jax.config import (
    MEASURES,
    SAME_MEANING,
    Augmenting,
)
from paranet_jax.errors import ParaNetError, require_count, require_fraction, require_path
from paranet_jax.files.labelled.opening import open_data
from paranet_jax.files.table import Reading
from paranet_jax.paraphrasing.paraphraser import Paraphraser
from paranet_jax.paraphrasing.pipeline import Method, Wanted, following_spans, paraphrase_texts
from paranet_jax.paraphrasing.pivot_method import PivotMethod
from paranet_jax.paraphrasing.raw import raw_paraphrases
from paranet_jax.paraphrasing.results import Paraphrases
from paranet_jax.paraphrasing.rewrite_method import RewriteMethod
from paranet_jax.paraphrasing.rewriters import Rewriters, read_rewriter
from paranet_jax.paraphrasing.signatures import paraphrase_signature
from paranet_jax.paraphrasing.variety import VariedRewrites
from paranet_jax.pickling import as_call, load_class
from paranet_jax.pivoting.likelihoods import MIXES, log_probs_through_pivots
from paranet_jax.pivoting.routes import MAX_SOURCE_TOKENS, Routes
from paranet_jax.presets import configured, method_of
from paranet_jax.runtime.devices import refuse_forked
from paranet_jax.runtime.windows import each_text, paired
from paranet_jax.similarity.alignment import Alignment, align
from paranet_jax.similarity.finding import Found, search
from paranet_jax.similarity.matching import embeddings
from paranet_jax.similarity.measures import check_measure, signature, similarities
from paranet_jax.similarity.pairs import best_scores, checked_pairs, fits, fitting_texts, for_all, window_texts
from paranet_jax.text.passages import PassageReader, terms
from paranet_jax.text.spans import Keep
from paranet_jax.text.words import checked


class ParaNet(Paraphraser):
    """Paraphrases sentences and scores pairs. Make one with `ParaNet.load`."""

    def __init__(self, routes: Routes, rewriters: Rewriters | None = None) -> None:
        self._routes, self.rewriters = routes, rewriters

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] | Mapping[str, Any] | Any = "default",
        *,
        method: str | None = None,
        rewriter: str | os.PathLike[str] | None = None,
        critic: str | os.PathLike[str] | None = None,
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
        """Open a preset, a config, a config file, or one checkpoint (folder or hub name) for both directions.

        The other arguments override the config. `method` is "rewrite", "pivot" or "auto", which rewrites unless a
        language, a model or a setting for pivots is changed. `rewriter` is a folder from `paranet adapt`, and
        `critic` is "small", "base", "large" or a folder from `paranet critic`. `language` is that of the texts,
        `languages` are the pivots', and `pivots` is the number for each. `shortlist` is a folder of lexicons, which
        speed up the searches. `cache` is an SQLite file in which pivots and features are kept.
        """
        config = configured(
            model,
            method=method,
            rewriter=rewriter,
            critic=critic,
            language=language,
            languages=languages,
            pivots=pivots,
            pivot_mass=pivot_mass,
            beam=beam,
            shortlist=shortlist,
            dtype=dtype,
            batch_tokens=batch_tokens,
            cache=cache,
        )
        adapter = read_rewriter(config) if method_of(config) == "rewrite" else None
        routes = Routes.load(config, devices, lazy=adapter is not None)
        return cls(routes, Rewriters(routes, adapter) if adapter else None)

    def __reduce__(self) -> tuple[Any, ...]:
        """As its settings. A worker loads the models once, on its own devices."""
        return as_call(load_class, kind=ParaNet, model=self._routes.config, method=self.method)

    def __deepcopy__(self, memo: object) -> "ParaNet":
        """It never changes, so scikit-learn's clones of an estimator can share it."""
        return self

    @property
    def method(self) -> str:
        """How it paraphrases: "rewrite" or "pivot"."""
        return "rewrite" if self.rewriters else "pivot"

    @property
    def languages(self) -> list[str]:
        """The pivot languages."""
        return list(self.routes.languages)

    @property
    def dtype(self) -> str:
        """The number type that the models run in."""
        return self.routes.models.dtype

    def score(
        self,
        a: Iterable[str],
        b: Iterable[str | Sequence[str]],
        *,
        measure: str = MEASURES[0],
        union: bool = False,
        progress: bool = True,
    ) -> Float[np.ndarray, "pair"]:
        """How alike each pair is in meaning, from 0 to 1. The order does not matter, and only identical texts get 1.

        A lone string is scored against every text of the other side. An item of `b` may be a list of references,
        and gets the best of their scores. `measure` is "match", "equivalence"
        (the critic's probability that two English texts mean the same), "cross-likelihood", "pscore" (Eq. 10),
        "token-mix" (Eq. 7) or "sentence-mix" (Eq. 9). With `union`, the last four use both texts' pivots in each
        direction.
        """
        check_measure(measure, union)
        work = partial(similarities, self.routes, measures=[measure], union=union)
        return best_scores(self.fits, a, b, lambda pairs: for_all(self.routes, pairs, work, progress).ravel())

    def signature(self, *, measure: str = MEASURES[0], union: bool = False) -> str:
        """The models and settings behind `score` with these arguments, to be quoted beside its results."""
        check_measure(measure, union)
        return signature(self.routes, measure, union)

    def paraphrase_signature(self, **arguments: Any) -> str:
        """The method, models and settings behind `paraphrase` with these arguments, to be kept with a corpus."""
        given = inspect.signature(self.paraphrase).bind([], **arguments)
        given.apply_defaults()
        return paraphrase_signature(self.routes, self.rewriters, given.arguments)

    def align(self, a: str, b: str, *, phrases: bool = False) -> Alignment:
        """Which words of two texts correspond, by the attention through their pivots (Eq. 8).

        With `phrases`, a word may have several links, as "postpone" has to both words of "put off".
        """
        return align(self.routes, checked_pairs(self.fits, checked(a, "a"), checked(b, "b")), phrases=phrases)[0]

    def embed(self, texts: Iterable[str], *, progress: bool = True) -> Float[np.ndarray, "text width"]:
        """A unit vector for each text: the mean of its encoder states, in which rare words weigh more."""
        return embeddings(self.routes, fitting_texts(self.fits, texts, "texts"), progress)

    def search(
        self,
        queries: Iterable[str],
        texts: Iterable[str],
        k: int = 5,
        *,
        threshold: float = SAME_MEANING,
        progress: bool = True,
    ) -> list[list[Found]]:
        """For each query, up to `k` of the `texts` that mean the same, best first. For English.

        The nearest by `embed` are scored by `equivalence`, and those under `threshold` are left out. Each call
        indexes the texts, so give all queries at once.
        """
        require_count("k", k)
        require_fraction("threshold", threshold)
        sides = fitting_texts(self.fits, queries, "queries"), fitting_texts(self.fits, texts, "texts")
        return search(self.routes, *sides, k, threshold, progress)

    def augment(
        self,
        texts: Iterable[str],
        labels: Iterable[Any] | None = None,
        n: int | None = None,
        *,
        spans: Iterable[Any] | None = None,
        per_label: int | None = None,
        exclude: Iterable[str] = (),
        min_score: float = Augmenting.min_score,
        keep: Keep | Iterable[Keep] = (),
        avoid: str | Iterable[str] = (),
        progress: bool = True,
    ) -> list[Paraphrases]:
        """For each text, up to `n` new training examples, by default 4, that bring new wording to its label.

        None repeats another text or example, is among `exclude`, or is nearer to a text of another label.
        With `per_label`, examples are added until each label has that many. `spans`, `keep` and `avoid` are as for
        `paraphrase`. A result's `warnings` name any text that is nearly the same but has another label.
        """
        settings = Augmenting(n, per_label, min_score)
        models = self.models_for(settings, keep, avoid)
        return augment_texts(models, settings, texts, labels, spans, each_text(exclude, "exclude"), progress)

    def augment_file(
        self,
        input: str | os.PathLike[str],
        output: str | os.PathLike[str],
        n: int | None = None,
        *,
        column: str = "",
        label: str = "",
        spans: str = "",
        header: bool = True,
        input_format: str = "",
        encoding: str = "",
        sheet: str = "",
        per_label: int | None = None,
        exclude: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = (),
        min_score: float = Augmenting.min_score,
        keep: Keep | Iterable[Keep] = (),
        avoid: str | Iterable[str] = (),
        verbatim: bool = False,
        resume: bool = False,
        overwrite: bool = False,
        progress: bool = True,
    ) -> dict[str, Any]:
        """What `paranet augment` does, with its options as arguments. Its messages go to the logger `paranet_jax`.

        Gives `labels`, with each one's count of `originals` and `added`; `dropped`, the candidates left out for each
        reason; and `conflicts`. It is empty if `resume` found the output complete.
        """
        settings, reading = Augmenting(n, per_label, min_score), Reading(input_format, header, encoding, sheet)
        data = open_data(require_path("input", input), reading, str(column), str(label), str(spans), verbatim)
        names = [
            require_path("exclude", name)
            for name in ([exclude] if isinstance(exclude, os.PathLike) else terms("exclude", exclude))
        ]
        signed = {"signature": self.paraphrase_signature(keep=keep, avoid=avoid)}
        load = partial(self.models_for, settings, keep, avoid)
        where = Destination(require_path("output", output), resume, overwrite)
        return augment_file(
            data, where, settings, names, load, signed, logging.getLogger("paranet_jax").warning, progress
        )

    def log_prob(
        self, sources: Iterable[str], targets: Iterable[str], *, mix: str = "token", progress: bool = True
    ) -> Float[np.ndarray, "pair"]:
        """log P(target | source) for each pair, through the source's pivots.

        `mix="token"` mixes the pivots at every token, as decoding does (Eq. 7). `mix="sentence"` mixes
        their probabilities of the whole target (Eq. 9). Where inbound vocabularies differ, the first mixes them at
        every word.
        """
        if mix not in list(MIXES):
            raise ParaNetError(f"Unknown mix {mix!r}; choose from {', '.join(MIXES)}")
        return log_probs_through_pivots(self.routes, *paired(sources, targets), MIXES[mix], progress)

    # The rest is for this package's other parts. `ParaStat` has the same.

    @property
    def routes(self) -> Routes:
        refuse_forked()
        return self._routes

    @property
    def window_texts(self) -> int:
        """How many distinct texts of pairs to work on at a time."""
        return window_texts(self.routes)

    def fits(self, text: str) -> bool:
        """Whether it is short enough to be one side of a pair."""
        return fits(self.routes, text)

    def varied(self, **changes: Any) -> "ParaNet":
        """With other settings, such as `languages` or `pivots`, on the loaded models. It paraphrases by pivots."""
        return ParaNet(self.routes.with_config(**changes))

    def models_for(
        self, settings: Augmenting, keep: Keep | Iterable[Keep] = (), avoid: str | Iterable[str] = ()
    ) -> Models:
        """What augmenting needs. A slot is known by its label, so spans may move."""
        kept: list[Keep] = [*settings.keep, *map(re.compile, settings.keep_pattern), *terms("keep", keep)]
        reader = self.reader(kept, [*settings.avoid, *terms("avoid", avoid)])

        def propose(texts: Iterable[str], spans: Iterable[Any], n: int) -> Iterator[Paraphrases]:
            wanted = Wanted(n if self.rewriters else 2 * n, 1.0, settings.min_score, None, reorder=True)
            method = VariedRewrites(self.rewriters, reader, wanted) if self.rewriters else self._method(reader, wanted)
            return following_spans(partial(paraphrase_texts, method, n=n, progress=False), texts, spans)

        return Models(self.routes, propose)

    def round_trip(self, texts: Sequence[str], language: str) -> list[str]:
        """The baseline: the best translation of the best translation. Empty where there is none."""
        return self.routes.round_trip(texts, language)

    def reader(self, keep: Keep | Iterable[Keep] = (), avoid: str | Iterable[str] = ()) -> PassageReader:
        routes = self.routes
        return PassageReader(routes.text_tokenizers[0], routes.config.language, MAX_SOURCE_TOKENS, keep, avoid)

    def _method(self, reader: PassageReader, wanted: Wanted) -> Method[Any, Any]:
        if self.rewriters:
            return RewriteMethod(self.rewriters, reader, wanted)
        return PivotMethod(self.routes, reader, wanted)

    def _iter_raw(self, texts: Iterable[str], wanted: Wanted, progress: bool) -> Iterator[Paraphrases]:
        return raw_paraphrases(self.routes, texts, wanted, progress)


def require_paranet(net: object) -> ParaNet:
    if not isinstance(net, ParaNet):
        raise ParaNetError(f"Expected a ParaNet, not {net!r:.40}; make one with ParaNet.load()")
    return net
