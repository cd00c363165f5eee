import json
import signal
from dataclasses import replace

import jax
import numpy as np
import pytest

from paranet_jax import ParaNetError, Translator
from paranet_jax.checkpoints.adapters import WEIGHTS, read_adapter
from paranet_jax.checkpoints.files import ModelFiles
from paranet_jax.checkpoints.loading import describe
from paranet_jax.checkpoints.trained import export
from paranet_jax.cli.main import main
from paranet_jax.models.adapters import DOWN, UP, adapted
from paranet_jax.models.dropout import keep_all
from paranet_jax.training.adapters import Base
from paranet_jax.training.loop import Trainer
from paranet_jax.training.settings import AdapterSettings, ModelSettings, Settings
from paranet_jax.training.start import first_weights, new_network
from tests import marian, tiny
from tests.adapters import FOLDER, MARIAN, probed_logits, random_adapter
from tests.training.corpus import flags, write

RECIPE = """
import paranet_jax

def get_config():
    config = paranet_jax.get_training_config("adapter")
    config.data.train.main = {"direction": "en:fr", "tsv": "pairs.tsv"}
    config.data.validation.main = {"direction": "en:fr", "tsv": "pairs.tsv"}
    return config
"""
SHORT = {"adapter.rank": 2, "dtype": "float32", "epochs": 0, "steps": 12, "log_every": 1, "batch.sentences": 8}
SHORT |= {"optimiser.warmup": 0, "optimiser.learning_rate": 0.1, "validation.every": 6, "validation.sentences": 0}
WITH_BLEU = {"validation.sentences": 2}
PAIRS = {"t5": [(text, f"{text} now") for text in tiny.texts(8, 0, longest=4)], "marian": marian.pairs("classic")}
KINDS = ["t5", pytest.param("marian", marks=pytest.mark.slow)]


@pytest.fixture(scope="module")
def bases(folder):
    return {"t5": folder, "marian": MARIAN}


@pytest.fixture(scope="module")
def arguments(bases, tmp_path_factory):
    root = tmp_path_factory.mktemp("corpora")
    (root / "adapter.py").write_text(RECIPE)
    for kind, pairs in PAIRS.items():
        (root / kind).mkdir()
        write(root / kind / "pairs.tsv", map("\t".join, pairs))

    def of(workdir, changes=None, kind="t5"):
        data = {"model.init": bases[kind], "data.root": root / kind, "data.buckets": (16 if kind == "t5" else 128,)}
        settings = flags(SHORT | data | (changes or {}))
        return ["train", "--config", str(root / "adapter.py"), "--workdir", str(workdir), *settings]

    return of


