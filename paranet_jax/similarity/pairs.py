"""Checking pairs of texts, and cutting them into windows."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from paranet_jax.errors import ParaNetError
from paranet_jax.pivoting.routes import MAX_SOURCE_TOKENS, Routes
from paranet_jax.runtime.windows import each_text, progress_bar
from paranet_jax.text.words import Pair, as_read
from paranet_jax.tokenization.sources import within

TOO_LONG = f"is over the limit of {MAX_SOURCE_TOKENS} tokens; split it into sentences"

_ROWS_PER_TEXT = 8
_PAIRS_PER_TEXT = 8


def fits(routes: Routes, text: str) -> bool:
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


def window_texts(routes: Routes) -> int:
    hardware = routes.models.hardware
    return min(hardware.window(_ROWS_PER_TEXT), 4096 * hardware.mesh.size)


def windows(most: int, pairs: Iterable[Pair]) -> Iterator[list[Pair]]:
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
