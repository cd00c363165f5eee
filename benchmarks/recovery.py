"""How well one pivot, many pivots and several languages recover the source. Writes a table into OUTPUT.md."""

import argparse
from pathlib import Path

import numpy as np
from sacrebleu.metrics import BLEU

from benchmarks import report
from paranet_jax.cli.models import open_system
from paranet_jax.evaluation.reports import estimate
from paranet_jax.files.lines import file_lines
from paranet_jax.presets import resolve


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="as for `paranet paraphrase`")
    parser.add_argument("--text", type=Path, required=True, help="one sentence a line")
    parser.add_argument("--pivots", type=int, nargs="+", default=[1, 8], help="in each language")
    parser.add_argument("--output", type=Path, required=True)
    options = parser.parse_args()

    system, texts, rows = open_system(resolve(options.model), {}), list(file_lines(options.text)), []
    for languages in (*system.languages, ",".join(system.languages)):
        for pivots in options.pivots:
            net = system.varied(languages=languages, pivots=pivots)
            outputs = [found[0].text if found else "" for found in net.paraphrase(texts, n=1, raw=True)]
            exact = estimate([100.0 * (output == text) for output, text in zip(outputs, texts, strict=True)])
            assert exact is not None
            rows.append(
                {
                    "languages": languages,
                    "pivots_each": pivots,
                    "bleu": BLEU().corpus_score(outputs, [texts]).score,
                    "exact": f"{exact.mean:.1f}% ({exact.low:.1f} to {exact.high:.1f})",
                    "log_prob": float(np.mean(net.log_prob(texts, texts))),
                }
            )
    print(report.table(rows))
    report.write_tables(Path(f"{options.output}.md"), {f"recovery-{type(system).__name__.lower()}": rows})


if __name__ == "__main__":
    main()
