"""Fit `paranet_jax/paraphrasing/rewrite_ratings.json` to rewrites that were marked by the rubric.

`pool` writes blind sheets of every rewrite that keeps the guarantees. Once they are marked, `fit` prints the file.
"""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from paranet_jax import ParaNet
from paranet_jax.config import DIVERSITY, Config, Rewriter
from paranet_jax.evaluation import sheets
from paranet_jax.evaluation.generation import Example, SystemOutput, read_examples
from paranet_jax.paraphrasing.pipeline import Wanted
from paranet_jax.paraphrasing.rewrite_method import RewriteMethod
from paranet_jax.storage import read_json, write_json

_OF_DEPTH = ("asked_deep", "moved", "any_moved", "overlap", "length", "question", "lost_words", "added_words")
_NOT_QUICK = ("backward", "same", "fluency")


class Row(NamedTuple):
    source: str
    signals: dict[str, float]
    mark: sheets.Mark


def pool(options: argparse.Namespace) -> None:
    rewriter = Rewriter(samples=options.samples, pivots_propose=options.propose, pivots_check=True)
    net = ParaNet.load(replace(Config(), rewriter=rewriter))
    assert net.rewriters
    method = RewriteMethod(net.rewriters, net.reader(), Wanted(3, DIVERSITY, 0, None))
    texts = [example.source for name in options.files for example in read_examples(name, options.sentences, False)]
    parts = (part for text in texts for part in method.reader.read(text).parts)
    signals = method.signals(method.propose(list(dict.fromkeys(part.sentence for part in parts if part.sentence))))
    runs = {
        str(rank): sheets.SystemRun([list(map(SystemOutput, list(found)[rank:][:1])) for found in signals.values()], 1)
        for rank in range(max(map(len, signals.values())))
    }
    sheets.write_sheets(options.folder, {"pool": [Example(sentence.text, []) for sentence in signals]}, runs)
    write_json(options.folder / "signals.json", {sentence.text: found for sentence, found in signals.items()})


def marked(folders: list[Path]) -> list[Row]:
    rows = []
    for folder in folders:
        key, signals = sheets.read_key(folder), read_json(folder / "signals.json")
        marks = sheets.read_marks(folder, key)
        for sentence in key["sentences"]:
            source, outputs = sentence["source"], (output for output in sentence["outputs"].values() if output["id"])
            rows += [Row(source, signals[source][output["text"]], marks[output["id"]]) for output in outputs]
    return rows


def regression(
    name: str, rows: list[Row], signals: list[str], label: Callable[[sheets.Mark], bool]
) -> dict[str, float]:
    """Fitted on the rows that have all these signals. Prints its AUC on held-out sources."""
    rows = [row for row in rows if row.signals.keys() >= set(signals)]
    table = np.array([[row.signals[signal] for signal in signals] for row in rows], float)
    labels, sources = np.array([label(row.mark) for row in rows]), [row.source for row in rows]
    model = make_pipeline(scaler := StandardScaler(), logistic := LogisticRegression(C=0.03, max_iter=1000))
    held_out = cross_val_predict(model, table, labels, groups=sources, cv=GroupKFold(5), method="predict_proba")
    auc = roc_auc_score(labels, held_out[:, 1])
    print(f"{name}: {len(labels)} rewrites, {labels.mean():.0%} so; AUC {auc:.3f}", file=sys.stderr)
    model.fit(table, labels)
    weights = logistic.coef_[0] / scaler.scale_
    values = np.round([logistic.intercept_[0] - weights @ scaler.mean_, *weights], 3).tolist()
    return dict(zip(["intercept", *signals], values, strict=True))


def fit(options: argparse.Namespace) -> None:
    rows = marked(options.folders)
    every = max((list(row.signals) for row in rows), key=len)
    full = [signal for signal in every if signal != "surprise"]
    quick = [signal for signal in full if not signal.startswith(_NOT_QUICK)]
    levels = {"quick": quick, "quick, pivots": [*quick, "surprise"], "full": full, "full, pivots": every}
    sound = {name: regression(name, rows, levels[name], lambda mark: mark[:2] == ("S", "G")) for name in levels}
    deep = regression("deep", rows, list(_OF_DEPTH), lambda mark: mark.depth == 2)
    print(json.dumps({"sound": sound, "deep": deep}, indent=2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    (command := commands.add_parser("pool")).set_defaults(run=pool)
    command.add_argument("files", nargs="+", help="training sentences, as for `paranet evaluate generation`")
    command.add_argument("--sheets", dest="folder", type=Path, required=True)
    command.add_argument("--sentences", type=int, help="from each file")
    command.add_argument("--samples", type=int, default=0, help="as rewriter.samples")
    command.add_argument("--propose", action="store_true", help="as rewriter.pivots_propose")
    (command := commands.add_parser("fit")).set_defaults(run=fit)
    command.add_argument("folders", nargs="+", type=Path)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
