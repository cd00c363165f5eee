"""Scores and vectors from the encoder alone, which reads each text with no prompt.

A CPU encodes each distinct text once, and NumPy compares them. An accelerator does it all, or it would wait for NumPy.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain

import jax
import numpy as np
from jaxtyping import Float

from paranet_jax.models.word_match import Spelled, WordVectors, match, word_vectors
from paranet_jax.pivoting.cache import numbers
from paranet_jax.pivoting.routes import Routes
from paranet_jax.runtime import programs
from paranet_jax.runtime.buckets import pad
from paranet_jax.runtime.scoring import of_spelled, token_vectors
from paranet_jax.runtime.windows import chunks, progress_bar
from paranet_jax.similarity.pairs import window_texts
from paranet_jax.text.words import WORD_OR_SIGN, Pair, as_read, lowered, words
from paranet_jax.tokenization.tokenizers import Tokenizer

Values = Mapping[Pair, Float[np.ndarray, "value"]]
Compare = Callable[[WordVectors, WordVectors], Sequence[float]]

_SPELLED_AT_ONCE = 1024


def match_scores(routes: Routes, pairs: Sequence[Pair]) -> Float[np.ndarray, "pair"]:
    def compute(missing: Sequence[Pair]) -> Values:
        if not routes.encoder.hardware.is_accelerator:
            return _on_host(routes, missing, lambda a, b: match(a, b)[:1])
        return dict(zip(missing, _on_device(routes, programs.match, missing)[:, None], strict=True))

    return _cached(routes, pairs, "match score", compute, 1)[:, 0].astype(float)


def compared(
    routes: Routes, pairs: Sequence[Pair], name: str, compare: Compare, fewest: int = 1
) -> Float[np.ndarray, "pair value"]:
    """The cache keeps what `compare` gives, which is `fewest` numbers or more, under `name`."""
    return _cached(routes, pairs, name, lambda missing: _on_host(routes, missing, compare), fewest)


def _cached(
    routes: Routes, pairs: Sequence[Pair], name: str, compute: Callable[[Sequence[Pair]], Values], fewest: int
) -> Float[np.ndarray, "pair value"]:
    identity = (routes.encoder.fingerprint, routes.encoder.dtype, "")
    found: Values = routes.cache.fetch(pairs, lambda pair: (name, identity, *pair), compute, numbers(fewest))
    if len(set(map(len, found.values()))) > 1:  # One was cut, in a cache that has no checksums.
        found = compute(list(found))
    return np.array([found[pair] for pair in pairs])


def _on_host(routes: Routes, pairs: Sequence[Pair], compare: Compare) -> Values:
    encoded = encode_words(routes, chain.from_iterable(pairs))
    return {(a, b): np.array(compare(encoded[a], encoded[b]), np.float32) for a, b in pairs}


def _on_device(routes: Routes, program: Callable[..., jax.Array], rows: Sequence[Sequence[str]]) -> np.ndarray:
    """A result for each row of texts."""
    engine, width = routes.encoder, len(rows[0])
    # Rows of like length are spelled together, so that one long text does not pad the rest.
    order = np.argsort([max(map(len, row)) for row in rows], kind="stable")

    def spell(numbers: Sequence[int]) -> Spelled:
        texts = spelled(engine.tokenizer.source, [_shown(text) for number in numbers for text in rows[number]])
        return Spelled(*(array.reshape(-1, width, *array.shape[1:]) for array in texts))

    blocks = map(spell, chunks(order.tolist(), _SPELLED_AT_ONCE * engine.hardware.mesh.size))
    return of_spelled(program, engine.model, engine.hardware, blocks)[np.argsort(order)]


def _shown(text: str) -> str:
    """The vocabulary spells capitals letter by letter."""
    return lowered(text) if text.isupper() and len(text.split()) > 1 else text


def spelled(tokenizer: Tokenizer, texts: Sequence[str]) -> Spelled:
    """Tokens and words are padded to one length."""
    cases = [case for text in texts for case in (text, lowered(text))]
    tokens, spans = tokenizer.encode_many(cases), [[word.span() for word in WORD_OR_SIGN.finditer(t)] for t in texts]
    length = max(*map(len, tokens), *map(len, spans))
    padded = pad(tokens, length)[0]
    word_places = pad([tuple(chain.from_iterable(row)) for row in spans], 2 * length)[0].clip(0)
    by_case = padded, tokenizer.padded_places(cases, padded), tokenizer.rarity[padded].astype(np.float32)
    arrays = (array.reshape(len(texts), 2, *array.shape[1:]) for array in by_case)
    return Spelled._make([*arrays, word_places.reshape(len(texts), length, 2)])


def encode_words(routes: Routes, texts: Iterable[str]) -> dict[str, WordVectors]:
    engine, shown = routes.encoder, {text: _shown(text) for text in texts}
    if not shown:
        return {}
    rows = [Spelled(*row) for row in zip(*spelled(engine.tokenizer.source, list(shown.values())), strict=True)]
    written, lower = ([tuple(row.tokens[case][row.tokens[case] >= 0].tolist()) for row in rows] for case in (0, 1))
    states = dict(engine.encoder_states(written))
    vectors = token_vectors(engine.model, engine.hardware, tuple(chain.from_iterable(lower)))
    embedded, encoded = np.split(vectors, np.cumsum(list(map(len, lower)))[:-1]), {}
    for text, row, tokens, embeddings in zip(shown, rows, written, embedded, strict=True):
        row = row._replace(word_places=row.word_places[row.word_places[:, 1] > 0])
        encoded[text] = word_vectors(row, states[tokens], embeddings, words(lowered(shown[text])))
    return encoded


def embeddings(routes: Routes, texts: Sequence[str], progress: bool) -> Float[np.ndarray, "text width"]:
    def vectors_of(texts: Sequence[str]) -> Float[np.ndarray, "text width"]:
        if routes.encoder.hardware.is_accelerator:
            return _on_device(routes, programs.text_vectors, [[text] for text in texts])
        encoded = encode_words(routes, texts)
        return np.array([encoded[text].vector() for text in texts])

    shown = [as_read(text) for text in texts]
    shown = [text if len(routes.encoder.tokenizer.source.encode(text)) > 1 else as_read("") for text in shown]
    vectors = np.empty((len(shown), vectors_of(["."]).shape[1]), np.float32)
    with progress_bar(len(shown), "text", progress) as bar:
        for window in chunks(range(len(shown)), window_texts(routes)):
            vectors[window] = vectors_of([shown[index] for index in window])
            bar.update(len(window))
    return vectors
