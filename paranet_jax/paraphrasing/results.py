"""What the user gets for one text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from paranet_jax.pivoting.pivots import Pivot
from paranet_jax.pivoting.routes import MAX_SOURCE_TOKENS
from paranet_jax.text.changes import Change, changes_between
from paranet_jax.text.labelled import Span, followed
from paranet_jax.text.passages import Passage, PassageReader
from paranet_jax.text.sentences import Sentence
from paranet_jax.text.words import wording
from paranet_jax.translation.engine import Results


class Choice(NamedTuple):
    """A paraphrase of one sentence of a text."""

    text: str
    score: float
    meaning: float | None = None
    grammar: float | None = None


@dataclass(frozen=True)
class Paraphrase:
    """One output of `ParaNet.paraphrase`."""

    text: str
    score: float
    """From 0 to 1: how safe it is, as a guide and no guarantee. With several sentences, the lowest.

    The rewriter estimates the probability that it is sound. The pivot method's score runs well above that.
    For a `raw` output, the geometric mean of its tokens' probabilities under the mixture.
    """
    meaning: float | None = None
    """From the rewriter only: the probability that the meaning is the same."""
    grammar: float | None = None
    """And that the grammar is then good too. The score is the product of the two."""
    spans: tuple[Span, ...] = field(default=(), hash=False)
    """Those that were given for the source, in the same order, at their places in this text."""
    source: str = field(default="", repr=False, compare=False)

    @property
    def changes(self) -> list[Change]:
        """Against the source, word by word."""
        return changes_between(self.source, self.text)


class Paraphrases(Results[Paraphrase]):
    """The paraphrases of one input, with the `pivots` that they were made from, sentence by sentence."""

    def __init__(self, source: str, warnings: Iterable[str] = (), pivots: Iterable[Pivot] = ()) -> None:
        super().__init__(source, (), warnings)
        self.pivots = list(pivots)

    def of(self, source: str, spans: Sequence[Span] = ()) -> "Paraphrases":
        """Itself, as the user gets it: for their own text, with its spans' offsets in place of their marks."""
        placed = [followed(found.text, spans) for found in self]
        self[:] = [
            Paraphrase(text, found.score, found.meaning, found.grammar, new, source)
            for found, (text, new) in zip(self, placed, strict=True)
        ]
        self.source = source
        return self


def assemble(
    reader: PassageReader,
    passage: Passage,
    pivots: Mapping[Sentence, Sequence[Pivot]],
    choices: Mapping[Sentence, Sequence[Choice]],
    n: int,
) -> Paraphrases:
    """The k-th paraphrase has each sentence's k-th. A sentence that has none stays as it is."""
    text, sentences = passage.text, [part.sentence for part in passage.parts]
    used = [pivot for sentence in sentences if sentence for pivot in pivots[sentence]]
    results = Paraphrases(text, passage.warnings, used)
    options = [choices[sentence] if sentence else [] for sentence in sentences]
    seen, protected = {wording(text)}, reader.protected(text) if any(options) else []
    for rank in range(max(map(len, options), default=0)):
        chosen = [ranked[rank % len(ranked)] if ranked else None for ranked in options]
        new = passage.rebuilt([choice and choice.text for choice in chosen])
        # The guarantee, checked on the whole text: a span or a banned phrase may reach across sentences.
        if wording(new) not in seen and reader.protected(new) == protected and not reader.avoided(new):
            seen.add(wording(new))
            results.append(Paraphrase(new, *min(filter(None, chosen), key=lambda choice: choice.score)[1:]))

    for number, (sentence, ranked) in enumerate(zip(sentences, options, strict=True), 1):
        name = f"sentence {number}" if len(sentences) > 1 else "the line"
        if sentence is None:
            results.warnings.append(f"{name} is over the limit of {MAX_SOURCE_TOKENS} tokens; split it")
        if results and not ranked:
            results.warnings.append(f"{name} is left as it is")
    if any(sentences) and len(results) < n:
        results.warnings.append(f"found {len(results)} of {n} paraphrases")
    return results
