import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from paranet_jax import ParaNetError
from paranet_jax.cli.main import main
from paranet_jax.evaluation.datasets import READERS, Answers, OfficialMetrics, read_pit, read_sts, sample
from paranet_jax.text.metrics import token_cosine
from tests import tiny

A, B = tiny.texts(40, 5, longest=4), tiny.texts(40, 6, longest=4)
DIGITS = np.random.default_rng(0).integers(6, size=40)
ROWS = list(zip(A, B, DIGITS, strict=True))


@pytest.fixture(autouse=True)
def folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, lines):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes("".join(f"{line}\r\n" for line in lines).encode("utf-8-sig"))
    return name


@pytest.fixture
def evaluate(capsys, config_file):
    def run(command):
        assert main(["evaluate", *command.split(), "--model", config_file, "--no-embedder", "--trees", "5"]) == 0
        output = capsys.readouterr().out
        return json.loads(output) if "json" in command else output

    return run


def test_a_3_is_a_yes_among_votes_and_debatable_from_the_expert():
    pairs = read_pit([write("in", [f"1\tt\ta\tb\t{label}\tx\ty" for label in ("(3, 2)", "(2, 3)", "(1, 4)", 4, 3, 2)])])
    np.testing.assert_equal([pair.label for pair in pairs], [1, np.nan, 0] * 2)
    assert [pair.rating for pair in pairs] == [0.6, 0.4, 0.2, 0.8, 0.6, 0.4]


def test_debatable_pairs_count_for_pearson_but_not_for_f1(evaluate):
    write("test.label", ["true\t1.0", "true\t0.8", "----\t0.6", "false\t0.2", "false\t0.0"])
    write("test.data", [f"1\tt\ta\tb\t{digit}" for digit in (5, 4, 3, 1, 0)])
    write("ours", ["true\t0.9", "false\t0.4", "true\t0.9", "true\t0.7", "true\t0.6"])
    for gold in ("test.label", "test.data"):
        figures = evaluate(f"pit {gold} --outputs ours --format json")["systems"]["ours"]
        assert figures["F1"]["mean"] == pytest.approx(2 * 1 / (3 + 2))
        assert figures["Pearson"]["mean"] == pytest.approx(stats.pearsonr([5, 4, 3, 1, 0], [9, 4, 9, 7, 6]).statistic)


def test_sts_weighs_each_file_s_correlation_by_its_rated_pairs():
    write("2015/STS.input.one.txt", ['"a\tb', "c\td", 'e\tf"', "g\th\tsource\tnote", "i\tj"])
    write("2015/STS.gs.one.txt", ["1", "", "2.5", "4", ""])
    write("2015/two.tsv", [*(f"{digit}\t{a}\t{b}" for a, b, digit in ROWS[:9]), "\tnot\trated"])
    pairs, scores = read_sts(["2015"]), np.random.default_rng(0).random(12)
    assert [pair[:3] for pair in pairs[:3]] == [('"a', "b", 1), ("e", 'f"', 2.5), ("g", "h", 4)]
    parts = stats.pearsonr(scores[:3], [1, 2.5, 4]).statistic, stats.pearsonr(scores[3:], DIGITS[:9]).statistic
    mean, low, high = OfficialMetrics("sts", pairs).figures(Answers(scores))["Pearson"]
    assert low < mean == pytest.approx(parts[0] / 4 + parts[1] * 3 / 4) and mean < high


@pytest.mark.parametrize(
    ("task", "name", "lines", "message"),
    [
        ("ppdb", "in", ["4\t[NN]\ta\tb", "", "4\ta\tb"], "line 3 is not a rating, a category and two phrases"),
        ("pit", "in", ["1\tt\ta\tb\t7"], "line 1 has the label '7'"),
        ("sts", "in", ["score\ts1\ts2"], "line 1 has 'score' for a rating"),
        ("sts", "in", ["\ta\tb"], "no rated pairs"),
        ("sts", "STS.input.x.txt", ["a\tb"], "has 1 pairs but STS.gs.x.txt has 2 lines"),
        ("sts", "STS.input.y.txt", ["a\tb"], "No such file: STS.gs.y.txt"),
    ],
)
def test_faulty_data_is_named(task, name, lines, message):
    write("STS.gs.x.txt", ["1", "2"])
    with pytest.raises(ParaNetError, match=message):
        READERS[task]([write(name, lines)])


def test_a_larger_sample_holds_a_smaller_one():
    assert set(sample(range(100), 10)) < set(sample(range(100), 20)) < set(sample(range(100), None))


@pytest.mark.slow
def test_ppdb_reports_every_combination_and_the_sweep(evaluate, net):
    write("ppdb.tsv", [f"{digit}\t[X]\t{a}\t{b}\t1,2" for a, b, digit in ROWS])
    report = evaluate("ppdb ppdb.tsv --sweep 1,2 --picture sweep.svg --format json")
    assert list(report["languages"]) == ["fr", "de", "fr,de"] and report["paper"]["fr,de"] == {"Spearman": 0.722}
    for figure, scores in (
        (report["systems"]["match"]["Spearman"], net.score(A, B)),
        (report["systems"]["token cosine"]["Spearman"], list(map(token_cosine, A, B))),
        (report["languages"]["fr,de"]["pscore"]["Spearman"], net.score(A, B, measure="pscore", union=True)),
        (report["sweep"]["languages"]["fr,de"]["2"], net.score(A, B, measure="token-mix")),
    ):
        assert figure["mean"] == pytest.approx(stats.spearmanr(scores, DIGITS).statistic, abs=0.01)
    # The ratings are random, so only a leak could predict them.
    assert report["languages"]["fr,de"]["fitted"]["Spearman"]["mean"] < 0.4
    assert "fr,de" in Path("sweep.svg").read_text()


def test_pit_is_fitted_and_shown_beside_the_paper(evaluate):
    write("dev", [f"{i % 3}\tt\t{a}\t{b}\t({n}, {5 - n})" for i, (a, b, n) in enumerate(ROWS[:25])])
    write("test", [f"9\tt\t{a}\t{b}\t{digit}" for a, b, digit in ROWS[25:]])
    lines = evaluate("pit test --train dev --languages de").splitlines()
    assert [line for line in lines if "##" in line] == [
        f"## PIT: {metric} on 15 pairs, fitted to 25 others" for metric in ("F1", "Pearson")
    ]
    assert [line.split(" | ")[-1] for line in lines if line.startswith("| de ")] == ["0.620 |", "0.571 |"]
