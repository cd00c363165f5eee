"""The analysis of Zhou et al. 2019: BLEU, word entropy (Table 4), word F1 by frequency (Table 5), and Figure 3."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sacrebleu.significance import PairedTest
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
from scipy.special import entr
from sklearn.feature_extraction.text import CountVectorizer

from paranet_jax.evaluation.reports import Estimate, Strata, bootstrap, markdown
from paranet_jax.similarity.picture import rendered
from paranet_jax.text.metrics import corpus_bleu

_FREQUENCIES = {0: "0", 1: "1", 2: "2–4", 5: "5–9", 10: "10–99", 100: "100+"}
_NAMES = {"single": "Single", "wmt": "WMT", "family": "Family", "span": "Span"}
_NAMES |= {arm: arm.capitalize() for arm in ("vsrc", "vtgt", "vmix", "vmf")}
# Tables 1 and 2. The paper plots Span but gives no figures for it.
_PAPER = {
    "single": {2: 22.5},
    "wmt": {6: 30.8, 11: 29.8, 16: 30.8, 22: 29.3},
    "family": {6: 39.3, 11: 45.4, 16: 49.2, 22: 46.6},
    "vsrc": {6: 41.4, 11: 48.9, 13: 48.8},
    "vtgt": {6: 40.5, 11: 47.0, 13: 47.4},
    "vmix": {6: 44.8, 11: 50.8, 16: 53.3, 22: 55.4, 24: 57.2},
    "vmf": {11: 49.3},
}

_DASHES = ("-", "--", ":", "-.")

_tokenise = Tokenizer13a()


class Outcome(NamedTuple):
    arm: str
    versions: int
    step: int
    """Of the checkpoint that was best on the dev set."""
    outputs: list[str]
    repeat: int = 0
    """From 1 on, for the same run with a later seed."""
    curves: Mapping[str, Sequence[tuple[int, float]]] = {}
    """The dev set's "bleu" and "loss" at each validation."""


def words(text: str) -> list[str]:
    return str(_tokenise(text)).split()


def word_entropy(texts: Sequence[str]) -> Estimate:
    """In nats. A resample lacks rare words and so falls short; the interval is moved back around the figure."""
    if not any(map(words, texts)):
        return Estimate(0.0, 0.0, 0.0)
    counts = CountVectorizer(analyzer=words).fit_transform(texts).T.tocsr()

    def figure(parts: Strata) -> float:
        drawn = counts @ np.bincount(parts[0], minlength=len(texts))
        return float(entr(drawn / max(1, drawn.sum())).sum())

    value, low, high = bootstrap(figure, [np.arange(len(texts))])
    return Estimate(value, value - (high - low) / 2, value + (high - low) / 2)


def f1_by_frequency(outputs: Sequence[str], references: Sequence[str], seen: Counter[str]) -> dict[str, float | None]:
    """A word is right as often as its sentence's reference has it (Neubig et al. 2019)."""
    starts, right, total = list(_FREQUENCIES), np.zeros(len(_FREQUENCIES)), np.zeros(len(_FREQUENCIES))
    for pair in zip(outputs, references, strict=True):
        written, wanted = (Counter(words(text)) for text in pair)
        for word in written | wanted:
            band = bisect_right(starts, seen[word]) - 1
            right[band] += min(written[word], wanted[word])
            total[band] += written[word] + wanted[word]
    return {name: 2 * a / b if b else None for name, a, b in zip(_FREQUENCIES.values(), right, total, strict=True)}


def analyse(
    outcomes: Iterable[Outcome], references: Sequence[str], training: Iterable[str], language: str = "en"
) -> dict[str, Any]:
    """`training` is the target version's training text. Each run is tested against Single, if that was run."""
    ordered = sorted(outcomes, key=lambda outcome: (list(_NAMES).index(outcome.arm), outcome.versions, outcome.repeat))
    seen = Counter(word for text in training for word in words(text))
    systems = [(str(place), outcome.outputs) for place, outcome in enumerate(ordered)]
    signatures, results = PairedTest(systems, {"BLEU": corpus_bleu(language, references)}, None, "bs", 1000)()
    runs = [
        {
            "arm": outcome.arm,
            "versions": outcome.versions,
            "repeat": outcome.repeat,
            "step": outcome.step,
            "dev": dict(outcome.curves),
            "bleu": bleu.score,
            "bleu_margin": float(bleu.ci),
            "p": bleu.p_value if ordered[0].arm == "single" else None,
            "paper_bleu": _PAPER.get(outcome.arm, {}).get(outcome.versions),
            "entropy": word_entropy(outcome.outputs)._asdict(),
            "f1": f1_by_frequency(outcome.outputs, references, seen),
        }
        for outcome, bleu in zip(ordered, results["BLEU"], strict=True)
    ]
    report = {"sentences": len(references), "signature": str(signatures["BLEU"])}
    return report | {"reference_entropy": word_entropy(references)._asdict(), "runs": runs}


