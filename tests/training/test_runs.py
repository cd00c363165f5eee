"""Whole runs of the smoke config, each in a process of its own."""

import json
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest
from sacrebleu import corpus_bleu
from tensorboardX.proto.event_pb2 import Event

from paranet_jax import ParaNet, ParaNetError, Translator
from paranet_jax.cli.main import main
from tests.training.corpus import CONFIGS, ENGLISH, flags

SHORT = {"steps": 300, "log_every": 5, "validation.every": 50, "validation.sentences": 0, "checkpoint.every": 40}
FOUR_DEVICES = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
WITH_BLEU = {"validation.sentences": 8}


def arguments(workdir, changes=None):
    return ["--config", str(CONFIGS / "smoke.py"), "--workdir", str(workdir), *flags(SHORT | (changes or {}))]


def records(workdir):
    path = workdir / "metrics.jsonl"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def losses(workdir):
    return [(record["step"], record["loss"], record.get("validation_loss")) for record in records(workdir)]


def saved_steps(workdir):
    return sorted(
        int(checkpoint.name) for checkpoint in (workdir / "checkpoints").iterdir() if checkpoint.name.isdigit()
    )


def finish(process, status=0):
    _, error = process.communicate(timeout=300)
    assert process.returncode == status, error
    return error


def signal_after(step, workdir, process, number):
    deadline = time.monotonic() + 300
    while not any(record["step"] >= step for record in records(workdir)):
        assert process.poll() is None and time.monotonic() < deadline, finish(process)
        time.sleep(0.01)
    process.send_signal(number)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("unbroken")
    subprocess.run([sys.executable, CONFIGS.parent / "train.py", *arguments(workdir, WITH_BLEU)], check=True)
    return workdir


def test_the_exported_folder_translates_and_pivots_wherever_it_is_moved(unbroken, tmp_path):
    folder = shutil.copytree(unbroken / "model", tmp_path / "moved")
    net = ParaNet.load(folder, dtype="float32", pivots=1, batch_tokens=4096)
    assert net.languages == ["de", "fr"]
    matched, other = (net.log_prob(ENGLISH[:4], targets) for targets in (ENGLISH[:4], ENGLISH[4:8]))
    assert (matched > other).all()
    with pytest.raises(ParaNetError, match="does not translate de to fr; choose from en to de"):
        Translator.load(folder, "de", "fr", dtype="float32")

    card = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(card | {"format_version": card["format_version"] + 1}))
    with pytest.raises(ParaNetError, match="upgrade paranet-jax"):
        ParaNet.load(folder)


def test_tags_choose_the_language_and_the_recorded_bleu_is_the_exported_models(unbroken):
    rows = [line.split("\t") for line in (CONFIGS / "smoke" / "dev.tsv").read_text("utf-8").splitlines()[1::5]]
    english, *others = zip(*rows, strict=True)
    best = min(
        (record for record in records(unbroken) if "validation_loss" in record),
        key=lambda record: record["validation_loss"],
    )
    for code, references in zip(("de", "fr"), others, strict=True):
        found = Translator.load(unbroken / "model", "en", code, dtype="float32").translate(english, beam=1)
        bleu = corpus_bleu([translations[0].text for translations in found], [references]).score
        assert bleu > 15 and bleu == pytest.approx(best[f"validation_bleu_en:{code}"])


def test_tensorboard_gets_the_same_records(unbroken):
    data, found = next((unbroken / "tensorboard").iterdir()).read_bytes(), []
    while data:
        size = int.from_bytes(data[:8], "little")
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        found += [
            (event.step, pytest.approx(value.simple_value)) for value in event.summary.value if value.tag == "loss"
        ]
    assert [row[:2] for row in losses(unbroken)] == found


