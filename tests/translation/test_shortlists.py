import numpy as np
import pytest

from paranet_jax import ParaNet, ParaNetError, Translator
from paranet_jax.checkpoints import shortlists
from paranet_jax.checkpoints.loading import load_checkpoint
from paranet_jax.models.protocol import PADDING
from paranet_jax.models.shortlisted import SentenceShortlist, ShortlistedModel, for_sentence
from tests import tiny
from tests.marian import FOLDER
from tests.smt.invented import build

TRANSLATION = dict(zip(tiny.WORDS, np.roll(tiny.WORDS, 3).tolist(), strict=True))
COMMON = {TRANSLATION["the"], TRANSLATION["a"]}
TEXTS = tiny.texts(8, 0, longest=4)


@pytest.fixture
def lexicons(tmp_path, monkeypatch):
    """Each word has one translation."""
    monkeypatch.setattr(shortlists, "COMMON", 2)
    monkeypatch.setattr(shortlists, "_UNSPACED_SHARE", 0)
    words = [*tiny.WORDS, *["the", "a"] * 5]
    for pair in ("fr-en", "de-en"):
        build(tmp_path / pair, words, map(TRANSLATION.get, words))
    return tmp_path


def allowed(source):
    return COMMON | set(source.split()) | {TRANSLATION[word] for word in source.split()}


def log_prob(model, pivots, words, text):
    """Eq. 7, with each softmax over those words and the three special tokens."""
    kept, target, total = [0, 2, *tiny.ids(" ".join(words))], tiny.ids(text), 0
    for source, weight in pivots:
        odds = np.exp(tiny.logits(model, source, [target])[0].astype(float))
        total += weight * odds[np.arange(len(target)), target] / odds[:, kept].sum(axis=1)
    return np.log(total).sum()


def test_each_sentence_has_a_softmax_over_its_own_list(lexicons, folder, model):
    options = {"dtype": "float32", "prompt": "", "batch_tokens": 8192}
    translator, checked = Translator.load(folder, "fr", "en", shortlist=lexicons, **options), 0
    for source, found in zip(TEXTS, translator.translate(TEXTS, n=4), strict=True):
        assert [hypothesis.text for hypothesis in translator.translate([source], n=4)[0]] == [
            hypothesis.text for hypothesis in found
        ]
        assert all(set(hypothesis.text.split()) <= allowed(source) for hypothesis in found)
        for translation in (
            hypothesis for hypothesis in found if not hypothesis.truncated and len(found.warnings) == 0
        ):
            checked += 1
            assert translation.log_prob == pytest.approx(
                log_prob(model, [(tiny.ids(source), 1)], allowed(source), translation.text), abs=1e-4
            )
    assert checked >= 4


@pytest.mark.slow
def test_a_mixture_has_the_union_of_its_pivots_lists(lexicons, settings, model, net):
    narrow = ParaNet.load(settings, shortlist=lexicons)
    results = [
        paraphrases for paraphrases in narrow.paraphrase(TEXTS, raw=True) if paraphrases and not paraphrases.warnings
    ]
    assert len(results) >= 3 and narrow.signature(measure="pscore") != net.signature(measure="pscore")
    for result in results:
        words = set().union(*(allowed(f"back {pivot.text}") for pivot in result.pivots))
        expected = log_prob(
            model, [(tiny.ids(f"back {pivot.text}"), pivot.weight) for pivot in result.pivots], words, result[0].text
        )
        assert np.log(result[0].score) * len(tiny.ids(result[0].text)) == pytest.approx(expected, abs=1e-4)
    found = [
        paraphrase.text
        for paraphrases in narrow.paraphrase(TEXTS, min_score=0, avoid="cat")
        for paraphrase in paraphrases
    ]
    assert found and not any("cat" in text for text in found)


def test_a_lexicon_serves_backward_and_a_missing_one_is_named(lexicons, settings):
    outward = ParaNet.load(settings, shortlist=lexicons).routes.out["de"].shortlist
    word = tiny.ids(TRANSLATION["cat"])[:1]
    assert set(outward.allowed(word)) - {tiny.UNKNOWN} == {*word, tiny.ids("cat")[0]}
    with pytest.raises(ParaNetError, match="no lexicon between en and de"):
        ParaNet.load(settings, shortlist=lexicons / "fr-en")


@pytest.mark.parametrize("dtype", ["float32", pytest.param("int8", marks=tiny.needs_int8)])
def test_shortlisted_logits_are_the_models_own(dtype):
    model, random = load_checkpoint(FOLDER / "big", dtype).model, np.random.default_rng(0)
    ids, states = random.permutation(100)[:45], random.normal(size=(3, 16)).astype(np.float32)
    narrowed, whole = ShortlistedModel(model, ids[:37]), np.asarray(model.logits(states))[:, ids]
    rare = SentenceShortlist.of(model, np.append(ids[37:], PADDING))
    found = np.asarray(for_sentence(narrowed, rare).logits(states))
    np.testing.assert_allclose(found[:, :37], whole[:, :37], atol=1e-5)
    np.testing.assert_allclose(found[:, 37:-1], whole[:, 37:], atol=0.05 if dtype == "int8" else 1e-5)
    assert found[:, -1].max() < -1e29


def test_the_neural_path_does_not_import_the_lexicons(python):
    code = "import sys, paranet_jax.cli.main; paranet_jax.ParaNet; print([m for m in sys.modules if 'jax.smt' in m])"
    assert python("-c", code).communicate(timeout=120)[0] == "[]\n"
