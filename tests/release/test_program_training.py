"""A user's training configs and commands."""

import gzip
import runpy
import sys
from pathlib import Path

import pytest

from paranet_jax import Translator
from tests.release.common import (
    GERMAN,
    RUNNING,
    STORED,
    TEXTS,
    VERSIONS,
    paranet,
    read_json,
    read_text,
    training,
    training_records,
    write_lines,
)

# A valid value for each key, other than the one that runs/transformer was begun with.
SHAPING_KEYS = {
    "seed": 1,
    "epochs": 2,
    "steps": 31,
    "dtype": "bfloat16",
    "data.directions": "en:de",
    "data.buckets": "(8,16)",
    "data.max_ratio": 2,
    "data.drop_copies": False,
    "data.train.main.direction": "en:de",
    "data.train.main.source": "train.fr",
    "data.train.main.target": "train.fr",
    "data.train.main.one_way": True,
    "data.train.main.weight": 2,
    "data.train.main.limit": 9,
    "data.train.main.split": "test",
    "vocabulary.size": 400,
    "vocabulary.sentences": 100,
    "vocabulary.coverage": 1,
    "vocabulary.model": "runs/gru/model",
    "model.architecture": "lstm",
    "model.init": "model",
    "model.embedding": 16,
    "model.hidden": 16,
    "model.layers": 2,
    "model.heads": 4,
    "model.tied_head": False,
    "model.dropout": 0.2,
    "batch.tokens": 64,
    "batch.sentences": 4,
    "optimiser.name": "adam",
    "optimiser.learning_rate": 0.5,
    "optimiser.warmup": 1,
    "optimiser.schedule": "inverse-sqrt",
    "optimiser.decay": 0.5,
    "optimiser.decay_after_epoch": 1,
    "optimiser.clip": 0,
    "optimiser.weight_decay": 0.1,
    "optimiser.label_smoothing": 0,
    "optimiser.loss_per": "sentence",
    "optimiser.frozen_share": 0.5,
    "validation.every": 0,
    "validation.sentences": 5,
    "validation.beam": 2,
    "validation.patience": 1,
}

CORPORA = """
import paranet_jax

def get_config(model="model"):
    config = paranet_jax.get_training_config("transformer")
    config.data.train.lines = {"direction": "de:en", "source": "inputs/train.de", "target": "inputs/train.en"}
    config.data.train.lines.limit = 20
    config.data.train.table = {"direction": "de:en", "tsv": "dirty.tsv", "weight": 3.0, "one_way": True}
    config.data.train.toy = {"table": "corpus/train.tsv", "versions": "fr-toy,en-toy", "paths": "*:*, *:en-*=3"}
    config.data.train.back = {"direction": "de:en", "target": "inputs/texts.txt", "back_translator": model}
    config.data.validation.lines = {"direction": "de:en", "tsv": "inputs/dev.tsv"}
    config.vocabulary.update(size=300, sentences=1000, coverage=1.0)
    return config
"""


def overrides(keys):
    return [f"--config.{key}={value}" for key, value in keys.items()]


def kept_counts(workdir="run"):
    return {name: counts["kept"] for name, counts in read_json(f"{workdir}/prepared/report.json").items()}


def test_each_key_that_shapes_a_run_is_taken_and_bars_resuming(training_folders, capsys):
    for key, value in SHAPING_KEYS.items():
        assert paranet(f"{training('transformer')} --prepare-only", *overrides({key: value})) == 1, key
        assert f"{key} was" in capsys.readouterr().err


def test_the_other_keys_may_change_when_a_run_is_resumed(training_folders):
    Path("inputs").rename("moved")
    keys = {"layout": "sharded", "accumulation": 2, "log_every": 1, "data.root": "moved"}
    keys |= {"checkpoint.every": 5, "checkpoint.keep": 3, "hosts.enabled": False, "hosts.count": 1, "hosts.index": 0}
    assert paranet("train --config moved/tiny.py --workdir runs/transformer --prepare-only", *overrides(keys)) == 0


@pytest.mark.parametrize("back_translator", ["", pytest.param("model", marks=pytest.mark.slow)])
def test_each_kind_of_corpus_is_cleaned_and_counted(back_translator, run):
    Path("mine.py").write_text(CORPORA)
    write_lines("dirty.tsv", ["de\ten", f"{GERMAN[0]}\t{TEXTS[0]}", "Hund\tHund", "***\tdog"])
    without = (
        [] if back_translator else overrides({"data.train.back.target": "", "data.train.back.back_translator": ""})
    )
    run("train --config mine.py:model --workdir run --prepare-only", *without)
    table_rows = read_json("corpus/report.json")["rows"]["train"]
    counts = {
        "data.train.lines": 20,
        "data.train.table": 1,
        "data.train.toy": 2 * table_rows,
        "data.validation.lines": 8,
    }
    assert kept_counts() == counts | ({"data.train.back": 4} if back_translator else {})
    assert len(read_text("run/prepared/dropped.tsv").splitlines()) == 3


