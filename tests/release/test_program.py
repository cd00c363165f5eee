"""A user's program, with every Python call that the release documented."""

import itertools
import re
from pathlib import Path

import jax
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import paranet_jax
from paranet_jax import PairFeatures, ParaNet, ParaNetError, ParaStat, Reranker, Sampling, Scorer, Translator
from tests.release.common import (
    GERMAN,
    MEASURES,
    PAIRS,
    REWORDED,
    RUNNING,
    TEXTS,
    UNRELATED,
    read_text,
    scored_texts,
)

LABELS = [True] * 4 + [False] * 4


def texts_of(result):
    return [output.text for output in result]


def examples():
    lines = [line.split("\t") for line in read_text("inputs/references.tsv").splitlines()]
    return [source for source, _ in lines], [[reference] for _, reference in lines]


@pytest.fixture
def translator():
    return Translator.load("model", source="en", target="de", devices=jax.devices()[:1], **RUNNING)


def test_translating(translator):
    assert (translator.source, translator.target, translator.dtype) == ("en", "de", "float32")
    results = translator.translate([*TEXTS[:2], "42"], beam=4, n=2, length_penalty=1.0, progress=False)
    assert [result.source for result in results] == [*TEXTS[:2], "42"]
    assert [result[0].text for result in results] == [*GERMAN, "42"]
    best, second = results[0]
    assert 0 > best.log_prob > second.log_prob and not best.truncated and results[0].warnings == []
    forced = translator.log_prob(TEXTS[:1], GERMAN[:1], progress=False)
    assert isinstance(forced, np.ndarray) and forced[0] == pytest.approx(best.log_prob, abs=1e-3)
    assert next(translator.iter_translate(itertools.repeat(TEXTS[0])))[0].text == GERMAN[0]

    (cut,) = translator.translate(TEXTS[:1], max_length=3)
    assert cut[0].truncated and cut.warnings and GERMAN[0].startswith(cut[0].text)


@pytest.mark.slow
def test_sampled_and_lengthened_translations(translator):
    def samples(texts, seed):
        sampling = Sampling(temperature=2.0, top_p=0.99, seed=seed)
        return texts_of(translator.translate(texts, n=4, sampling=sampling)[-1])

    assert samples(TEXTS[:1], 1) == samples(TEXTS[::-1], 1) != samples(TEXTS[:1], 2)
    assert len(translator.translate(TEXTS[:1], min_length=12)[0][0].text) > len(GERMAN[0])


def test_paraphrasing(tiny_net):
    assert (tiny_net.languages, tiny_net.dtype) == (["de", "fr", "ro"], "float32")
    results = tiny_net.paraphrase([*TEXTS, "***"], n=2, diversity=0.3, min_score=0.5, progress=False)
    assert [result.source for result in results] == [*TEXTS, "***"] and results[-1] == []
    assert results[0][0].text == REWORDED[0]
    for result in results[:-1]:
        assert 1 <= len(result) <= 2 and result.source not in texts_of(result)
        assert all(0.5 <= paraphrase.score <= 1 for paraphrase in result)
        assert isinstance(result.warnings, list)
        assert {pivot.language for pivot in result.pivots} == {"de", "fr", "ro"}
        assert sum(pivot.weight for pivot in result.pivots) == pytest.approx(1)
    assert results[0].pivots[0].text == GERMAN[0]
    lazy = tiny_net.iter_paraphrase(iter([*TEXTS, "***"]), 2, min_score=0.5)
    assert list(map(texts_of, lazy)) == list(map(texts_of, results))


@pytest.mark.parametrize("term", ["big", re.compile(r"b\wg")])
def test_a_kept_term_stays(term, tiny_net):
    free, kept = (texts_of(tiny_net.paraphrase(TEXTS, keep=keep)[1]) for keep in ([], [term]))
    assert kept and all("big" in text for text in kept) and not all("big" in text for text in free)


def test_an_avoided_word_is_not_written(tiny_net):
    free, avoiding = (texts_of(tiny_net.paraphrase(TEXTS, avoid=avoid)[1]) for avoid in ([], ["lovely"]))
    assert avoiding and "lovely" not in " ".join(avoiding) and "lovely" in " ".join(free)


def test_raw_paraphrases_are_scored_by_the_mixture(tiny_net):
    result = tiny_net.paraphrase(TEXTS, n=3, raw=True)[0]
    assert len(result) == 3 and set(texts_of(result)[:2]) == {TEXTS[0], REWORDED[0]}
    assert 1 > result[0].score >= result[1].score >= result[2].score > 0


