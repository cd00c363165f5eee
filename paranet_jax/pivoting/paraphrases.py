"""From the mixture's hypotheses to what the user gets."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from paranet_jax.pivoting.pivots import Pivot
from paranet_jax.text.wording import has_words, wording
from paranet_jax.translation.engine import Engine
from paranet_jax.translation.pool import Hypothesis
from paranet_jax.translation.results import Results
from paranet_jax.translation.sources import Source


@dataclass(frozen=True)
class Paraphrase:
    text: str
    score: float
    """From 0 to 1, higher is better: the geometric mean of its tokens' probabilities under the mixture."""
    log_prob: float
    """log P(paraphrase | source) by Eq. 7."""


class Paraphrases(Results[Paraphrase]):
    """The paraphrases of one input, with the `pivots` that they were made from."""

    def __init__(self, source: str, warnings: Iterable[str] = (), pivots: Iterable[Pivot] = ()) -> None:
        super().__init__(source, (), warnings)
        self.pivots = list(pivots)


def select(
    engine: Engine, source: Source, pivots: list[Pivot], hypotheses: Sequence[Hypothesis], n: int, raw: bool
) -> Paraphrases:
    """Unless `raw`, leave out copies of the source, repeats, and anything cut short."""
    chosen = Paraphrases(source.text, source.warnings, pivots)
    tokenizer = engine.tokenizer
    # The second is the source as the model saw it, without the characters that it lacks.
    seen = {wording(source.text), wording(tokenizer.decode(tokenizer.encode(source.text)))}
    for hypothesis in hypotheses:
        output = engine.read(hypothesis)
        if len(chosen) == n:
            break
        if not raw and (output.truncated or wording(output.text) in seen or not has_words(output.text)):
            continue
        seen.add(wording(output.text))
        chosen.append(Paraphrase(output.text, math.exp(output.log_prob / len(hypothesis.tokens)), output.log_prob))
        if output.truncated:
            chosen.warnings.append(f"paraphrase {len(chosen)} was cut at the length cap")
    if len(chosen) < n:
        chosen.warnings.append(f"found {len(chosen)} of {n} paraphrases; a wider beam may find more")
    return chosen
