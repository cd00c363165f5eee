"""How far a score can be trusted, from marked sheets that `benchmarks.methods --whole SYSTEM` wrote."""

import argparse
from collections.abc import Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from scipy.stats import binomtest

from paranet_jax.evaluation import sheets
from paranet_jax.evaluation.reports import markdown
from paranet_jax.files.marks import Mark

_BANDS = (0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1)


class Scored(NamedTuple):
    score: float
    mark: Mark


Sentences = Sequence[Sequence[Scored]]


def read(folder: Path, system: str) -> Sentences:
    marks = sheets.read_marks(folder, key := sheets.read_key(folder))
    names = [name for name in key["systems"] if name.partition(" #")[0] == system]
    outputs = ([sentence["outputs"][name] for name in names] for sentence in key["sentences"])
    return [[Scored(found["score"], marks[found["id"]]) for found in ranked if found["id"]] for ranked in outputs]


def kept(sentences: Sentences, least: float) -> tuple[float, float, float, float]:
    """The shares that are sound and wrong, the share of sentences that keep an output, and good outputs a sentence."""
    marks = [found.mark for found in chain(*sentences) if found.score >= least]
    return (
        100 * np.mean([mark.sound for mark in marks]),
        100 * np.mean([mark.meaning == "W" for mark in marks]),
        100 * np.mean([any(found.score >= least for found in ranked) for ranked in sentences]),
        sum(mark.sound and mark.depth > 0 for mark in marks) / len(sentences),
    )


def draw(sentences: Sentences, path: Path) -> None:
    figure = Figure((9, 3.8), layout="constrained")
    calibration, precision = figure.subplots(1, 2)
    calibration.plot((0.3, 1), (30, 100), ":", color="grey")
    for low, high in pairwise(_BANDS):
        if band := [found for found in chain(*sentences) if low <= found.score < high]:
            test, score = (
                binomtest(sum(found.mark.sound for found in band), len(band)),
                np.mean([x.score for x in band]),
            )
            calibration.plot((score, score), 100 * np.array(test.proportion_ci(method="wilson")), color="C0")
            calibration.plot(score, 100 * test.statistic, "o", color="C0")
    calibration.set(title="Calibration", xlabel="Score", ylabel="Outputs that are sound (%)")
    sound, _, covered, _ = np.transpose([kept(sentences, least) for least in _BANDS[:-1]])
    precision.plot(covered, sound, "o-")
    for least, point in zip(_BANDS[:-1], zip(covered, sound, strict=True), strict=True):
        precision.annotate(str(least), point, xytext=(-6, -10), textcoords="offset points", ha="right")
    precision.set(
        title="At each least score", xlabel="Sentences with an output (%)", ylabel="Kept outputs that are sound (%)"
    )
    precision.margins(0.12)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "0"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--system", default="rewriter")
    parser.add_argument("--picture", type=Path)
    options = parser.parse_args()
    sentences = read(options.folder, options.system)
    header = [
        "Least score",
        "Sound (%)",
        "Wrong meaning (%)",
        "Sentences with an output (%)",
        "Good outputs a sentence",
    ]
    print(markdown(header, [[str(least), *(f"{x:.2f}" for x in kept(sentences, least))] for least in _BANDS[:-1]]))
    if options.picture:
        draw(sentences, options.picture)


if __name__ == "__main__":
    main()
