import jax
import numpy as np
import pytest

from paranet_jax.search.mixture import mix
from paranet_jax.search.next_tokens import top_k
from paranet_jax.search.sampling import draw, nucleus


@pytest.mark.parametrize(("size", "k"), [(10, 3), (5000, 8), (128_512, 8), (4097, 1)])
def test_top_k_equals_a_sort(size, k):
    values = np.random.default_rng(size).normal(size=size).astype(np.float32)
    values[-k:] += 2.5  # Several winners in the last, partial block.
    best, places = jax.jit(top_k, static_argnums=1)(values, k)
    np.testing.assert_array_equal(places, np.argsort(-values)[:k])
    np.testing.assert_array_equal(best, values[places])


@pytest.mark.parametrize("top_p", [1e-6, 0.3, 0.9, 0.999])
def test_nucleus_keeps_the_fewest_tokens_that_hold_top_p(top_p):
    logits = np.random.default_rng(0).normal(0, 3, (6, 200)).astype(np.float32)
    logits[0, 0] = 100
    for row, kept in zip(logits.astype(float), np.isfinite(nucleus(logits, top_p)), strict=True):
        order = np.argsort(-row)
        count = np.searchsorted(np.cumsum(np.exp(row[order]) / np.exp(row).sum()), top_p) + 1
        assert set(np.flatnonzero(kept)) == set(order[:count])


def test_draws_follow_the_distribution_across_blocks():
    probs = np.zeros(400)
    probs[[0, 5, 130, 399]] = 0.1, 0.2, 0.3, 0.4
    tokens = draw(jax.random.key(0), jax.numpy.log(np.tile(probs, (5000, 1))))
    np.testing.assert_allclose(np.bincount(tokens, minlength=400) / 5000, probs, atol=0.025)
    assert probs[tokens].all()


def test_mix_is_a_weighted_logsumexp_even_for_huge_logits():
    random = np.random.default_rng(0)
    logits = (random.normal(0, 5, (5, 2, 50)) + random.normal(0, 300, (5, 2, 1))).astype(np.float32)
    weights = np.array([0.5, 0.0, 0.25, 0.125, 0.125], np.float32)
    expected = jax.nn.logsumexp(jax.nn.log_softmax(logits), axis=0, b=weights[:, None, None])
    np.testing.assert_allclose(mix([logits[:2], logits[2:]], [weights[:2], weights[2:]]), expected, atol=1e-4)
