"""Beam search over a pivot mixture, as a careful PyTorch user would write it on `transformers` models.

Sentences are batched by length, step one runs on one beam, finished sentences leave the batch, and only the
self-attention cache is reordered at each step.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from benchmarks.jobs import Tokens

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
END = 1
_ROWS = 96 if DEVICE == "cpu" else 4096
"""Sentences × pivots × beams in a batch. On a CPU, 192 is no faster and 384 is slower."""


class Sentence(NamedTuple):
    pivots: dict[Tokens, float]
    max_length: int


class Hypothesis(NamedTuple):
    tokens: Tokens
    log_prob: float

    @property
    def rank(self) -> float:
        return self.log_prob / len(self.tokens)


def padded(rows: Sequence[Tokens]) -> dict[str, Any]:
    tokens = torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True).to(DEVICE)
    return {"input_ids": tokens, "attention_mask": (tokens != 0).long()}


def beam_search(
    network: Any, sentences: Sequence[Sentence], width: int, banned: Sequence[int], pieces: int, min_length: int
) -> list[list[Hypothesis]]:
    order = sorted(range(len(sentences)), key=lambda i: max(map(len, sentences[i].pivots)))
    size = max(1, _ROWS // (width * max(len(sentence.pivots) for sentence in sentences)))
    results: dict[int, list[Hypothesis]] = {}
    for first in range(0, len(order), size):
        batch = [sentences[i] for i in order[first : first + size]]
        found = _search(_Decoders(network, batch), batch, width, banned, pieces, min_length)
        results.update(zip(order[first:], found, strict=False))
    return [results[i] for i in range(len(sentences))]


class _Decoders:
    """One row for each pivot and beam. `owners` gives each pivot's place among the running sentences."""

    def __init__(self, network: Any, batch: Sequence[Sentence]) -> None:
        inputs = padded([pivot for sentence in batch for pivot in sentence.pivots])
        self.network, self.mask = network, inputs["attention_mask"]
        self.states = network.encoder(**inputs).last_hidden_state
        self.owners = torch.tensor([i for i, sentence in enumerate(batch) for _ in sentence.pivots], device=DEVICE)
        self.weights = torch.tensor([w for sentence in batch for w in sentence.pivots.values()], device=DEVICE)
        self.cache: Any = None

    def step(self, tokens: Any) -> Any:
        """From [sentence, beam] to log-probabilities as [sentence, beam, vocab]."""
        output = self.network(
            encoder_outputs=(self.states,),
            attention_mask=self.mask,
            decoder_input_ids=tokens[self.owners].reshape(-1, 1),
            past_key_values=self.cache,
            use_cache=True,
        )
        self.cache, logits = output.past_key_values, output.logits.float().view(len(self.owners), tokens.shape[1], -1)
        if len(self.owners) == len(tokens):
            return logits.log_softmax(-1)
        weighted = logits.softmax(-1).mul_(self.weights[:, None, None])
        return weighted.new_zeros(len(tokens), *logits.shape[1:]).index_add_(0, self.owners, weighted).log_()

    def reorder(self, parents: Any, running: Any) -> None:
        beams, kept = len(self.mask) // len(self.owners), running[self.owners]
        rows = (torch.arange(len(kept), device=DEVICE)[:, None] * beams + parents[self.owners])[kept].ravel()
        self.cache.self_attention_cache.reorder_cache(rows)
        if len(rows) != len(self.mask) or beams == 1:
            self.cache.cross_attention_cache.reorder_cache(rows)
            self.states, self.mask = self.states[rows], self.mask[rows]
        self.owners, self.weights = (running.cumsum(0) - 1)[self.owners[kept]], self.weights[kept]


def _search(
    decoders: _Decoders, batch: Sequence[Sentence], width: int, banned: Sequence[int], pieces: int, min_length: int
) -> list[list[Hypothesis]]:
    finished: list[list[Hypothesis]] = [[] for _ in batch]
    numbers = list(range(len(batch)))
    tokens = torch.zeros(len(batch), 1, 1, dtype=torch.long, device=DEVICE)
    scores = torch.zeros(len(batch), 1, device=DEVICE)
    while True:
        length, log_probs = tokens.shape[-1], decoders.step(tokens[..., -1])[..., :pieces]
        log_probs[..., [*banned, END] if length < min_length else list(banned)] = -torch.inf
        totals, flat = (scores[..., None] + log_probs).flatten(1).topk(2 * width)
        parents, chosen = flat // pieces, flat % pieces
        candidates = torch.cat([tokens.take_along_dim(parents[..., None], 1), chosen[..., None]], -1)
        scores, going_on = totals.masked_fill(chosen == END, -torch.inf).topk(width)

        running = []
        best = zip(candidates[:, :width, 1:].tolist(), totals.tolist(), scores[:, 0].tolist(), strict=True)
        for number, (rows, row_totals, leader) in zip(numbers, best, strict=True):
            cut, top = length >= batch[number].max_length, finished[number]
            top += [Hypothesis(tuple(r), t) for r, t in zip(rows, row_totals, strict=False) if r[-1] == END or cut]
            top[:] = sorted(top, key=lambda found: (found.tokens[-1] != END, -found.rank))[:width]
            running.append(not cut and (len(top) < width or leader / length > top[-1].rank))
        if not any(running):
            return finished
        numbers, kept = [n for n, on in zip(numbers, running, strict=True) if on], torch.tensor(running, device=DEVICE)
        decoders.reorder(parents.gather(1, going_on), kept)
        tokens, scores = candidates.take_along_dim(going_on[..., None], 1)[kept], scores[kept]
