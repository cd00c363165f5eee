"""Comparing two texts by the encoder alone: each word finds its closest in the other text."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from paranet_jax.pivoting.pairs.paths import Pair
from paranet_jax.pivoting.routes import Leg
from paranet_jax.store import Codec, Store
from paranet_jax.text.words import lowered, spelling
from paranet_jax.translation.encoding import encoder_states, token_vectors

_RAREST = 12.0
"""In nats. A long name counts for no more than one rare word."""
_CONTEXT_SHARE = 0.7
_CONTEXT_WORDS = 3
"""Context gets half of its share at this length. In a short phrase it tells little."""
_WHOLE_SHARE = 0.3


class Encoded(NamedTuple):
    """A text's words as unit vectors."""

    alone: Float[np.ndarray, "word width"]
    in_context: Float[np.ndarray, "word width"]
    weights: Float[np.ndarray, "word"]
    mean_state: Float[np.ndarray, "width"]

    def vector(self) -> Float[np.ndarray, "width"]:
        return _pooled(self.weights, self.in_context)


class Match(NamedTuple):
    score: float
    encoder_cosine: float
    """Of the mean states."""
    weighted_cosine: float
    embedding_cosine: float
    a_in_context: float
    """How well the words of `a` are matched, weighted by rarity."""
    b_in_context: float
    a_alone: float
    b_alone: float
    a_unweighted: float
    b_unweighted: float
    a_worst: float
    b_worst: float
    a_weight: float
    b_weight: float
    shared_weight: float


_MATCHES = Codec[Match](lambda own: np.array(own, "<f8").tobytes(), lambda own: Match(*np.frombuffer(own, "<f8")))


def match_pairs(leg: Leg, store: Store, pairs: Sequence[Pair]) -> list[Match]:
    def compute(missing: Sequence[Pair]) -> dict[Pair, Match]:
        encoded = encode_words(leg, chain.from_iterable(missing))
        return {(a, b): _match(encoded[a], encoded[b]) for a, b in missing}

    found = store.fetch(pairs, lambda pair: ("match", leg.identity, *pair), compute, _MATCHES)
    return [found[pair] for pair in pairs]


def encode_words(leg: Leg, texts: Iterable[str]) -> dict[str, Encoded]:
    engine, tokenizer = leg.engine, leg.engine.tokenizer
    # The vocabulary spells capitals letter by letter.
    shown = {text: lowered(text) if text.isupper() and len(text.split()) > 1 else text for text in texts}
    tokens = {text: leg.encode(own) for text, own in shown.items()}
    states = dict(encoder_states(engine.model, engine.hardware, tokens.values()))
    lower_case = [tokenizer.encode(lowered(text))[:-1] for text in shown]
    vectors = token_vectors(engine.model, engine.hardware, tuple(chain.from_iterable(lower_case)))
    encoded, ends = {}, pairwise(accumulate(map(len, lower_case), initial=0))
    for (text, own), plain, (start, end) in zip(shown.items(), lower_case, ends, strict=True):
        shares = spelling(tokenizer, own, leg.prompt) * tokenizer.rarity[list(tokens[text][:-1])]
        plain_shares = spelling(tokenizer, own, lower=True) * tokenizer.rarity[list(plain)]
        rarity = np.minimum(shares.sum(axis=1), plain_shares.sum(axis=1)).clip(1, _RAREST)
        alone, in_context = _pooled(plain_shares, vectors[start:end]), _pooled(shares, states[tokens[text]][:-1])
        encoded[text] = Encoded(alone, in_context, (rarity / _RAREST) ** 3, states[tokens[text]].mean(axis=0))
    return encoded


def _pooled(weights: Float[np.ndarray, "*out row"], rows: Float[np.ndarray, "row width"]) -> np.ndarray:
    # Not `@`, whose threads would compete with the models'.
    sums = np.einsum("...r,rw->...w", weights.astype(np.float32), rows)
    return sums / np.maximum(np.linalg.norm(sums, axis=-1, keepdims=True), 1e-12)


def _match(a: Encoded, b: Encoded) -> Match:
    alone, in_context = np.einsum("aw,bw->ab", a.alone, b.alone), np.einsum("aw,bw->ab", a.in_context, b.in_context)
    length = sum(alone.shape) / 2
    share = _CONTEXT_SHARE * length / (length + _CONTEXT_WORDS)
    blend = share * in_context + (1 - share) * alone

    def covered(table: Float[np.ndarray, "a b"]) -> tuple[float, float]:
        return np.average(table.max(axis=1), weights=a.weights), np.average(table.max(axis=0), weights=b.weights)

    weighted = a.vector() @ b.vector()
    embedding = _pooled(a.weights, a.alone) @ _pooled(b.weights, b.alone)
    whole = share * weighted + (1 - share) * embedding
    values = (
        _WHOLE_SHARE * whole + (1 - _WHOLE_SHARE) * sum(covered(blend)) / 2,
        a.mean_state @ b.mean_state / (np.linalg.norm(a.mean_state) * np.linalg.norm(b.mean_state)),
        weighted,
        embedding,
        *covered(in_context),
        *covered(alone),
        in_context.max(axis=1).mean(),
        in_context.max(axis=0).mean(),
        ((1 - blend.max(axis=1)) * a.weights).max(),
        ((1 - blend.max(axis=0)) * b.weights).max(),
        a.weights.sum(),
        b.weights.sum(),
        (blend.max(axis=1) @ a.weights + blend.max(axis=0) @ b.weights) / 2,
    )
    return Match(*map(float, values))
