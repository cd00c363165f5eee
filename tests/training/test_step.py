import dataclasses
import json

import jax
import numpy as np
import optax
import pytest
from scipy.special import log_softmax

from benchmarks.stand_ins import as_accelerator
from paranet_jax import Translator
from paranet_jax.models.dropout import keep_all
from paranet_jax.models.platforms import traced_for
from paranet_jax.training import losses
from paranet_jax.training.batches import Batch
from paranet_jax.training.layout import DeviceLayout
from paranet_jax.training.losses import NextTokens, cross_entropy
from paranet_jax.training.run import train
from paranet_jax.training.settings import RECIPES, Data
from paranet_jax.training.start import new_network
from paranet_jax.training.step import Stepper
from paranet_jax.training.workdir import Workdir
from tests import tiny
from tests.runtime.footprint import peak
from tests.training.corpus import smoke, write

SMALL = {"model.embedding": 8, "model.hidden": 8, "model.tied_head": False, "optimiser.clip": 0}
TOKENS = np.where(
    np.arange(5) < np.array([5, 2, 3, 0])[:, None], np.random.default_rng(0).integers(1, 20, (2, 4, 5)), -1
)


def prepared(changes, parts=1):
    settings = smoke(SMALL | changes)
    network = new_network(settings.model, 20)
    stepper, weights = (
        Stepper(settings, NextTokens(settings, network, 0), DeviceLayout(sharded=False)),
        network.initial_weights(0),
    )
    batch = Batch(*TOKENS.reshape(2, parts, -1, 5).astype(np.int32), np.arange(4, dtype=np.uint32).reshape(parts, -1))
    return network, stepper, weights, batch


def test_both_losses_and_their_gradients_are_those_of_optax():
    logits, targets = np.random.default_rng(0).normal(0, 30, (4, 5, 20)).astype(np.float32), TOKENS[0] % 20

    def theirs(logits):
        wanted = np.eye(20)[targets]
        return tuple(optax.softmax_cross_entropy(logits, optax.smooth_labels(wanted, share)) for share in (0.2, 0))

    def with_gradient(function):
        values, pull_back = jax.vjp(function, logits)
        return *values, *pull_back(tuple(np.float32(TOKENS)))

    ours, expected = map(with_gradient, (lambda scores: cross_entropy(scores, targets, 0.2), theirs))
    for found, wanted in zip(ours, expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4)


def test_an_accumulated_update_descends_the_smoothed_loss_and_can_spare_the_embeddings():
    changes = {
        "model.architecture": "gru",
        "model.dropout": 0,
        "optimiser.name": "sgd",
        "optimiser.loss_per": "sentence",
    }
    network, stepper, weights, batch = prepared(changes, parts=2)
    sources, targets = TOKENS

    @jax.jit
    def logits(weights):
        model = network.with_weights(weights, "float32")
        return model.logits(model.train_states(sources, np.pad(targets[:, :-1], ((0, 0), (1, 0))), keep_all))

    def loss(weights, smoothing=0.1):
        wanted = np.eye(20)[targets] * (1 - smoothing) + smoothing / 20
        return -(wanted * log_softmax(np.float64(logits(weights)), axis=-1))[targets >= 0].sum()

    state, totals = stepper.update(stepper.begin(weights), batch, 1e-3)
    assert (float(totals.loss), int(totals.tokens)) == (pytest.approx(loss(weights, 0), rel=1e-5), 10)
    # To first order, a step of -rate * gradient lowers the loss by |step|² / rate. There are three sentences.
    moved = sum(((state.weights[name] - weight) ** 2).sum() for name, weight in weights.items())
    assert (loss(weights) - loss(state.weights)) / 3 == pytest.approx(float(moved) / 1e-3, rel=0.02)

    frozen = stepper.update(stepper.begin(weights), batch, 1.0, frozen=True)[0].weights
    assert [name for name, weight in weights.items() if (frozen[name] == weight).all()] == ["embedding.weight"]


