"""The published checkpoints, against recorded output of `transformers`."""

import numpy as np
import pytest

from paranet_jax import ParaNet, Translator
from paranet_jax.checkpoints.loading import load_checkpoint
from paranet_jax.presets import PRESETS, rewriter_folder
from paranet_jax.runtime.weights import load_weights
from tests import tiny
from tests.reference import CASES, PROBED_IDS, recorded, sentences

pytestmark = pytest.mark.pretrained
each_case = pytest.mark.parametrize(("name", "source", "target", "prompt"), CASES, ids=[case[0] for case in CASES])


@each_case
def test_tokens_and_logits_match_transformers(name, source, target, prompt):
    checkpoint = load_checkpoint(name, "float32")
    for pair, text in zip(recorded(name)["pairs"], sentences(source), strict=False):
        assert list(checkpoint.tokenizer.encode(prompt + text)) == pair["ids"][0]
        logits = tiny.logits(checkpoint.model, pair["ids"][0], [pair["ids"][1]])[0]
        probed = np.column_stack([logits[:, PROBED_IDS], logits.max(axis=1)])
        np.testing.assert_allclose(probed, pair["logits"], atol=1e-3, rtol=0)


@each_case
@pytest.mark.slow
def test_beams_and_scores_match_transformers(name, source, target, prompt):
    translator = Translator.load(name, source, target, dtype="float32")
    ours = [translations[0].text for translations in translator.translate(sentences(source), beam=4, max_length=96)]
    assert sum(a == b.strip() for a, b in zip(ours, recorded(name)["beams"], strict=True)) >= 97
    scores = translator.log_prob(sentences(source)[:3], sentences(target)[:3])
    np.testing.assert_allclose(scores, [pair["log_prob"] for pair in recorded(name)["pairs"]], atol=2e-3)


@tiny.needs_int8
@pytest.mark.slow
def test_int8_result_is_the_same_alone_and_among_longer_lines():
    translator = Translator.load("google-t5/t5-small", "en", "fr", dtype="int8")
    line = "It costs 7.20 euros."
    (alone,) = translator.translate([line], n=4)
    among = translator.translate([*sentences("en")[:23], line], n=4)[-1]
    assert [translation.text for translation in among] == [translation.text for translation in alone]
    np.testing.assert_allclose(
        [translation.log_prob for translation in among], [translation.log_prob for translation in alone], atol=1e-4
    )
    assert "euros" in alone[0].text


def test_special_token_text_stays_text_and_unknown_characters_are_named():
    tokenizer = load_checkpoint("google-t5/t5-small", "float32").tokenizer
    assert tokenizer.encode("the tag is </s> here").count(tokenizer.end) == 1
    assert tokenizer.unknown_text("Señor had cake 🎂") == ["ñ", "🎂"]


@pytest.mark.slow
def test_a_call_loads_only_the_models_that_it_uses(monkeypatch):
    opened = set()

    def recorded(recipe, *arguments):
        opened.add(recipe.files.repository)
        return load_weights(recipe, *arguments)

    for module in ("translation.engine", "similarity.critic"):
        monkeypatch.setattr(f"paranet_jax.{module}.load_weights", recorded)
    net = ParaNet.load("fast")
    assert not opened
    net.score("The shop is shut.", "The store is closed.", measure="equivalence")
    assert opened == {"cross-encoder/nli-deberta-v3-xsmall"}
    assert net.paraphrase("We missed the last train home.")[0]
    assert opened == {"cross-encoder/nli-deberta-v3-xsmall", "google/flan-t5-small"}


@pytest.mark.slow
def test_a_rewriter_for_one_preset_runs_with_another():
    small = rewriter_folder(PRESETS["fast"])
    assert "rewriter:google/flan-t5-small@" in ParaNet.load(rewriter=small).paraphrase_signature()
