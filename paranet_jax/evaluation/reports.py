"""Figures with bootstrap intervals, shown as Markdown tables, as JSON, and as the paper's Figure 3."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from paranet_jax.similarity.picture import rendered

Strata = Sequence[Int[np.ndarray, "row"]]

_RESAMPLES = 2000
_MARKUP = re.compile(r"[|<>\\`*\[\]]")


class Estimate(NamedTuple):
    """A figure, and the ends of its 95% percentile interval."""

    mean: float
    low: float
    high: float


def estimate(values: Sequence[float], weights: Sequence[float] | None = None) -> Estimate | None:
    """Sentences are resampled. With `weights`, it is the sum of the values over the sum of the weights."""
    table = np.array([values, np.ones(len(values)) if weights is None else weights], float)
    if not table[1].any():
        return None

    def ratio(parts: Strata) -> float:
        total, weight = table[:, parts[0]].sum(axis=1)
        return total / weight if weight else np.nan

    return bootstrap(ratio, [np.arange(len(values))])


def bootstrap(figure: Callable[[Strata], float], parts: Strata) -> Estimate:
    """Each part's rows are resampled among themselves. A resample whose figure is NaN does not count."""
    random = np.random.default_rng(0)
    values = [figure([rows[random.integers(len(rows), size=len(rows))] for rows in parts]) for _ in range(_RESAMPLES)]
    return Estimate(float(figure(parts)), *np.nanpercentile(values, [2.5, 97.5]).tolist())


def markdown(header: Sequence[str], rows: Iterable[Sequence[Any]], form: str = "{:.3f}", scale: int = 1) -> str:
    """A cell is text, a number, an `Estimate` or None."""

    def shown(cell: Any) -> str:
        if isinstance(cell, Estimate):
            return "{} ({} to {})".format(*map(shown, cell))
        if cell is None or isinstance(cell, str):
            return "none" if cell is None else _MARKUP.sub(r"\\\g<0>", cell)
        return form.format(cell * scale)

    return "".join(f"| {' | '.join(map(shown, row))} |\n" for row in (header, ["---"] * len(header), *rows)) + "\n"


def as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: as_json(inner) for key, inner in value.items()}
    return value._asdict() if isinstance(value, Estimate) else value


def sweep_picture(figures: Mapping[str, Mapping[int, Estimate]], metric: str, format: str) -> bytes:
    """A group of bars for each combination of languages, with one bar for each number of pivots."""
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    figure = Figure(figsize=(max(4, 1.5 + len(figures)), 3.2), layout="constrained")
    axes, counts = figure.add_subplot(ylabel=metric), list(next(iter(figures.values())))
    width = 0.8 / len(counts)
    for index, count in enumerate(counts):
        mean, low, high = np.array([group[count] for group in figures.values()]).T
        places, colour = np.arange(len(figures)) + index * width, colormaps["Blues"](0.3 + 0.7 * index * width)
        axes.bar(places, mean, width, color=colour, label=str(count))
        axes.vlines(places, low, high, color="black", linewidth=0.8)
    axes.set_xticks(np.arange(len(figures)) + 0.4 - width / 2, list(figures), parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(title="Pivots in each language", loc="outside upper center", ncols=len(counts), frameon=False)
    return rendered(figure, format, 150)
