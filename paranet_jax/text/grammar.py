"""Faults of back-translations that the translators rate too kindly. Beyond English, only negation is checked."""

import re
from collections import Counter
from itertools import pairwise

from paranet_jax.text.wording import plain_words

_NEGATIONS = {
    language: re.compile(rf"\b(?:{words})\b", re.I)
    for language, words in {
        "en": r"no|not|never|none|nobody|nothing|nowhere|neither|nor|without|cannot|\w*n['’]t",
        "de": r"nichts?|kein\w{0,2}|keines(?:wegs|falls)|nie|niemals|niemand\w{0,2}|nirgend\w+|weder|ohne",
        "fr": r"ne|n(?=['’])|pas|jamais|rien|aucune?|non|sans",
        "es": r"no|nunca|jamás|nadie|nada|ning[uú]n[oa]?|ni|tampoco|sin",
        "it": r"non?|mai|nessun[oa]?|niente|nulla|né|senza",
        "pt": r"não|nunca|jamais|ninguém|nada|nenhuma?|nem|sem",
        "nl": r"niets?|geen|nooit|niemand|nergens|noch|zonder",
    }.items()
}
_AUXILIARY = r"(?:am|is|are|was|were|do|does|did|has|have|had|can|could|may|might|must|shall|should|will|would|won)"
_YES_OR_NO = re.compile(rf"\W*{_AUXILIARY}(?:n?['’]t)?\b.*\?\W*", re.I)
_UNINVERTED = re.compile(rf"\W*(?:when|where|why) (?!(?:exactly )?{_AUXILIARY})[^,]*\?\W*", re.I)
_WRONG_ARTICLE = re.compile(r"\ba (?:[ai]|e(?!u)|o(?!n[ec]))|\ban [bcdfgj-np-tv-z]|\ba \d+ [a-z]+[^\Ws]s\b", re.I)
_AGREEING = ({"is", "are"}, {"was", "were"}, {"has", "have"}, {"does", "do"})
_OPPOSITES = ({"to", "from"}, {"before", "after"}, {"by", "until"}, {"more", "less"}, {"above", "below"})
_PERSONS = {
    word: words
    for words in (
        "i me my mine myself",
        "we us our ours ourselves",
        "you your yours yourself yourselves",
        "he him his himself",
        "she her hers herself",
        "it its itself",
        "they them their theirs themselves",
    )
    for word in words.split()
}


def is_sound(source: str, text: str, language: str = "en") -> bool:
    """`language` is a two-letter code."""
    if (negation := _NEGATIONS.get(language)) and len(negation.findall(source)) != len(negation.findall(text)):
        return False
    return language != "en" or _is_sound_english(source, text)


def _is_sound_english(source: str, text: str) -> bool:
    old, new = Counter(plain_words(source)), Counter(plain_words(text))
    removed, added = set(old - new), set(new - old)
    gone, come = ({_PERSONS[word] for word in words & _PERSONS.keys()} for words in (removed, added))
    # "It" comes and goes with the construction, as in "it is likely".
    known = {_PERSONS[word] for word in ("it", *old) if word in _PERSONS}
    return not (
        (_YES_OR_NO.fullmatch(source) and not _YES_OR_NO.fullmatch(text))
        or (_UNINVERTED.fullmatch(text) and not _UNINVERTED.fullmatch(source))
        or (gone - come and come - gone)
        or come - known
        or _swaps_beside_the_same_word(plain_words(source), plain_words(text))
        or len(_WRONG_ARTICLE.findall(text)) > len(_WRONG_ARTICLE.findall(source))
    )


def _swaps_beside_the_same_word(source: list[str], text: list[str]) -> bool:
    """A verb changes number after the same subject, or a word turns into its opposite before the same object."""
    old, new = set(pairwise(source)), set(pairwise(text))
    return any(
        (a == c and {b, d} in _AGREEING) or (b == d and {a, c} in _OPPOSITES)
        for a, b in old - new
        for c, d in new - old
    )
