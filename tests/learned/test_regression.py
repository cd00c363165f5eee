import numpy as np
import pytest
from numpy.lib.recfunctions import unstructured_to_structured
from scipy import stats
from sklearn.metrics import f1_score

from paranet_jax.learned.features import as_table
from paranet_jax.learned.regression import Regressor, best_threshold, extra_trees, f1, grow, held_out, pearson, spearman


@pytest.mark.parametrize("leaf", [1, 3, 500])
def test_the_arrays_predict_what_scikit_learn_does(leaf):
    rows = np.random.default_rng(leaf).normal(size=(900, 4)).round(1)
    table, targets = unstructured_to_structured(rows, names=list("wxyz")), rows[:300, 0] * rows[:300, 1]
    forest = grow(table[:300], targets, 10, 7, leaf)
    assert forest.is_sound()
    expected = extra_trees(10, 7, leaf).fit(rows[:300], targets).predict(rows)
    np.testing.assert_allclose(forest.predict(table[["z", "y", "x", "w"]]), expected, atol=1e-12)


def test_the_linear_half_reads_the_vectors_and_stays_in_range():
    random = np.random.default_rng(0)
    vectors, noise = random.normal(size=(400, 20)), random.normal(size=400)
    targets, table = vectors.sum(axis=1), as_table({"noise": noise, "vectors": vectors})
    regressor = Regressor.fit(table[:300], targets[:300], 10, 0, 3)
    assert pearson(regressor.predict(table[300:]), targets[300:]) > 0.8
    assert (
        np.abs(regressor.predict(as_table({"noise": noise, "vectors": vectors * 1e6}))).max() <= np.abs(targets).max()
    )


def test_a_held_out_group_is_never_seen():
    groups = np.repeat(np.arange(100), 4)
    table = unstructured_to_structured(groups[:, None].astype(float), names=["group"])
    noise = np.random.default_rng(0).normal(size=100)[groups]
    assert pearson(held_out(table, noise, range(400), 10, 0, 1), noise) > 0.85
    assert pearson(held_out(table, noise, groups, 10, 0, 1), noise) < 0.3


@pytest.mark.parametrize("seed", range(5))
def test_agreement_equals_scipy_s_and_no_threshold_is_better(seed):
    random = np.random.default_rng(seed)
    scores, ratings, labels = random.random(60).round(1), random.integers(5, size=60), random.choice([0, 1, np.nan], 60)
    assert pearson(scores, ratings) == pytest.approx(stats.pearsonr(scores, ratings).statistic)
    assert spearman(scores, ratings) == pytest.approx(stats.spearmanr(scores, ratings).statistic)
    known = ~np.isnan(labels)
    best = max(f1_score(labels[known], scores[known] >= level) for level in scores)
    assert f1(scores >= best_threshold(scores, labels), labels) == pytest.approx(best)
