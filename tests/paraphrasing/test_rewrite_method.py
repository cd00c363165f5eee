import json
import re
from itertools import combinations

import numpy as np
import pytest

from paranet_jax import ParaNet, ParaNetError, Sampling, get_config
from paranet_jax.checkpoints.adapters import Adapter, export_adapter
from paranet_jax.cli.main import main
from paranet_jax.models.adapters import adapter_shapes
from paranet_jax.paraphrasing.selection import RatedRewrite, choose_rewrites
from paranet_jax.presets import configured, method_of
from paranet_jax.text.metrics import words_apart
from tests import tiny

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
        RatedRewrite("The old dog spots a cat now.", 0.9, 0.0),
        RatedRewrite("The old dog notices a cat now.", 0.89, 0.0),
        RatedRewrite("Now a cat is seen by the old dog.", 0.5, 0.95),
    ]
    safe, varied = ([choice.text for choice in choose_rewrites(source, rated, 3, diversity)] for diversity in (0, 1))
    assert safe == varied[::-1] == [rated[0].text, rated[2].text]


def test_the_source_is_the_one_pivot_and_the_base_is_loaded_once(rewriter):
    results = rewriter.paraphrase(TEXTS, n=4, min_score=0)
    assert rewriter.method == "rewrite" and any(results)
    for result in results:
        assert [(pivot.language, pivot.text, pivot.weight) for pivot in result.pivots] == [("en", result.source, 1)]
        assert all(words_apart(a.text, b.text) > 1 for a, b in combinations(result, 2))
    assert rewriter.routes.inbound == [rewriter.rewriters.base]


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


@pytest.mark.slow
def test_samples_follow_the_seed(rewriter):
    first, again, other = (rewriter.paraphrase(TEXTS, min_score=0, sampling=Sampling(seed=seed)) for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.slow
@pytest.mark.parametrize("use", [{"pivots_mix": 0.4}, {"pivots_propose": True}, {"pivots_check": True}])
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
