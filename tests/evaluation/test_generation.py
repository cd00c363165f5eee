import math

import pytest

from paranet_jax import ParaNetError
from paranet_jax.evaluation.generation import Example, SystemOutput, measure, read_examples, summarise
from paranet_jax.evaluation.reports import estimate
from paranet_jax.text.metrics import bleu, overlap


def test_bleu_is_add_one_smoothed():
    by_hand = math.exp(1 - 4 / 3) * (2 / 3 * 2 / 3 * 1 / 2) ** 0.25
    assert bleu("the cat sat", ["the cat ran off"]) == pytest.approx(by_hand)
    assert overlap("The cat, sat!", "the CAT ran off") == pytest.approx(by_hand)
    assert (bleu("cat", ["cat"]), bleu("", ["cat"])) == (1, 0)


def test_intervals_match_the_normal_approximation():
    mean, low, high = estimate([1] * 300 + [0] * 100)
    margin = 1.96 * math.sqrt(0.75 * 0.25 / 400)
    assert (mean, low, high) == pytest.approx((0.75, 0.75 - margin, 0.75 + margin), abs=0.006)
    assert estimate([2, 0, 0], [3, 1, 0]).mean == 0.5
    assert estimate([0], [0]) is None


def test_usable_needs_an_output_that_is_faithful_and_reworded():
    examples = [Example("the shop is shut", ["the store is closed"])] * 4
    ours = [
        [SystemOutput("the store is closed", 0.9), SystemOutput("owls hunt", 0.8), SystemOutput("bats hunt", 0.7)],
        [SystemOutput("The shop is shut!", 0.85)],
        [SystemOutput("owls hunt", 0.4)],
        [],
    ]
    systems = {"ours": ours, "round trip, fr": [[]] * 4, "round trip, de": [[SystemOutput("a store is closed")]] * 4}

    def judge(pairs):
        return ["hunt" not in text for _, text in pairs]

    rows = {name: measure(examples, outputs, judge) for name, outputs in systems.items()}
    assert rows["ours"][0]["ibleu"] == pytest.approx(0.8 - 0.2 * bleu("the store is closed", ["the shop is shut"]))
    figures = {key: figure.mean for key, figure in summarise(rows)["ours"].items()}
    expected = {"usable": 0.25, "faithful": 0.5, "usable_gain": -0.75, "has_trusted": 0.5, "trusted_faithful": 2 / 3}
    assert {key: figures[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    "content",
    ['"Go," he said\tb\tc\nd\te\n', '\ufeff"""Go,"" he said"\tb\tc\r\n\t\t\r\nd\te\t\r\n'],
    ids=["corpus", "spreadsheet"],
)
def test_files_with_any_number_of_references(tmp_path, content):
    (tmp_path / "in.tsv").write_bytes(content.encode())
    assert read_examples(str(tmp_path / "in.tsv"), 5) == [('"Go," he said', ["b", "c"]), ("d", ["e"])]


def test_a_line_with_no_reference_is_named(tmp_path):
    (tmp_path / "in.tsv").write_text("a\tb\n\nc,d\n")
    with pytest.raises(ParaNetError, match="line 3 is not a source and its references"):
        read_examples(str(tmp_path / "in.tsv"), None)