@pytest.mark.slow
def test_sampled_paraphrases_follow_the_seed(tiny_net):
    def samples(seed):
        return scored_texts(tiny_net.paraphrase(TEXTS, min_score=0, sampling=Sampling(1.0, 1.0, seed)))

    assert samples(1) == samples(1) != samples(2)


@pytest.mark.parametrize(("measure", "union"), [*((measure, False) for measure in MEASURES), ("pscore", True)])
def test_each_measure_ranks_paraphrases_above_other_sentences(measure, union, tiny_net):
    scores = tiny_net.score(*PAIRS, measure=measure, union=union, progress=False)
    assert isinstance(scores, np.ndarray) and (scores[:4] > scores[4:]).all() and ((scores >= 0) & (scores < 1)).all()
    assert tiny_net.score(*PAIRS[::-1], measure=measure, union=union) == pytest.approx(scores, abs=1e-4)
    assert f"measure:{measure}" in tiny_net.signature(measure=measure, union=union)


def test_a_text_is_scored_against_many(tiny_net):
    same, reworded, blank = tiny_net.score(TEXTS[0], [TEXTS[0], REWORDED[0], ""])
    assert same == 1 > reworded > blank == 0


@pytest.mark.parametrize("mix", ["token", "sentence"])
def test_log_probabilities(mix, tiny_net):
    values = tiny_net.log_prob(*PAIRS, mix=mix, progress=False)
    assert (values < 0).all() and (values[:4] > values[4:]).all()


def test_aligning(tiny_net):
    alignment = tiny_net.align(TEXTS[0], "The little dog finds the book today.")
    assert alignment.words_a == ["The", "small", "dog", "finds", "the", "book", "."]
    assert alignment.matrix.shape == (7, 8) and alignment.matrix.sum(0) == pytest.approx(np.ones(8), abs=1e-4)
    assert ("dog", "dog") in [(alignment.words_a[i], alignment.words_b[j]) for i, j in alignment.links]
    assert sorted([*alignment.unaligned_a, *(i for i, _ in alignment.links)]) == list(range(7))
    assert sorted([*alignment.unaligned_b, *(j for _, j in alignment.links)]) == list(range(8))
    alignment.save("links.svg")
    alignment.save(Path("links.png"))
    assert "<svg" in read_text("links.svg") and "<svg" in alignment._repr_svg_()
    assert Path("links.png").read_bytes().startswith(b"\x89PNG")


def test_embedding(tiny_net):
    source, reworded, unrelated = vectors = tiny_net.embed([TEXTS[0], REWORDED[0], UNRELATED[0]], progress=False)
    assert vectors.dtype == np.float32 and np.linalg.norm(vectors, axis=1) == pytest.approx(np.ones(3), abs=1e-5)
    assert source @ reworded > source @ unrelated


def test_fitting_a_scorer(tiny_net):
    ratings, groups = [5, 4, 5, 4, 0, 1, 0, 1], [0, 1, 2, 3] * 2
    scorer = Scorer.fit(tiny_net, *PAIRS, ratings, labels=LABELS, groups=groups, trees=5, seed=1, progress=False)
    scores = scorer.score(*PAIRS, progress=False)
    assert scores[:4].min() > 2.5 > scores[4:].max()
    assert scorer.predict(*PAIRS).tolist() == (scores >= scorer.threshold).tolist()
    assert {"pearson", "spearman", "f1"} <= scorer.validation.keys()
    with pytest.raises(ParaNetError):
        scorer.save("scorer")
    scorer.save("scorer", overwrite=True)
    loaded = Scorer.load("scorer", net=tiny_net)
    assert loaded.signature == scorer.signature and loaded.score(*PAIRS) == pytest.approx(scores)


def test_pair_features_serve_in_a_pipeline(tiny_net):
    pairs = list(zip(*PAIRS, strict=True))
    pipeline = clone(make_pipeline(PairFeatures(tiny_net, progress=False), StandardScaler(), LogisticRegression()))
    assert pipeline.fit(pairs, LABELS).predict(pairs).tolist() == LABELS
    assert pipeline[0].transform(pairs).shape == (8, len(pipeline[0].get_feature_names_out()))


@pytest.mark.slow
def test_fitting_a_reranker(tiny_net):
    fitted = Reranker.fit(tiny_net, *examples(), candidates=4, sentences=8, trees=5, seed=1, progress=False)
    fitted.save("reranker", overwrite=True)
    reranker = Reranker.load("reranker", tiny_net)
    assert (reranker.candidates, reranker.signature, reranker.validation) == (4, fitted.signature, fitted.validation)
    results = reranker.paraphrase(TEXTS, n=2, keep=["big"], avoid=["loves"], progress=False)
    assert 1 <= len(results[1]) <= 2 and all("big" in text and text != TEXTS[1] for text in texts_of(results[1]))
    lazy = reranker.iter_paraphrase(iter(TEXTS), 2, keep=["big"], avoid=["loves"])
    assert list(map(texts_of, lazy)) == list(map(texts_of, results))


