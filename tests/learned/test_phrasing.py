import numpy as np
import pytest

from paranet_jax.learned.phrasing import Drafts, Phrasing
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
    return Phrasing.fit({sentence(i): [sentence(i, **habit)] for i in range(60)}, [drafts(i) for i in range(30)])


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


def test_a_fitted_source_is_rated_as_if_its_references_had_not_been_counted():
    references = {sentence(i): [sentence(i, "large" if i % 3 else "huge")] for i in range(40)}
    source_drafts, drawn = drafts(0), [drafts(i) for i in range(1, 12)]
    with_it = Phrasing.fit(references, drawn)
    counted = references.pop(source_drafts.source)
    without = Phrasing.fit(references, drawn)._replace(coefficients=with_it.coefficients)
    texts = [*source_drafts.k_best, *source_drafts.biased]
    np.testing.assert_allclose(
        with_it.expected_ibleu(source_drafts, texts, counted), without.expected_ibleu(source_drafts, texts)
    )
    assert not np.allclose(with_it.expected_ibleu(source_drafts, texts), without.expected_ibleu(source_drafts, texts))


def test_references_that_share_nothing_still_give_a_model():
    model = Phrasing.fit({"one": ["two"]}, [Drafts("one", ["three"], [])])
    assert model.is_sound() and np.isfinite(model.expected_ibleu(drafts(1), ["Anything at all."])).all()
    assert not model._replace(counts=model.counts[:, :2]).is_sound()
