"""The rewrites of one sentence that wait for the critic. It is the costliest step, so it reads only a few at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, repeat, tee

from paranet_jax.text.edits import applied, edits_between
from paranet_jax.text.metrics import are_apart
from paranet_jax.text.rewrites import RewriteReader, essential_words, keeps_names
from paranet_jax.text.sentences import Sentence

_EDITED = 12
"""How many of the likeliest rewrites are cut into edits."""


class Waiting:
    """Only those that keep the guarantees and have a new wording. Each is checked when its turn comes."""

    def __init__(self, reader: RewriteReader, sentence: Sentence) -> None:
        self._reader, self._sentence, self._protected = reader, sentence, reader.protected(sentence.text)
        self._queue: Iterator[str] = iter(())
        self._seen = {essential_words(sentence.text)}
        self._written, self._taken = dict[str, str](), set[str]()

    def add(self, rewrites: Iterable[str]) -> None:
        """As the models wrote them, the likeliest first. They go before those that wait already."""
        self._queue = chain(self._allowed(self._restored(dict.fromkeys(rewrites))), self._queue)

    def add_single_edits(self, rewrites: Sequence[str]) -> None:
        """The source with one change that these rewrites agree on. A poor rewrite often has a sound part."""
        votes: dict[str, float] = defaultdict(float)
        edits = {rewrite: edits_between(self._sentence, rewrite) for rewrite in set(rewrites[:_EDITED])}
        for rank, rewrite in enumerate(rewrites[:_EDITED]):
            for edit in edits[rewrite]:
                votes[applied(self._sentence.text, [edit])] += 1 / (1 + rank // 2)
        self._queue = chain(self._allowed(sorted(votes, key=lambda text: -votes[text])), self._queue)

    def take(self, count: int, unlike: Sequence[str] = (), apart: int = 1) -> dict[str, str]:
        """The first that are over `apart` words from each other and from `unlike`, since only such can all be chosen.

        They are by their text as the user would get it, and the values are as `shown` gives them.
        """
        self._queue, ahead = tee(self._queue)
        taken: list[str] = []
        for text in ahead:
            if text not in self._taken and all(map(are_apart, repeat(text), (*taken, *unlike), repeat(apart))):
                taken.append(text)
                if len(taken) == count:
                    break
        self._taken.update(taken)
        return {text: self.shown(text) for text in taken}

    def shown(self, text: str) -> str:
        """As the rewriter reads and writes it, with stand-ins."""
        return self._written.get(text) or self._reader.as_written(self._whole, text)

    @cached_property
    def _whole(self) -> Sentence:
        """As it is read without the text around it."""
        return self._reader.sentence(self._sentence.text)

    def _restored(self, rewrites: Iterable[str]) -> Iterator[str]:
        for rewrite in rewrites:
            if keeps_names(self._sentence, rewrite) and (text := self._reader.restored(self._sentence, rewrite)):
                self._written.setdefault(text, rewrite)
                yield text

    def _allowed(self, texts: Iterable[str]) -> Iterator[str]:
        reader = self._reader
        for text in texts:
            words = essential_words(text)
            if words not in self._seen and reader.protected(text) == self._protected and not reader.avoided(text):
                self._seen.add(words)
                yield text
