import importlib.util

import numpy as np
import pytest

from paranet_jax import Translator
from paranet_jax.checkpoints.loading import load_checkpoint
from tests import tiny
from tests.marian import BEAM, FOLDER, MAX_LENGTH, MODELS, PROBED, pairs, recorded
from tests.reference import sentences


def assert_logits_match(model, source, target, texts, records, tolerance):
    checkpoint = load_checkpoint(model, "float32")
    tokenizer, template = checkpoint.tokenizer, "translate {source} to {target}: "
    prompt = checkpoint.prompts.fill("", template, source, target)
    for (a, b), expected in zip(texts, records, strict=True):
        ids = [list(tokenizer.source.encode(prompt + a)), list(tokenizer.encode(b))]
        assert ids == expected["ids"]
        logits = tiny.logits(checkpoint.model, ids[0], [ids[1]], tokenizer.start)[0]
        np.testing.assert_allclose(logits[::4, PROBED], expected["logits"], atol=tolerance, rtol=0)


def assert_searches_match(model, source, target, texts, records, max_length):
    translator = Translator.load(model, source, target, dtype="float32", batch_tokens=8192)
    found = translator.translate([a for a, _ in texts], n=BEAM, max_length=max_length)
    assert [[translation.text for translation in translations] for translations in found] == [
        record["beams"] for record in records
    ]
    scores = translator.log_prob(*zip(*texts, strict=True))
    np.testing.assert_allclose(scores, [record["log_prob"] for record in records], atol=2e-3)
    return found


@pytest.mark.parametrize("name", MODELS)
def test_tokens_and_logits_match_transformers(name):
    assert_logits_match(FOLDER / name, *MODELS[name][:2], pairs(name), recorded(name), 1e-4)


@pytest.mark.parametrize(
    "name", ["classic", *(pytest.param(variant, marks=pytest.mark.slow) for variant in ("big", "separate"))]
)
def test_beams_and_scores_match_transformers(name):
    found = assert_searches_match(FOLDER / name, *MODELS[name][:2], pairs(name), recorded(name), MAX_LENGTH)
    assert not all(translation.truncated for translations in found for translation in translations)


@pytest.mark.opus_mt
@pytest.mark.skipif(not importlib.util.find_spec("transformers"), reason="install the benchmark extra")
@pytest.mark.parametrize(("name", "source", "target"), [("en-fr", "en", "fr"), ("tc-big-fr-en", "fr", "en")])
def test_published_weights_match_transformers(name, source, target):
    from tests.record_marian import record

    model, texts = f"Helsinki-NLP/opus-mt-{name}", list(zip(sentences(source), sentences(target), strict=True))[:10]
    records = record(model, "", texts, PROBED, 96)
    assert_logits_match(model, source, target, texts, records, 1e-3)
    assert_searches_match(model, source, target, texts, records, 96)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("big", "bfloat16"),
        *(pytest.param(variant, "int8", marks=tiny.needs_int8) for variant in ("classic", "separate")),
    ],
)
def test_smaller_types_stay_close_to_float32(name, dtype):
    checkpoint, expected = load_checkpoint(FOLDER / name, dtype), recorded(name)[0]
    source, target = expected["ids"]
    logits = tiny.logits(checkpoint.model, source, [target], checkpoint.tokenizer.start)[0]
    assert 0 < np.abs(logits[::4, PROBED] - expected["logits"]).mean() < 0.08 * np.std(expected["logits"])
    assert logits[:, checkpoint.tokenizer.start].max() < -1e29


@tiny.needs_int8
def test_int8_leaves_padding_at_zero_so_that_it_is_skipped():
    model = load_checkpoint(FOLDER / "classic", "int8").model
    states = np.asarray(tiny._encoded(model, np.arange(64), np.arange(64) < 5))
    assert states[:5].all() and not states[5:].any()


def test_a_source_past_the_models_positions_is_refused():
    translator = Translator.load(FOLDER / "classic", "en", "fr", dtype="float32")
    (found,) = translator.translate(["the " * 130])
    assert (found, found.warnings) == ([], ["the line is over the limit of 128 tokens; split it into sentences"])
