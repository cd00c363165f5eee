"""Faults of English back-translations that the translators rate too kindly."""

import re

from paranet_jax.text.wording import plain_words

_NEGATION = re.compile(r"\b(?:no|not|never|none|nobody|nothing|nowhere|neither|nor|without|cannot)\b|n['’]t\b", re.I)
_AUXILIARY = r"(?:am|is|are|was|were|do|does|did|has|have|had|can|could|may|might|must|shall|should|will|would|won)"
_YES_OR_NO = re.compile(rf"\W*{_AUXILIARY}(?:n?['’]t)?\b.*\?\W*", re.I)
_UNINVERTED = re.compile(rf"\W*(?:when|where|why) (?!(?:exactly )?{_AUXILIARY})[^,]*\?\W*", re.I)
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


def is_sound(source: str, text: str) -> bool:
    """It has as many negations, asks its question as a question, and swaps no pronoun for another person's."""
    if len(_NEGATION.findall(source)) != len(_NEGATION.findall(text)):
        return False
    if _YES_OR_NO.fullmatch(source) and not _YES_OR_NO.fullmatch(text):
        return False
    if _UNINVERTED.fullmatch(text) and not _UNINVERTED.fullmatch(source):
        return False
    old, new = ({_PERSONS[word] for word in plain_words(own) if word in _PERSONS} for own in (source, text))
    # "It" comes and goes with the construction, as in "it is likely".
    return not (old - new and new - old) and new - old <= {_PERSONS["it"]}