def _name(run: dict[str, Any]) -> str:
    return _NAMES[run["arm"]] + f", seed + {run['repeat']}" * bool(run["repeat"])


def as_markdown(report: dict[str, Any]) -> str:
    def shown(value: float | None, digits: int) -> str:
        return "" if value is None else f"{value:.{digits}f}"

    def table(header: list[str], rows: Iterable[list[str]]) -> str:
        named = ([_name(run), str(run["versions"]), *row] for run, row in zip(runs, rows, strict=True))
        return markdown(["Arm", "Versions", *header], named)

    def scores(run: dict[str, Any]) -> list[str]:
        step, bleu = f"{run['step']:,}", f"{run['bleu']:.1f} ± {run['bleu_margin']:.1f}"
        return [step, bleu, shown(run["p"], 3), shown(run["paper_bleu"], 1), interval(**run["entropy"])]

    runs, interval = report["runs"], "{mean:.3f} ({low:.3f} to {high:.3f})".format
    return (
        f"{report['sentences']:,} test sentences. sacreBLEU: `{report['signature']}`\n\n"
        + table(["Best step", "BLEU", "p against Single", "The paper's BLEU", "Word entropy"], map(scores, runs))
        + f"The references' entropy is {interval(**report['reference_entropy'])}.\n\n"
        + "Word F1, by how often the target version's training text has the word:\n\n"
        + table(list(_FREQUENCIES.values()), ([shown(value, 2) for value in run["f1"].values()] for run in runs))
    ).removesuffix("\n")


def plot(report: dict[str, Any], path: Path) -> None:
    """Each arm's curve starts from Single."""
    from matplotlib.figure import Figure

    ours: dict[str, dict[int, float]] = {}
    for run in (run for run in report["runs"] if not run["repeat"]):
        ours.setdefault(run["arm"], {})[run["versions"]] = run["bleu"]
    figure = Figure((9, 3.6), layout="constrained")
    for panel, title, curves in zip(figure.subplots(1, 2), ("Here", "Zhou et al."), (ours, _PAPER), strict=True):
        for place, arm in enumerate(_NAMES):
            if arm in curves:
                points = curves.get("single", {}) | curves[arm]
                style = {"color": f"C{place}", "label": _NAMES[arm], "zorder": 3 if arm == "single" else 2}
                panel.plot(list(points), list(points.values()), "o-", **style)
        panel.set(title=title, xlabel="Versions", ylabel="BLEU")
        panel.xaxis.get_major_locator().set_params(integer=True)
        panel.legend(fontsize="small")
    path.write_bytes(rendered(figure, "svg", 100))


def plot_curves(report: dict[str, Any], path: Path) -> None:
    """How each run did on the dev set as it was trained. An arm's later runs are dashed."""
    from matplotlib.figure import Figure

    figure, drawn = Figure((10, 4), layout="constrained"), Counter[str]()
    panels = dict(zip(("bleu", "loss"), figure.subplots(1, 2), strict=True))
    for run in report["runs"]:
        label = _name(run) + f", {run['versions']}" * (run["arm"] != "single")
        style = {"color": f"C{list(_NAMES).index(run['arm'])}", "linestyle": _DASHES[drawn[run["arm"]] % len(_DASHES)]}
        drawn[run["arm"]] += 1
        for metric, panel in panels.items():
            panel.plot(*np.reshape(run["dev"].get(metric, ()), (-1, 2)).T, label=label * (metric == "loss"), **style)
    panels["bleu"].set(xlabel="Step", ylabel="Dev BLEU")
    panels["loss"].set(xlabel="Step", ylabel="Dev loss")
    figure.legend(loc="outside right center", fontsize="small", frameon=False)
    path.write_bytes(rendered(figure, "svg", 100))
