"""Comparing texts by their words."""

import re
import unicodedata


def has_words(text: str) -> bool:
    return any(character.isalpha() for character in text)


def wording(text: str) -> str:
    """Equal for texts that differ only in case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())
