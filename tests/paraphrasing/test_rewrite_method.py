import json
import re
from itertools import combinations

import numpy as np
import pytest

from paranet_jax import ParaNet, ParaNetError, Sampling, get_config
from paranet_jax.checkpoints.adapters import Adapter, export_adapter
from paranet_jax.checkpoints.critics import UNCALIBRATED, read_critic, write_calibration
from paranet_jax.cli.main import main
from paranet_jax.files.marks import Mark, MarkedPair, as_table
from paranet_jax.models.adapters import adapter_shapes
from paranet_jax.paraphrasing import pipeline, workers
from paranet_jax.paraphrasing.rewrite_method import RewriteMethod
from paranet_jax.paraphrasing.selection import RatedRewrite, choose_rewrites
from paranet_jax.presets import configured, method_of
from paranet_jax.text.metrics import words_apart
from tests import tiny
from tests.deberta import random_critic

TEXTS = tiny.texts(6, 3, longest=6)


def write_adapter(path, folder, model, seed):
    random = np.random.default_rng(seed)
    tensors = {name: random.normal(0, 0.1, shape) for name, shape in adapter_shapes(model, 2).items()}
    export_adapter(path, Adapter("", str(folder), tensors, {("en", "en-light"): "Reword: "}))
    return str(path)


@pytest.fixture(scope="module")
def rewriting(settings, folder, model, tmp_path_factory):
    adapter = write_adapter(tmp_path_factory.mktemp("adapter"), folder, model, 0)
    return settings | {"rewriter": {"adapter": adapter, "model": str(folder)}}


@pytest.fixture(scope="module")
def rewriter(rewriting):
    return ParaNet.load(rewriting)


@pytest.mark.parametrize(
    ("model", "changes", "method"),
    [
        *((preset, {}, "rewrite") for preset in ("fast", "default", "thorough", get_config("fast"))),
        ("default", {"beam": 8, "dtype": "float32", "cache": "x.db", "languages": "fr,de,ro"}, "rewrite"),
        ("default", {"pivots": 4, "method": "rewrite"}, "rewrite"),
        ("default", {"pivots": 4, "rewriter": "mine"}, "rewrite"),
        *(
            ("default", {key: value}, "pivot")
            for key, value in (("pivots", 4), ("languages", "fr"), ("language", "de"))
        ),
        ("default", {"method": "pivot"}, "pivot"),
        ("google/flan-t5-base", {}, "pivot"),
        ("opus-mt", {}, "pivot"),
        ({"job": {"show_pivots": True}}, {}, "pivot"),
        ({"candidates": {"mixture": True, "samples": 12}}, {}, "pivot"),
    ],
)
def test_auto_rewrites_unless_a_setting_is_about_pivots(model, changes, method):
    assert method_of(configured(model, **changes)) == method


def test_diversity_trades_safety_for_depth_and_outputs_are_more_than_a_word_apart():
    source = "The old dog sees a cat now."
    rated = [
        RatedRewrite("The old dog spots a cat now.", 0.9, 1, 0.0),
        RatedRewrite("The old dog notices a cat now.", 0.89, 1, 0.0),
        RatedRewrite("Now a cat is seen by the old dog.", 0.5, 1, 0.95),
    ]
    safe, varied = ([choice.text for choice in choose_rewrites(source, rated, 3, diversity)] for diversity in (0, 1))
    assert safe == varied[::-1] == [rated[0].text, rated[2].text]


def test_the_source_is_the_one_pivot(rewriter):
    results = rewriter.paraphrase(TEXTS, n=4, min_score=0)
    assert rewriter.method == "rewrite" and any(results)
    for result in results:
        assert [(pivot.language, pivot.text, pivot.weight) for pivot in result.pivots] == [("en", result.source, 1)]
        assert all(words_apart(a.text, b.text) > 1 for a, b in combinations(result, 2))


def test_kept_and_avoided_words_hold_and_a_line_is_the_same_alone(rewriter):
    options = {"n": 4, "min_score": 0, "keep": ["cat"], "avoid": ["red"]}
    results = rewriter.paraphrase(TEXTS, **options)
    assert any(results)
    for result in results:
        for found in result:
            assert found.text.split().count("cat") == result.source.split().count("cat")
            assert not re.search(r"\bred\b", found.text)
    longest = max(results, key=len)
    assert [found.text for found in rewriter.paraphrase(longest.source, **options)[0]] == [x.text for x in longest]


def calibrated(place, **regressions):
    random_critic(place)
    write_calibration(place, UNCALIBRATED | regressions)
    return place


