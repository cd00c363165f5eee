"""Checking pairs of texts, and cutting them into windows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from paranet_jax.errors import ParaNetError, require_items
from paranet_jax.pivoting.routes import MAX_SOURCE_TOKENS, Routes
from paranet_jax.runtime.windows import each_text, progress_bar
from paranet_jax.text.words import Pair, as_read
from paranet_jax.tokenization.sources import within

Texts = TypeVar("Texts", bound=Sequence[str])

TOO_LONG = f"is over the limit of {MAX_SOURCE_TOKENS} tokens; split it into sentences"

_ROWS_PER_TEXT = 8
_PAIRS_PER_TEXT = 8


def fits(routes: Routes, text: str) -> bool:
    if text.isascii() and len(text) < MAX_SOURCE_TOKENS - 1:  # At most a token each, a first space and the end.
        return True
    return all(within(tokenizer, as_read(text), MAX_SOURCE_TOKENS) for tokenizer in routes.text_tokenizers)


def fitting_texts(is_short_enough: Callable[[str], bool], texts: Iterable[str], name: str) -> list[str]:
    listed, fitting = list(each_text(texts, name)), set[str]()
    for index, text in enumerate(listed):
        if text not in fitting and not is_short_enough(text):
            raise ParaNetError(f"{name}[{index}] {TOO_LONG}")
        fitting.add(text)
    return listed


def checked_pairs(is_short_enough: Callable[[str], bool], a: Iterable[str], b: Iterable[str]) -> list[Pair]:
    """A lone string is paired with every text of the other side."""
    left, right = fitting_texts(is_short_enough, a, "a"), fitting_texts(is_short_enough, b, "b")
    if isinstance(a, str):
        left *= len(right)
    elif isinstance(b, str):
        right *= len(left)
    if len(left) != len(right):
        raise ParaNetError(f"a has {len(left)} texts but b has {len(right)}; give equal numbers, or one string")
    return list(zip(left, right, strict=True))


def best_scores(
    is_short_enough: Callable[[str], bool],
    a: Iterable[str],
    b: Iterable[str | Sequence[str]],
    score: Callable[[list[Pair]], np.ndarray],
) -> np.ndarray:
    """As `checked_pairs`, but an item of `b` may be several references."""
    if not isinstance(b, str) and getattr(b, "ndim", 1) == 1:
        require_items("b", b, "a text or a list of texts")
        b = list(b)
    if not isinstance(b, list) or not any(isinstance(item, list | tuple | np.ndarray) for item in b):
        return score(checked_pairs(is_short_enough, a, b))  # type: ignore[arg-type]
    groups = [fitting_texts(is_short_enough, item, f"b[{index}]") for index, item in enumerate(b)]
    if [] in groups:
        raise ParaNetError(f"b[{groups.index([])}] has no references; give one or more")
    firsts = checked_pairs(is_short_enough, a, [group[0] for group in groups])
    pairs = [(text, reference) for (text, _), group in zip(firsts, groups, strict=True) for reference in group]
    return np.maximum.reduceat(score(pairs), np.cumsum([0, *map(len, groups[:-1])]))


def window_texts(routes: Routes) -> int:
    hardware = routes.models.hardware
    return min(hardware.window(_ROWS_PER_TEXT), 4096 * hardware.mesh.size)


def windows(most: int, pairs: Iterable[Texts]) -> Iterator[list[Texts]]:
    """Each has `most` distinct texts, so that a text which is in many pairs is seldom read twice."""
    window, texts = [], set[str]()
    for pair in pairs:
        window.append(pair)
        texts.update(pair)
        if len(texts) >= most or len(window) >= most * _PAIRS_PER_TEXT:
            yield window
            window, texts = [], set()
    if window:
        yield window


def for_all(
    routes: Routes, pairs: Sequence[Pair], work: Callable[[list[Pair]], np.ndarray], progress: bool
) -> np.ndarray:
    """`work` gives a row for each pair of a window."""
    results = []
    with progress_bar(len(pairs), "pair", progress) as bar:
        for window in windows(window_texts(routes), pairs):
            results.append(work(window))
            bar.update(len(window))
    return np.concatenate(results) if results else np.zeros(0)
