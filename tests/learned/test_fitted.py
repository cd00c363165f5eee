import io
import json
import pickle
import shutil
import zipfile
from collections import deque
from pathlib import Path

import numpy as np
import pytest
import skops.io
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from paranet_jax import PairFeatures, ParaNet, ParaNetError, Reranker, Scorer
from paranet_jax.cli.main import main
from paranet_jax.storage import digest
from paranet_jax.text.metrics import ibleu
from paranet_jax.text.words import wording
from tests import tiny

A, B = tiny.texts(120, 5, longest=6), tiny.texts(120, 6, longest=6)
GAPS = np.array([abs(len(a.split()) - len(b.split())) for a, b in zip(A, B, strict=True)])
RUNNING = "--dtype float32 --batch-tokens 8192"
TRAIN, TEST = slice(100), slice(100, None)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return str(tmp_path_factory.mktemp("cache") / "cache.db")


@pytest.fixture(scope="module")
def net(settings, cache):
    return ParaNet.load(settings, cache=cache)


@pytest.fixture(scope="module")
def scorer(net):
    return Scorer.fit(net, A[TRAIN], B[TRAIN], GAPS[TRAIN], labels=GAPS[TRAIN] >= 2, trees=30)


@pytest.fixture
def saved(scorer, tmp_path):
    scorer.save(tmp_path / "scorer")
    return tmp_path / "scorer"


def test_features_work_in_a_pipeline_and_agree_with_the_measures(net):
    features, pairs = PairFeatures(net), list(zip(A, B, strict=True))
    columns = dict(zip(features.get_feature_names_out(), features.transform(pairs).T, strict=True))
    assert np.isfinite(list(columns.values())).all()
    assert (list(columns.values()) == features.transform([pair[::-1] for pair in pairs]).T).all()
    differ, both_ways = np.not_equal(A, B), (np.exp(columns["token_mix_ab"]) + np.exp(columns["token_mix_ba"])) / 2
    np.testing.assert_allclose(both_ways[differ], net.score(A, B, measure="token-mix", union=True)[differ], atol=1e-5)
    words = [len(f"{a} {b}".split()) for a, b in pairs]
    assert cross_val_score(make_pipeline(features, LinearRegression()), pairs, words, cv=3).min() > 0.99


def test_a_scorer_learns_its_ratings_and_labels(scorer):
    assert np.corrcoef(scorer.score(A[TEST], B[TEST]), GAPS[TEST])[0, 1] > 0.7
    assert np.mean(scorer.predict(A[TEST], B[TEST]) == (GAPS[TEST] >= 2)) > 0.7
    assert 0.7 < scorer.validation["pearson"] < 1
    assert scorer.score(["😀", ""], ["😢", "the big red cat"]).tolist() == [GAPS.min()] * 2


def test_a_saved_scorer_opens_with_its_own_models_only(scorer, saved, settings, cache, tmp_path):
    for loaded in (
        Scorer.load(saved, dtype="float32", cache=cache),
        Scorer.load(saved, ParaNet.load(settings, pivots=3, cache=cache)),
    ):
        assert (loaded.threshold, loaded.signature) == (scorer.threshold, scorer.signature)
        np.testing.assert_allclose(loaded.score(A[:4], B[:4]), scorer.score(A[:4], B[:4]), atol=1e-6)
    other = settings | {"inbound": {"model": str(tiny.write_checkpoint(tmp_path / "other", 2)), "prompt": "back "}}
    with pytest.raises(ParaNetError, match="fitted with another model or prompt from fr"):
        Scorer.load(saved, ParaNet.load(other))
    with pytest.raises(ParaNetError, match="holds no reranker"):
        Reranker.load(saved)
    with pytest.raises(ParaNetError, match="holds a fitted model"):
        scorer.save(saved)


def looping(content):
    arrays = skops.io.loads(content)
    return skops.io.dumps(arrays | {"seconds": np.zeros_like(arrays["seconds"])})


@pytest.mark.parametrize(
    "change",
    [
        lambda content: content[:-9],
        looping,
        lambda _: pickle.dumps({}),
        lambda _: skops.io.dumps({"roots": deque([print])}),
    ],
    ids=["cut", "loop", "pickle", "object"],
)
def test_a_changed_forest_is_refused_even_with_a_matching_digest(saved, net, change):
    content, description = (saved / "model.skops").read_bytes(), json.loads((saved / "scorer.json").read_text())
    assert {Path(name).suffix for name in zipfile.ZipFile(io.BytesIO(content)).namelist()} == {".json", ".npy"}
    (saved / "model.skops").write_bytes(changed := change(content))
    for recorded in (description["digest"], digest(changed)):
        (saved / "scorer.json").write_text(json.dumps(description | {"digest": recorded}))
        with pytest.raises(ParaNetError, match=r"model\.skops is damaged"):
            Scorer.load(saved, net)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 2}, "later paranet-jax"), ({"threshold": "high"}, "damaged"), ({"features": []}, "damaged")],
)
def test_a_changed_description_is_refused(saved, net, change, message):
    (saved / "scorer.json").write_text(json.dumps(json.loads((saved / "scorer.json").read_text()) | change))
    with pytest.raises(ParaNetError, match=message):
        Scorer.load(saved, net)


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({}, "nothing to fit to"),
        ({"ratings": [1, 2, 3]}, "4 pairs but 3 ratings"),
        ({"ratings": [1, 2, np.nan, 4]}, r"ratings\[2\] is nan"),
        ({"labels": [1, 0, "yes", 0]}, r"labels\[2\] is 'yes'"),
        ({"labels": [True] * 4}, "all the same"),
        ({"ratings": range(4), "groups": "xxxx"}, "one group"),
    ],
)
def test_faulty_examples_are_named(net, known, message):
    with pytest.raises(ParaNetError, match=message):
        Scorer.fit(net, A[:4], B[:4], **known)


