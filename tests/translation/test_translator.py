import itertools
import json
import re

import numpy as np
import pytest

from paranet_jax import ParaNetError, Sampling, Translator
from paranet_jax.runtime import batching
from tests import tiny


def assert_same(left, right):
    assert [[translation.text for translation in translations] for translations in left] == [
        [translation.text for translation in translations] for translations in right
    ]
    scores = ([translation.log_prob for translations in side for translation in translations] for side in (left, right))
    np.testing.assert_allclose(*scores, atol=1e-3)


def test_batch_mates_and_padding_change_nothing(translator):
    """Enough lines that slots are refilled, the cache grows and the pool shrinks."""
    texts = [*tiny.texts(40, 0), *tiny.texts(4, 1, longest=40), "cat " * 140]
    options = {"n": 2, "min_length": 3, "max_length": 40}
    together = translator.translate(texts, **options)
    assert [translations.source for translations in together] == texts
    assert len({len(translations[0].text.split()) for translations in together}) > 3
    assert_same(together, [translator.translate([text], **options)[0] for text in texts])


def test_a_generated_score_equals_its_forced_score(translator):
    texts = tiny.texts(12, 2)
    results = translator.translate(texts, n=4)
    clean = [
        (translations.source, translation)
        for translations in results
        if not translations.warnings
        for translation in translations
    ]
    assert len(clean) > 10
    forced = translator.log_prob([source for source, _ in clean], [translation.text for _, translation in clean])
    np.testing.assert_allclose(forced, [translation.log_prob for _, translation in clean], atol=1e-4)


def test_log_prob_equals_a_plain_computation_in_any_grouping(translator, model):
    sources = [*tiny.texts(10, 3, longest=40), *["the cat"] * 9]
    targets = ["", *tiny.texts(18, 4, longest=30)]
    plain = [
        tiny.mixture_log_probs([(model, tiny.ids(s), 1)], [tiny.ids(t)])[0]
        for s, t in zip(sources, targets, strict=True)
    ]
    np.testing.assert_allclose(translator.log_prob(sources, targets), plain, atol=1e-3)
    assert translator.log_prob([], []).shape == (0,)


def test_samples_depend_only_on_the_seed_and_the_line(translator):
    texts, sampling = tiny.texts(10, 5), Sampling(top_p=0.9, seed=7)
    together = translator.translate(texts, n=2, sampling=sampling)
    assert_same(together, [translator.translate(text, n=2, sampling=sampling)[0] for text in texts])
    assert translator.translate(texts, n=2, sampling=Sampling(top_p=0.9, seed=8)) != together


def test_lines_that_cannot_be_translated_keep_their_place(translator):
    empty, stars, long, huge, good = translator.translate(["", "***", "cat " * 600, "x" * 10**7, "the cat"])
    assert [empty[0].text, stars[0].text, long, huge] == ["", "***", [], []]
    assert "empty" in empty.warnings[0]
    assert "512 tokens" in long.warnings[0]
    assert good == translator.translate("the cat")[0]


def test_a_cut_output_never_passes_as_whole(translator):
    (results,) = translator.translate(["the cat"], n=2, min_length=3, max_length=40)
    assert not results[0].truncated
    (results,) = translator.translate(["the cat"], min_length=3, max_length=2)
    assert results[0].truncated
    assert "cut at the length cap" in results.warnings[0]


def test_repeated_lines_are_computed_once(translator, monkeypatch):
    counts, run = [], batching._Pool.run
    monkeypatch.setattr(batching._Pool, "run", lambda self: counts.append(len(self.requests)) or run(self))
    results = translator.translate(["the cat", "a dog"] * 20)
    assert sum(counts) == 2
    assert results == results[:2] * 20


def test_an_endless_input_streams(translator):
    read = itertools.count()
    endless = ("the cat" for _ in read)
    assert len(list(itertools.islice(translator.iter_translate(endless), 1000))) == 1000
    assert next(read) < 3000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.log_prob(["a"] * 3, ["a"] * 2), "3 sources but 2 targets"),
        (lambda t: t.log_prob(["a", "a"], ["a", "cat " * 600]), "targets[1] is over the limit of 512"),
        (lambda t: t.translate(["a", float("nan")]), "texts[1] is nan, not a string"),
        (lambda t: t.translate(["a"], beam=0), "beam must be a whole number from 1 to 256"),
        (lambda t: t.translate(["a"], max_length=513), "max_length"),
        (lambda t: Sampling(temperature=0), "temperature"),
        (lambda t: Translator.load(t.engine.name, "xx", "en"), "Unknown language 'xx'"),
        (lambda t: Translator.load(t.engine.name, "fr", "en", dtype="float16"), "Unknown dtype 'float16'"),
    ],
)
def test_bad_arguments_are_named(translator, call, message):
    with pytest.raises(ParaNetError, match=re.escape(message)):
        call(translator)


def test_four_devices_give_the_single_device_results(translator, folder, python):
    sources, targets = tiny.texts(70, 6), tiny.texts(70, 7)
    program = f"""
import jax, json, paranet_jax
assert jax.device_count() == 4
t = paranet_jax.Translator.load({str(folder)!r}, "fr", "en", dtype="float32", prompt="", batch_tokens=4096)
print(json.dumps([[own[0].text for own in t.translate({sources})], t.log_prob({sources}, {targets}).tolist()]))
"""
    output, errors = python("-c", program, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="4").communicate(timeout=400)
    assert output, errors
    texts, scores = json.loads(output)
    assert texts == [translations[0].text for translations in translator.translate(sources)]
    np.testing.assert_allclose(scores, translator.log_prob(sources, targets), atol=1e-4)
