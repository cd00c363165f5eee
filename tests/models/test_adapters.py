import jax
import numpy as np
import pytest

from paranet_jax import ParaNet, ParaNetError, Translator
from paranet_jax.checkpoints import shortlists
from paranet_jax.checkpoints.adapters import read_adapter
from paranet_jax.translation.engine import Engine
from tests import tiny
from tests.adapters import FOLDER, MARIAN, SAVED, copied, exported, probed_logits, random_adapter, recorded
from tests.smt.invented import build

OPTIONS = {"dtype": "float32", "batch_tokens": 8192}
SOURCE, TARGET = "the big cat", "a red dog hears"
INT8 = pytest.param("int8", marks=tiny.needs_int8)


@pytest.fixture(scope="module")
def bases(folder):
    return {"t5": folder, "marian": MARIAN}


def log_prob(engine):
    """Through the compiled programs that engines share."""
    return Translator(engine, "fr", "en", "").log_prob([SOURCE], [TARGET])[0]


def plain_log_prob(engine):
    return np.log(tiny.token_probs(engine.model(), tiny.ids(SOURCE), [tiny.ids(TARGET)])).sum()


def buffers(engine):
    return {weight.unsafe_buffer_pointer() for weight in engine.model.weights}


@pytest.mark.parametrize("name", SAVED)
def test_logits_are_those_of_peft(name, bases):
    engine = Engine.load(bases[SAVED[name]], "float32", 8192, None).with_adapter(read_adapter(FOLDER / name))
    np.testing.assert_allclose(probed_logits(engine.model(), SAVED[name]), recorded(name), atol=1e-3)


@tiny.needs_int8
@pytest.mark.slow
@pytest.mark.parametrize("name", ["t5-all", "marian-all"])
def test_int8_is_close_and_independent_of_the_batch(name, bases):
    kind = SAVED[name]
    base = Engine.load(bases[kind], "int8", 8192, None)
    engine = base.with_adapter(read_adapter(FOLDER / name))
    error, effect = (np.abs(probed_logits(each.model(), kind) - recorded(name)).mean() for each in (engine, base))
    assert error < 0.1 and error < effect / 5

    translator, texts = Translator(engine, "fr", "en", ""), tiny.texts(6, 0, longest=3)
    together = translator.log_prob(texts, texts[::-1])
    assert [translator.log_prob([a], [b])[0] for a, b in zip(texts, texts[::-1], strict=True)] == list(together)


@pytest.mark.parametrize("dtype", ["float32", INT8])
def test_an_adapter_shares_the_weights_of_its_base_and_leaves_them_alone(dtype, folder):
    base = Engine.load(folder, dtype, 8192, jax.devices()[:1])
    before = plain_log_prob(base)
    engine = base.with_adapter(read_adapter(FOLDER / "t5-all"))
    assert buffers(base) < buffers(engine)
    assert plain_log_prob(base) == before != pytest.approx(plain_log_prob(engine), abs=0.01)
    assert engine.fingerprint != base.fingerprint


@pytest.mark.parametrize(
    ("dtype", "variants"),
    [
        ("float32", [{"layers": f"decoder.block.{block}"} for block in (0, 1)]),
        # Both ranks are packed into arrays of the same shapes.
        pytest.param("int8", [{"rank": rank, "layers": ".wo."} for rank in (2, 4)], marks=tiny.needs_int8),
    ],
)
def test_adapters_whose_arrays_are_alike_do_not_share_compiled_code(dtype, variants, folder):
    base = Engine.load(folder, dtype, 8192, None)
    for variant in variants:
        engine = base.with_adapter(random_adapter(folder, **variant))
        assert log_prob(engine) == pytest.approx(plain_log_prob(engine), abs=1e-3)


