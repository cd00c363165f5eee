"""The pieces that a search may write (Mallinson et al. 2017, §4.1; Jean et al. 2015)."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from paranet_jax.checkpoints.lexicons import COUNTS, WORDS, Lexicon, find_lexicons, lexicon_for
from paranet_jax.errors import ParaNetError
from paranet_jax.remote import local
from paranet_jax.storage import digest
from paranet_jax.text.languages import Direction
from paranet_jax.tokenization.tokenizers import Tokenizer, Tokens

COMMON = 10_000
TRANSLATIONS = 25
_UNSPACED_SHARE = 0.2
"""A word also comes after a quote or a hyphen, and with a capital. Each of those spellings counts so much."""


@dataclass(frozen=True, eq=False)
class Shortlist:
    common: frozenset[int]
    translations: Mapping[int, frozenset[int]]
    """The likely translations of each source piece."""

    def allowed(self, source: Tokens) -> Tokens:
        """The pieces that this source allows besides the common ones."""
        return tuple(frozenset[int]().union(*(self.translations.get(piece, ()) for piece in source)))

    @cached_property
    def fingerprint(self) -> str:
        listed = sorted((piece, sorted(targets)) for piece, targets in self.translations.items())
        return digest(repr((sorted(self.common), listed)).encode())[:12]


def check_shortlist(place: str | os.PathLike[str] | None) -> None:
    """A mistyped folder fails before any model is loaded."""
    if place and not local(place).is_dir():
        raise ParaNetError(f"No such folder: {os.fspath(place)!r}; make a shortlist's folder with `paranet lexicon`")


def read_shortlists(
    place: str | os.PathLike[str] | None, tokenizers: Mapping[Direction, Tokenizer], assumed: Collection[Direction]
) -> dict[Direction, Shortlist]:
    """For each direction, in the pieces of its model. A lone lexicon that names no languages is for those `assumed`."""
    if not place:
        return {}
    lexicons = find_lexicons(place)
    if len(lexicons) == len(assumed) == 1 and not lexicons[0].source:
        lexicons = [Lexicon(lexicons[0].folder, *next(iter(assumed)))]
        message = "{} names no languages, so its source is taken for {} and its target for {}".format(*lexicons[0])
        logging.getLogger("paranet_jax").warning(message)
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
    from scipy.sparse import diags_array

    counts: dict[str, dict[str, float]] = defaultdict(dict)
    for side, word, count in lexicon.rows(COUNTS):
        counts[side][word] = count
    pairs = [(a, b, counts["source"].get(a, 1) * share) for a, b, share in lexicon.rows(WORDS)]
    if not pairs:
        raise ParaNetError(f"{lexicon.file(WORDS)} has no words; build the lexicon again")
    sources, targets, weights = zip(*pairs, strict=True)
    given, written, seen = (targets, sources, counts["source"]) if backward else (sources, targets, counts["target"])

    uses = np.array(list(seen.values())) @ _spellings(tokenizer, list(seen))
    # Models join signs to each other and choose their own quotes, which a lexicon of words cannot show.
    signs = [bool(text) and not any(map(str.isalnum, text)) for text in tokenizer.vocabulary()]
    # Where the corpus has too few pieces, those that are common in the tokenizer's own text fill up.
    common = np.lexsort((tokenizer.rarity, -uses, np.logical_not(signs)))[:COMMON]

    together = (_spellings(tokenizer.source, given).T @ diags_array(weights) @ _spellings(tokenizer, written)).tocsr()
    same, translations = {text: number for number, text in enumerate(tokenizer.vocabulary())}, {}
    for piece, text in enumerate(tokenizer.source.vocabulary()):
        row = slice(*together.indptr[piece : piece + 2])
        best = together.indices[row][np.lexsort((together.indices[row], -together.data[row]))[:TRANSLATIONS]].tolist()
        # A name or a number is copied, whether or not the corpus has it.
        translations[piece] = frozenset([*best, same[text]] if text in same else best)
    return Shortlist(frozenset(common.tolist()), translations)


def _spellings(tokenizer: Tokenizer, words: Sequence[str]) -> Any:
    """[word, piece]: how much each piece counts toward each word."""
    from scipy.sparse import csr_array

    numbers = {word: number for number, word in enumerate(dict.fromkeys(words))}
    table = csr_array((len(numbers), tokenizer.size))
    for share, spell in ((1, str), (_UNSPACED_SHARE, "'{}".format), (_UNSPACED_SHARE, str.capitalize)):
        encoded = tokenizer.encode_many(list(map(spell, numbers)))
        places = np.array([(row, piece) for row, ids in enumerate(encoded) for piece in ids[:-1]], int).reshape(-1, 2)
        table += csr_array((np.full(len(places), float(share)), places.T), table.shape)
    table.eliminate_zeros()
    return table[[numbers[word] for word in words]]
