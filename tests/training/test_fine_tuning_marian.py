import json

import numpy as np
import pytest

from paranet_jax import Translator
from paranet_jax.cli.main import main
from tests.marian import FOLDER, pairs, recorded
from tests.training.corpus import CONFIGS, flags, write


def train(tmp_path, name, changes):
    for part in ("train", "dev"):
        write(tmp_path / f"{part}.tsv", (f"{english}\t{french}" for english, french in pairs("classic")))
    settings = {"data.root": tmp_path, "model.init": FOLDER / name, "data.buckets": (128,), "dtype": "float32"}
    settings |= {"validation.sentences": 0, "validation.every": 1, "epochs": 0, "steps": 12, "log_every": 1}
    config = ["--config", str(CONFIGS / "fine_tune.py"), *flags(settings | changes)]
    return main(["train", *config, "--workdir", str(tmp_path / "run")])


@pytest.mark.parametrize(
    ("name", "direction"), [("separate", "fr:en"), pytest.param("classic", "en:fr", marks=pytest.mark.slow)]
)
def test_training_starts_at_the_loss_of_transformers_and_exports_what_it_learned(name, direction, tmp_path):
    changes = {"data.directions": direction, "model.dropout": 0, "optimiser.learning_rate": 0.03, "batch.tokens": 1280}
    assert train(tmp_path, name, changes) == 0
    records = [json.loads(line) for line in (tmp_path / "run" / "metrics.jsonl").read_text().splitlines()]
    tokens = sum(len(record["ids"][1]) for record in recorded(name))
    first = -sum(record["log_prob"] for record in recorded(name)) / tokens
    assert records[0]["loss"] == pytest.approx(first, abs=0.02)

    best = min(record["validation_loss"] for record in records)
    translator = Translator.load(tmp_path / "run" / "model", *direction.split(":"), dtype="float32", batch_tokens=8192)
    np.testing.assert_allclose(-translator.log_prob(*zip(*pairs(name), strict=True)).sum() / tokens, best, atol=1e-3)
    assert best < first - 0.5


def test_one_corpus_cannot_serve_both_directions(tmp_path, capsys):
    assert train(tmp_path, "big", {"data.directions": "en:fr,fr:en"}) == 1
    assert "give a corpus with one_way for each" in capsys.readouterr().err
