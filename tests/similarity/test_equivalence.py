import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from paranet_jax import ParaNet, ParaNetError, Scorer
from paranet_jax.checkpoints.critics import read_critic
from paranet_jax.checkpoints.deberta import load_cross_encoder
from paranet_jax.cli.main import main
from paranet_jax.evaluation.equivalence import auc
from paranet_jax.models.adapters import DOWN, UP
from paranet_jax.similarity import critic as critic_module
from tests import tiny
from tests.adapters import change_json
from tests.deberta import TINY, logits, random_critic

A, B = tiny.texts(12, 0, longest=5), tiny.texts(12, 1, longest=5)


def equivalence(net, a=A, b=B):
    return net.score(a, b, measure="equivalence")


@pytest.fixture
def paranet(tmp_path, monkeypatch, capsys, config_file):
    monkeypatch.chdir(tmp_path)
    Path("in.tsv").write_text(
        "".join(f"{a}\t{b}\t{number % 2}\n" for number, (a, b) in enumerate(zip(A, B, strict=True)))
    )
    return lambda *arguments: (main([*arguments, "--model", config_file]), *capsys.readouterr())


def test_it_is_the_mean_of_both_orders_of_a_model_with_the_adapter_merged(net, critic, tmp_path):
    merged, weights = shutil.copytree(TINY, tmp_path / "merged"), read_critic(critic)
    tensors, adapter = load_file(merged / "model.safetensors"), weights.adapter.tensors
    for layer in (name.removesuffix(UP) for name in adapter if name.endswith(UP)):
        tensors[f"{layer}.weight"] = tensors[f"{layer}.weight"] + adapter[layer + UP] @ adapter[layer + DOWN]
    tensors |= {"classifier.weight": weights.weight[:3], "classifier.bias": weights.bias[:3]}
    save_file(tensors, merged / "model.safetensors")
    plain = load_cross_encoder(merged, "float32")
    rows = [plain.encode(*pair) for pair in zip([*A, *B], [*B, *A], strict=True)]
    expected = expit(logits(plain.model, rows)[:, 0]).reshape(2, -1).mean(axis=0)
    np.testing.assert_allclose(equivalence(net), expected, atol=1e-4)


def test_a_pair_scores_the_same_alone_and_characters_that_the_critic_lacks_count(net):
    assert equivalence(net, A[3], B[3]) == equivalence(net)[3]
    assert equivalence(net, "a cat 猫", "a cat 犬") < equivalence(net, "a cat 猫", "a cat 猫") == 1


def test_the_cache_holds_one_critic_s_results(settings, net, tmp_path, monkeypatch):
    cached = ParaNet.load(settings, cache=tmp_path / "cache.db")
    other = ParaNet.load(settings, cache=tmp_path / "cache.db", critic=random_critic(tmp_path / "other", 1))
    expected = equivalence(cached)
    assert (expected == equivalence(net)).all() and (expected != equivalence(other)).all()
    assert other.signature(measure="equivalence") != net.signature(measure="equivalence")
    monkeypatch.setattr(critic_module, "pair_logits", None)
    assert (equivalence(cached) == expected).all()


def test_the_shipped_critic_is_for_english_only(settings):
    with pytest.raises(ParaNetError, match="for English only, not it"):
        equivalence(ParaNet.load(settings | {"language": "it", "critic": "base"}))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: shutil.rmtree(folder), "No such critic"),
        (lambda folder: (folder / "heads.safetensors").unlink(), "so it is no critic"),
        (lambda folder: (folder / "heads.safetensors").write_bytes(b"cut"), "cut short or damaged"),
        (lambda folder: change_json(folder / "paranet.json", base_fingerprint="0"), "has other weights"),
        (lambda folder: change_json(folder / "paranet.json", format_version=2), "upgrade"),
    ],
)
def test_a_faulty_critic_is_named(settings, tmp_path, damage, message):
    damage(Path(random_critic(tmp_path / "critic")))
    with pytest.raises(ParaNetError, match=message):
        equivalence(ParaNet.load(settings, critic=tmp_path / "critic"))


def test_a_threshold_keeps_whole_rows_and_a_run_resumes_only_with_the_same(paranet, net):
    scores, rows = equivalence(net).round(4), Path("in.tsv").read_text().splitlines()
    command = [
        "score",
        "-i",
        "in.tsv",
        "--columns",
        "1,2",
        "--measure",
        "equivalence",
        "--threshold",
        str(np.sort(scores)[7]),
    ]
    expected = [f"{row}\t{score}" for row, score in zip(rows, scores, strict=True) if score >= np.sort(scores)[7]]
    status, _, errors = paranet(*command, "-o", "out.tsv")
    assert (status, Path("out.tsv").read_text().splitlines()) == (0, expected) and "kept 5 of 12 pairs" in errors

    Path("out.tsv").write_text(expected[0] + "\n" + expected[1][:3])
    assert "threshold" in paranet(*command, "-o", "out.tsv", "--resume", "--threshold", "0.1")[2]
    assert paranet(*command, "-o", "out.tsv", "--resume")[0] == 0
    assert Path("out.tsv").read_text().splitlines() == expected
    as_text = [line.split("\t") for line in paranet(*command, "--format", "text")[1].splitlines()]
    assert as_text == [[a, b, score] for a, b, _, score in (line.split("\t") for line in expected)]
    assert "from 0 to 1" in paranet(*command, "--threshold", "80")[2]
    Path("tabs.csv").write_text('a,b\n"the\tdog",a cat\n')
    assert paranet("score", "-i", "tabs.csv", "--threshold", "0", "--format", "text")[1].startswith("the dog\ta cat\t")


def test_the_evaluation_s_auc_is_scikit_learn_s(paranet, net):
    random = np.random.default_rng(0)
    tied, labels = random.integers(5, size=200), random.integers(2, size=200)
    assert auc(tied, labels) == pytest.approx(roc_auc_score(labels, tied))
    report = json.loads(paranet("evaluate", "equivalence", "in.tsv", "--no-embedder", "--format", "json")[1])
    found = report["files"]["in.tsv"]["systems"]["equivalence"]["mean"]
    assert found == pytest.approx(roc_auc_score(np.arange(12) % 2, equivalence(net)))


@pytest.mark.slow
def test_a_fitted_scorer_may_use_it_and_then_needs_that_critic(settings, net, tmp_path):
    scorer = Scorer.fit(net, A, B, equivalence(net), equivalence=True, trees=10)
    scorer.save(tmp_path / "scorer")
    assert "equivalence" in json.loads((tmp_path / "scorer" / "scorer.json").read_text())["features"]
    np.testing.assert_allclose(Scorer.load(tmp_path / "scorer", dtype="float32").score(A, B), scorer.score(A, B))
    lent = Scorer.load(tmp_path / "scorer", ParaNet.load(settings, critic="base"))
    np.testing.assert_allclose(lent.score(A, B), scorer.score(A, B))
    with pytest.raises(ParaNetError, match="fitted with another critic"):
        Scorer.load(tmp_path / "scorer", ParaNet.load(settings, critic=random_critic(tmp_path / "other", 1)))
