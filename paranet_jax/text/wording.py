"""Comparing texts by their words."""

import re
import unicodedata
from collections.abc import Iterable

MARKS = "".join(own for own in map(chr, range(0x300, 0x2000)) if unicodedata.category(own)[0] == "M") + "\u200c\u200d"
"""Accents, vowel signs and joiners. They belong to a word, but `\\w` leaves them out."""
LETTERS = rf"\w[\w{MARKS}]*"
WORD = re.compile(rf"{LETTERS}(?:['’.:-]{LETTERS}|(?<=\d),\d+)*")
_PLAIN_WORD = re.compile(rf"[^\W_](?:[^\W_]|[{MARKS}])*")


def has_words(text: str) -> bool:
    return any(character.isalpha() for character in text)


def wording(text: str) -> str:
    """Equal for texts that differ only in case, spacing and punctuation."""
    return "".join(plain_words(text))


def plain_words(text: str) -> list[str]:
    return _PLAIN_WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def any_term(terms: Iterable[str]) -> re.Pattern[str]:
    """Finds the terms in any case and spacing, but not inside a longer word."""

    def pattern(term: str) -> str:
        body = r"\s+".join(re.sub("['’]", "['’]", re.escape(part)) for part in term.split())
        return (r"(?<!\w)" if term[0].isalnum() else "") + body + (r"(?!\w)" if term[-1].isalnum() else "")

    longest_first = sorted((term.strip() for term in terms), key=len, reverse=True)
    return re.compile("|".join(map(pattern, longest_first)) or "(?!)", re.IGNORECASE)
