"""Checking that something is text, and comparing texts by their words."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import TypeVar

from paranet_jax.errors import ParaNetError

MARKS = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M") + "\u200c\u200d"
"""Accents, vowel signs and joiners. They belong to a word, but `\\w` leaves them out."""
LETTERS = rf"\w[\w{MARKS}]*"
WORD = re.compile(rf"{LETTERS}(?:['’.:-]{LETTERS}|(?<=\d),\d+)*")
_PLAIN_WORD = re.compile(rf"[^\W_](?:[^\W_]|[{MARKS}])*")
_PLAIN_ASCII = bytes(ord(chr(code).lower()) if code < 128 and chr(code).isalnum() else 32 for code in range(256))
WORD_OR_SIGN = re.compile(rf"{WORD.pattern}|\S")
TYPOGRAPHY = str.maketrans("“”„‘’\u00a0\u202f", '"""\'\'  ')
"""Signs that the models read in their plain form. One character stands for one."""
_TYPESET = re.compile(f"[{''.join(map(chr, TYPOGRAPHY))}]")
REMEMBERED_WORDS = 2**16
"""Rewrites share most of their words, so what is found out about one is kept."""
_LONGEST_REMEMBERED = 64
Known = TypeVar("Known")
Pair = tuple[str, str]
"""Two texts to compare."""
# Bytes that are not UTF-8 arrive as lone surrogates. NUL gives away UTF-16 that has no byte-order mark.
NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class Memo(dict[str, Known]):
    """What `find` gives for each word that is looked up. It is several times as fast as `lru_cache`, and pickles."""

    def __init__(self, find: Callable[[str], Known]) -> None:
        self._find = find

    def __missing__(self, word: str) -> Known:
        if len(self) >= REMEMBERED_WORDS:
            self.clear()
        found = self._find(word)
        if len(word) <= _LONGEST_REMEMBERED:
            self[word] = found
        return found


def has_words(text: str) -> bool:
    return any(map(str.isalpha, text))


def wording(text: str) -> str:
    """Equal for texts that differ only in case, spacing and punctuation."""
    return "".join(plain_words(text))


def plain_words(text: str) -> list[str]:
    if (typed := as_typed(text)).isascii():
        return typed.encode().translate(_PLAIN_ASCII).decode().split()
    return _PLAIN_WORD.findall(unicodedata.normalize("NFKC", text).casefold())


remembered_words = lru_cache(256)(plain_words)
"""For the rewrites of one sentence, which are compared many times. The lists must not be changed."""


def as_typed(text: str) -> str:
    """With `TYPOGRAPHY` applied."""
    return text if text.isascii() else _TYPESET.sub(lambda sign: sign[0].translate(TYPOGRAPHY), text)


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
    return as_typed(tidy(text)) or "."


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
