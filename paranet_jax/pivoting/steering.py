"""What a search for paraphrases is drawn to and kept from."""

from collections import Counter
from collections.abc import Iterator, Sequence

from paranet_jax.search.nudges import Nudge
from paranet_jax.text.sentence import Sentence
from paranet_jax.text.tokenizer import Tokenizer
from paranet_jax.text.wording import WORD

_LOCKED_BONUS = 2.5
_RARE_BONUS = 1.5
_CONTENT_LENGTH = 4
"""Pushed off a shorter word, a decoder mostly writes the wrong article or verb form."""
_BAN = -1e4


def steer(sentence: Sentence, tokenizer: Tokenizer, copy_penalty: float) -> Iterator[Nudge]:
    """Toward locked and rare words, which pivots often lose, and away from copying the others.

    The penalty is that of Thompson and Post (2020): it grows with the length of the copied run.
    """
    chunks = sentence.shown.split()
    tokens = [tokenizer.encode(chunk)[:-1] for chunk in chunks]
    counts = Counter(token for own in tokens for token in own)
    words, before, nudges = iter(sentence.words), tuple[int, ...](), []
    for chunk, own in zip(chunks, tokens, strict=True):
        inside = [next(words) for _ in WORD.findall(chunk)]
        locked = any(word.locked for word in inside)
        rare = any(tokenizer.count(word.shown) > 1 for word in inside)
        if inside and (locked or rare):
            core = tokenizer.encode(chunk.rstrip(".,;:?!\"')"))[:-1]
            bonus = _LOCKED_BONUS if locked else _RARE_BONUS
            # A word may start with a bare space, which would draw in any word.
            drawn = [place for place, token in enumerate(core) if token != tokenizer.space]
            nudges += [Nudge(core[i], bonus, core[:i], (core[i], counts[core[i]])) for i in drawn]
            if locked and drawn:
                nudges.append(Nudge(tokenizer.end, -_LOCKED_BONUS, (), (core[drawn[0]], counts[core[drawn[0]]])))
        elif copy_penalty and any(len(word.shown) >= _CONTENT_LENGTH for word in inside):
            lead = own[:1] if own[0] == tokenizer.space else ()
            runs = [before[-run:] + lead for run in (1, 3) if len(before) >= run]
            nudges += [Nudge(own[len(lead)], -copy_penalty / 2, run) for run in runs]
        before += own
    yield from dict.fromkeys(nudges)


def bans(words: Sequence[str], tokenizer: Tokenizer) -> Iterator[Nudge]:
    """Each word's last token is banned after its others, in the usual spellings."""
    for word in words:
        for spelling in dict.fromkeys([word, word.lower(), word.capitalize()]):
            *before, last = tokenizer.encode(spelling)[:-1] or (tokenizer.unknown,)
            yield Nudge(last, _BAN, tuple(before))
