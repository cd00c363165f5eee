"""Mixing pivots' probabilities of one text, also where their models cut it into different tokens."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from paranet_jax.text.tokenizer import Tokenizer
from paranet_jax.text.words import word_numbers


class Opinion(NamedTuple):
    """A pivot's log-probabilities of the text's tokens. The weights of one text's opinions sum to 1."""

    tokenizer: Tokenizer
    """One object for all models that share a vocabulary."""
    log_probs: Float[np.ndarray, "token"]
    weight: float


def mix_tokens(text: str, opinions: Sequence[Opinion]) -> float:
    """Eq. 7. Pivots of one vocabulary are mixed at every token, and then the vocabularies at every word."""
    groups: dict[Tokenizer, list[Opinion]] = defaultdict(list)
    for opinion in opinions:
        groups[opinion.tokenizer].append(opinion)
    if len(groups) == 1:
        return float(_mixed(opinions).sum())
    by_word = [
        Opinion(tokenizer, np.bincount(word_numbers(tokenizer, text), _mixed(own)), sum(one.weight for one in own))
        for tokenizer, own in groups.items()
    ]
    return float(_mixed(by_word).sum())


def mix_sentences(_text: str, opinions: Sequence[Opinion]) -> float:
    """Eq. 9: each pivot scores the whole text, and those probabilities are mixed."""
    return float(_mixed([one._replace(log_probs=one.log_probs.sum(dtype=np.float64)) for one in opinions]))


def token_count(opinions: Sequence[Opinion]) -> float:
    """The text's length, averaged over the vocabularies."""
    return sum(one.weight * len(one.log_probs) for one in opinions)


def _mixed(opinions: Sequence[Opinion]) -> Float[np.ndarray, "*unit"]:
    total = sum(one.weight for one in opinions)
    return np.logaddexp.reduce([one.log_probs + np.log(one.weight / total) for one in opinions])
