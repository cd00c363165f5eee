"""An alignment as two rows of words, joined by lines as thick as the attention (the paper's Figure 2)."""

import io
import os
import re
import warnings
from collections.abc import Collection, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
from jaxtyping import Float

from paranet_jax.errors import ParaNetError

_INCHES_PER_LETTER = 0.105
_WIDEST_PIXELS = 16_000
_FAINTEST = 0.2
_LINKED, _OTHER, _UNALIGNED = "#1f5fa8", "#b8c2cc", "#b3261e"
_NOT_IN_XML = re.compile("[\0-\x1f\ufffe\uffff]")


def picture_format(path: str | os.PathLike[str]) -> str:
    suffix = PurePath(path).suffix.lower()
    if suffix not in (".svg", ".png"):
        raise ParaNetError(f"Cannot draw to {os.fspath(path)}; give a name that ends in .svg or .png")
    return suffix[1:]


def draw(
    top: Sequence[str],
    bottom: Sequence[str],
    matrix: Float[np.ndarray, "top bottom"],
    links: Collection[tuple[int, int]],
    format: str,
) -> bytes:
    """Links are blue, other attention is grey, and unaligned words are red."""
    from matplotlib.figure import Figure

    sizes = [np.array([len(word) + 2 for word in row]) for row in (top, bottom)]
    letters = max(10, *(widths.sum() for widths in sizes))
    places = [np.cumsum(widths) - widths / 2 + (letters - widths.sum()) / 2 for widths in sizes]
    figure = Figure(figsize=(letters * _INCHES_PER_LETTER, 1.8))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, letters), ylim=(-0.45, 1.45))
    axes.set_axis_off()
    style: dict[str, Any]
    for i, j in sorted({*links, *map(tuple, np.argwhere(matrix >= _FAINTEST).tolist())}):
        style = {"color": _LINKED, "zorder": 2} if (i, j) in links else {"color": _OTHER, "zorder": 1}
        axes.plot([places[0][i], places[1][j]], [1, 0], linewidth=1 + 4 * matrix[i, j], **style)
    for side, (row, height) in enumerate(((top, 1.2), (bottom, -0.22))):
        aligned = {link[side] for link in links}
        for index, word in enumerate(row):
            style = {"color": "black" if index in aligned else _UNALIGNED, "ha": "center", "va": "center_baseline"}
            axes.text(places[side][index], height, _NOT_IN_XML.sub("\ufffd", word), size=12, parse_math=False, **style)
    return rendered(figure, format, min(150, _WIDEST_PIXELS / figure.get_figwidth()))


def rendered(figure: Any, format: str, dots: float) -> bytes:
    from matplotlib import rc_context

    picture = io.BytesIO()
    # Words stay text in an SVG, where the viewer has more fonts than matplotlib.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "paranet"}), warnings.catch_warnings():
        if format == "svg":
            warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(picture, format=format, dpi=dots, metadata={"Date": None} if format == "svg" else None)
    return picture.getvalue()
