"""What a split that lets test verses into training, through other versions, does to BLEU.

`corpus` copies a prepared corpus, and adds its test verses to the training table without the source version. Every
other one also lacks the target version. `table` compares a sweep on that copy with the same sweep on the original.
"""

import argparse
import shutil
from pathlib import Path

from sacrebleu.significance import PairedTest

from paranet_jax import Translator
from paranet_jax.evaluation.reports import markdown
from paranet_jax.files.delimited_output import delimited_line
from paranet_jax.runtime.windows import evenly_spaced
from paranet_jax.storage import read_json
from paranet_jax.text.metrics import corpus_bleu
from paranet_jax.training.corpora import read_rows, version_names

_LEAKS = ("Only other versions", "Those, and the target version")


def _pairs(table: Path, options: argparse.Namespace) -> list[list[str]]:
    return [pair for _, pair in read_rows(table, [options.source, options.target]) if all(map(str.strip, pair))]


def write_corpus(options: argparse.Namespace) -> None:
    shutil.copytree(options.clean, options.leaky)
    names = ["id", *version_names(options.clean / "test.tsv")]
    rows = (dict(zip(names, cells, strict=True)) for _, cells in read_rows(options.clean / "test.tsv", names))
    tested = (row for row in rows if row[options.source].strip() and row[options.target].strip())
    with (options.leaky / "train.tsv").open("a", encoding="utf-8", newline="") as table:
        for number, row in enumerate(tested):
            hidden = dict.fromkeys([options.source, options.target][: 2 - number % 2], "")
            table.write(delimited_line((row | hidden).values(), "\t", verbatim=False))


def print_table(options: argparse.Namespace) -> None:
    references = [target for _, target in _pairs(options.corpus / "test.tsv", options)]
    runs = [(str(run), read_json(run / "test.json")["outcome"]["outputs"]) for run in (options.clean, options.leaky)]
    rows = []
    for half, leak in enumerate(_LEAKS):
        metric = {"BLEU": corpus_bleu(options.target, references[half::2])}
        test = PairedTest([(name, found[half::2]) for name, found in runs], metric, None, "bs", 1000)
        clean, leaky = test()[1]["BLEU"]
        figures = (f"{result.score:.1f} ± {result.ci:.1f}" for result in (clean, leaky))
        rows.append([leak, str(len(references[half::2])), *figures, f"{leaky.p_value:.3f}"])
    print(markdown(["What training saw of a test verse", "Verses", "BLEU, clean", "BLEU, leaky", "p"], rows), end="")

    sources, targets = zip(*evenly_spaced(_pairs(options.corpus / "train.tsv", options), 400), strict=True)
    results = Translator.load(options.clean / "model", options.source, options.target).translate(sources)
    trained = corpus_bleu(options.target).corpus_score([found[0].text if found else "" for found in results], [targets])
    print(f"On {len(sources)} of its own training pairs, the clean model has a BLEU of {trained.score:.1f}.")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=("corpus", "table"))
    parser.add_argument("clean", type=Path, help="a prepared corpus, or for `table`, a run of a sweep on it")
    parser.add_argument("leaky", type=Path, help="the copy to write, or the same run on that")
    parser.add_argument("--corpus", type=Path, default=Path("bible"), help="for `table`: the clean one")
    parser.add_argument("--source", default="fr-segond")
    parser.add_argument("--target", default="en-kjv")
    options = parser.parse_args(arguments)
    (write_corpus if options.step == "corpus" else print_table)(options)


if __name__ == "__main__":
    main()
