"""Paraphrase quality under several settings, as Markdown table rows."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from typing import Any

import sacrebleu
from sacrebleu.significance import PairedTest

from benchmarks.data import ntrex, sample_lines
from paranet_jax import ParaNet
from paranet_jax.text.metrics import bleu
from paranet_jax.text.words import wording


def recovery(folder: Path, count: int) -> None:
    """How well the mixture's first hypothesis recovers the source, against one pivot."""
    sources = ntrex(folder, "en", count)
    systems = []
    for languages, pivots in (("fr,de,ro", 2), ("fr", 1), ("de", 1), ("ro", 1)):
        results = ParaNet.load(languages=languages, pivots=pivots).paraphrase(sources, n=1, raw=True)
        systems.append((f"{languages} | {pivots}", [result[0].text if result else "" for result in results]))
    _, table = PairedTest(systems, {"chrF": sacrebleu.CHRF()}, references=[sources], test_type="bs")()
    print("| Languages | Pivots in each | chrF | 95% interval | p against the first row |\n|---|---|---|---|---|")
    for name, result in zip(*table.values(), strict=True):
        p_value = "" if result.p_value is None else f"{result.p_value:.3f}"
        print(f"| {name} | {result.score:.1f} | ±{result.ci:.1f} | {p_value} |")


SETTINGS: Sequence[tuple[int, int, str]] = (
    (1, 4, "translate {source} to {target}: "),
    (1, 4, "Translate to {target}: "),
    (1, 4, "Translate the following sentence from {source} to {target}: "),
    (2, 4, "translate {source} to {target}: "),
    (4, 4, "translate {source} to {target}: "),
    (2, 8, "translate {source} to {target}: "),
)


def settings(paths: Sequence[Path], count: int) -> None:
    """The choices behind the default preset, on `source⇥reference⇥...` files."""
    rows = [line.split("\t") for path in paths for line in sample_lines(path, count)]
    sources = [row[0] for row in rows]
    print("| Pivots in each | Beam | Inbound prompt | chrF to source | chrF to references | iBLEU | Has 3 |")
    print("|---|---|---|---|---|---|---|")
    for pivots, beam, prompt in SETTINGS:
        config: dict[str, Any] = {"pivots": pivots, "beam": beam, "inbound": {"prompt": prompt}}
        results = ParaNet.load(config).paraphrase(sources, n=beam, raw=True)
        raw = [[found.text for found in result] or [""] for result in results]
        fresh = [[t for t in texts if wording(t) != wording(row[0])] for texts, row in zip(raw, rows, strict=True)]
        firsts = list(zip((texts[0] if texts else "" for texts in fresh), rows, strict=True))
        to_source = sacrebleu.corpus_chrf([texts[0] for texts in raw], [sources]).score
        to_references = mean(sacrebleu.sentence_chrf(text, row[1:]).score for text, row in firsts)
        ibleu = 100 * mean(0.8 * bleu(text, row[1:]) - 0.2 * bleu(text, row[:1]) for text, row in firsts)
        full = mean(len(set(map(wording, texts))) >= 3 for texts in fresh)
        figures = f"{to_source:.1f} | {to_references:.1f} | {ibleu:.1f} | {full:.0%}"
        print(f"| {pivots} | {beam} | `{prompt}` | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    first = commands.add_parser("recovery", help=recovery.__doc__)
    first.add_argument("ntrex", type=Path, help="the NTREX-128 folder")
    first.add_argument("--sentences", type=int, default=200)
    second = commands.add_parser("settings", help=settings.__doc__)
    second.add_argument("files", type=Path, nargs="+")
    second.add_argument("--sentences", type=int, default=30, help="from each file")
    options = parser.parse_args()
    if options.command == "recovery":
        recovery(options.ntrex, options.sentences)
    else:
        settings(options.files, options.sentences)


if __name__ == "__main__":
    main()
