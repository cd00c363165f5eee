"""The words that pairs are compared by, and the tokens that spell them."""

import re
import unicodedata

import numpy as np
from jaxtyping import Bool, Int

from paranet_jax.text.spans import TYPOGRAPHY
from paranet_jax.text.tokenizer import Tokenizer
from paranet_jax.text.wording import WORD

_WORD_OR_SIGN = re.compile(rf"{WORD.pattern}|\S")


def tidy(text: str) -> str:
    """Texts count as identical if this is. A blank one becomes empty."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def as_read(text: str) -> str:
    """As the models get it. A blank text becomes a full stop, so that every text has a word."""
    return tidy(text).translate(TYPOGRAPHY) or "."


def lowered(text: str) -> str:
    """Each character keeps its place."""
    return text.replace("İ", "I").lower()


def words(text: str) -> list[str]:
    """Each sign of punctuation counts as one."""
    return _WORD_OR_SIGN.findall(text)


def spelling(tokenizer: Tokenizer, text: str, prompt: str = "", lower: bool = False) -> Bool[np.ndarray, "word token"]:
    """Which tokens of the prompt and text overlap each word of the text. The end token is left out."""
    tokens = np.array(tokenizer.places(prompt + (lowered(text) if lower else text)), int).reshape(-1, 2) - len(prompt)
    spans = np.array([word.span() for word in _WORD_OR_SIGN.finditer(text)], int).reshape(-1, 2)
    return (spans[:, :1] < tokens[:, 1]) & (tokens[:, 0] < spans[:, 1:])


def word_numbers(tokenizer: Tokenizer, text: str) -> Int[np.ndarray, "token"]:
    """Which of the text's space-separated words each token is in. The end token is a word of its own, the last."""
    ends = [word.end() for word in re.finditer(r"\S+", text)]
    numbers = np.searchsorted(ends, [start for start, _ in tokenizer.places(text)], side="right")
    return np.append(numbers, len(ends))
