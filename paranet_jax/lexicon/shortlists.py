"""The pieces that a search may write (Mallinson et al. 2017, §4.1; Jean et al. 2015)."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from functools import cache

import numpy as np

from paranet_jax.errors import ParaNetError
from paranet_jax.lexicon.folders import COUNTS, WORDS, Lexicon, find_lexicons, lexicon_for
from paranet_jax.text.tokenizer import Tokenizer
from paranet_jax.translation.narrowing import Direction, Shortlist

COMMON = 10_000
TRANSLATIONS = 25
_UNSPACED_SHARE = 0.2
"""A word also comes after a quote or a hyphen, and with a capital. Each of those spellings counts so much."""


def read_shortlists(
    place: str | os.PathLike[str], tokenizers: Mapping[Direction, Tokenizer], assumed: Collection[Direction]
) -> dict[Direction, Shortlist]:
    """For each direction, in the pieces of its model. A lone lexicon that names no languages is for those `assumed`."""
    lexicons = find_lexicons(place)
    if len(lexicons) == len(assumed) == 1 and not lexicons[0].source:
        lexicons = [Lexicon(lexicons[0].folder, *next(iter(assumed)))]
    found = {}
    for (source, target), tokenizer in tokenizers.items():
        if not (chosen := lexicon_for(lexicons, source, target)):
            raise ParaNetError(
                f"{place} has no lexicon between {source} and {target}; "
                f"make one with `paranet lexicon --from {source} --to {target}`"
            )
        found[source, target] = _shortlist(*chosen, tokenizer)
    return found


def _shortlist(lexicon: Lexicon, backward: bool, tokenizer: Tokenizer) -> Shortlist:
    counts: dict[str, dict[str, float]] = defaultdict(dict)
    for side, word, count in lexicon.rows(COUNTS):
        counts[side][word] = count
    read, written = (cache(lambda word, own=own: _spellings(own, word)) for own in (tokenizer.source, tokenizer))

    uses = np.zeros(tokenizer.size)
    for word, count in counts["source" if backward else "target"].items():
        for piece, share in written(word).items():
            uses[piece] += count * share
    # Where the corpus has too few pieces, those that are common in the tokenizer's own text fill up.
    common = np.lexsort((tokenizer.rarity, -uses))[:COMMON]

    together: dict[int, Counter[int]] = defaultdict(Counter)
    for source, target, probability in lexicon.rows(WORDS):
        weight = counts["source"].get(source, 1) * probability
        for given in read(target if backward else source):
            own = together[given]
            for piece, share in written(source if backward else target).items():
                own[piece] += weight * share  # type: ignore[assignment]
    translations = {given: {piece for piece, _ in own.most_common(TRANSLATIONS)} for given, own in together.items()}
    # A name or a number is copied, whether or not the corpus has it.
    same = {text: number for number, text in enumerate(tokenizer.vocabulary())}
    for given, text in enumerate(tokenizer.source.vocabulary()):
        if text in same:
            translations.setdefault(given, set()).add(same[text])
    return Shortlist(frozenset(common.tolist()), {given: frozenset(own) for given, own in translations.items()})


def _spellings(tokenizer: Tokenizer, word: str) -> dict[int, float]:
    glued = set(tokenizer.encode(f"'{word}")) | set(tokenizer.encode(word[:1].upper() + word[1:]))
    pieces = dict.fromkeys(glued, _UNSPACED_SHARE) | dict.fromkeys(tokenizer.encode(word), 1.0)
    del pieces[tokenizer.end]
    return pieces
