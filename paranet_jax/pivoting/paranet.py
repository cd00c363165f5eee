"""ParaNet: translate into many pivots, and decode them all back at once."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from paranet_jax.config import Config, language_codes, resolve, updated
from paranet_jax.errors import ParaNetError, require_count
from paranet_jax.job import MAX_BEAM, Sampling
from paranet_jax.pivoting.paraphrases import Paraphrases, select
from paranet_jax.pivoting.routes import MAX_SOURCE_TOKENS, Routes
from paranet_jax.search.forced import mix_sentences, mix_tokens
from paranet_jax.translation import pool
from paranet_jax.translation.buckets import MAX_TOKENS, chunks
from paranet_jax.translation.engine import line_seed
from paranet_jax.translation.sources import Source, encode_all, read_source
from paranet_jax.translation.windows import in_windows, paired, progress_bar

_MIXES = {"token": mix_tokens, "sentence": mix_sentences}


class ParaNet:
    """Paraphrases sentences and scores pairs. Make one with `ParaNet.load`."""

    def __init__(self, config: Config, routes: Routes) -> None:
        self._config, self._routes = config, routes

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] | Mapping[str, Any] | Any = "default",
        *,
        languages: str | Iterable[str] | None = None,
        pivots: int | None = None,
        pivot_mass: float | None = None,
        beam: int | None = None,
        dtype: str | None = None,
        batch_tokens: int | None = None,
        devices: Sequence[jax.Device] | None = None,
    ) -> "ParaNet":
        """Open a preset, a config, a config file, or one checkpoint (folder or hub name) for both ways.

        The other arguments override the config. `languages` picks among its pivot languages, and
        `pivots` is the number for each.
        """
        config = resolve(model)
        if languages is not None:
            codes, offered = language_codes(languages), config.routes()
            if unknown := [code for code in codes if code not in offered]:
                raise ParaNetError(
                    f"Unknown pivot language {unknown[0]!r}; choose from {', '.join(offered)}, or add it in a config"
                )
            config = dataclasses.replace(config, languages=",".join(codes))
        changes = dict(pivots=pivots, pivot_mass=pivot_mass, beam=beam, dtype=dtype, batch_tokens=batch_tokens)
        config = updated(config, {key: value for key, value in changes.items() if value is not None})
        return cls(config, Routes.load(config, devices))

    @property
    def languages(self) -> list[str]:
        return language_codes(self._config.languages)

    @property
    def dtype(self) -> str:
        return self._routes.inbound[0].dtype

    def paraphrase(
        self,
        texts: Iterable[str],
        n: int = 3,
        *,
        raw: bool = False,
        sampling: Sampling | None = None,
        progress: bool = True,
    ) -> list[Paraphrases]:
        """Up to `n` paraphrases of each text, best first.

        Copies of the text and repeats are left out, unless `raw` asks for the mixture's own n-best
        list. A text that has no words or is over the length limit gets an empty list with a warning.
        """
        return list(self.iter_paraphrase(texts, n, raw=raw, sampling=sampling, progress=progress))

    def iter_paraphrase(
        self,
        texts: Iterable[str],
        n: int = 3,
        *,
        raw: bool = False,
        sampling: Sampling | None = None,
        progress: bool = True,
    ) -> Iterator[Paraphrases]:
        """`paraphrase` for inputs of any size: texts are read, and results given, a window at a time."""
        require_count("n", n, MAX_BEAM)
        config, routes = self._config, self._routes
        engine, hardware = routes.inbound[0], routes.inbound_hardware
        # One more than is asked for, because the source itself is often among the hypotheses.
        width = max(config.beam, n if raw else n + 1)
        rules = engine.rules(width, config.length_penalty, sampling, allow_unknown=False)

        def work(sources: list[Source]) -> Iterator[tuple[int, Paraphrases]]:
            pivots = routes.find_pivots([source.text for source in sources if source.tokens])
            requests = {}
            for index, (text, tokens, warnings) in enumerate(sources):
                if not tokens:
                    yield index, Paraphrases(text, warnings)
                elif not pivots[text]:
                    yield (
                        index,
                        Paraphrases(text, [*warnings, "no translation of it ended within the length cap"]),
                    )
                else:
                    cap = min(MAX_TOKENS, 2 * len(tokens) + 8)
                    requests[index] = pool.Request(routes.inbound_sources(pivots[text]), cap, line_seed(text, sampling))
            for index, hypotheses in pool.search([own.model for own in routes.inbound], hardware, rules, requests):
                source = sources[index]
                if sampling and not raw:
                    hypotheses = sorted(hypotheses, key=lambda one: -one.log_prob / len(one.tokens))
                yield index, select(engine, source, pivots[source.text], hypotheses, n, raw)

        prepare = partial(read_source, routes.outbound[0].tokenizer, "", MAX_SOURCE_TOKENS)
        return in_windows(texts, hardware.window(width * routes.pivot_count), prepare, work, progress)

    def log_prob(
        self, sources: Iterable[str], targets: Iterable[str], *, mix: str = "token", progress: bool = True
    ) -> Float[np.ndarray, "pair"]:
        """log P(target | source) for each pair, through the source's pivots.

        `mix="token"` mixes the pivots at every token, as decoding does (Eq. 7). `mix="sentence"` mixes
        their probabilities of the whole target (Eq. 9).
        """
        if mix not in _MIXES:
            raise ParaNetError(f"Unknown mix {mix!r}; choose from {', '.join(_MIXES)}")
        routes = self._routes
        left, right = paired(sources, targets)
        encode_all(routes.outbound[0].tokenizer, "", MAX_SOURCE_TOKENS, left, "sources")
        tokens = encode_all(routes.inbound[0].tokenizer, "", MAX_TOKENS, right, "targets")
        by_source: dict[str, list[int]] = defaultdict(list)
        for index, text in enumerate(left):
            by_source[text].append(index)

        scores = np.empty(len(left))
        with progress_bar(len(left), "pair", progress) as bar:
            for window in chunks(sorted(by_source, key=len), routes.inbound_hardware.window(routes.pivot_count)):
                pivots = routes.find_pivots(window, keep_cut=True)
                indices = [index for text in window for index in by_source[text]]
                tables = routes.token_tables(pivots, [(left[index], tokens[index]) for index in indices])
                scores[indices] = [_MIXES[mix](table, weights) for table, weights in tables]
                bar.update(len(indices))
        return scores