@pytest.fixture
def shortlisted(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(shortlists, "COMMON", 2)
    monkeypatch.setattr(shortlists, "_UNSPACED_SHARE", 0)
    words = [*tiny.WORDS, *["the", "a"] * 5]
    build(tmp_path / "fr-en", words, words)
    return Translator.load(folder, "fr", "en", prompt="go ", shortlist=tmp_path, **OPTIONS)


def test_a_translator_keeps_its_prompt_and_shortlist_under_an_adapter(shortlisted):
    translator = shortlisted.with_adapter(FOLDER / "t5-all")
    assert translator.prompt == "go " and translator.shortlist is shortlisted.shortlist


@pytest.mark.slow
def test_an_adapter_searches_within_a_shortlist(shortlisted):
    translator = shortlisted.with_adapter(FOLDER / "t5-all")
    # Greedy decoding, by a plain loop over the pieces that are allowed.
    allowed, written = sorted({tiny.UNKNOWN, *tiny.ids(f"the a go {SOURCE}")}), []
    while len(written) < 5:
        logits = tiny.logits(translator.engine.model(), tiny.ids(f"go {SOURCE}"), [[*written, 0]])[0, -1]
        written.append(max(allowed[1:], key=logits.__getitem__))
    (found,) = translator.translate([SOURCE], beam=1, min_length=6, max_length=6)[0]
    expected = translator.engine.tokenizer.decode(written).split()
    assert expected and found.text.split()[: len(expected)] == expected


def test_an_adapter_brings_the_prompts_that_it_was_trained_with(translator, folder, tmp_path):
    adapter = exported(tmp_path / "adapter", folder, prompts={("fr", "en"): "back ", ("en", "de"): "go de "})
    assert translator.with_adapter(adapter).prompt == "back "
    assert translator.with_adapter(adapter, "en", "de").prompt == "go de "
    assert Translator.load(adapter, "en", "de", **OPTIONS).prompt == "go de "


def test_adapters_do_not_stack(translator):
    with pytest.raises(ParaNetError, match="already has an adapter"):
        translator.with_adapter(FOLDER / "t5-all").with_adapter(FOLDER / "t5-qv")


@pytest.mark.parametrize("name", ["t5-all", "marian-qv"])
def test_an_adapter_folder_opens_as_a_model(name, bases, tmp_path):
    adapter = copied(name, tmp_path / "adapter", bases[SAVED[name]])
    engine = Translator.load(adapter, "en", "fr", **OPTIONS).engine
    np.testing.assert_allclose(probed_logits(engine.model(), SAVED[name]), recorded(name), atol=1e-3)


@pytest.fixture
def adapted_net(settings, folder, tmp_path):
    (alias := tmp_path / "alias").symlink_to(folder)
    french, german = copied("t5-all", tmp_path / "fr", folder), copied("t5-qv", tmp_path / "de", alias)
    per_language = {"fr": {"inbound": {"model": str(french)}}, "de": {"inbound": {"model": str(german)}}}
    return ParaNet.load(settings | {"per_language": per_language})


def test_the_languages_of_a_paranet_have_adapters_on_a_single_base(adapted_net):
    (base,) = adapted_net.routes.outbound
    for code, name in (("fr", "t5-all"), ("de", "t5-qv")):
        engine = adapted_net.routes.back[code].engine
        assert buffers(base) < buffers(engine)
        np.testing.assert_allclose(probed_logits(engine.model(), "t5"), recorded(name), atol=1e-3)


@pytest.mark.slow
def test_a_search_mixes_the_adapters(adapted_net):
    back, found = adapted_net.routes.back, adapted_net.paraphrase(tiny.texts(8, 0, longest=4), raw=True)
    results = [result for result in found if result and not result.warnings]
    assert results
    for result in results:
        pivots = [
            (back[pivot.language].engine.model(), back[pivot.language].encode(pivot.text), pivot.weight)
            for pivot in result.pivots
        ]
        target = tiny.ids(result[0].text)
        assert np.log(result[0].score) * len(target) == pytest.approx(
            tiny.mixture_log_probs(pivots, [target])[0], abs=1e-3
        )