def test_the_lstm_learns_in_bfloat16_with_adadelta():
    changes = {"model.architecture": "lstm", "model.layers": 2, "dtype": "bfloat16", "optimiser.name": "adadelta"}
    _, stepper, weights, batch = prepared(changes)
    state, losses = stepper.begin(weights), []
    for _ in range(200):
        state, totals = stepper.update(state, batch, 5.0)
        losses.append(float(totals.loss) / 10)
    assert losses[0] > 2.5 and np.mean(losses[-20:]) < 1.2


def test_fine_tuning_starts_from_the_checkpoint_and_keeps_its_prompts(tmp_path):
    base = tiny.write_checkpoint(
        tmp_path / "base", 1, words=[*tiny.WORDS, "translate", "English", "to", "French:"], **tiny.KINDS["gated-gelu"]
    )
    sources = tiny.texts(16, 0, longest=4)
    targets = ["a small cat"] * 16
    corpus = {
        "main": {
            "direction": "en:fr",
            "tsv": write(tmp_path / "own.tsv", (f"{source}\ta small cat" for source in sources)),
        }
    }
    settings = smoke(
        {
            "model.init": base,
            "model.dropout": 0,
            "steps": 40,
            "log_every": 1,
            "batch.sentences": 16,
            "optimiser.warmup": 5,
            "validation.sentences": 0,
        }
    )
    settings = dataclasses.replace(settings, data=Data(train=corpus, validation=corpus, buckets=(8,)))
    assert train(settings, Workdir(str(tmp_path / "run")))

    before, after = (
        Translator.load(model_folder, "en", "fr", dtype="float32", batch_tokens=2048)
        for model_folder in (base, tmp_path / "run" / "model")
    )
    records = list(map(json.loads, (tmp_path / "run" / "metrics.jsonl").read_text().splitlines()))
    start, end = (pytest.approx(-loaded.log_prob(sources, targets).sum() / 64, rel=1e-3) for loaded in (before, after))
    assert [records[0]["validation_loss"], records[1]["loss"], records[-1]["validation_loss"]] == [start, start, end]
    assert after.log_prob(sources, targets).min() > np.log(0.5)

    base.rename(tmp_path / "gone")
    assert train(settings, Workdir(str(tmp_path / "run")))


@pytest.mark.parametrize("architecture", ["transformer", "gru"])
def test_recomputing_and_logits_in_blocks_change_no_update(monkeypatch, architecture):
    def updated(changes):
        _, stepper, weights, batch = prepared(
            {
                "model.architecture": architecture,
                "model.layers": 1,
                "optimiser.name": "sgd",
                "model.dropout": 0.2,
                "dtype": "float32",
            }
            | changes
        )
        return jax.tree.leaves(stepper.update(stepper.begin(weights), batch, 1.0))

    expected = updated({})
    monkeypatch.setattr(losses, "_MOST_LOGITS", 100)
    for found, wanted in zip(updated({"recompute": True}), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.slow
def test_they_spare_most_of_a_full_size_transformers_memory_and_lower_for_accelerators(monkeypatch):
    def taken(recompute):
        settings = dataclasses.replace(RECIPES["transformer"], recompute=recompute)
        stepper = Stepper(
            settings, NextTokens(settings, new_network(settings.model, 32_000), 0), DeviceLayout(sharded=False)
        )
        batch = Batch(*[np.ones((1, 128, 128), np.int32)] * 2, np.ones((1, 128), np.uint32))
        traced = stepper._update.trace(stepper.template, None, batch, np.float32(1), np.bool_(0))
        assert not recompute or "bf16" in traced.lower(lowering_platforms=("cuda", "tpu")).as_text()
        return peak(traced.jaxpr.jaxpr, traced.jaxpr.jaxpr.invars)

    with as_accelerator(), traced_for("gpu"):
        usual, least = taken(False), taken(True)
        monkeypatch.setattr(losses, "_MOST_LOGITS", 2**40)
        whole = taken(False)
    assert least < usual / 2 and usual < whole - 2e9 and least < 6e9