def test_the_commands_fit_and_use_a_scorer(scorer, config_file, cache, tmp_path, capsys):
    rows = [f"{a};{b};{gap};{'yes' if gap >= 2 else 'no'}\n" for a, b, gap in zip(A, B, GAPS, strict=True)]
    (tmp_path / "in.csv").write_text("s1;s2;gap;far\n" + "".join(rows[TRAIN]))
    fit = f"fit -i {tmp_path}/in.csv -o {tmp_path}/s --rating gap --label far --trees 30 --model {config_file}"
    assert main([*fit.split(), "--cache", cache]) == 0
    assert f"threshold: {scorer.threshold:.4f}" in capsys.readouterr().out
    shutil.move(tmp_path / "s", tmp_path / "moved")
    options = f"--scorer {tmp_path}/moved {RUNNING} --cache {cache} --format jsonl"
    assert main(["score", A[0], B[0], *options.split()]) == 0
    expected = {"score": scorer.score(A[0], B[0]).round(4)[0], "label": scorer.predict(A[0], B[0])[0]}
    assert json.loads(capsys.readouterr().out) == {"a": A[0], "b": B[0], **expected}


@pytest.mark.slow
def test_a_reranker_learns_to_prefer_its_references(settings, config_file, cache, tmp_path, capsys):
    # One pivot and small batches have few shapes to compile.
    net = ParaNet.load(settings, cache=cache, languages="fr", pivots=1, batch_tokens=1024)

    def run(command):
        assert main([*command.split(), "--cache", cache, "--dtype", "float32", "--batch-tokens", "1024"]) == 0
        return capsys.readouterr().out

    lists = [
        candidates
        for candidates in net.paraphrase(dict.fromkeys(A), 4, raw=True)
        if len(candidates) == 4 and not candidates.warnings
    ]
    rows = [
        f"{candidates.source}\t{max((paraphrase.text for paraphrase in candidates), key=len)}\n" for candidates in lists
    ]
    (tmp_path / "train.tsv").write_text("".join(rows[20:]))
    (tmp_path / "test.tsv").write_text("".join(rows[:20]))
    options = f"--candidates 4 --sentences 50 --trees 30 --model {config_file} --languages fr --pivots 1"
    run(f"fit --reranker -i {tmp_path}/train.tsv -o {tmp_path}/r {options}")
    report = json.loads(run(f"evaluate reranker {tmp_path}/r {tmp_path}/test.tsv --format json"))
    (figures,) = report["summary"].values()
    assert figures["gain"]["low"] > 0

    (tmp_path / "few.tsv").write_text("".join(rows[:4]))
    report = json.loads(run(f"evaluate reranker {tmp_path}/r {tmp_path}/few.tsv --compare {config_file} --format json"))
    other = ParaNet.load(settings, cache=cache, batch_tokens=1024)
    sources, references = zip(*(row.strip().split("\t") for row in rows[:4]), strict=True)
    outputs = [found[0].text if found else found.source for found in other.paraphrase(sources, 1)]
    expected = [ibleu(*texts, [reference]) for *texts, reference in zip(outputs, sources, references, strict=True)]
    assert [row["compared"] for row in report["sentences"]] == expected and outputs != list(sources)

    texts = [*(candidates.source for candidates in lists[:5]), "", "***"]
    (tmp_path / "in.txt").write_text("\n".join(texts))
    records = run(f"paraphrase --reranker {tmp_path}/r -i {tmp_path}/in.txt -n 2 --format jsonl").splitlines()
    results = Reranker.load(tmp_path / "r", net).paraphrase(texts, 2)
    for record, result in zip(map(json.loads, records), results, strict=True):
        assert [paraphrase["text"] for paraphrase in record["paraphrases"]] == [
            paraphrase.text for paraphrase in result
        ]
        assert len({wording(result.source), *(wording(paraphrase.text) for paraphrase in result)}) == len(result) + 1
        assert len(result) == 2 or result.warnings
