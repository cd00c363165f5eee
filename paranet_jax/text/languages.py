"""Language codes, and one record of rules for each language."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise, permutations

from paranet_jax.text.words import Memo, remembered_words

_AUXILIARY = r"(?:am|is|are|was|were|do|does|did|has|have|had|can|could|may|might|must|shall|should|will|would|won)"
_YES_OR_NO = re.compile(rf"\W*{_AUXILIARY}(?:n?['’]t)?\b.*\?\W*", re.I)
_UNINVERTED = re.compile(rf"\W*(?:when|where|why) (?!(?:exactly )?{_AUXILIARY})[^,]*\?\W*", re.I)
_WRONG_ARTICLE = re.compile(r"\ba (?:[ai]|e(?!u)|o(?!n[ec]))|\ban [bcdfgj-np-tv-z]|\ba \d+ [a-z]+[^\Ws]s\b", re.I)
_AGREEING = ({"is", "are"}, {"was", "were"}, {"has", "have"}, {"does", "do"})
_OPPOSITES = ({"to", "from"}, {"before", "after"}, {"by", "until"}, {"more", "less"}, {"above", "below"})
_PARTNERS = {a: b for pair in (*_AGREEING, *_OPPOSITES) for a, b in permutations(pair)}
_SWAPPED = frozenset(_PARTNERS)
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
_GERMAN_DETERMINER = re.compile(
    r"\b(?i:d(?:er|ie|as|e[mns])|(?:[dkms]?ein|ihr|unser|dies|jed|viel|all)(?:e[mnrs]?)?|[aiv]m|[ai]ns|zu[mr]|vom|beim)"
    r" (?:[a-zäöü]\w+e[mnrs]? )?$"
)

Direction = tuple[str, str]
"""A source and a target language."""
_MOST_LISTED = 12
_TAG = re.compile(r"([A-Za-z]{2,3})(?:[-_][A-Z][a-z]{3})?(?:[-_](?:[A-Za-z]{2}|\d{3}))?")


def language_of(code: str) -> str:
    """A version's code, such as en-kjv, starts with its language."""
    return code.partition("-")[0]


def short_code(code: str) -> str:
    """en for EN, for eng, and for a version such as en-kjv."""
    import langcodes

    code = language_of(code).partition("_")[0].lower()
    return (langcodes.get(code).language or code) if len(code) == 3 and langcodes.tag_is_valid(code) else code


def standard_code(code: str) -> str:
    """de for DE, deu, ger and de-DE. A code that has no such form, as a group's or a version's, stays as it is."""
    import langcodes

    if not (match := _TAG.fullmatch(code)):
        return code
    if len(language := match[1].lower()) == 2 or not langcodes.tag_is_valid(language):
        return language
    short = langcodes.get(language)
    spellings = (short.to_alpha3(variant) for variant in "TB")
    return str(short.language) if len(short.language or "") == 2 and language in spellings else language


def _is_sound_english(source: str, text: str) -> bool:
    before, after = remembered_words(source), remembered_words(text)
    old, new = list(filter(_PERSONS.get, before)), list(filter(_PERSONS.get, after))
    if old != new and _changes_person(old, new):
        return False
    return not (
        ("?" in source and _YES_OR_NO.fullmatch(source) and not _YES_OR_NO.fullmatch(text))
        or ("?" in text and _UNINVERTED.fullmatch(text) and not _UNINVERTED.fullmatch(source))
        or _swaps_beside_the_same_word(before, after)
        or (
            ("a" in after or "an" in after)
            and (wrong := _WRONG_ARTICLE.findall(text))
            and len(wrong) > len(_WRONG_ARTICLE.findall(source))
        )
    )


def _changes_person(old: list[str], new: list[str]) -> bool:
    gone, come = ({_PERSONS[word] for word in a if a.count(word) > b.count(word)} for a, b in ((old, new), (new, old)))
    # "It" comes and goes with the construction, as in "it is likely".
    return bool((gone - come and come - gone) or come - {_PERSONS[word] for word in ("it", *old)})


def _swaps_beside_the_same_word(source: list[str], text: list[str]) -> bool:
    """A verb changes number after the same subject, or a word turns into its opposite before the same object."""
    before, after = _SWAPPED.intersection(source), _SWAPPED.intersection(text)
    if not any(_PARTNERS[word] in after for word in before):
        return False
    old, new = (
        {pair for pair in pairwise(words) if pair[0] in _SWAPPED or pair[1] in _SWAPPED} for words in (source, text)
    )
    return any(
        (a == c and {b, d} in _AGREEING) or (b == d and {a, c} in _OPPOSITES)
        for a, b in old - new
        for c, d in new - old
    )


@cache
def _counter(words: str) -> Callable[[str], int]:
    pattern = re.compile(rf"\b(?:{words})\b", re.I)
    in_word = Memo(lambda chunk: len(pattern.findall(chunk))).__getitem__
    return lru_cache(4)(lambda text: sum(map(in_word, text.split())))


@dataclass(frozen=True)
class Language:
    """What is known of a language. One with no record gets none of these checks."""

    name: str = ""
    """In English, for T5's prompts. Only languages that its vocabulary can mostly spell have one."""
    negations: str = ""
    """A pattern for the words that negate."""
    before_noun: re.Pattern[str] | None = None
    """Where every noun has a capital: what shows that the next word is a common noun, and not a name."""
    keeps_grammar: Callable[[str, str], bool] | None = None
    """Whether a rewording of a source avoids the faults that the translators rate too kindly."""

    def negation_count(self, text: str) -> int:
        return _counter(self.negations)(text) if self.negations else 0

    def is_sound(self, source: str, text: str) -> bool:
        keeps_negation = self.negation_count(source) == self.negation_count(text)
        return keeps_negation and (self.keeps_grammar is None or self.keeps_grammar(source, text))


LANGUAGES = {
    "de": Language(
        "German",
        r"nichts?|kein\w{0,2}|keines(?:wegs|falls)|nie|niemals|niemand\w{0,2}|nirgend\w+|weder|ohne",
        before_noun=_GERMAN_DETERMINER,
    ),
    "en": Language(
        "English",
        r"no|not|never|none|nobody|nothing|nowhere|neither|nor|without|cannot|\w*n['’]t",
        keeps_grammar=_is_sound_english,
    ),
    "es": Language("Spanish", r"no|nunca|jamás|nadie|nada|ning[uú]n[oa]?|ni|tampoco|sin"),
    "fr": Language("French", r"ne|n(?=['’])|pas|jamais|rien|aucune?|non|sans"),
    "it": Language("Italian", r"non?|mai|nessun[oa]?|niente|nulla|né|senza"),
    "nl": Language("Dutch", r"niets?|geen|nooit|niemand|nergens|noch|zonder"),
    "pt": Language("Portuguese", r"não|nunca|jamais|ninguém|nada|nenhuma?|nem|sem"),
    "ro": Language("Romanian"),
}


def language_name(code: str) -> str:
    """The code itself, if it has no name here."""
    return LANGUAGES.get(code, Language()).name or code


def listed(directions: Collection[Direction]) -> str:
    if len(directions) > _MOST_LISTED:
        codes = dict.fromkeys(code for pair in directions for code in pair)
        return f"{len(directions)} directions between {', '.join(codes)}"
    return ", ".join(" to ".join(pair) for pair in directions)
