"""Which pairs are not trained on, and the account of them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sized
from typing import Any, TextIO

from paranet_jax.errors import ParaNetError
from paranet_jax.text.wording import has_words
from paranet_jax.training.corpora import Pair
from paranet_jax.training.settings import Data

_RATIO_SLACK = 5
"""Added to both lengths, because short sentences differ by large ratios."""
_CHARACTERS_PER_TOKEN = 64


class Cleaner:
    """For one corpus. Each dropped pair is a line of `log`."""

    def __init__(self, name: str, data: Data, log: TextIO, unit: str = "pairs") -> None:
        self.name, self._data, self._log, self._unit = name, data, log, unit
        self._too_long = f"over {data.buckets[-1]} tokens"
        self.read = self.with_unknown = 0
        self.dropped: Counter[str] = Counter()

    def by_text(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """With single spaces between words."""
        for line, *sides in pairs:
            self.read += 1
            source, target = (" ".join(side.split()) for side in sides)
            if not (has_words(source) and has_words(target)):
                self._drop(line, "a side has no words")
            elif max(len(source), len(target)) > self._data.buckets[-1] * _CHARACTERS_PER_TOKEN:
                self._drop(line, self._too_long)
            elif source == target and self._data.drop_copies:
                self._drop(line, "both sides are the same")
            else:
                yield Pair(line, source, target)
        self.require_some()

    def keeps(self, line: int, source: Sized, target: Sized) -> bool:
        """By the numbers of tokens."""
        short, long = sorted((len(source), len(target)))
        if long > self._data.buckets[-1]:
            self._drop(line, self._too_long)
        elif long + _RATIO_SLACK > self._data.max_ratio * (short + _RATIO_SLACK):
            self._drop(line, "the lengths differ too much")
        else:
            return True
        return False

    def cell(self, line: int, text: str) -> str:
        """A table's texts are dropped one by one, by leaving them empty."""
        text = " ".join(text.split())
        self.read += bool(text)
        if text and not has_words(text):
            self._drop(line, "it has no words")
        elif len(text) > self._data.buckets[-1] * _CHARACTERS_PER_TOKEN:
            self._drop(line, self._too_long)
        else:
            return text
        return ""

    def cell_tokens(self, line: int, tokens: list[int]) -> list[int]:
        if len(tokens) <= self._data.buckets[-1]:
            return tokens
        self._drop(line, self._too_long)
        return []

    def require_some(self) -> None:
        if not self.read:
            raise ParaNetError(f"{self.name} is empty; give files with one sentence a line")
        if self.read == self.dropped.total():
            raise ParaNetError(f"{self.name} is empty after cleaning ({self._reasons()}); check its files")

    def report(self) -> dict[str, Any]:
        kept = self.read - self.dropped.total()
        return {"read": self.read, "kept": kept, "dropped": dict(self.dropped), "with_unknown": self.with_unknown}

    def summary(self) -> str:
        parts = [f"{self.name}: kept {self.report()['kept']:,} of {self.read:,} {self._unit}"]
        if self.dropped:
            parts.append(f"dropped {self._reasons()}")
        if self.with_unknown:
            parts.append(f"{self.with_unknown:,} have characters that the vocabulary lacks")
        return "; ".join(parts)

    def _reasons(self) -> str:
        return ", ".join(f"{count:,} ({reason})" for reason, count in self.dropped.most_common())

    def _drop(self, line: int, reason: str) -> None:
        self.dropped[reason] += 1
        self._log.write(f"{self.name}\t{line}\t{reason}\n")