def test_a_kill_and_a_full_disk_change_no_loss(unbroken, python, tmp_path):
    killed = python("train.py", *arguments(tmp_path))
    signal_after(55, tmp_path, killed, signal.SIGKILL)
    finish(killed, -signal.SIGKILL)
    kept = saved_steps(tmp_path)

    limited = (
        "import resource, runpy; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000));"
        "runpy.run_path('train.py', run_name='__main__')"
    )
    error = finish(python("-c", limited, *arguments(tmp_path)), 1)
    assert f"free some disk space. The checkpoint of step {kept[-1]} is kept" in error and "Traceback" not in error
    assert saved_steps(tmp_path) == kept

    assert f"at step {kept[-1]} of 300" in finish(python("train.py", *arguments(tmp_path)))
    assert losses(tmp_path) == losses(unbroken)
    assert len({(run_folder / "model" / "model.safetensors").read_bytes() for run_folder in (tmp_path, unbroken)}) == 1


def test_four_sharded_devices_agree_with_one(unbroken, python, tmp_path):
    process = python("train.py", *arguments(tmp_path, {"layout": "sharded"}), **FOUR_DEVICES)
    signal_after(15, tmp_path, process, signal.SIGTERM)
    error = finish(process, 143)
    assert "4 × cpu" in error and f"Saved step {saved_steps(tmp_path)[-1]}." in error
    assert losses(tmp_path)[:3] == [pytest.approx(row, abs=1e-3) for row in losses(unbroken)[:3]]


@pytest.mark.slow
def test_a_run_agrees_as_it_moves_between_layouts_devices_and_processes(unbroken, python, tmp_path):
    def stop(step, *processes):
        signal_after(step, tmp_path, processes[-1], signal.SIGTERM)
        error, *_ = (finish(process, 143) for process in processes)
        saved = saved_steps(tmp_path)[-1]
        assert "4 × cpu" in error or len(processes) == 2
        assert f"Saved step {saved}." in error and records(tmp_path)[-1]["step"] <= saved
        return saved

    step = stop(5, python("train.py", *arguments(tmp_path, {"layout": "sharded"}), **FOUR_DEVICES))
    step = stop(step + 10, python("train.py", *arguments(tmp_path, {"accumulation": 3}), **FOUR_DEVICES))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    hosts = {"layout": "sharded", "hosts.enabled": True, "hosts.coordinator": address, "hosts.count": 2}
    # Only the second host gets the signal.
    stop(
        max(50, step + 10),
        *(python("train.py", *arguments(tmp_path, hosts | {"hosts.index": i}), JAX_PLATFORMS="cpu") for i in range(2)),
    )
    found = losses(tmp_path)
    assert found == [pytest.approx(row, abs=0.02) for row in losses(unbroken)[: len(found)]]
    assert found[:5] == [pytest.approx(row, abs=1e-3) for row in losses(unbroken)[:5]]
    assert (tmp_path / "model" / "model.safetensors").exists()


def test_a_changed_config_or_corpus_is_refused(unbroken, tmp_path, capsys):
    before = losses(unbroken), saved_steps(unbroken)
    assert main(["train", *arguments(unbroken, WITH_BLEU | {"optimiser.clip": 2})]) == 1
    assert "optimiser.clip was 1.0 and is now 2.0" in capsys.readouterr().err
    root = shutil.copytree(CONFIGS / "smoke", tmp_path / "moved")
    assert main(["train", *arguments(unbroken, WITH_BLEU | {"data.root": root}), "--prepare-only"]) == 0
    (root / "train.tsv").write_text((root / "train.tsv").read_text("utf-8").replace("dog", "hound"), "utf-8")
    assert main(["train", *arguments(unbroken, WITH_BLEU | {"data.root": root})]) == 1
    assert "the text of data.train.de has changed" in capsys.readouterr().err
    assert (losses(unbroken), saved_steps(unbroken)) == before


def test_a_loss_that_is_not_finite_stops_the_run_and_is_not_saved(python, tmp_path):
    error = finish(
        python("train.py", *arguments(tmp_path, {"optimiser.learning_rate": 1e12, "checkpoint.every": 1})), 1
    )
    kept = saved_steps(tmp_path)[-1]
    assert "not finite" in error and f"step {kept + 1};" in error and f"checkpoint of step {kept} is kept" in error
