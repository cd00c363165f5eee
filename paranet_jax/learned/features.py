"""The features of Mallinson et al. 2017, §4.3, and a few more. Their names are stored in fitted models."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.special import logit

from paranet_jax.config import EQUIVALENCE
from paranet_jax.learned.regression import DISCOUNT, VECTORS
from paranet_jax.models.word_match import Match, WordVectors, dot_products, match, soft_alignment
from paranet_jax.pivoting.likelihoods import PivotPath, PivotScorer, mix_sentences, mix_tokens
from paranet_jax.pivoting.routes import Routes
from paranet_jax.similarity.alignment import attention, hard_links
from paranet_jax.similarity.matching import compared
from paranet_jax.similarity.measures import ALMOST, cross_likelihood, discounts, in_order, mixed, pscore, similarities
from paranet_jax.similarity.pairs import for_all
from paranet_jax.text.metrics import ngram_similarity, string_features
from paranet_jax.text.words import Pair, as_read

Columns = dict[str, Float[np.ndarray, "pair *width"]]

_BY_ENCODER = (
    *("encoder_cosine", "a_matched", "b_matched", "a_weight", "b_weight", "shared_run"),
    *(f"{prefix}_{name}" for prefix in ("match", "rest") for name in Match._fields),
)


def pair_features(routes: Routes, pairs: Sequence[Pair], equivalence: bool = False) -> Columns:
    """For one window of pairs. In the names, `a` is the shorter text of each, so the order does not matter."""
    shown, scorer = [in_order(pair) for pair in pairs], PivotScorer(routes, attend=True, cached=True)
    paths = scorer.both_ways(shown, union=True)
    there, back = paths[: len(shown)], paths[len(shown) :]
    directed = _directed(scorer, paths) | {"pscore": pscore(scorer, paths, [*back, *there])}
    columns = _undirected(routes, shown) | _columns(list(map(_pivot_overlap, there, back)))
    columns[DISCOUNT] = discounts(routes.encoder.tokenizer.source, pairs)
    for name, values in directed.items():
        columns[f"{name}_ab"], columns[f"{name}_ba"] = np.split(values, 2)
    if equivalence:
        columns[EQUIVALENCE] = logit(similarities(routes, pairs, [EQUIVALENCE], False)[:, 0].clip(1 - ALMOST, ALMOST))
    return columns


def candidate_features(routes: Routes, pairs: Sequence[Pair]) -> Columns:
    """For (source, candidate) pairs. Only the sources are translated, so Eq. 10 is left out."""
    shown, scorer = [(as_read(a), as_read(b)) for a, b in pairs], PivotScorer(routes, attend=True, cached=True)
    columns = _undirected(routes, shown) | _directed(scorer, scorer.paths(shown, union=False))
    del columns[VECTORS]
    return columns


def _undirected(routes: Routes, pairs: Sequence[Pair]) -> Columns:
    named, vectors = np.hsplit(
        compared(routes, pairs, "encoder features", _by_encoder, len(_BY_ENCODER) + 1), [len(_BY_ENCODER)]
    )
    columns = _columns([string_features(*pair) for pair in pairs]) | dict(zip(_BY_ENCODER, named.T, strict=True))
    return columns | {VECTORS: vectors}


def _by_encoder(a: WordVectors, b: WordVectors) -> list[float]:
    """Texts on one topic share its name, so they are also matched without their longest shared run of words."""
    run = SequenceMatcher(None, a.words, b.words, autojunk=False).find_longest_match()

    def rest(text: WordVectors, start: int) -> WordVectors:
        weights = text.weights.copy()
        weights[start : start + run.size] *= 1e-3
        return text._replace(weights=weights)

    cosine = a.mean_state @ b.mean_state / (np.linalg.norm(a.mean_state) * np.linalg.norm(b.mean_state))
    closest_to_a, closest_to_b = soft_alignment(dot_products(a.in_context, b.in_context))
    return [
        *(cosine, closest_to_a.mean(), closest_to_b.mean()),
        *(a.weights.sum(), b.weights.sum(), run.size),
        *match(a, b),
        *match(rest(a, run.a), rest(b, run.b)),
        *np.abs(a.vector() - b.vector()).tolist(),
        *((a.vector() + b.vector()) / 2).tolist(),
    ]


def _directed(scorer: PivotScorer, paths: Sequence[PivotPath]) -> Columns:
    """Log-probabilities are for each token, unless they are called totals."""
    there, home = np.split(mixed(mix_tokens, scorer, [*paths, *(path.home() for path in paths)]), 2)
    alone = [forced.log_probs for forced in scorer.unprompted([path.target for path in paths])]
    tokens, language_model = np.array([(len(log_probs), log_probs.mean()) for log_probs in alone]).T
    return {
        "token_mix": there,
        "token_mix_total": there * tokens,
        "sentence_mix": mixed(mix_sentences, scorer, paths),
        "source_recovery": home,
        "language_model": language_model,
        "language_model_total": language_model * tokens,
        "information": there - language_model,
        "information_total": (there - language_model) * tokens,
        "cross_likelihood": cross_likelihood(scorer, paths),
        **_columns([_alignment(matrix) for matrix in attention(scorer, paths)]),
    }


def _alignment(matrix: Float[np.ndarray, "source target"]) -> dict[str, float]:
    unaligned = sum(matrix.shape) - 2 * len(hard_links(matrix))
    return {"diagonal": matrix.diagonal().mean(), "unaligned": unaligned, "sharpness": matrix.max(axis=0).mean()}


def _pivot_overlap(there: PivotPath, back: PivotPath) -> dict[str, float]:
    """Synonyms often get the same translation."""
    others = defaultdict(list)
    for pivot in back.pivots:
        others[pivot.language].append(pivot)
    pairs = [(a, b) for a in there.pivots for b in others[a.language]]
    weights = np.array([a.weight * b.weight for a, b in pairs])
    letters = [ngram_similarity(f" {a.text} ".lower(), f" {b.text} ".lower(), 3) for a, b in pairs]
    return {
        "pivot_overlap": np.sqrt(weights) @ [a.text == b.text for a, b in pairs],
        "pivot_3grams": weights @ letters / max(weights.sum(), 1e-300),
    }


def _columns(rows: Sequence[dict[str, Any]]) -> Columns:
    return {name: np.array([row[name] for row in rows], float) for name in rows[0]}


def as_table(columns: Columns) -> np.ndarray:
    """One record for each pair, with a named field for each feature."""
    layout = np.dtype([(name, np.float32, values.shape[1:]) for name, values in columns.items()])
    return np.column_stack(list(columns.values())).astype(np.float32, order="C").view(layout)[:, 0]


def feature_table(routes: Routes, pairs: Sequence[Pair], progress: bool, equivalence: bool = False) -> np.ndarray:
    """`pair_features` for any number of pairs, but at least one."""
    return for_all(routes, pairs, lambda window: as_table(pair_features(routes, window, equivalence)), progress)
