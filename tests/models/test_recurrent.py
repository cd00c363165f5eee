"""The GRU and the LSTM against the papers' equations in plain NumPy, and training's gradients against differences."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit as sigmoid
from scipy.special import softmax

from paranet_jax import Translator
from paranet_jax.checkpoints.description import Description
from paranet_jax.checkpoints.trained import export
from paranet_jax.models.architectures import Network
from paranet_jax.models.dropout import Dropout, keep_all
from paranet_jax.runtime import batching
from paranet_jax.tokenization.prompts import Prompts
from tests import tiny

VOCAB = 32
NETWORKS = {
    "gru": Network("gru", {"vocab": VOCAB, "embedding": 10, "hidden": 12}),
    "lstm": Network("lstm", {"vocab": VOCAB, "embedding": 10, "hidden": 12, "layers": 2, "tied_head": False}),
    "transformer": Network(
        "transformer",
        {
            "vocab": VOCAB,
            "width": 12,
            "heads": 2,
            "head_dim": 6,
            "feed_forward": 16,
            "encoder_layers": 1,
            "decoder_layers": 1,
        },
    ),
}
SOURCES = np.array([[5, 9, 4, 7, 1], [8, 3, 1, -1, -1]])
INPUTS = np.array([[0, 6, 11, -1], [0, 12, 4, 9]])


def weights_of(name):
    random = np.random.default_rng(1)
    return {
        k: (v + random.normal(0, 0.2, v.shape)).astype(np.float32) for k, v in NETWORKS[name].initial_weights(0).items()
    }


def gru_by_equations(w, source, inputs):
    def linear(name, x):
        return x @ w[f"{name}.weight"].T + w.get(f"{name}.bias", 0)

    def update(name, state, x):
        reset, renew = np.split(sigmoid(x[:24] + linear(f"{name}.gates", state)), 2)
        return (1 - renew) * state + renew * np.tanh(x[24:] + linear(f"{name}.proposal", reset * state))

    def run(name, tokens):
        state = np.zeros(12)
        return [state := update(name, state, linear(f"{name}.input", table[token])) for token in tokens]

    table = w["embedding.weight"] * 10**0.5
    states = np.hstack([run("forward", source), run("backward", source[::-1])[::-1]])
    state = np.tanh(linear("bridge", states[0, 12:]))
    for token in inputs:
        energies = linear(
            "attention.score", np.tanh(linear("attention.key", states) + linear("attention.query", state))
        )
        weights = softmax(energies[:, 0])
        context = weights @ states
        state = update("decoder", state, linear("decoder.input", table[token]) + linear("decoder.context", context))
        pieces = linear("readout", np.hstack([state, context, table[token]])).reshape(2, -1)
        yield linear("embedding", pieces.max(axis=0)), weights


def lstm_by_equations(w, source, inputs):
    def linear(name, x):
        return x @ w[f"{name}.weight"].T + w.get(f"{name}.bias", 0)

    def update(gates, content):
        admit, forget, proposal, emit = gates.reshape(4, -1)
        content = sigmoid(forget + 1) * content + sigmoid(admit) * np.tanh(proposal)
        return sigmoid(emit) * np.tanh(content), content

    states = w["embedding.weight"][source]
    for i in range(2):
        pairs = [(np.zeros(12), np.zeros(12))]
        for x in states:
            pairs.append(
                update(linear(f"encoder.{i}.input", x) + linear(f"encoder.{i}.hidden", pairs[-1][0]), pairs[-1][1])
            )
        states = np.array(pairs)[1:, 0]
    low, high = ((np.tanh(content), content) for content in linear("bridge", states[-1]).reshape(2, -1))
    fed_back = np.zeros(12)
    for x in w["embedding.weight"][inputs]:
        low = update(linear("decoder.input", x) + linear("decoder.0", np.hstack([fed_back, low[0]])), low[1])
        high = update(linear("decoder.1", np.hstack([low[0], high[0]])), high[1])
        weights = softmax(linear("attention.key", states) @ high[0])
        fed_back = np.tanh(linear("attention.output", np.hstack([weights @ states, high[0]])))
        yield linear("head", fed_back), weights


def train_logits(name, weights, dtype="float32", drop=keep_all):
    model = NETWORKS[name].with_weights(weights, dtype)
    return model.logits(model.train_states(jnp.array(SOURCES), jnp.array(INPUTS), drop))


@pytest.mark.parametrize(("name", "equations"), [("gru", gru_by_equations), ("lstm", lstm_by_equations)])
def test_logits_and_attention_follow_the_equations(name, equations):
    weights = weights_of(name)

    @jax.jit
    def run(weights):
        model, mask = NETWORKS[name].with_weights(weights, "float32"), SOURCES[1] >= 0
        forced = model.teacher_force(model.cross_cache(model.encode(SOURCES[1], mask), mask), INPUTS[1:])
        return train_logits(name, weights), model.logits(forced.states)[0], forced.attention[0]

    batched, forced, attention = run(weights)
    for row, (source, inputs) in enumerate(zip(SOURCES, INPUTS, strict=True)):
        logits, looks = map(np.array, zip(*equations(weights, source[source >= 0], inputs[inputs >= 0]), strict=True))
        np.testing.assert_allclose(batched[row, : len(logits)], logits, atol=1e-4)
    np.testing.assert_allclose(forced, logits, atol=1e-4)
    # A token is aligned by the step that wrote it.
    np.testing.assert_allclose(attention[1:, :3], looks[:-1], atol=1e-5)


def test_the_transformer_trains_on_the_logits_that_it_decodes_with():
    weights = weights_of("transformer")
    model = NETWORKS["transformer"].with_weights(weights, "float32")
    expected = tiny.logits(model, SOURCES[1, :3], [np.roll(INPUTS[1], -1)])[0]
    np.testing.assert_allclose(jax.jit(lambda own: train_logits("transformer", own))(weights)[1], expected, atol=1e-4)


@pytest.mark.parametrize("name", NETWORKS)
def test_bfloat16_gradients_match_float32_differences(name):
    weights, random = weights_of(name), np.random.default_rng(2)
    probe = random.normal(size=(*INPUTS.shape, VOCAB)) * (INPUTS >= 0)[..., None]

    def loss(weights, dtype):
        return (train_logits(name, weights, dtype, Dropout(0.2, jnp.array([1, 2], jnp.uint32))) * probe).sum()

    exact, gradients = (
        jax.jit(lambda own: loss(own, "float32")),
        jax.jit(jax.grad(lambda own: loss(own, "training-bfloat16")))(weights),
    )
    for key, gradient in jax.device_get(gradients).items():
        size = np.linalg.norm(gradient)
        ahead, behind = (exact(weights | {key: weights[key] + h * gradient / size}) for h in (2e-3, -2e-3))
        assert (ahead - behind) / 4e-3 == pytest.approx(size, rel=0.08, abs=0.01), key


def test_dropout_keeps_the_mean_and_depends_only_on_a_sentences_seed():
    seeds = jnp.arange(8, dtype=jnp.uint32)
    drop = Dropout(0.3, seeds)
    first, second = (np.array(drop(jnp.ones((8, 5000)))) for _ in range(2))
    assert (first == 0).mean() == pytest.approx(0.3, abs=0.01) and first.mean() == pytest.approx(1, abs=0.02)
    assert abs(np.corrcoef(np.vstack([first, second])) - np.eye(16)).max() < 0.06
    np.testing.assert_array_equal(Dropout(0.3, seeds[5:])(jnp.ones((3, 5000))), first[5:])


def test_a_late_dropout_mask_takes_no_more_operations_than_the_first():
    """A chain of hashes can stall the compiler."""

    def operations(calls):
        def last_mask(seeds):
            drop = Dropout(0.1, seeds)
            return [drop(jnp.ones((2, 4))) for _ in range(calls)][-1]

        return jax.jit(last_mask).lower(jnp.zeros(2, jnp.uint32)).as_text().count("stablehlo.xor")

    assert operations(20) == operations(1) > 0


@pytest.mark.parametrize(("name", "dtype"), [("lstm", "float32"), pytest.param("gru", "int8", marks=tiny.needs_int8)])
def test_beam_search_gives_the_probabilities_of_the_equations(name, dtype, translator, tmp_path):
    tokenizer, weights = translator.engine.tokenizer, weights_of(name)
    export(
        tmp_path / "model", Description(NETWORKS[name], tokenizer, Prompts({("cs", "en"): ""}, general=False)), weights
    )
    engine = Translator.load(tmp_path / "model", "cs", "en", dtype=dtype, batch_tokens=2048).engine
    equations = {"gru": gru_by_equations, "lstm": lstm_by_equations}[name]
    # More sentences than slots, so that some start in a slot that another has left.
    requests = {text: tiny.plain_request(tiny.ids(text), 6) for text in tiny.texts(12, 0)}
    found = dict(batching.search([engine.model], engine.hardware, engine.rules(3), requests))
    for text in requests:
        assert len(found[text]) == 3
        for tokens, log_prob in found[text]:
            steps = equations(weights, np.array(tiny.ids(text)), [0, *tokens[:-1]])
            expected = sum(np.log(softmax(logits)[token]) for (logits, _), token in zip(steps, tokens, strict=True))
            assert log_prob == pytest.approx(expected, abs=1e-3 if dtype == "float32" else 0.4)