def test_the_score_is_the_product_of_its_parts_and_a_likely_change_of_meaning_is_dropped(rewriting, tmp_path):
    def with_odds(meaning, grammar):
        regressions = {"meaning": {"intercept": np.log(meaning)}, "grammar": {"intercept": np.log(grammar)}}
        return ParaNet.load(rewriting, critic=calibrated(tmp_path / str(meaning), **regressions))

    safe, risky = with_odds(4, 2 / 3), with_odds(2 / 3, 4)
    outputs = [found for result in safe.paraphrase(TEXTS) for found in result]
    assert {tuple(np.round([x.score, x.meaning, x.grammar], 6)) for x in outputs} == {(0.32, 0.8, 0.4)}
    assert not any(risky.paraphrase(TEXTS)) and any(risky.paraphrase(TEXTS, min_score=0))


@pytest.mark.parametrize(("odds", "quick", "again"), [(3, False, False), (1, False, True), (1, True, False)])
def test_only_a_sentence_with_no_sure_output_is_searched_again(rewriting, tmp_path, monkeypatch, odds, quick, again):
    searched, search = [], RewriteMethod._search

    def recorded(self, searches, samples):
        searched.append({sentence.text for sentence in searches})
        return search(self, searches, samples)

    monkeypatch.setattr(RewriteMethod, "_search", recorded)
    critic = calibrated(tmp_path / "critic", meaning={"intercept": odds}, grammar={"intercept": 9})
    net = ParaNet.load(rewriting | {"rewriter": rewriting["rewriter"] | {"quick": quick}}, critic=critic)
    served = {result.source for result in net.paraphrase(TEXTS, n=1, min_score=0) if result}
    assert searched[0] == set(TEXTS) >= searched[1] >= set(TEXTS) - served
    assert (searched[1] == set(TEXTS)) == again


@pytest.mark.parametrize("regression", [{"colour": 1}, {"same": "high"}, None])
def test_a_damaged_calibration_is_named(rewriting, tmp_path, regression):
    with pytest.raises(ParaNetError, match=r"calibration\.json is damaged at grammar"):
        ParaNet.load(rewriting, critic=calibrated(tmp_path / "critic", grammar=regression)).paraphrase(TEXTS)


@pytest.mark.parametrize("epochs", ["0", pytest.param("1", marks=pytest.mark.slow)])
def test_a_reader_s_marks_move_the_scores(rewriting, critic, tmp_path, capsys, epochs):
    (config := tmp_path / "config.py").write_text(f"def get_config():\n    return {rewriting!r}\n")
    texts, scores = list(zip(tiny.texts(300, 7, longest=4), tiny.texts(300, 8, longest=4), strict=True)), {}
    for name, mark in {"lenient": Mark("S", "G", 1), "strict": Mark("M", "G", 1)}.items():
        (marks := tmp_path / "marks.tsv").write_bytes(
            as_table([MarkedPair(*pair, mark) for pair in [*texts, ("12:30", "half")]])
        )
        command = ["critic", f"--model={config}", f"--marks={marks}", "-o", str(tmp_path / name), "--epochs", epochs]
        assert (main(command), main(command)) == (0, 1) and "--overwrite" in capsys.readouterr().err
        assert (read_critic(tmp_path / name).digest == read_critic(critic).digest) == (epochs == "0")
        results = ParaNet.load(rewriting, critic=tmp_path / name).paraphrase(TEXTS, min_score=0)
        scores[name] = np.mean([found.meaning for result in results for found in result])
    assert scores["strict"] < 0.2 and scores["lenient"] > 0.8

    (tmp_path / "stopped" / ".training").mkdir(parents=True)
    assert main([*command[:3], "-o", str(tmp_path / "stopped")]) == 1 and "unfinished run" in capsys.readouterr().err
    marks.write_bytes(as_table([MarkedPair(*pair, mark) for pair in texts[:10]]))
    assert main([*command, "--overwrite"]) == 1 and "There are 10 marked pairs" in capsys.readouterr().err


