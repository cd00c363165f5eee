"""Giving a stream of pairs to the models, a window at a time."""

from collections.abc import Callable, Iterable, Iterator, Sized
from typing import TYPE_CHECKING

from paranet_jax.cli.pairs import Pair
from paranet_jax.cli.records import Record

if TYPE_CHECKING:
    from paranet_jax.evaluation.systems import System

PairWork = Callable[[Iterable[Pair]], Iterable[Record]]


def too_long(system: "System", pairs: Iterable[Pair]) -> Iterator[list[str]]:
    """For each pair, a message about each text that the models cannot take."""
    from paranet_jax.pivoting.pairs.batches import TOO_LONG

    for pair in pairs:
        sides = zip(("first", "second"), pair, strict=True)
        yield [f"its {side} text {TOO_LONG}" for side, text in sides if not system._fits(text)]


def by_windows(system: "System", work: Callable[[list[Pair]], Iterable[Record]]) -> PairWork:
    """`work` gets the pairs of a window that fit. The record of any other has only its warnings."""
    from paranet_jax.pivoting.pairs.batches import windows
    from paranet_jax.translation.windows import progress_bar

    def records(pairs: Iterable[Pair]) -> Iterator[Record]:
        with progress_bar(len(pairs) if isinstance(pairs, Sized) else None, "pair", True) as bar:
            for window in windows(system._window_texts, pairs):
                faults = list(too_long(system, window))
                fitting = [pair for pair, own in zip(window, faults, strict=True) if not own]
                done = iter(work(fitting) if fitting else ())
                yield from (({} if own else next(done)) | {"warnings": own} for own in faults)
                bar.update(len(window))

    return records
