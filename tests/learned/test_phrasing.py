import numpy as np
import pytest

from paranet_jax.learned.phrasing import Drafts, Phrasing
from paranet_jax.learned.reranker import _folds
from paranet_jax.text.metrics import ibleu

NOUNS = ["ship", "house", "garden", "road", "window", "horse", "river", "table"]


def sentence(number, size="big", verb="bought"):
    first, second = np.random.default_rng(number).choice(NOUNS, 2)
    return f"Person{number} {verb} a {size} {first} near the {second} in {1900 + number} ."


def drafts(number):
    return Drafts(
        sentence(number), [sentence(number, "huge"), sentence(number, "large")], [sentence(number, verb="got")]
    )


def fitted(**habit):
    folds = [{sentence(i): [sentence(i, **habit)] for i in range(start, 60, 5)} for start in range(5)]
    return Phrasing.fit(folds, [drafts(i) for i in range(30)])[0]


@pytest.mark.parametrize("habit", [{"size": "huge"}, {"size": "large"}, {"verb": "got"}])
def test_it_expects_the_ibleu_that_the_references_habit_gives(habit):
    model = fitted(**habit)
    assert model.is_sound()
    for number in range(100, 105):
        source_drafts = drafts(number)
        texts = [*source_drafts.k_best, *source_drafts.biased, source_drafts.source, f"Person{number} bought"]
        truth = [ibleu(text, source_drafts.source, [sentence(number, **habit)]) for text in texts]
        expected = model.expected_ibleu(source_drafts, texts)
        assert expected.argmax() == np.argmax(truth)
        np.testing.assert_allclose(expected, truth, atol=0.12)


def test_what_is_held_out_for_a_fold_has_not_counted_its_references():
    def models(size):
        folds = [
            {sentence(i): [sentence(i, "large" if start else size)] for i in range(start, 45, 3)} for start in range(3)
        ]
        return Phrasing.fit(folds, [drafts(i) for i in range(20)])

    (whole, held_out), (other_whole, other_held_out) = models("huge"), models("large")
    assert np.array_equal(held_out[0].counts, other_held_out[0].counts)
    assert not np.array_equal(whole.counts, other_whole.counts)
    texts = drafts(0).k_best
    assert held_out[0].expected_ibleu(drafts(0), texts).argmax() == texts.index(sentence(0, "large"))


def test_neighbouring_lines_are_held_out_together():
    sources = list(map(str, range(1000)))
    assert list(_folds(sources, sources).values()) == [block % 5 for block in range(20) for _ in range(50)]
    for drawn in (sources[:7], sources[::100], sources[:60:5]):
        assert len({_folds(sources, drawn)[source] for source in drawn}) == 5


def test_references_that_share_nothing_still_give_a_model():
    model, _ = Phrasing.fit([{"one": ["two"]}], [Drafts("one", ["three"], [])])
    assert model.is_sound() and np.isfinite(model.expected_ibleu(drafts(1), ["Anything at all."])).all()
    assert not model._replace(counts=model.counts[:, :2]).is_sound()
