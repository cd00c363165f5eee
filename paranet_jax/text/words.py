"""Checking that something is text, and comparing texts by their words."""

import re
import unicodedata
from collections.abc import Iterable

from paranet_jax.errors import ParaNetError

MARKS = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M") + "\u200c\u200d"
"""Accents, vowel signs and joiners. They belong to a word, but `\\w` leaves them out."""
LETTERS = rf"\w[\w{MARKS}]*"
WORD = re.compile(rf"{LETTERS}(?:['’.:-]{LETTERS}|(?<=\d),\d+)*")
_PLAIN_WORD = re.compile(rf"[^\W_](?:[^\W_]|[{MARKS}])*")
WORD_OR_SIGN = re.compile(rf"{WORD.pattern}|\S")
TYPOGRAPHY = str.maketrans("“”„‘’\u00a0\u202f", '"""\'\'  ')
"""Signs that the models read in their plain form. One character stands for one."""
Pair = tuple[str, str]
"""Two texts to compare."""
# Bytes that are not UTF-8 arrive as lone surrogates. NUL gives away UTF-16 that has no byte-order mark.
NOT_TEXT = re.compile("[\0\ud800-\udfff]")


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


def tidy(text: str) -> str:
    """Texts count as identical if this is. A blank one becomes empty."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def as_read(text: str) -> str:
    """As the models get it. A blank text becomes a full stop, so that every text has a word."""
    text = tidy(text)
    return (text if text.isascii() else text.translate(TYPOGRAPHY)) or "."


def lowered(text: str) -> str:
    """Each character keeps its place."""
    return text.replace("İ", "I").lower()


def words(text: str) -> list[str]:
    """Each sign of punctuation counts as one."""
    return WORD_OR_SIGN.findall(text)


def checked(text: str, where: str) -> str:
    if not isinstance(text, str):
        raise ParaNetError(f"{where} is {text!r:.40}, not a string; convert or remove it")
    if found := NOT_TEXT.search(text):
        sign = " (it holds a NUL)" if found[0] == "\0" else ""
        raise ParaNetError(f"{where} is not UTF-8 text{sign}; save or convert it as UTF-8")
    return text
