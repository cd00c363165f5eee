import itertools
import math

import numpy as np
import pytest

from paranet_jax import ParaNet, ParaNetError, Sampling
from paranet_jax.pivoting.pivots import weigh_pivots
from paranet_jax.text.words import wording
from paranet_jax.translation.engine import Translation
from tests import tiny

TEXTS = tiny.texts(8, 0)


def test_weights_are_raw_probabilities_shared_equally_between_languages():
    french = [Translation(text, math.log(p) - 900) for text, p in [("b", 0.2), ("a", 0.1), ("a", 0.5)]]
    translations = {"fr": french, "de": [Translation("c", -3)], "ro": []}
    weights = {pivot.text: pivot.weight for pivot in weigh_pivots(translations, 1.0)}
    assert weights == pytest.approx({"a": 0.375, "b": 0.125, "c": 0.5})
    assert {pivot.text: pivot.weight for pivot in weigh_pivots(translations, 0.7)} == {"a": 0.5, "c": 0.5}


@pytest.mark.parametrize("two_models", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_scores_equal_a_plain_loop_over_the_pivots(two_models, settings, model, tmp_path):
    models = {"fr": model, "de": model}
    if two_models:
        models["de"] = tiny.random_t5(3, d_model=16)[0]
        inbound = {"model": str(tiny.write_checkpoint(tmp_path, 3, d_model=16))}
        settings = settings | {"per_language": {"de": settings["per_language"]["de"] | {"inbound": inbound}}}
    net = ParaNet.load(settings)
    results = [
        paraphrases for paraphrases in net.paraphrase(TEXTS, n=2, raw=True) if paraphrases and not paraphrases.warnings
    ]
    assert len(results) >= 3
    sources, targets = [paraphrases.source for paraphrases in results], [paraphrases[1].text for paraphrases in results]

    by_token, by_sentence = [], []
    for result, target in zip(results, map(tiny.ids, targets), strict=True):
        assert sum(pivot.weight for pivot in result.pivots) == pytest.approx(1)
        pivots = [(models[pivot.language], tiny.ids(f"back {pivot.text}"), pivot.weight) for pivot in result.pivots]
        by_token.append(tiny.mixture_log_probs(pivots, [target])[0])
        by_sentence.append(np.log(sum(w * tiny.token_probs(m, source, [target]).prod() for m, source, w in pivots)))
    raw_scores = [math.log(paraphrases[1].score) * len(tiny.ids(paraphrases[1].text)) for paraphrases in results]
    np.testing.assert_allclose(raw_scores, by_token, atol=1e-4)
    np.testing.assert_allclose(net.log_prob(sources, targets), by_token, atol=1e-4)
    np.testing.assert_allclose(net.log_prob(sources, targets, mix="sentence"), by_sentence, atol=1e-4)


def test_batch_mates_change_nothing(net):
    results = net.paraphrase(TEXTS, min_score=0)
    assert any(results)
    for result in results:
        (alone,) = net.paraphrase(result.source, min_score=0)
        assert [paraphrase.text for paraphrase in result] == [paraphrase.text for paraphrase in alone]
        assert [paraphrase.score for paraphrase in result] == pytest.approx(
            [paraphrase.score for paraphrase in alone], abs=1e-4
        )


@pytest.mark.slow
def test_samples_follow_the_seed_and_not_the_batch(net):
    def sampled(texts, seed):
        return net.paraphrase(texts, min_score=0, sampling=Sampling(seed=seed))

    def texts(results):
        return [[paraphrase.text for paraphrase in paraphrases] for paraphrases in results]

    results = sampled(TEXTS, 1)
    assert texts(results) == texts(sampled(text, 1)[0] for text in TEXTS) != texts(sampled(TEXTS, 2))
    for result in results:
        assert len({wording(result.source), *(wording(paraphrase.text) for paraphrase in result)}) == len(result) + 1
        assert all(0 < paraphrase.score <= 1 for paraphrase in result)
        assert len(result) == 3 or result.warnings


def test_lines_without_words_or_over_the_limit_need_no_model(net, monkeypatch):
    monkeypatch.setattr("paranet_jax.runtime.batching._Pool", None)
    results = net.paraphrase(["", "  ", "***", "?", "cat " * 600])
    assert results == [[]] * 5
    assert all(len(result.warnings) == 1 for result in results)
    assert "256 tokens" in results[-1].warnings[0]


def test_raw_reports_characters_that_the_model_lacks(net):
    assert "🎂" in net.paraphrase("the cat 🎂", raw=True)[0].warnings[0]


def test_an_endless_input_is_read_lazily(net):
    read = []
    first = next(net.iter_paraphrase((read.append(number) or "***" for number in itertools.count()), progress=False))
    assert first.source == "***"
    assert len(read) < 1000


def test_languages_are_chosen_from_the_config(settings):
    assert ParaNet.load(settings, languages=["de"]).languages == ["de"]
    with pytest.raises(ParaNetError, match="Unknown pivot language 'cs'; choose from fr, de"):
        ParaNet.load(settings, languages="fr,cs")
