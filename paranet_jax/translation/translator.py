"""Translation in one direction: strings in, strings out."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import jax
import numpy as np
from jaxtyping import Float

from paranet_jax.checkpoints.loading import check_direction
from paranet_jax.config import DEFAULT_PROMPT, OPUS_MT, Direction
from paranet_jax.errors import require_count
from paranet_jax.job import MAX_BEAM, Sampling
from paranet_jax.text.wording import has_words
from paranet_jax.translation import pool, scoring
from paranet_jax.translation.buckets import chunks
from paranet_jax.translation.engine import Engine, length_cap, line_seed
from paranet_jax.translation.narrowing import Searcher, Shortlist, check_shortlist, load_shortlists
from paranet_jax.translation.results import Results, Translation
from paranet_jax.translation.sources import Source, encode_all, read_source
from paranet_jax.translation.windows import in_windows, paired, progress_bar


class Translator:
    """A model, and the prompt that asks it for one direction. Make one with `Translator.load`."""

    def __init__(
        self, engine: Engine, source: str, target: str, prompt: str = DEFAULT_PROMPT, shortlist: Shortlist | None = None
    ) -> None:
        self.source, self.target = source, target
        self._engine, self._shortlist, self._searcher = engine, shortlist, Searcher([engine], [shortlist])
        self._prompt = engine.prompt(prompt, source, target)

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str],
        source: str,
        target: str,
        *,
        dtype: str = "auto",
        prompt: str = DEFAULT_PROMPT,
        shortlist: str | os.PathLike[str] | None = None,
        batch_tokens: int | None = None,
        devices: Sequence[jax.Device] | None = None,
    ) -> "Translator":
        """Open a T5 or Marian checkpoint or a trained model, from a folder or the Hugging Face hub.

        `source` and `target` are language codes, and "opus-mt" is the OPUS-MT model for them.
        `shortlist` is a folder from `paranet lexicon`; translating is then faster, and `log_prob` the same.
        `batch_tokens` bounds tokens × beams on each device.
        """
        if isinstance(model, str):
            model = (OPUS_MT if model == "opus-mt" else Direction(model)).between(source, target).model
        check_shortlist(shortlist)
        check_direction(model, prompt, source, target)
        engine, direction = Engine.load(model, dtype, batch_tokens, devices), (source, target)
        shortlists = load_shortlists(shortlist, {direction: engine}, [direction])
        return cls(engine, source, target, prompt, shortlists.get(direction))

    @property
    def dtype(self) -> str:
        return self._engine.dtype

    def translate(
        self,
        texts: Iterable[str],
        *,
        beam: int = 4,
        n: int = 1,
        length_penalty: float = 1.0,
        min_length: int = 0,
        max_length: int | None = None,
        sampling: Sampling | None = None,
        progress: bool = True,
    ) -> list[Results[Translation]]:
        """The `n` best translations of each text, or with `sampling`, `n` samples.

        The beam widens to `n` if it is narrower. Lengths count tokens, the end token included; by
        default each text's cap is three times its own length. A text with no words comes back as it
        is, and one over the length limit gets an empty list; both carry a warning.
        """
        return list(
            self.iter_translate(
                texts,
                beam=beam,
                n=n,
                length_penalty=length_penalty,
                min_length=min_length,
                max_length=max_length,
                sampling=sampling,
                progress=progress,
            )
        )

    def iter_translate(
        self,
        texts: Iterable[str],
        *,
        beam: int = 4,
        n: int = 1,
        length_penalty: float = 1.0,
        min_length: int = 0,
        max_length: int | None = None,
        sampling: Sampling | None = None,
        progress: bool = True,
    ) -> Iterator[Results[Translation]]:
        """`translate` for inputs of any size: texts are read, and results given, a window at a time."""
        require_count("beam", beam, MAX_BEAM)
        require_count("n", n, MAX_BEAM)
        if max_length is not None:
            require_count("max_length", max_length, self._engine.max_tokens)
        engine = self._engine
        rules = engine.rules(n if sampling else max(beam, n), length_penalty, sampling, min_length, whole_first=False)

        def work(sources: list[Source]) -> Iterator[tuple[int, Results[Translation]]]:
            requests = {}
            for index, (text, tokens, warnings) in enumerate(sources):
                if tokens:
                    cap = min(max_length or max(min_length, length_cap(tokens)), engine.max_tokens)
                    extra = self._shortlist.allowed(tokens) if self._shortlist else None
                    requests[index] = pool.Request.plain(tokens, cap, line_seed(text, sampling), extra)
                else:
                    yield index, Results(text, [] if has_words(text) else [Translation(text, 0.0)], warnings)
            for index, hypotheses in self._searcher.search(rules, requests):
                yield index, self._results(sources[index], hypotheses[:n])

        prepare = partial(read_source, engine.tokenizer.source, self._prompt, engine.max_tokens)
        return in_windows(texts, engine.hardware.window(rules.strategy.width), prepare, work, progress)

    def _results(self, source: Source, hypotheses: list[pool.Hypothesis]) -> Results[Translation]:
        results = Results(source.text, map(self._engine.read, hypotheses), source.warnings)
        if any(translation.truncated for translation in results):
            results.warnings.append("a translation was cut at the length cap")
        if any(self._engine.tokenizer.unknown in hypothesis.tokens for hypothesis in hypotheses):
            results.warnings.append("a translation lacks a character that the model cannot write")
        return results

    def log_prob(
        self, sources: Iterable[str], targets: Iterable[str], *, progress: bool = True
    ) -> Float[np.ndarray, "pair"]:
        """log P(target | source) for each pair, summed over the target's tokens and its end token."""
        engine = self._engine
        left, right = paired(sources, targets)
        pairs = list(
            zip(
                encode_all(engine.tokenizer.source, self._prompt, engine.max_tokens, left, "sources"),
                encode_all(engine.tokenizer, "", engine.max_tokens, right, "targets"),
                strict=True,
            )
        )
        distinct = sorted(set(pairs), key=lambda pair: (len(pair[0]), pair))
        totals = {}
        with progress_bar(len(distinct), "pair", progress) as bar:
            for window in chunks(distinct, engine.hardware.window(1)):
                table = scoring.token_log_probs(engine.model, engine.hardware, engine.tokenizer.start, window)
                totals.update({pair: row.sum(dtype=np.float64) for pair, row in table.items()})
                bar.update(len(window))
        return np.array([totals[pair] for pair in pairs], np.float64)
