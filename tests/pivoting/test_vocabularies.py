"""Inbound models that cut text differently: a T5 with whole words, and a Marian with pieces."""

import math
import shutil

import numpy as np
import pytest

from paranet_jax import ParaNet, ParaNetError, Sampling
from paranet_jax.checkpoints.loading import load_checkpoint
from paranet_jax.pivoting.likelihoods import PivotLogProbs, PivotPath, PivotScorer, mix_sentences, mix_tokens
from paranet_jax.presets import PRESETS, resolve, with_languages
from paranet_jax.tokenization.tokenizers import word_numbers
from tests import tiny
from tests.marian import FOLDER

TEXTS = tiny.texts(6, 0, longest=5)


@pytest.fixture(scope="module")
def mixed(settings):
    inbound = {"model": str(FOLDER / "big"), "prompt": ""}
    return ParaNet.load(settings | {"per_language": settings["per_language"] | {"fr": {"inbound": inbound}}})


@pytest.fixture(scope="module")
def marian():
    return load_checkpoint(FOLDER / "big", "float32")


def by_words(model, marian, pivots, text):
    """log P(text), mixing pivots at every token within each model and then the models at every word."""
    tokenizer, words = marian.tokenizer, text.split()
    lengths = {"fr": [len(tokenizer.encode(word)) - 1 for word in words], "de": [1] * len(words)}
    probs = {
        "fr": lambda pivot: tiny.token_probs(
            marian.model, tokenizer.source.encode(pivot), [tokenizer.encode(text)], tokenizer.start
        ),
        "de": lambda pivot: tiny.token_probs(model, tiny.ids(f"back {pivot}"), [tiny.ids(text)]),
    }
    total = 0
    for language in {pivot.language for pivot in pivots}:
        in_language = [pivot for pivot in pivots if pivot.language == language]
        share = sum(pivot.weight for pivot in in_language)
        tokens = sum(pivot.weight / share * probs[language](pivot.text)[0] for pivot in in_language)
        total += share * np.array([part.prod() for part in np.split(tokens, np.cumsum(lengths[language]))])
    return np.log(total).sum()


def test_scores_equal_a_plain_loop_over_the_words(mixed, model, marian):
    pivots, targets = mixed.routes.find_pivots(TEXTS, keep_cut=True), TEXTS[::-1]
    assert any(len({pivot.language for pivot in text_pivots}) == 2 for text_pivots in pivots.values())
    expected = [by_words(model, marian, pivots[a], b) for a, b in zip(TEXTS, targets, strict=True)]
    np.testing.assert_allclose(mixed.log_prob(TEXTS, targets), expected, atol=1e-3)


@pytest.mark.slow
def test_generation_pools_both_vocabularies_and_ranks_under_all(mixed):
    results = [
        paraphrases
        for paraphrases in mixed.paraphrase(TEXTS, n=4, raw=True)
        if paraphrases and not paraphrases.warnings
    ]
    assert results
    for result in results:
        assert [paraphrase.score for paraphrase in result] == sorted(
            (paraphrase.score for paraphrase in result), reverse=True
        )
        (by_pivot,) = PivotScorer(mixed.routes).by_pivot([PivotPath(result.source, result[0].text, result.pivots)])
        length = sum(pivot_score.weight * len(pivot_score.log_probs) for pivot_score in by_pivot)
        assert math.log(result[0].score) * length == pytest.approx(
            mixed.log_prob([result.source], [result[0].text])[0], abs=1e-3
        )
    samples = [
        paraphrase.text
        for sampled in mixed.paraphrase(TEXTS, n=4, raw=True, sampling=Sampling())
        for paraphrase in sampled
    ]
    assert {set(text.split()) <= set(tiny.WORDS) for text in samples} == {True, False}


@pytest.mark.slow
def test_one_pair_models_paraphrase_score_and_align(tmp_path):
    shutil.copytree(FOLDER / "classic", tmp_path / "en-fr")
    shutil.copytree(FOLDER / "big", tmp_path / "fr-en")
    net = ParaNet.load(f"{tmp_path}/{{source}}-{{target}}", languages="fr", dtype="float32", batch_tokens=8192)
    a, b = "The way is right.", "The path is straight."
    assert net.paraphrase([a, b], min_score=0)[0].source == a
    assert f"outbound:{tmp_path}/en-fr" in net.signature()
    for measure in ("match", "pscore", "cross-likelihood"):
        assert 0 < net.score([a], [b], measure=measure)[0] < 1
    np.testing.assert_allclose(net.align(a, b).matrix.sum(axis=0), 1, atol=1e-3)


def test_where_each_word_is_one_token_mixing_words_is_mixing_tokens(folder):
    tokenizers = [load_checkpoint(folder, "float32").tokenizer for _ in range(2)]
    random = np.random.default_rng(0)
    for text in tiny.texts(20, 1):
        table, weights = random.uniform(size=(5, len(tiny.ids(text)))), random.dirichlet(np.ones(5))
        by_pivot = [PivotLogProbs(tokenizers[i % 2], np.log(table[i]), weights[i]) for i in range(5)]
        assert mix_tokens(text, by_pivot) == pytest.approx(np.log(weights @ table).sum())
        assert mix_sentences(text, by_pivot) == pytest.approx(np.log(weights @ table.prod(axis=1)))


@pytest.mark.parametrize("text", ["", " the  way ", "Naomi’s 🎂🎂 way, Élimélec.", "?"])
def test_every_token_falls_in_the_word_that_it_spells(text, marian):
    counts = [len(marian.tokenizer.encode(word)) - 1 for word in text.split()]
    assert np.bincount(word_numbers(marian.tokenizer, text)).tolist() == [*counts, 1]


def models(config):
    return {code: (route.outbound.model, route.inbound.model) for code, route in config.routes().items()}


def test_presets_name_a_model_for_each_pair():
    def both(a, b):
        return f"Helsinki-NLP/opus-mt-{a}-{b}", f"Helsinki-NLP/opus-mt-{b}-{a}"

    assert models(resolve("opus-mt")) == {code: both("en", code) for code in ("fr", "de", "cs")}
    assert models(with_languages(resolve("opus-mt"), None, "fi")) == {"fi": both("en", "fi")}
    assert models(with_languages(resolve("default"), "de", "en,fr")) == {"en": both("de", "en"), "fr": both("de", "fr")}
    spanish = with_languages(resolve("fast"), "es", None)
    assert (models(spanish), spanish.candidates) == ({"en": both("es", "en")}, PRESETS["fast"].candidates)
    assert len({inbound for _, inbound in models(resolve("opus-mt-romance")).values()}) == 1
    with pytest.raises(ParaNetError, match="de is both the text's language and a pivot"):
        with_languages(resolve("default"), "de", "de,fr")


def test_a_missing_pair_is_named(tmp_path):
    shutil.copytree(FOLDER / "big", tmp_path / "fr-en")
    with pytest.raises(ParaNetError, match=r"No model for en to fr\. No such folder: .*/en-fr"):
        ParaNet.load(f"{tmp_path}/{{source}}-{{target}}", language="fr", languages="en")
