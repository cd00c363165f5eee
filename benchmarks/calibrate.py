"""Fit the weights in `paranet_jax/paraphrasing/edit_safety.json` to the judge's labels of single edits."""

import argparse

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from paranet_jax.config import DIVERSITY
from paranet_jax.evaluation.baselines import Judge
from paranet_jax.evaluation.generation import read_examples
from paranet_jax.paraphrasing.pipeline import Wanted
from paranet_jax.paraphrasing.pivot_method import PivotMethod, Signals, gather_signals
from paranet_jax.pivoting.routes import MAX_SOURCE_TOKENS, Routes
from paranet_jax.presets import resolve
from paranet_jax.text.edits import applied
from paranet_jax.text.passages import PassageReader


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="training files, as for `paranet evaluate generation`")
    parser.add_argument("--sentences", type=int, default=70, help="from each file")
    parser.add_argument("--model", default="thorough")
    parser.add_argument("--judge-dtype", default="float32")
    options = parser.parse_args()
    config = resolve(options.model)
    routes = Routes.load(config, None)
    reader = PassageReader(routes.inbound[0].tokenizer, config.language, MAX_SOURCE_TOKENS, (), ())
    texts = [example.source for name in options.files for example in read_examples(name, options.sentences)]
    sentences = [reader.sentence(text) for text in texts]
    method = PivotMethod(routes, reader, Wanted(1, DIVERSITY, 0, None))
    proposals = method.propose(sentences)
    pivots = {sentence.shown: proposal.pivots for sentence, proposal in proposals.items()}
    found = {sentence: method.trials(sentence, proposal.candidates) for sentence, proposal in proposals.items()}
    rows = [(s.text, applied(s.text, [edit]), trial) for s, trials in found.items() for edit, trial in trials.items()]
    signals = gather_signals(routes, pivots, [trial for _, _, trial in rows])

    labels = Judge("facebook/bart-large-mnli", options.judge_dtype).faithful([row[:2] for row in rows])
    table, model = np.array([signals[trial] for _, _, trial in rows]), LogisticRegression(C=10, max_iter=1000)
    groups = [source for source, _, _ in rows]
    held_out = cross_val_predict(model, table, labels, groups=groups, cv=GroupKFold(5), method="predict_proba")
    model.fit(table, labels)
    print(f"{len(rows)} edits, {np.mean(labels):.0%} faithful; AUC {roc_auc_score(labels, held_out[:, 1]):.3f}")
    print(Signals(*model.coef_[0].round(2).tolist()), f"intercept {model.intercept_[0]:.2f}")


if __name__ == "__main__":
    main()
