"""This project's programs on fixed work, with random weights that are the same on every device."""

import zlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import jax
import numpy as np
from scipy.special import logsumexp

from benchmarks.fixed_work import LENGTH, SHAPES, Work
from paranet_jax.checkpoints.t5 import t5_config
from paranet_jax.models.deberta import Deberta, DebertaConfig
from paranet_jax.models.t5 import T5
from paranet_jax.models.word_match import Spelled
from paranet_jax.runtime import batching, devices, programs, scoring
from paranet_jax.runtime.batching import Request
from paranet_jax.search.beam import BeamSearch
from paranet_jax.search.branching import Branching
from paranet_jax.search.logit_bias import LogitBias
from paranet_jax.search.loop import Rules


def _drawn(name: str, *shape: int) -> jax.Array:
    if len(shape) == 1:
        return jax.numpy.full(shape, float(not name.endswith("bias")))
    spread = 1 if name == "shared.weight" else shape[1] ** -0.5 * (0.2 if name.endswith(".q.weight") else 1.5)
    values = np.random.default_rng(zlib.crc32(name.encode())).random(shape, np.float32)
    return jax.numpy.asarray((2 * values - 1) * np.float32(spread))


class System:
    def __init__(self, size: str, dtype: str) -> None:
        devices.start_backend()
        self._size, self._mesh = size, devices.make_mesh(jax.local_devices()[:1])
        self.dtype = devices.choose_dtype(dtype, self._mesh)

    @cached_property
    def _t5(self) -> tuple[devices.PlacedModel, devices.Hardware]:
        model = devices.place(T5(t5_config(SHAPES[self._size].t5, False, self.dtype), _drawn), self._mesh)
        return model, devices.Hardware.of(self._mesh, None, devices.cache_bytes_per_token(model, self._mesh))

    @cached_property
    def _critic(self) -> tuple[devices.PlacedModel, devices.Hardware]:
        keys = ("vocab_size", "hidden_size", "num_attention_heads", "intermediate_size", "num_hidden_layers")
        vocab, width, heads, feed_forward, layers = map(SHAPES[self._size].critic.get, keys)
        config: Any = DebertaConfig(vocab, width, heads, feed_forward, layers, 4, dtype=self.dtype)  # type: ignore[arg-type]
        return devices.place(Deberta(config, _drawn), self._mesh), devices.Hardware.of(self._mesh, None)

    def load(self, work: Work) -> None:
        _ = (work.searches or work.matched) and self._t5, work.rated and self._critic

    def run(self, work: Work) -> tuple[list[Any], list[float]]:
        """The first line's best outputs, and its numbers: their log-probabilities per token, then its scores."""
        best = self._searched(work)[: work.searches] if work.searches else []
        return [found.tokens for found in best], [found.log_prob / LENGTH for found in best] + self._scores(work)

    def checked(self, work: Work, outputs: Sequence[Any]) -> list[float]:
        """Those numbers, with another device's outputs scored and not searched for."""
        log_probs = []
        for pivots, output in zip(work.sources(self._size).tolist(), outputs, strict=True):
            forced = dict(scoring.force(*self._t5, 0, [(tuple(pivot), output) for pivot in pivots]))
            log_probs.append(logsumexp([found.log_probs for found in forced.values()], 0, 1 / len(pivots)).mean())
        return [*log_probs, *self._scores(work)]

    def _searched(self, work: Work) -> list[batching.Hypothesis]:
        (model, hardware), rewrites = self._t5, work.pivots == 1
        strategy = Branching(work.beams, 2.5) if rewrites else BeamSearch(work.beams)
        rules = Rules(strategy, 0, 1, SHAPES[self._size].t5["vocab_size"], min_length=LENGTH)
        sources = [tuple((tuple(pivot), 1 / work.pivots) for pivot in row) for row in work.sources(self._size).tolist()]
        requests = [Request((pivots,), LENGTH, biases=(LogitBias(0, 0.0),) * rewrites) for pivots in sources]
        found = dict(batching.search([model], hardware, rules, dict(enumerate(requests))))
        return [found[number][0] for number in range(len(requests))]

    def _scores(self, work: Work) -> list[float]:
        if work.rated:
            rows = list(map(tuple, work.rated_pairs(self._size).tolist()))
            return dict(scoring.pair_logits(*self._critic, rows))[rows[0]].tolist()
        if not work.matched:
            return []
        tokens = work.matched_pairs(self._size).astype(np.int32)[:, :, None].repeat(2, axis=2)
        words = np.arange(LENGTH, dtype=np.int32)[:, None] + np.arange(2, dtype=np.int32)
        places = np.broadcast_to(words, (*tokens.shape, 2))
        pairs = Spelled(tokens, places, np.full(tokens.shape, 8, np.float32), places[:, :, 0])
        return scoring.of_spelled(programs.match, *self._t5, [pairs])[:1].tolist()
