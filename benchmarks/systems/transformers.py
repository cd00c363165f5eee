"""`transformers`, in batches sorted by length. With pivots, its models run in `torch_mixture`."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers

from benchmarks.jobs import BEAM, LANGUAGES, THREADS, Job, Pairs, Tokens, prompted, token_pairs, tokenizer
from benchmarks.systems.torch_mixture import DEVICE, END, Sentence, beam_search, padded
from paranet_jax.pivoting.pivots import weigh_pivots
from paranet_jax.translation.engine import Translation

_BATCH = 16 if DEVICE == "cpu" else 256


class System:
    def __init__(self, job: Job, dtype: str) -> None:
        torch.set_num_threads(THREADS)
        torch.set_grad_enabled(False)
        warnings.simplefilter("ignore", FutureWarning)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.job, self.tokenizer = job, tokenizer(job.model)
        self.network = _load(job.model, dtype)
        self.outbound = _load(job.outbound, dtype) if job.pivots else None

    def translate(self, pairs: Pairs) -> list[str]:
        sources = [source for source, _ in token_pairs(self.job, pairs)]
        outputs: dict[Tokens, list[int]] = {}
        for batch in _batches(sorted(sources, key=len)):
            lengths = {"min_new_tokens": max(0, self.job.length - 1), "max_new_tokens": self.job.max_length}
            rows = self.network.generate(**padded(batch), num_beams=BEAM, **lengths).tolist()
            outputs.update(zip(batch, rows, strict=True))
        return [self.tokenizer.decode([t for t in outputs[source] if t < self.tokenizer.size]) for source in sources]

    def force(self, pairs: Pairs) -> list[float]:
        return [float(row.sum()) for row in self._token_log_probs(token_pairs(self.job, pairs))]

    def paraphrase(self, pairs: Pairs) -> list[str]:
        sentences = [
            Sentence(pivots, 2 * len(self.tokenizer.encode(text)) + 8)
            for (text, _), pivots in zip(pairs, self._pivots(pairs), strict=True)
        ]
        banned = (self.tokenizer.start, self.tokenizer.unknown)
        results = beam_search(self.network, sentences, BEAM, banned, self.tokenizer.size, self.job.length)
        return [self.tokenizer.decode(result[0].tokens) for result in results]

    def score(self, pairs: Pairs) -> list[float]:
        pivots, targets = self._pivots(pairs), [self.tokenizer.encode(target) for _, target in pairs]
        steps = [(pivot, target) for mixture, target in zip(pivots, targets, strict=True) for pivot in mixture]
        rows = iter(self._token_log_probs(steps))
        tables = ([next(rows) + np.log(weight) for weight in mixture.values()] for mixture in pivots)
        return [float(np.logaddexp.reduce(table).sum()) for table in tables]

    def _pivots(self, pairs: Pairs) -> list[dict[Tokens, float]]:
        job, pieces = self.job, tokenizer(self.job.outbound)
        sources = [prompted(job.outbound, text, job.source, code) for text, _ in pairs for code in LANGUAGES]
        sentences = [Sentence({source: 1.0}, 3 * len(source) + 8) for source in sources]
        found = iter(beam_search(self.outbound, sentences, job.pivots, (pieces.start,), pieces.size, job.length))
        mixtures: list[dict[Tokens, float]] = [{} for _ in pairs]
        for mixture in mixtures:
            whole = {
                code: [Translation(pieces.decode(h.tokens), h.log_prob) for h in next(found) if h.tokens[-1] == END]
                for code in LANGUAGES
            }
            for pivot in weigh_pivots(whole, 1.0):
                tokens = prompted(job.model, pivot.text, pivot.language, job.target)
                mixture[tokens] = mixture.get(tokens, 0) + pivot.weight
        return mixtures

    def _token_log_probs(self, pairs: Sequence[tuple[Tokens, Tokens]]) -> list[np.ndarray]:
        rows = {}
        for batch in _batches(sorted(pairs, key=lambda pair: len(pair[0]) + len(pair[1]))):
            targets = padded([target for _, target in batch])["input_ids"]
            inputs = torch.nn.functional.pad(targets[:, :-1], (1, 0))
            logits = self.network(**padded([s for s, _ in batch]), decoder_input_ids=inputs, use_cache=False).logits
            table = logits.float().log_softmax(-1).gather(2, targets[..., None])[..., 0].cpu().numpy()
            rows.update({pair: row[: len(pair[1])] for pair, row in zip(batch, table, strict=True)})
        return [rows[pair] for pair in pairs]


def _load(model: str, dtype: str) -> Any:
    return transformers.T5ForConditionalGeneration.from_pretrained(model, dtype=getattr(torch, dtype)).to(DEVICE)


def _batches(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (items[first : first + _BATCH] for first in range(0, len(items), _BATCH))


def device_peak_bytes() -> int:
    return 0 if DEVICE == "cpu" else torch.cuda.max_memory_allocated()
