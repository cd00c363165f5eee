import math

import numpy as np
import pytest

from paranet_jax.cli.main import main
from paranet_jax.similarity.alignment import Alignment
from paranet_jax.smt.mining import Miner, reworded_phrases


def aligned(a, b, links):
    return Alignment(a.split(), b.split(), np.zeros(0), [tuple(map(int, link.split("-"))) for link in links.split()])


@pytest.mark.parametrize(
    ("a", "b", "links", "pairs"),
    [
        ("Lots of men died .", "Many men passed away .", "0-0 2-1 3-2 4-4", {"lots of>many", "died>passed away"}),
        ("a big house", "a large home", "0-0 1-1 2-2", {"big>large", "house>home", "big house>large home"}),
        ("he left today", "today he left", "0-1 1-2 2-0", set()),
        ("yes , sir", "yes ; sir", "0-0 1-1 2-2", set()),
        ("one", "other", "", set()),
    ],
)
def test_only_whole_changes_are_drawn(a, b, links, pairs):
    found = reworded_phrases(aligned(a, b, links))
    assert {f"{rewording.phrase}>{rewording.paraphrase}" for rewording in found} == pairs


def test_a_text_counts_once_and_the_lines_are_ppdbs():
    miner = Miner()
    miner.add([(aligned("a big cat", "a large cat", "0-0 1-1 2-2"), score) for score in (0.5, 0.9)])
    miner.add([(aligned("big dogs", "large dogs", "0-0 1-1"), 0.7)])
    miner.add([(aligned("big dogs bark", "big dogs yelp", "0-0 1-1 2-2"), 0.6)])
    first, second = (line.split(" ||| ") for line in miner.lines(dict.fromkeys(miner.pairs(1), 1.0)))
    assert (first[:3], first[4:], second[1:3]) == (["[X]", "big", "large"], ["0-0", "Unknown"], ["bark", "yelp"])
    features = {name: float(value) for name, value in (feature.split("=") for feature in first[3].split())}
    expected = {"Count": 2, "MeanSentenceScore": 0.8, "p(e|f)": math.log(3 / 2), "p(f|e)": 0}
    assert {name: features[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert miner.pairs(2) == [("big", "large")]


def test_the_command_mines_given_paraphrases(config_file, tmp_path, capsys):
    (tmp_path / "in.txt").write_text("big\n\n" + "cat " * 300 + "\n")
    (tmp_path / "given.txt").write_text("old\tred\tsmall\n\ndog\n")
    arguments = ["mine", "--model", config_file, "-i", str(tmp_path / "in.txt"), "-o", str(tmp_path / "out")]
    assert main([*arguments, "--paraphrases", str(tmp_path / "given.txt")]) == 0
    pairs = {tuple(line.split(" ||| ")[1:3]) for line in (tmp_path / "out").read_text().splitlines()}
    assert pairs and pairs <= {("big", "old"), ("big", "red"), ("big", "small")}
    assert "text 3 is left out" in capsys.readouterr().err
    assert main(arguments) == 1 and "exists" in capsys.readouterr().err


def test_a_change_of_ending_ranks_below_a_change_of_word():
    miner = Miner()
    miner.add([(aligned("ants", "ant", "0-0"), 1.0), (aligned("ships", "vessels", "0-0"), 0.8)])
    assert [line.split(" ||| ")[1] for line in miner.lines(dict.fromkeys(miner.pairs(1), 1.0))] == ["ships", "ants"]
