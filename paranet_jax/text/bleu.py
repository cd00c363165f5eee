"""Sentence BLEU with add-one smoothing, from 0 to 1."""

from collections.abc import Sequence

from sacrebleu import BLEU

from paranet_jax.text.wording import plain_words

REWORDED = 0.8
"""A text counts as reworded if its `overlap` with the source is below this."""

ALPHA = 0.8
"""The weight of the references in iBLEU."""

_STANDARD = BLEU(smooth_method="add-k", effective_order=True)
_ON_WORDS = BLEU(smooth_method="add-k", effective_order=True, tokenize="none")


def bleu_tokens(text: str) -> list[str]:
    return _STANDARD.tokenizer(text).split()


def bleu(text: str, references: Sequence[str]) -> float:
    return min(1.0, _STANDARD.sentence_score(text, references).score / 100)


def ibleu(text: str, source: str, references: Sequence[str]) -> float:
    """Rewards likeness to the references, and penalises likeness to the source (Sun and Zhou 2012)."""
    return ALPHA * bleu(text, references) - (1 - ALPHA) * bleu(text, [source])


def overlap(text: str, source: str) -> float:
    """BLEU on lower-cased words, with no punctuation."""
    return min(1.0, _ON_WORDS.sentence_score(" ".join(plain_words(text)), [" ".join(plain_words(source))]).score / 100)
