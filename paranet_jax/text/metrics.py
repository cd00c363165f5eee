"""How much two texts share as strings: sentence BLEU with add-one smoothing, iBLEU and n-gram overlaps, from 0 to 1."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from itertools import compress, count
from operator import add, ne

from sacrebleu import BLEU

from paranet_jax.text.differences import differences
from paranet_jax.text.languages import short_code
from paranet_jax.text.words import plain_words, remembered_words

REWORDED = 0.8
"""A text counts as reworded if its `overlap` with the source is below this."""

ALPHA = 0.8
"""The weight of the references in iBLEU."""

_STANDARD = BLEU(smooth_method="add-k", effective_order=True)
_REMEMBERED = 256
"""Enough for the rewrites of one sentence."""
_AS_BLANKS = str.maketrans("01", " \t")
_ORDERS = (1, 2, 3, 4)
_CHINESE = ("zh", "cmn", "yue", "wuu", "lzh")
_UNSPACED = ("ja", "th", "lo", "km", "my", "bo")


def corpus_bleu(language: str, references: Sequence[str] | None = None) -> BLEU:
    """With sacreBLEU's tokenizer for the language. Its default needs spaces between words."""
    code = short_code(language)
    if code == "ja" and find_spec("MeCab") and find_spec("ipadic"):
        tokenizer = "ja-mecab"
    else:
        tokenizer = "zh" if code in _CHINESE else "char" if code in _UNSPACED else "13a"
    return BLEU(force=True, tokenize=tokenizer, references=None if references is None else [references])


def bleu_tokens(text: str) -> list[str]:
    return _STANDARD.tokenizer(text).split()


def bleu(text: str, references: Sequence[str]) -> float:
    return min(1.0, _STANDARD.sentence_score(text, references).score / 100)


def ibleu(text: str, source: str, references: Sequence[str]) -> float:
    """Rewards likeness to the references, and penalises likeness to the source (Sun and Zhou 2012)."""
    return ALPHA * bleu(text, references) - (1 - ALPHA) * bleu(text, [source])


@lru_cache(_REMEMBERED)
def word_bag(text: str) -> tuple[list[str], set[str]]:
    """Its plain words, and the set of them in which each repeat of a word has its number after it, in blanks."""
    return (words := remembered_words(text)), _numbered(words)


def _numbered(grams: list[str]) -> set[str]:
    if len(found := set(grams)) < len(grams):
        repeats = dict.fromkeys(found, -1)
        for gram in grams:
            if number := repeats[gram] + 1:
                found.add(gram + f"{number:b}".translate(_AS_BLANKS))
            repeats[gram] = number
    return found


@lru_cache(_REMEMBERED)
def _ngrams(text: str) -> list[set[str]]:
    grams, bag = word_bag(text)
    found, spaced = [bag], list(map(" ".__add__, grams))
    for order in _ORDERS[:-1]:
        grams = list(map(add, grams, spaced[order:]))
        found.append(_numbered(grams))
    return found


def overlap(text: str, source: str) -> float:
    """BLEU on lower-cased words, with no punctuation. It is sacreBLEU's figure, in a fraction of its time."""
    written, wanted = _ngrams(text), _ngrams(source)
    if not (precision := len(written[0] & wanted[0]) / max(1, len(written[0]))):
        return 0.0
    for own, other in zip(written[1:], wanted[1:], strict=True):
        precision *= (len(own & other) + 1) / (len(own) + 1)
    return math.exp(min(0, 1 - len(wanted[0]) / len(written[0]))) * precision ** (1 / len(_ORDERS))


def ngram_similarity(a: Sequence[str], b: Sequence[str], n: int) -> float:
    """Dice's coefficient of the n-grams of two texts, or of two lists of words."""
    left, right = (Counter(zip(*(text[i:] for i in range(n)), strict=False)) for text in (a, b))
    return 2 * (left & right).total() / max(1, left.total() + right.total())


def token_cosine(a: str, b: str) -> float:
    """The STS organisers' baseline: the cosine of the sets of tokens between spaces."""
    left, right = set(a.split()), set(b.split())
    return len(left & right) / max(1, math.sqrt(len(left) * len(right)))


def string_features(a: str, b: str) -> dict[str, float]:
    words = plain_words(a), plain_words(b)
    letters = [f" {' '.join(side)} " for side in words]
    numbers = [set(re.findall(r"\d+", text)) for text in (a, b)]
    shared = len(set(words[0]) & set(words[1]))
    return {
        "a_words": len(words[0]),
        "b_words": len(words[1]),
        "a_characters": len(a),
        "b_characters": len(b),
        "length_ratio": len(a) / len(b),
        **{f"word_{n}grams": ngram_similarity(*words, n) for n in _ORDERS},
        **{f"character_{n}grams": ngram_similarity(letters[0], letters[1], n) for n in _ORDERS},
        "shared_words": shared,
        "a_shared": shared / max(1, len(set(words[0]))),
        "b_shared": shared / max(1, len(set(words[1]))),
        "unshared_numbers": len(numbers[0] ^ numbers[1]),
    }


def words_apart(a: str, b: str) -> int:
    """How many words are replaced, added or removed between two texts."""
    return sum(
        max(last - first, end - begin) for first, last, begin, end in differences(word_bag(a)[0], word_bag(b)[0])
    )


def are_apart(a: str, b: str, words: int) -> bool:
    """Whether `words_apart` is over that many. Mostly their sets of words show it, or their two ends."""
    (old, old_bag), (new, new_bag) = word_bag(a), word_bag(b)
    longest = max(len(old), len(new))
    if longest - len(old_bag & new_bag) > words:
        return True
    start, end = (next(compress(count(), map(ne, old[::way], new[::way])), min(len(old), len(new))) for way in (1, -1))
    return longest - start - end > words and words_apart(a, b) > words
