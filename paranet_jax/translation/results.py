"""What translating and paraphrasing return."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")


@dataclass(frozen=True)
class Translation:
    text: str
    log_prob: float
    """The sum over its tokens, the end token included, with no length penalty."""
    truncated: bool = False
    """It reached the length cap before it ended."""


class Results(list[Item]):
    """The outputs for one input, best first. `warnings` says why there are few or none, or what to check."""

    def __init__(self, source: str, items: Iterable[Item] = (), warnings: Iterable[str] = ()) -> None:
        super().__init__(items)
        self.source = source
        self.warnings = list(warnings)
