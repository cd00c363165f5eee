"""Figures as Markdown tables, as JSON, and as the paper's Figure 3."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from paranet_jax.evaluation.intervals import Estimate

_MARKUP = re.compile(r"[|<>\\`*\[\]]")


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
        return {key: as_json(own) for key, own in value.items()}
    return value._asdict() if isinstance(value, Estimate) else value


def sweep_picture(figures: Mapping[str, Mapping[int, Estimate]], metric: str, format: str) -> bytes:
    """A group of bars for each combination of languages, with one bar for each number of pivots."""
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    from paranet_jax.similarity.picture import rendered

    figure = Figure(figsize=(max(4, 1.5 + len(figures)), 3.2), layout="constrained")
    axes, counts = figure.add_subplot(ylabel=metric), list(next(iter(figures.values())))
    width = 0.8 / len(counts)
    for index, count in enumerate(counts):
        mean, low, high = np.array([own[count] for own in figures.values()]).T
        places, colour = np.arange(len(figures)) + index * width, colormaps["Blues"](0.3 + 0.7 * index * width)
        axes.bar(places, mean, width, color=colour, label=str(count))
        axes.vlines(places, low, high, color="black", linewidth=0.8)
    axes.set_xticks(np.arange(len(figures)) + 0.4 - width / 2, list(figures), parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(title="Pivots in each language", loc="outside upper center", ncols=len(counts), frameon=False)
    return rendered(figure, format, 150)
