"""Words as the phrase-based parts count them, and as Moses's files spell them."""

import html
import re
import unicodedata
from collections.abc import Sequence

from paranet_jax.text.spans import TYPOGRAPHY
from paranet_jax.text.wording import LETTERS

_CLITIC = r"'(?:s|t|m|d|ll|re|ve)\b"
# An apostrophe goes with the English clitic after it, or else with the elided word before it, as in Moses.
_TOKEN = re.compile(rf"(?<=\w){_CLITIC}|{LETTERS}(?:-{LETTERS}|(?<=\d)[.,:]\d+)*(?:(?!{_CLITIC})'(?=\w))?|\S")
_NEEDLESS_SPACE = re.compile(rf" (?=[.,;:?!)\]%]|{_CLITIC})|(?<=[(\[$£¿¡]) |(?<=\w') ")
_QUOTED = re.compile(r'" ?([^"]*?) ?"')
_ESCAPES = {"&": "&amp;", "|": "&#124;", "<": "&lt;", ">": "&gt;", "'": "&apos;", '"': "&quot;"}
_ESCAPES |= {"[": "&#91;", "]": "&#93;"}
_ESCAPING = str.maketrans(_ESCAPES)
_ESCAPED = re.compile("|".join(_ESCAPES.values()))


def tokenise(text: str) -> list[str]:
    return _TOKEN.findall(unicodedata.normalize("NFC", text).translate(TYPOGRAPHY))


def between_spaces(text: str) -> list[str]:
    """As aligners and Moses split a line. A no-break space is part of a word."""
    return list(filter(None, text.replace("\t", " ").split(" ")))


def detokenise(tokens: Sequence[str]) -> str:
    return _QUOTED.sub(r'"\1"', _NEEDLESS_SPACE.sub("", " ".join(tokens)))


def escaped(text: str) -> str:
    return text.translate(_ESCAPING)


def unescaped(text: str) -> str:
    return _ESCAPED.sub(lambda match: html.unescape(match[0]), text) if "&" in text else text