@pytest.fixture(scope="module")
def unbroken(arguments, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("unbroken")
    assert main(arguments(workdir, WITH_BLEU)) == 0
    return workdir


def recorded(workdir, key):
    records = map(json.loads, (workdir / "metrics.jsonl").read_text().splitlines())
    return [record[key] for record in records if key in record]


def base_of(folder, rank=2, init=""):
    settings = Settings(model=ModelSettings(init=str(folder)), adapter=AdapterSettings(rank, str(init)))
    return Base(settings, describe(ModelFiles(folder)))


def check_run(workdir, kind):
    losses = recorded(workdir, "validation_loss")
    assert len(losses) == len(recorded(workdir, "validation_bleu")) == 3 and min(losses) < losses[0] - 0.2
    translator = Translator.load(workdir / "model", "en", "fr", dtype="float32", batch_tokens=8192)
    sources, targets = zip(*PAIRS[kind], strict=True)
    tokens = sum(len(translator.engine.tokenizer.encode(target)) for target in targets)
    assert -translator.log_prob(sources, targets).sum() / tokens == pytest.approx(min(losses), abs=2e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_the_gradient_is_that_of_plain_autodiff_on_merged_weights(kind, bases):
    folder, (sources, inputs) = bases[kind], np.random.default_rng(0).integers(3, 23, (2, 2, 5))
    network, tensors = describe(ModelFiles(folder)).network, random_adapter(folder).tensors
    weights = first_weights(Settings(model=ModelSettings(init=str(folder))), network)
    frozen = base_of(folder).frozen("float32")

    def merged(tensors):
        layers = [name.removesuffix(UP) for name in tensors if name.endswith(UP)]
        sums = {
            f"{name}.weight": weights[f"{name}.weight"] + tensors[name + UP] @ tensors[name + DOWN] for name in layers
        }
        return network.with_weights(jax.device_put(weights) | sums, "float32")

    def gradient(build):
        def loss(tensors):
            model = build(tensors)
            return jax.nn.log_softmax(model.logits(model.train_states(sources, inputs, keep_all)))[..., 5].mean()

        return jax.jit(jax.grad(loss))(tensors)

    found, expected = gradient(lambda tensors: adapted(frozen, tensors, "training-float32")), gradient(merged)
    for name in tensors:
        assert np.abs(expected[name]).max() > 0
        np.testing.assert_allclose(found[name], expected[name], atol=1e-4, rtol=1e-3, err_msg=name)


def test_a_new_adapter_changes_nothing(folder, model):
    base = base_of(folder)
    weights = base.first_weights()
    assert all(tensor.any() == name.endswith(DOWN) for name, tensor in weights.items())
    found = probed_logits(base.with_weights(weights, "float32"), "t5")
    np.testing.assert_allclose(found, probed_logits(model, "t5"), atol=1e-5)


def test_a_run_on_t5_learns_validates_and_exports(unbroken):
    check_run(unbroken, "t5")


@pytest.mark.slow
def test_a_run_on_marian_learns_validates_and_exports(arguments, tmp_path):
    assert main(arguments(tmp_path, WITH_BLEU, "marian")) == 0
    check_run(tmp_path, "marian")


@pytest.mark.slow
@pytest.mark.parametrize("kind", PAIRS)
def test_a_stopped_run_resumes_to_the_same_weights(kind, arguments, tmp_path, monkeypatch):
    whole, stopped, run = tmp_path / "whole", tmp_path / "stopped", Trainer.run
    assert main(arguments(whole, kind=kind)) == 0
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=str(128 + signal.SIGTERM)):
        patch.setattr(Trainer, "run", lambda trainer, _: run(trainer, lambda: trainer.progress.step == 4))
        main(arguments(stopped, kind=kind))
    assert len(recorded(stopped, "loss")) == 5
    assert main(arguments(stopped, kind=kind)) == 0
    assert recorded(stopped, "loss") == recorded(whole, "loss")
    assert (stopped / "model" / WEIGHTS).read_bytes() == (whole / "model" / WEIGHTS).read_bytes()


@pytest.mark.slow
def test_two_sharded_devices_give_the_same_losses(unbroken, arguments, python, tmp_path):
    devices = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    process = python("-m", "paranet_jax", *arguments(tmp_path, {"layout": "sharded"}), **devices)
    _, error = process.communicate(timeout=300)
    assert process.returncode == 0 and "2 × cpu" in error, error
    assert recorded(tmp_path, "loss") == pytest.approx(recorded(unbroken, "loss"), abs=1e-3)


@pytest.mark.slow
def test_a_run_goes_on_from_an_adapter(unbroken, arguments, tmp_path):
    assert main(arguments(tmp_path, {"adapter.init": unbroken / "model", "optimiser.learning_rate": 0.02})) == 0
    first, *later = recorded(tmp_path, "validation_loss")
    assert min(later) < first == pytest.approx(min(recorded(unbroken, "validation_loss")), abs=2e-3)


def test_layers_that_the_first_adapter_lacks_start_anew(folder):
    given, new = read_adapter(FOLDER / "t5-qv").tensors, base_of(folder).first_weights()
    weights = base_of(folder, init=FOLDER / "t5-qv").first_weights()
    assert given.keys() < weights.keys()
    np.testing.assert_equal(weights, new | given)


@pytest.mark.parametrize(("name", "message"), [("t5-bfloat16", "has rank 3"), ("marian-qv", "does not fit")])
def test_the_first_adapter_must_fit(name, message, folder):
    with pytest.raises(ParaNetError, match=message):
        base_of(folder, init=FOLDER / name).first_weights()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model.init": ""}, "An adapter needs a base model; set model.init"),
        ({"model.init": FOLDER / "t5-qv"}, "is an adapter, and a whole model is needed"),
        ({"adapter.init": FOLDER / "t5-qv", "adapter.rank": 0}, "set adapter.rank"),
    ],
)
def test_settings_that_name_no_base_or_no_rank_are_refused(changes, message, arguments, tmp_path, capsys):
    assert main(arguments(tmp_path, changes)) == 1
    assert message in capsys.readouterr().err


def test_a_gru_takes_no_adapter(arguments, folder, tmp_path, capsys):
    network = new_network(ModelSettings("gru", embedding=8, hidden=8, layers=1), 32)
    export(tmp_path / "gru", replace(describe(ModelFiles(folder)), network=network), network.initial_weights(0))
    assert main(arguments(tmp_path / "run", {"model.init": tmp_path / "gru"})) == 1
    assert "set model.init to a T5, a Marian or a trained Transformer" in capsys.readouterr().err
