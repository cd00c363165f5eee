import itertools
import math
import random

import pytest

from paranet_jax.paraphrasing.selection import RatedEdit, combine_edits
from paranet_jax.text.edits import Change, Edit, applied
from paranet_jax.text.metrics import overlap
from paranet_jax.text.words import wording

SOURCE = " ".join(f"w{letter}" for letter in "abcdefghijklmnopqrstuvwx")


def swap(place, safety, word="new", **more):
    return RatedEdit(Edit((Change(3 * place, 3 * place + 2, word),), place, place + 1), safety, **more)


def chosen(rated, n=1, diversity=0, min_score=0, allowed=lambda text: True, **more):
    return combine_edits(SOURCE, rated, n, diversity, min_score, allowed, **more)


@pytest.mark.parametrize("seed", range(10))
def test_no_diversity_finds_the_safest_rewording_that_brute_force_finds(seed):
    dice = random.Random(seed)
    rated = [swap(place, dice.uniform(0.7, 1)) for place in (3, 4, 8, 12, 16, 20)]
    best = max(
        math.prod(rated_edit.safety for rated_edit in some)
        for size in range(1, 5)
        for some in itertools.combinations(rated, size)
        if not (rated[0] in some and rated[1] in some)
        and overlap(applied(SOURCE, [rated_edit.edit for rated_edit in some]), SOURCE) < 0.78
    )
    assert chosen(rated)[0].score == pytest.approx(best)


def test_diversity_trades_score_for_rewording():
    rated = [swap(place, 0.97 - place / 80) for place in range(2, 23, 3)]
    firsts = [chosen(rated, diversity=diversity)[0] for diversity in (0, 0.5, 1)]
    overlaps = [overlap(paraphrase.text, SOURCE) for paraphrase in firsts]
    assert overlaps[0] > overlaps[1] > overlaps[2]
    assert firsts[0].score > firsts[1].score > firsts[2].score


def test_outputs_differ_and_none_is_below_the_least_score():
    results = chosen([swap(3, 0.9), swap(3, 0.9, "NEW"), swap(9, 0.8), swap(15, 0.5)], n=6, min_score=0.7)
    assert sorted(round(paraphrase.score, 2) for paraphrase in results) == [0.72, 0.8, 0.9]
    assert len({wording(paraphrase.text) for paraphrase in results}) == 3


def test_fluency_changes_the_rank_but_not_the_score():
    results = chosen([swap(9, 0.95, "odd", fluency=-5), swap(9, 0.9)], n=2)
    assert [paraphrase.score for paraphrase in results] == [0.9, 0.95]


def test_every_output_clears_the_banned_words_and_is_allowed():
    rated = [swap(3, 0.4, clears=1), swap(9, 0.99), swap(15, 0.99, "bad")]
    results = chosen(rated, n=6, banned=1, allowed=lambda text: "bad" not in text)
    assert [("wd" in paraphrase.text, paraphrase.text.count("new")) for paraphrase in results] == [
        (False, 2),
        (False, 1),
    ]
