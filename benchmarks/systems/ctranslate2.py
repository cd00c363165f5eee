"""CTranslate2, with one single-threaded worker on each core and the fastest batch sizes that were tried."""

from pathlib import Path

import ctranslate2

from benchmarks.jobs import BEAM, THREADS, Job, Pairs, Tokens, token_pairs, tokenizer
from benchmarks.workloads import STORE

_ON_CPU = not ctranslate2.get_cuda_device_count()
_TRANSLATION_BATCH, _SCORING_BATCH = (32, 8) if _ON_CPU else (512, 256)


class System:
    def __init__(self, job: Job, dtype: str) -> None:
        self.job, self.pieces = job, tokenizer(job.model).vocabulary()
        self.ids = {piece: number for number, piece in enumerate(self.pieces)}
        self.translator = ctranslate2.Translator(
            str(convert(job.model)),
            "auto",
            compute_type=dtype,
            inter_threads=THREADS if _ON_CPU else 1,
            intra_threads=1,
        )

    def translate(self, pairs: Pairs) -> list[str]:
        results = self.translator.translate_batch(
            [self._spelled(source) for source, _ in token_pairs(self.job, pairs)],
            beam_size=BEAM,
            max_batch_size=_TRANSLATION_BATCH,
            min_decoding_length=max(1, self.job.length - 1),
            max_decoding_length=self.job.max_length,
        )
        decode = tokenizer(self.job.model).decode
        return [decode([self.ids[piece] for piece in result.hypotheses[0] if piece in self.ids]) for result in results]

    def force(self, pairs: Pairs) -> list[float]:
        tokens = token_pairs(self.job, pairs)
        sources = [self._spelled(source) for source, _ in tokens]
        targets = [self._spelled(target[:-1]) for _, target in tokens]  # It adds the end token itself.
        results = self.translator.score_batch(sources, targets, max_batch_size=_SCORING_BATCH)
        return [sum(result.log_probs) for result in results]

    def _spelled(self, tokens: Tokens) -> list[str]:
        return [self.pieces[token] for token in tokens]


def convert(model: str) -> Path:
    folder = STORE / "ctranslate2" / Path(model).name
    if not (folder / "model.bin").exists():
        ctranslate2.converters.TransformersConverter(model).convert(str(folder), force=True)
    return folder


def device_peak_bytes() -> int:
    """CTranslate2 does not say."""
    return 0
