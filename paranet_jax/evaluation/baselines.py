"""Other ways to score pairs, for comparison."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
from jaxtyping import Float
from sacrebleu import CHRF

from paranet_jax.errors import ParaNetError, first_line
from paranet_jax.runtime.windows import chunks
from paranet_jax.text.metrics import token_cosine
from paranet_jax.text.words import Pair

Baseline = Callable[[Sequence[Pair]], Float[np.ndarray, "pair"]]

_BATCH = 64
_CHRF = CHRF()


def _chrf(a: str, b: str) -> float:
    return (_CHRF.sentence_score(a, [b]).score + _CHRF.sentence_score(b, [a]).score) / 200


BY_STRINGS: dict[str, Baseline] = {
    "token cosine": lambda pairs: np.array([token_cosine(*pair) for pair in pairs]),
    "chrF": lambda pairs: np.array([_chrf(*pair) for pair in pairs]),
}


class Embedder:
    """The cosine of mean-pooled states, as sentence-transformers computes it for all-MiniLM-L6-v2."""

    def __init__(self, model: str) -> None:
        import transformers

        transformers.logging.disable_progress_bar()
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(model, trust_remote_code=False)
            network = transformers.AutoModel.from_pretrained(model, use_safetensors=True, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise ParaNetError(f"Cannot load {model} ({first_line(error)}); check it, or add --no-embedder") from error
        self._network = network.requires_grad_(False)

    def __call__(self, pairs: Sequence[Pair]) -> Float[np.ndarray, "pair"]:
        vectors: dict[str, Float[np.ndarray, "width"]] = {}
        for texts in chunks(sorted(dict.fromkeys(chain.from_iterable(pairs)), key=len), _BATCH):
            inputs = self._tokenizer(list(texts), padding=True, truncation=True, return_tensors="pt")
            sums = (self._network(**inputs).last_hidden_state * inputs.attention_mask[..., None]).sum(1).numpy()
            vectors.update(zip(texts, sums / np.linalg.norm(sums, axis=1, keepdims=True), strict=True))
        return np.array([vectors[a] @ vectors[b] for a, b in pairs])
