import json
import math
from collections import Counter
from itertools import cycle, permutations

import numpy as np
import pytest
from sacrebleu import corpus_bleu

from benchmarks import leakage
from paranet_jax import ParaNet, ParaNetError, Translator
from paranet_jax.checkpoints.files import ModelFiles
from paranet_jax.checkpoints.loading import describe
from paranet_jax.cli.commands.train import read_settings
from paranet_jax.cli.main import main
from paranet_jax.evaluation import arms
from paranet_jax.training.batches import Share, corpus_batches
from paranet_jax.training.multiversion.arms import chosen_versions, with_corpora
from paranet_jax.training.preparation import entries
from paranet_jax.training.run import train
from paranet_jax.training.settings import Arm
from paranet_jax.training.workdir import Workdir
from tests.training.corpus import CONFIGS, flags
from tests.training.corpus import write as write_lines
from tests.training.multiversion.invented import IDS, prepare, table, version, write

NAMES = ("fr-a", "en-a", "fr-b", "en-b")
SMALL = {"arm.source": "fr-a", "arm.target": "en-a", "vocabulary.size": 1000, "data.buckets": (24, 64)}
SMALL |= {"arm.focus": 0, "arm.closeness": 0}
TESTED_PATH = ["--source", "fr-a", "--target", "en-a"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    versions = {name: version(name, IDS[: 40 if name == "en-b" else 60]) for name in NAMES}
    return folder / "corpus", prepare(write(folder, versions), folder / "corpus")


def arm_settings(folder, arm, changes=None):
    return read_settings(f"{CONFIGS / 'zhou_small.py'}:{arm}", flags(SMALL | {"data.root": folder} | (changes or {})))


def one_epoch(settings, folder):
    """Each (source version, target version, source, target) that training draws, and the tokenizer."""
    train(settings, workdir := Workdir(str(folder)), prepare_only=True)
    settings, model = with_corpora(settings), describe(ModelFiles(workdir.data))
    train_entries = [entry for entry in entries(settings.data, workdir.data) if entry.part == "train"]
    paths = {tuple(model.tokenizer.encode(prompt)[:-1]): path for path, prompt in model.prompts.trained.items()}
    drawn, tags = Counter(), len(next(iter(paths)))
    for batch in corpus_batches(settings, train_entries, model, Share()).once():
        for source, target in zip(batch.sources[0], batch.targets[0], strict=True):
            if target[0] >= 0:
                texts = (model.tokenizer.decode(ids[ids > 1].tolist()) for ids in (source[tags:], target))
                drawn[*paths[tuple(source[:tags])], *texts] += 1
    return drawn, model.tokenizer


def test_an_epoch_has_each_training_pair_of_each_path_as_often_as_its_weight(corpus, tmp_path):
    folder, parts = corpus
    drawn, _ = one_epoch(arm_settings(folder, "vmix", {"arm.paths": "*:*, *:en-*=3, fr-b:*=0"}), tmp_path)
    assert drawn == {
        (a, b, row[a], row[b]): 3 if b.startswith("en") else 1
        for row in parts["train"]
        for a, b in permutations(NAMES, 2)
        if row[a] and row[b] and a != "fr-b"
    }


def test_no_version_of_a_dev_or_test_verse_reaches_training_or_the_tokenizer(corpus, tmp_path):
    held_out = {row["id"] for part in ("dev", "test") for row in corpus[1][part]}
    marked = {
        name: {id: text + " ǂ" * (id in held_out) for id, text in version(name, IDS[:60]).items()} for name in NAMES
    }
    # This version's ids are off by one, so its training ids hold some held-out texts.
    marked["en-b"] = dict(zip(IDS, list(marked["en-b"].values())[1:], strict=False))
    prepare(write(tmp_path, marked), tmp_path / "corpus")
    drawn, tokenizer = one_epoch(arm_settings(tmp_path / "corpus", "vmix"), tmp_path / "run")
    assert "ǂ" in (tmp_path / "corpus" / "dev.tsv").read_text("utf-8")
    assert "ǂ" not in tokenizer.decode(tokenizer.encode("ǂ"))
    assert {text for key in drawn for text in key[2:]} <= {text for texts in marked.values() for text in texts.values()}
    assert not any("ǂ" in "".join(key) for key in drawn) and len(drawn) > 500


def test_the_leaky_corpus_has_each_test_verse_but_never_its_source(corpus, tmp_path):
    folder, parts = corpus
    leakage.main(["corpus", str(folder), str(tmp_path / "leaky"), *TESTED_PATH])
    hidden = cycle([{"fr-a": "", "en-a": ""}, {"fr-a": ""}])
    assert table(tmp_path / "leaky" / "train.tsv") == parts["train"] + [row | next(hidden) for row in parts["test"]]
    assert table(tmp_path / "leaky" / "test.tsv") == parts["test"] and len(parts["test"]) > 2


def test_focus_is_a_share_of_the_pairs_and_other_text_is_matched_in_size(corpus, tmp_path):
    weights = with_corpora(arm_settings(corpus[0], "vsrc", {"arm.focus": 0.5})).data.corpora("train")["arm"].directions
    assert len(weights) == 6 and weights["fr-a", "en-a"] == sum(weights.values()) / 2
    other = {
        f"arm.other_{side}": write_lines(tmp_path / side, version(name, IDS[100:]).values())
        for side, name in (("source", "fr-news"), ("target", "en-news"))
    }
    drawn, _ = one_epoch(arm_settings(corpus[0], "wmt-6", other), tmp_path / "run")
    assert {key[:2] for key in drawn} == {("fr-a", "en-a")} and 2 * drawn.total() == 6 * len(corpus[1]["train"])


def test_closeness_weighs_a_path_by_the_word_pairs_that_it_shares_with_the_target(tmp_path):
    rows = [
        "fr-a\ten-a\tfr-b\ten-b\tde-a",
        "un deux\ta b c d e\tune deux\tA b, c x y\teins zwei",
        "trois\tf g\t\t\tdrei",
    ]
    write_lines(tmp_path / "train.tsv", rows)
    settings = arm_settings(tmp_path, "vmf", {"arm.closeness": 2, "arm.focus": 0.5})
    weights = with_corpora(settings).data.corpora("train")["arm"].directions
    others = {(a, "en-b"): 0.5**2 for a in ("fr-a", "fr-b", "de-a")} | {("fr-b", "en-a"): 1, ("de-a", "en-a"): 1}
    assert weights == others | {("fr-a", "en-a"): 2.75}


@pytest.mark.parametrize(
    ("name", "added"),
    [
        ("single", ""),
        ("vsrc", "fr-b fr-c"),
        ("vtgt", "en-b"),
        ("vmix", "fr-b en-b fr-c"),
        ("family", "de-a sv-a es-a cs-a"),
        ("span", "de-a es-a cs-a sw-a"),
        ("vmf", "fr-b de-a en-b es-a"),
    ],
)
def test_each_arm_adds_its_kind_of_version(name, added):
    names = ["cs-a", "de-a", "de-b", "en-a", "en-b", "es-a", "fr-a", "fr-b", "fr-c", "sv-a", "sw-a"]
    assert chosen_versions(Arm(name, 6, "fr-a", "en-a"), names) == ["fr-a", "en-a", *added.split()]


@pytest.mark.parametrize(
    ("arm", "changes", "message"),
    [
        ("vmix", {"arm.target": "en-z"}, "must be two of fr-a, en-a, fr-b, en-b"),
        ("vsrc-6", {}, "only 3 versions for the vsrc arm"),
        ("vmix", {"arm.paths": "de-*:*"}, "No path matches 'de-"),
        ("vmix", {"arm.paths": "fr-a>en-a"}, "Cannot read the path"),
        ("wmt-6", {}, "set arm.other_source"),
    ],
)
def test_an_arm_that_cannot_be_made_is_named(arm, changes, message, corpus):
    with pytest.raises(ParaNetError, match=message):
        with_corpora(arm_settings(corpus[0], arm, changes))


def test_entropy_and_f1_match_hand_arithmetic():
    found = arms.word_entropy(["a a b c"] * 5 + ["b c a a"] * 5)
    assert found == pytest.approx([1.5 * math.log(2)] * 3)
    texts = [" ".join(map(str, numbers)) for numbers in np.random.default_rng(0).zipf(1.5, (200, 10))]
    value, low, high = arms.word_entropy(texts)
    assert low < value < high < value + 0.3
    scores = arms.f1_by_frequency(["the the owl sang"], ["the owl flew"], Counter(the=100, owl=1, flew=1))
    assert scores == {"0": 0, "1": 2 / 3, "2–4": None, "5–9": None, "10–99": None, "100+": 2 / 3}


def test_only_a_real_gain_over_single_is_significant():
    references = list(version("en-a", IDS[:80]).values())

    def cut(longer):
        return [" ".join(reference.split()[: 9 if longer(place) else 5]) for place, reference in enumerate(references)]

    systems = {"vmix": references, "vsrc": cut(lambda place: place % 2), "single": cut(lambda place: 1 - place % 2)}
    runs = arms.analyse([arms.Outcome(name, 6, 1, outputs) for name, outputs in systems.items()], references, [])[
        "runs"
    ]
    assert [run["bleu"] for run in runs] == [corpus_bleu(systems[run["arm"]], [references]).score for run in runs]
    assert runs[0]["p"] is None and runs[1]["p"] > 0.05 > runs[2]["p"]


def test_a_sweep_reports_resumes_and_leaves_a_model_that_restyles_and_pivots(corpus, tmp_path, capsys):
    folder, parts = corpus
    tiny = {"model.embedding": 16, "model.hidden": 16, "model.layers": 1, "steps": 4, "data.buckets": (64,)}
    tiny |= {"validation.metric": "loss", "validation.sentences": 0, "validation.every": 2, "data.root": folder}
    command = ["sweep", "--config", str(CONFIGS / "zhou_small.py"), "--workdir", str(tmp_path), "--arms", "vmix"]
    assert main([*command, *flags(SMALL | tiny)]) == 0
    first = capsys.readouterr().out
    outputs = json.loads((tmp_path / "vmix-4" / "test.json").read_bytes())["outcome"]["outputs"]
    bleu = corpus_bleu(outputs, [[row["en-a"] for row in parts["test"]]]).score
    assert f"| Vmix | 4 | 4 | {bleu:.1f} ±" in first and "Zhou et al." in (tmp_path / "report.svg").read_text("utf-8")
    assert main([*command, *flags(SMALL | tiny)]) == 0
    again = capsys.readouterr()
    assert again.out == first and "at step 4 of 4" in again.err

    assert main([*command[:-1], "single", "--repeats", "1", *flags(SMALL | tiny)]) == 0
    assert "| Single, seed + 1 | 2 |" in capsys.readouterr().out and "Dev loss" in (tmp_path / "curves.svg").read_text(
        "utf-8"
    )
    curves = [run["dev"]["loss"] for run in json.loads((tmp_path / "report.json").read_bytes())["runs"]]
    assert [[step for step, _ in curve] for curve in curves] == [[2, 4]] * 3 and curves[0] != curves[1]

    model = tmp_path / "vmix-4" / "model"
    assert Translator.load(model, "en-a", "en-b").target == "en-b"
    assert ParaNet.load(model).languages == ["fr-a", "fr-b"]

    (tmp_path / "leaky").mkdir()
    half_right = [row["en-a"] if place % 2 else "" for place, row in enumerate(parts["test"])]
    (tmp_path / "leaky" / "test.json").write_text(json.dumps({"outcome": {"outputs": half_right}}))
    leakage.main(["table", str(model.parent), str(tmp_path / "leaky"), "--corpus", str(folder), *TESTED_PATH])
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines() if "±" in line]
    assert [row[3].split()[0] for row in rows] == ["0.0", "100.0"] and "target version" in rows[1][0]
