"""The accelerator benchmark's jobs: random tokens at fixed lengths, and what each costs at the least."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

LENGTH = 32
"""Of every text and output."""


class Shapes(NamedTuple):
    """In the keys of the models' config.json."""

    t5: dict[str, Any]
    critic: dict[str, Any]


def _shapes(width: int, layers: int, t5_vocab: int, critic_vocab: int) -> Shapes:
    heads = max(1, width // 64)
    t5 = {"d_model": width, "d_ff": width * 8 // 3, "num_heads": heads, "num_layers": layers, "vocab_size": t5_vocab}
    critic = {"hidden_size": width, "intermediate_size": 4 * width, "num_attention_heads": heads}
    return Shapes(
        t5 | {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False, "decoder_start_token_id": 0},
        critic | {"num_hidden_layers": layers, "vocab_size": critic_vocab, "position_buckets": 256},
    )


SHAPES = {"full": _shapes(768, 12, 32_128, 128_100), "tiny": _shapes(64, 1, 256, 256)}
"""The full ones are those of flan-t5-base and nli-deberta-v3-base."""


@dataclass(frozen=True)
class Work:
    """What each line or pair takes."""

    lines: int
    searches: int = 0
    pivots: int = 1
    beams: int = 4
    rated: int = 0
    """Pairs that the critic reads."""
    matched: int = 0
    """Pairs that the encoder compares."""

    def sources(self, size: str) -> np.ndarray:
        return self._tokens(size, self.searches, self.pivots, LENGTH)

    def rated_pairs(self, size: str) -> np.ndarray:
        return self._tokens(size, self.rated, 2 * LENGTH)

    def matched_pairs(self, size: str) -> np.ndarray:
        return self._tokens(size, self.matched, 2, LENGTH)

    def _tokens(self, size: str, each: int, *shape: int) -> np.ndarray:
        """The first line's are the same for any number of lines."""
        return np.random.default_rng(0).integers(3, SHAPES[size].t5["vocab_size"], (self.lines * each, *shape))

    def least_cost(self, size: str, bytes_per_number: int) -> tuple[float, float]:
        """The operations of the weight matrices, and the bytes of keys and values that decoding reads."""
        t5, critic = SHAPES[size]
        width, layers, feed_forward = t5["d_model"], t5["num_layers"], 3 * t5["d_model"] * t5["d_ff"]
        reading = layers * (4 * width**2 + feed_forward)
        writing = layers * (6 * width**2 + feed_forward) + width * t5["vocab_size"]
        rating = critic["num_hidden_layers"] * 12 * critic["hidden_size"] ** 2
        decoders = self.searches * self.pivots
        weights = decoders * (reading + layers * 2 * width**2 + self.beams * writing)
        weights += 2 * (self.rated * rating + self.matched * reading)
        keys = decoders * LENGTH * (LENGTH + self.beams * LENGTH / 2)
        return self.lines * 2 * LENGTH * weights, self.lines * keys * layers * 2 * width * bytes_per_number


JOBS = {
    "default preset": Work(2048, searches=2, beams=3, rated=7),
    "12 pivots": Work(512, searches=1, pivots=12),
    "600 pivots": Work(4, searches=1, pivots=600),
    "match": Work(16_384, matched=1),
    "equivalence": Work(8192, rated=2),
}
