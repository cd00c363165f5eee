"""An n-gram model with modified Kneser-Ney smoothing, as KenLM estimates it (Heafield et al. 2013), in ARPA files."""

import math
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from paranet_jax.errors import ParaNetError
from paranet_jax.files.lines import file_lines
from paranet_jax.smt.corpus import Side, between_spaces, escaped

START, END, UNKNOWN = "<s>", "</s>", "<unk>"
Context = tuple[str, ...]

_NEVER = -99
_FALLBACK_DISCOUNTS = np.array([0, 0.5, 1, 1.5])


def arpa_lines(side: Side, order: int = 5) -> Iterator[str]:
    """The words are escaped as in a phrase table."""
    side = _bracketed(side)
    grams, is_start = list(side.grams(order)), side.ids == len(side.words) - 2
    probabilities: list[Float[np.ndarray, "gram"]] = []
    backoffs: list[Float[np.ndarray, "gram"]] = []
    for n, (numbers, places) in enumerate(grams):
        counts = np.bincount(numbers[numbers >= 0], minlength=len(places))
        if n + 1 < order:
            # How many different words it follows, unless nothing can come before it.
            after = np.bincount(numbers[grams[n + 1].places + 1], minlength=len(places))
            counts = np.where(is_start[places], counts * (n > 0), after)
        discounts = _discounts(counts)[np.minimum(counts, 3)]
        contexts = grams[n - 1].numbers[places] if n else np.zeros(len(places), int)
        size = len(grams[n - 1].places) if n else 1
        totals = np.bincount(contexts, counts, size)
        backoffs.append(np.where(totals > 0, np.bincount(contexts, discounts, size) / np.maximum(totals, 1), 1))
        # The vocabulary has <unk> in place of <s>.
        lower = probabilities[-1][grams[n - 1].numbers[places + 1]] if n else 1 / len(places)
        probabilities.append((counts - discounts) / totals[contexts] + backoffs[-1][contexts] * lower)

    yield from ("\\data\\", *(f"ngram {n}={len(places) + (n == 1)}" for n, (_, places) in enumerate(grams, 1)))
    tokens = np.array(side.words, object)[side.ids].tolist()
    for n, ((_, places), values) in enumerate(zip(grams, probabilities, strict=True), 1):
        yield from ("", f"\\{n}-grams:")
        if n == 1:
            yield f"{math.log10(backoffs[0][0] / len(places)):.6g}\t{UNKNOWN}\t0"
        logs = np.where(is_start[places] & (n == 1), _NEVER, np.log10(values)).tolist()
        ends = [f"\t{value:.6g}" for value in np.log10(backoffs[n]).tolist()] if n < order else [""] * len(logs)
        for place, value, end in zip(places.tolist(), logs, ends, strict=True):
            yield f"{value:.6g}\t{' '.join(tokens[place : place + n])}{end}"
    yield from ("", "\\end\\")


def _bracketed(side: Side) -> Side:
    lengths, size = side.lengths[side.lengths > 0], len(side.words)
    ends = np.cumsum(lengths)
    ids = np.insert(side.ids, np.column_stack([ends - lengths, ends]).ravel(), np.tile([size, size + 1], len(ends)))
    return Side([*map(escaped, side.words), START, END], ids, lengths + 2)


def _discounts(counts: Int[np.ndarray, "gram"]) -> Float[np.ndarray, "4"]:
    """For counts of 0, 1, 2, and 3 or more (Chen and Goodman 1998). A small corpus may not give sound ones."""
    seen, sizes = np.bincount(counts, minlength=5)[1:5], np.arange(1, 4)
    if not seen.all():
        return _FALLBACK_DISCOUNTS
    found = sizes - (sizes + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:-1]
    return np.array([0, *found]) if (found > 0).all() else _FALLBACK_DISCOUNTS


class LanguageModel:
    """Read from any ARPA file. Its scores are natural logarithms, and its words are escaped."""

    def __init__(self, path: Path) -> None:
        self._logs: dict[Context, float] = {(UNKNOWN,): -100.0}
        self._backoffs: dict[Context, float] = {}
        words: dict[str, str] = {}
        size, ended = 0, False
        for number, line in enumerate(file_lines(path), 1):
            if line.startswith("\\"):
                size, ended = size + line.rstrip().endswith("-grams:"), line.startswith("\\end\\")
            elif size and (cells := between_spaces(line)):
                try:
                    gram = tuple(words.setdefault(cells[place], cells[place]) for place in range(1, size + 1))
                    self._logs[gram] = float(cells[0]) * math.log(10)
                    if len(cells) > size + 1 and (backoff := float(cells[size + 1])):
                        self._backoffs[gram] = backoff * math.log(10)
                except (ValueError, IndexError) as error:
                    raise ParaNetError(f"{path}, line {number} is not a {size}-gram of an ARPA file") from error
        if not (size and ended):
            raise ParaNetError(f"{path} is not a whole ARPA file; restore it")
        self._reach = size - 1
        self.extend = lru_cache(2**18)(self._extend)

    def _extend(self, context: Context, words: Context) -> tuple[float, Context]:
        """The words' score, and as much of the new context as can still matter."""
        logs, backoffs, total = self._logs, self._backoffs, 0.0
        for word in words:
            gram = (*context, word if (word,) in logs else UNKNOWN)
            while gram not in logs:
                total += backoffs.get(gram[:-1], 0)
                gram = gram[1:]
            total += logs[gram]
            context = gram[max(0, len(gram) - self._reach) :]
        return total, context

    def alone(self, word: str) -> float | None:
        """None if it is unknown."""
        return self._logs.get((word,))
