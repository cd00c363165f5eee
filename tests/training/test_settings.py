import jax
import numpy as np
import pytest

from paranet_jax.cli.commands.train import read_settings
from paranet_jax.cli.main import main
from paranet_jax.training.batches import Batch
from paranet_jax.training.layout import DeviceLayout
from paranet_jax.training.losses import NextTokens
from paranet_jax.training.schedule import Schedule
from paranet_jax.training.start import new_network
from paranet_jax.training.step import Stepper
from tests.training.corpus import CONFIGS, smoke


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("--config.optimiser.learnig_rate=1", "key optimiser.learnig_rate; did you mean learning_rate?"),
        ("--config.data.train.de.wieght=2", "key data.train.de.wieght; did you mean weight?"),
        ("--config.steps=many", "many"),
        ("--steps=3", "--config.KEY=VALUE"),
        ("--config.layout=fsdp", "choose from data-parallel, sharded"),
        ("--config.model.dropout=1", "model.dropout must be at least 0 and below 1"),
        ("--config.model.heads=5", "must divide model.embedding"),
        ("--config.data.buckets=(32,16)", "rising lengths"),
        ("--config.data.directions=en:cs", "No corpus in data.train serves en:cs"),
        ("--config.data.train.de.source=a.de", "data.train.de has source and tsv"),
        ("--config.data.train.de.tsv=lost.tsv", "No such file"),
        ("--config.vocabulary.size=10", "raise vocabulary.size"),
    ],
)
def test_a_faulty_setting_is_named_in_one_line(override, message, tmp_path, capsys):
    assert main(["train", "--config", str(CONFIGS / "smoke.py"), "--workdir", str(tmp_path), override]) == 1
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1


@pytest.mark.parametrize(
    ("key", "message"),
    [("vocabulary.sise", "vocabulary.sise; did you mean size?"), ("vocabluary.size", 'Did you mean "vocabulary"')],
)
def test_a_mistyped_key_in_the_file_is_named(key, message, tmp_path, capsys):
    text = (CONFIGS / "smoke.py").read_text().replace("vocabulary.size", key)
    (tmp_path / "own.py").write_text(text)
    assert main(["train", "--config", str(tmp_path / "own.py"), "--workdir", str(tmp_path)]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("failed_before", [False, True])
def test_a_folder_of_the_users_is_never_taken_over(failed_before, tmp_path, capsys):
    command = ["train", "--config", str(CONFIGS / "smoke.py"), "--workdir", str(tmp_path)]
    if failed_before:
        assert main([*command, "--config.vocabulary.size=10"]) == 1
    (tmp_path / "prepared" / "mine").mkdir(parents=True)
    assert main(command) == 1
    assert "not from a training run" in capsys.readouterr().err and (tmp_path / "prepared" / "mine").exists()


def test_the_papers_six_directions_differ_in_nothing_else():
    runs = [
        read_settings(f"{CONFIGS}/mallinson_wmt15.py:{a}-{b}")
        for c in ("fr", "de", "cs")
        for a, b in ((c, "en"), ("en", c))
    ]
    assert len({tuple(run.data.trained_directions()) for run in runs}) == 6
    assert len({(run.model, run.vocabulary, tuple(run.data.corpora("train").values())) for run in runs}) == 1


@pytest.mark.parametrize(
    ("name", "tensor", "shape"),
    [
        ("mallinson_wmt15", "decoder.input.weight", (3 * 1000, 620)),
        ("zhou_bible", "encoder.3.hidden.weight", (4 * 1000, 1000)),
        ("transformer", "decoder.block.5.layer.2.DenseReluDense.wi.weight", (2048, 512)),
    ],
)
def test_each_full_size_config_traces_a_step(name, tensor, shape):
    settings = read_settings(str(CONFIGS / f"{name}.py"))
    stepper = Stepper(
        settings,
        NextTokens(settings, new_network(settings.model, settings.vocabulary.size), 0),
        DeviceLayout(sharded=False),
    )
    tokens = np.ones((1, settings.batch.rows(16), 16), np.int32)
    state, _ = jax.eval_shape(
        stepper._updated, stepper.template, None, Batch(tokens, tokens, np.uint32(tokens[..., 0])), 1.0, False
    )
    assert state.weights[tensor].shape == shape


def rates(settings, steps_per_epoch, scores=()):
    """The rate of each step, given the validation scores in turn."""
    schedule, scores, found = Schedule(settings, steps_per_epoch), iter(scores), []
    progress = schedule.begin()
    while progress.step < progress.last_step:
        found.append(schedule.rate(progress))
        schedule.advance(progress)
        if schedule.validates(progress):
            schedule.judge(progress, next(scores, -progress.step))
    return found, progress


def test_zhous_rate_decays_after_a_stall_and_after_each_epoch_from_the_ninth():
    found, _ = rates(read_settings(str(CONFIGS / "zhou_bible.py")), 2, [9, 8, 8.5, 7, 6, 5, 4, 3, 2, 2.5])
    assert found[::2] == found[1::2] == pytest.approx([0.8 * 0.7**n for n in (0, 0, 0, 1, 1, 1, 1, 1, 1, 2, 3, 4, 5)])


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [("linear", [0.5, 1, 8 / 9, 7 / 9, 6 / 9]), ("inverse-sqrt", [0.5, 1, 0.8165, 0.7071, 0.6325])],
)
def test_the_rate_warms_up_for_at_most_a_fifth_of_the_run_and_falls(schedule, expected):
    settings = smoke(
        {"steps": 10, "optimiser.warmup": 1000, "optimiser.learning_rate": 1, "optimiser.schedule": schedule}
    )
    assert rates(settings, 10)[0][:5] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("share", "last"), [(0, 40), (0.1, 50)])
def test_early_stopping_goes_on_to_the_frozen_phase_if_there_is_one(share, last):
    settings = smoke({"steps": 100, "validation.every": 10, "validation.patience": 2, "optimiser.frozen_share": share})
    _, progress = rates(settings, 1000, [3, 2, 2.5, 2.1, 2.2])
    assert (progress.best_step, progress.frozen_from, progress.step) == (20, 40, last)