@pytest.mark.slow
def test_samples_follow_the_seed(rewriter):
    first, again, other = (rewriter.paraphrase(TEXTS, min_score=0, sampling=Sampling(seed=seed)) for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.slow
@pytest.mark.parametrize("use", [{"pivots_mix": 0.4}, {"pivots_propose": True}])
def test_foreign_pivots_are_listed_after_the_source_and_change_the_results(rewriting, rewriter, use):
    net = ParaNet.load(rewriting | {"rewriter": rewriting["rewriter"] | use})
    results = net.paraphrase(TEXTS, n=4, min_score=0)
    assert results != rewriter.paraphrase(TEXTS, n=4, min_score=0)
    helped = [result.pivots for result in results if len(result.pivots) > 1]
    assert helped and "outbound:" in net.paraphrase_signature()
    for source, *foreign in helped:
        assert source.weight == pytest.approx(1 - use.get("pivots_mix", 0))
        assert source.weight + sum(pivot.weight for pivot in foreign) == pytest.approx(1)


def test_raw_output_and_scores_do_not_use_the_rewriter(rewriter, net):
    assert rewriter.paraphrase(TEXTS[:2], raw=True) == net.paraphrase(TEXTS[:2], raw=True)
    assert rewriter.signature(measure="pscore") == net.signature(measure="pscore")


def test_the_signature_changes_with_all_that_shapes_a_corpus(rewriter, rewriting, net, folder, model, tmp_path):
    other = ParaNet.load(rewriting, rewriter=write_adapter(tmp_path, folder, model, 1))
    changes = [{}, {"n": 5}, {"diversity": 1}, {"keep": "cat"}, {"avoid": "cat"}, {"reorder": True}, {"raw": True}]
    signatures = [rewriter.paraphrase_signature(**change) for change in changes]
    signatures += [system.paraphrase_signature() for system in (other, net, ParaNet.load(rewriting, beam=2))]
    assert len(set(signatures)) == len(signatures)


def test_a_run_resumes_only_with_its_own_adapter_and_method(rewriting, folder, model, tmp_path, capsys):
    adapter = write_adapter(tmp_path / "adapter", folder, model, 0)
    (config := tmp_path / "config.py").write_text(f"def get_config():\n    return {rewriting!r}\n")
    (source := tmp_path / "in.txt").write_text("\n".join(TEXTS))
    output = tmp_path / "out.jsonl"
    command = ["paraphrase", "--model", str(config), "-n", "4", "-i", str(source), "-o", str(output), "--resume"]
    assert main([*command, "--rewriter", adapter]) == 0
    assert "signature method:rewrite|" in capsys.readouterr().err
    whole = output.read_bytes()
    assert [json.loads(line)["source"] for line in whole.splitlines()] == TEXTS

    output.write_bytes(whole[: len(whole) // 2])
    assert main([*command, "--method", "pivot"]) == 1
    assert "it was made with" in capsys.readouterr().err
    write_adapter(tmp_path / "adapter", folder, model, 1)
    assert main([*command, "--rewriter", adapter]) == 1
    assert "rewriter.adapter" in capsys.readouterr().err
    write_adapter(tmp_path / "adapter", folder, model, 0)
    assert main([*command, "--rewriter", adapter]) == 0
    assert output.read_bytes() == whole


def test_a_rewriter_for_another_base_or_language_is_refused(rewriting, folder):
    with pytest.raises(ParaNetError, match="is an adapter for google/flan-t5-base"):
        ParaNet.load(rewriting | {"rewriter": {"model": str(folder)}})
    with pytest.raises(ParaNetError, match="knows en, not it"):
        ParaNet.load(rewriting | {"language": "it"})


@pytest.mark.parametrize(
    ("content", "message"), [("", "has no pairs"), ("a cat\tthe cat\n", "has 1 pairs"), ("a\tb c\nd\t\n", "line 2")]
)
def test_adapting_refuses_a_poor_file_before_any_model_loads(tmp_path, capsys, content, message):
    (pairs := tmp_path / "pairs.tsv").write_text(content)
    assert main(["adapt", "-i", str(pairs), "-o", str(tmp_path / "out")]) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.slow
def test_adapting_makes_the_pairs_likelier(rewriting, rewriter, tmp_path):
    sources = tiny.texts(40, 5)
    targets = [f"now {text} here" for text in sources]
    (config := tmp_path / "config.py").write_text(f"def get_config():\n    return {rewriting!r}\n")
    (pairs := tmp_path / "pairs.csv").write_text("".join(map("{},{}\n".format, sources, targets)))
    command = ["adapt", "--model", str(config), "-i", str(pairs), "-o", str(tmp_path / "mine"), "--epochs", "8"]
    assert (main(command), main(command)) == (0, 1)
    before, after = (
        net.rewriters.by_depth["deep"].log_prob(sources, targets).mean()
        for net in (rewriter, ParaNet.load(rewriting, rewriter=tmp_path / "mine"))
    )
    assert after > before + 1


def test_worker_processes_give_the_same_results_and_errors_and_are_replaced_if_they_die(rewriter, monkeypatch):
    texts, asked = [*TEXTS, "", "the cat sees 12 {name}"], {"min_score": 0, "keep": re.compile("d.g")}
    expected = rewriter.paraphrase(texts, **asked)
    monkeypatch.setenv("PARANET_WORKERS", "2")
    monkeypatch.setattr(pipeline, "_FEWEST_FOR_A_WORKER", 2)
    found = rewriter.paraphrase(texts, **asked)
    assert len(workers._idle) == 2 and any(found)
    for a, b in zip(found, expected, strict=True):
        assert (a.source, a.warnings, a.pivots) == (b.source, b.warnings, b.pivots)
        assert [(one.text, pytest.approx(one.score, abs=1e-4)) for one in a] == [(one.text, one.score) for one in b]

    with pytest.raises(ParaNetError, match="over the limit of 1 s"):
        rewriter.paraphrase([*texts[:3], "a" * 60 + " cat"], keep=re.compile(r"(a|aa)+b"))
    for worker in workers._idle:
        worker._process.kill()
        worker._process.wait()
    assert len(rewriter.paraphrase(texts[:4], **asked)) == 4
    workers._stop_idle()
