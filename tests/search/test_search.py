"""The whole search, on a vocabulary small enough to enumerate."""

import itertools
from collections import Counter

import numpy as np
import pytest

from paranet_jax.runtime import batching, devices
from paranet_jax.search.beam import BeamSearch
from paranet_jax.search.loop import Rules
from paranet_jax.search.sampling import Sampler
from tests import tiny

WORDS = (2, 3, 4)
HARDWARE = devices.Hardware(devices.make_mesh(), 2**17)


@pytest.fixture(scope="module")
def other():
    return tiny.random_t5(2, d_model=16, num_decoder_layers=1)[0]


def search(models, strategy, requests, **rules):
    placed = [devices.place(model, HARDWARE.mesh) for model in models]
    rules = Rules(strategy, tiny.START, tiny.END, pieces=5, banned=(tiny.START,), **rules)
    found = dict(batching.search(placed, HARDWARE, rules, dict(enumerate(requests))))
    return [found[index] for index in range(len(requests))]


def every_sentence(pivots, cap):
    scores = {}
    for length in range(cap):
        sentences = [(*words, tiny.END) for words in itertools.product(WORDS, repeat=length)]
        scores |= zip(sentences, tiny.mixture_log_probs(pivots, sentences), strict=True)
    return scores


@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_a_wide_beam_over_two_models_finds_what_brute_force_finds(model, other, penalty):
    random = np.random.default_rng(0)
    requests, truths = [], []
    # Sentences with five and six pivots share a batch.
    for case, counts in enumerate([(1, 5), (1, 6), (1, 6)]):
        sources = map(tiny.ids, tiny.texts(sum(counts), case))
        pivots = list(zip([model] + [other] * counts[1], sources, random.dirichlet([1] * sum(counts)), strict=True))
        grouped = tuple(tuple((s, w) for m, s, w in pivots if m is member) for member in (model, other))
        requests.append(batching.Request(grouped, max_length=3))
        truths.append(every_sentence(pivots, 3))

    # 9 prefixes of 4 endings each: nothing is pruned.
    for found, truth in zip(search([model, other], BeamSearch(36, penalty), requests), truths, strict=True):
        best = sorted(truth, key=lambda tokens: -truth[tokens] / len(tokens) ** penalty)
        assert [hypothesis.tokens for hypothesis in found[: len(best)]] == best
        np.testing.assert_allclose(
            [hypothesis.log_prob for hypothesis in found[: len(best)]], [truth[t] for t in best], atol=1e-4
        )
        assert all(hypothesis.tokens[-1] != tiny.END for hypothesis in found[len(best) :])


def test_beam_one_is_greedy_and_each_sentence_has_its_own_cap(model):
    sources, caps = list(map(tiny.ids, tiny.texts(3, 0))), [1, 5, 40]
    found = search([model], BeamSearch(1), list(map(tiny.plain_request, sources, caps)), min_length=100)
    for (hypothesis,), source, cap in zip(found, sources, caps, strict=True):
        assert len(hypothesis.tokens) == cap
        logits = tiny.logits(model, source, [hypothesis.tokens])[0]
        assert hypothesis.tokens == tuple(WORDS[i] for i in logits[:, WORDS].argmax(axis=1))


def test_samples_follow_the_tempered_distribution_and_report_raw_scores(model):
    source = tiny.ids("the cat")
    requests = [tiny.plain_request(source, 2, seed) for seed in range(60)]
    samples = [
        sample for hypotheses in search([model], Sampler(32, temperature=2.0), requests) for sample in hypotheses
    ]
    odds = np.exp(tiny.logits(model, source, [[tiny.END]])[0, 0, 1:5] / 2)
    counts = Counter(sample.tokens[0] for sample in samples)
    np.testing.assert_allclose([counts[i] / len(samples) for i in range(1, 5)], odds / odds.sum(), atol=0.04)
    for tokens, log_prob in samples[:20]:
        assert log_prob == pytest.approx(tiny.mixture_log_probs([(model, source, 1)], [tokens])[0], abs=1e-4)