def test_parastat():
    Path("lexicons/weights.en.json").unlink()
    stat = ParaStat.load("lexicons", language="en", languages="fr", pivots=2, beam=5)
    assert stat.languages == ["fr"]
    (result,) = stat.paraphrase(TEXTS[1:2], n=2, diversity=0.3, min_score=0, keep=["big"], avoid=["loves"])
    assert result and all("big" in text and text != result.source for text in texts_of(result))
    assert {pivot.language for pivot in result.pivots} == {"fr"}
    assert TEXTS[0] in texts_of(next(stat.iter_paraphrase(iter(TEXTS), raw=True)))
    for measure in ("pscore", "cross-likelihood", "sentence-mix"):
        same, reworded, unrelated = stat.score(TEXTS[0], [TEXTS[0], REWORDED[0], UNRELATED[0]], measure=measure)
        assert same == 1 > reworded > unrelated and measure in stat.signature(measure=measure, union=False)
    assert np.subtract(*stat.log_prob([TEXTS[0]] * 2, [REWORDED[0], UNRELATED[0]])) > 0

    sources, references = examples()
    before, after = stat.tune(sources[:6], references[:6], progress=False)
    stat.save_weights()
    assert after >= before and Path("lexicons/weights.en.json").exists()


@pytest.mark.parametrize("form", ["config", "dict", "file", "template"])
def test_a_model_may_be_a_config_a_dict_a_file_or_a_template(form, tiny_net):
    keys = {
        "outbound": {"model": "model"},
        "inbound": {"model": "model"},
        "languages": "de,fr,ro",
        "fluency_prompt": "",
    }
    config = paranet_jax.get_config("default")
    config.update(keys)
    Path("mine.py").write_text(f"def get_config():\n    return {keys!r}\n")
    for code in tiny_net.languages:
        Path(f"en-{code}").symlink_to("model")
        Path(f"{code}-en").symlink_to("model")
    model = {"config": config, "dict": keys, "file": Path("mine.py"), "template": "./{source}-{target}"}[form]
    net = ParaNet.load(model, languages=["de", "fr", "ro"], **RUNNING)
    assert net.score(*PAIRS, measure="pscore") == pytest.approx(tiny_net.score(*PAIRS, measure="pscore"), abs=1e-4)


@pytest.mark.parametrize("name", ["default", "small", "per_language"])
def test_a_shipped_config_loads(name, tiny_net, tiny_presets):
    net = ParaNet.load(f"configs/{name}.py", **RUNNING)
    assert net.languages == ["fr", "de", "ro"]
    assert net.score(*PAIRS) == pytest.approx(tiny_net.score(*PAIRS), abs=1e-4)


@pytest.mark.slow
def test_arguments_of_load_override_the_model():
    overrides = {
        "languages": ["en"],
        "pivots": 4,
        "pivot_mass": 0.1,
        "beam": 2,
        "shortlist": "lexicons",
        "cache": "new.db",
    }
    net = ParaNet.load("model", language="de", devices=jax.devices()[:1], **overrides, **RUNNING)
    (result,) = net.paraphrase(GERMAN[:1], n=1, raw=True)
    assert texts_of(result) == GERMAN[:1] and Path("new.db").exists()
    assert [(pivot.language, pivot.weight) for pivot in result.pivots] == [("en", 1)]


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["auto", "bfloat16"])
def test_other_number_types_translate_alike(dtype):
    translator = Translator.load("model", "en", "de", dtype=dtype, batch_tokens=2048)
    assert texts_of(translator.translate(TEXTS[:1])[0]) == GERMAN[:1]


@pytest.mark.parametrize(
    "call",
    [
        lambda net: ParaNet.load("./missing"),
        lambda net: ParaNet.load({"pivtos": 2}),
        lambda net: ParaNet.load("model", languages="xx"),
        lambda net: Translator.load("model", "de", "fr", **RUNNING),
        lambda net: paranet_jax.get_config("missing"),
        lambda net: paranet_jax.get_training_config("missing"),
        lambda net: Sampling(temperature=0),
        lambda net: net.paraphrase(TEXTS, n=0),
        lambda net: net.score(TEXTS, TEXTS[:2]),
        lambda net: net.log_prob(["dog " * 600], ["dog"]),
    ],
)
def test_bad_input_raises_the_package_s_value_error(call, tiny_net):
    with pytest.raises(ParaNetError) as caught:
        call(tiny_net)
    assert isinstance(caught.value, ValueError)