def test_train_py_prepares_the_smoke_config(pytestconfig, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py", "--config", "configs/smoke.py", "--workdir", "run", "--prepare-only"])
    with pytest.raises(SystemExit) as stopped:
        runpy.run_path(str(pytestconfig.rootpath / "train.py"), run_name="__main__")
    assert not stopped.value.code and kept_counts()["data.train.de"] == 600


@pytest.mark.parametrize(
    "name", ["transformer", "fine_tune", "multi30k_gru", "multi30k_transformer", "multi30k_paranet"]
)
def test_a_shipped_config_prepares_its_corpus(name, run, tiny_presets):
    for code, copied in (("en", "en"), ("de", "de"), ("fr", "fr"), ("cs", "de")):
        for part in ("train", "val"):
            Path(f"configs/smoke/{part}.{code}.gz").write_bytes(
                gzip.compress(Path(f"inputs/train.{copied}").read_bytes())
            )
    run(f"train --config configs/{name}.py --config.data.root=configs/smoke --workdir run --prepare-only")
    assert max(kept_counts().values()) == (150 if "multi30k" in name else 600)


@pytest.mark.parametrize(
    ("config", "keys", "versions"),
    [
        ("zhou_bible.py:single", {}, 2),
        ("zhou_bible.py:wmt", {"arm.other_source": "../inputs/train.fr", "arm.other_target": "../inputs/train.en"}, 2),
        ("zhou_bible.py:vsrc-3", {"arm.source": "en-toy", "arm.target": "fr-toy"}, 3),
        ("zhou_bible.py:vtgt", {"arm.versions": 3}, 3),
        ("zhou_small.py:vmix-3", {"arm.paths": "*:*,*:en-*=2", "arm.focus": 0.5}, 3),
        ("zhou_small.py:family", {"arm.families": "de nl"}, 3),
        ("zhou_small.py:span", {}, 3),
        ("zhou_small.py:vmf", {}, 4),
    ],
)
def test_each_arm_takes_its_versions(config, keys, versions, run):
    keys = {"data.root": "corpus", "arm.source": "fr-toy", "arm.target": "en-toy", "vocabulary.size": 300} | keys
    run(f"train --config configs/{config} --workdir run --prepare-only", *overrides(keys))
    rows = read_json("corpus/report.json")["rows"]["train"]
    assert kept_counts()["data.train.arm"] == pytest.approx(versions * rows, abs=2)


def test_preparing_line_aligned_versions(run):
    write_lines("ids.txt", [f"TOY 1:{number}" for number in range(1, 21)])
    write_lines("en-a.txt", ["=" + line for line in read_text("inputs/train.en").splitlines()[:20]])
    write_lines("de-a.txt", read_text("inputs/train.de").splitlines()[:20])
    write_lines("fr-a.txt", read_text("inputs/train.fr").splitlines()[:12] + [""] * 8)
    flags = "--vref ids.txt --reference de-a --within fr-a --verbatim --output mine"
    run(f"corpus prepare en-a.txt de-a.txt fr-a.txt {flags}")
    report = read_json("mine/report.json")
    assert report["reference"] == "de-a" and sum(report["rows"].values()) == report["versions"]["fr-a"]["written"] < 20
    assert "\t=The" in read_text("mine/train.tsv") and "TOY 1:" in read_text("mine/train.tsv")

    run(f"corpus prepare {VERSIONS} -o corpus --seed 1 --overwrite")
    assert read_text("corpus/test.tsv") != read_text(STORED / "corpus/test.tsv")


@pytest.mark.slow
def test_fine_tuning_a_stored_model(run):
    keys = {"model.init": "model", "vocabulary.model": "", "steps": 8, "layout": "sharded", "accumulation": 2}
    keys |= {"optimiser.name": "adam", "optimiser.learning_rate": 1e-4, "optimiser.schedule": "constant"}
    keys |= {"validation.every": 4, "validation.sentences": 8, "validation.metric": "bleu", "checkpoint.every": 4}
    run("train --config inputs/tiny.py --workdir run", *overrides(keys))
    records = training_records("run")
    assert [record["step"] for record in records] == [0, 4, 8] and records[-1]["learning_rate"] == pytest.approx(1e-4)
    assert records[0]["validation_bleu"] > 50 and records[-1]["validation_loss"] < 0.5
    assert any(Path("run/tensorboard").iterdir()) and any(Path("run/checkpoints").iterdir())
    assert Translator.load("run/model", "en", "de", **RUNNING).translate(TEXTS[:1])[0][0].text == GERMAN[0]
