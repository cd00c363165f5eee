"""Two hosts on loopback, from an installed wheel and with all their files in a bucket, do what one process does."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from etils import epath

from paranet_jax import remote
from tests import tiny
from tests.training.corpus import CONFIGS, flags

pytestmark = pytest.mark.slow
SHORT = {"steps": 200, "log_every": 5, "validation.every": 100, "validation.sentences": 0, "checkpoint.every": 50}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder, Path(__file__).parents[1]]
    subprocess.run(install, check=True)
    return folder


@pytest.fixture
def paranet(site, tmp_path):
    """Starts the installed command, outside the repository and in a process group of its own."""
    started = []

    def start(*arguments, **environment):
        environment = os.environ | {"PYTHONPATH": str(site), "JAX_PLATFORMS": "cpu"} | environment
        command = [sys.executable, site / "bin" / "paranet", *map(str, arguments)]
        options = {"cwd": tmp_path, "env": environment, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        started.append(subprocess.Popen(command, start_new_session=True, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()


def finish(*processes, status=0):
    errors = [process.communicate(timeout=600)[1] for process in processes]
    assert {process.returncode for process in processes} == {status}, "\n".join(errors)
    return errors[0]


def coordinator():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"127.0.0.1:{free.getsockname()[1]}"


def on_two_hosts():
    cluster = {"hosts.enabled": True, "hosts.coordinator": coordinator(), "hosts.count": 2}
    return [flags(cluster | {"hosts.index": index}) for index in range(2)]


def losses(workdir):
    path = epath.Path(workdir) / "metrics.jsonl"
    return [json.loads(line)["loss"] for line in path.read_text().splitlines()] if path.exists() else []


def test_training_saves_on_both_at_sigterm_and_goes_on(paranet, bucket, tmp_path):
    finish(paranet("train", "--config", "smoke", "--workdir", "alone", *flags(SHORT)))
    for path in (CONFIGS / "smoke").iterdir():
        remote.upload(path, epath.Path(bucket) / "corpus" / path.name)
    workdir = f"{bucket}/runs/smoke"
    command = ["train", "--config", "smoke", "--workdir", workdir, *flags(SHORT | {"data.root": f"{bucket}/corpus"})]

    hosts, deadline = [paranet(*command, *host, PARANET_WORKERS="1") for host in on_two_hosts()], time.monotonic() + 600
    while not losses(workdir):
        assert time.monotonic() < deadline and all(host.poll() is None for host in hosts), finish(*hosts)
        time.sleep(0.1)
    for host in hosts:
        os.killpg(host.pid, signal.SIGTERM)  # As Slurm does, with the processes that make batches.
    error, saved = finish(*hosts, status=143), 5 * len(losses(workdir))
    assert f"Saved step {saved}." in error and saved < 200

    assert f"at step {saved} of 200" in finish(*(paranet(*command, *host) for host in on_two_hosts()))
    assert losses(workdir) == pytest.approx(losses(tmp_path / "alone"), abs=0.05)
    assert losses(workdir)[:5] == pytest.approx(losses(tmp_path / "alone")[:5], abs=1e-3)
    assert len(list((epath.Path(workdir) / "checkpoints").iterdir())) == 2
    translate = ["translate", "--from", "en", "--to", "de", "--dtype", "float32", "-o", "out.txt", "The dog sleeps."]
    finish(paranet(*translate, "--model", f"{workdir}/model"))
    assert (tmp_path / "out.txt").read_text().strip()


def test_paraphrasing_and_scoring(paranet, bucket, config_file):
    folder = epath.Path(bucket) / "jobs"
    rows = zip(tiny.texts(21, 1), tiny.texts(21, 2), strict=True)
    (folder / "in.csv").write_text("a,b\n" + "".join(f"{a}.,{b}.\n" for a, b in rows))

    decode = ["decode", "--config", config_file, *flags({"job.input": folder / "in.csv", "job.column": "a"})]
    finish(paranet(*decode, f"--config.job.output={folder}/one.csv"))
    finish(*(paranet(*decode, f"--config.job.output={folder}/two.csv", *host) for host in on_two_hosts()))
    score = ["score", "--model", config_file, "-i", folder / "in.csv", "-o"]
    finish(paranet(*score, folder / "one.tsv"))
    cluster = ["--hosts", 2, "--coordinator", coordinator(), "--host"]
    finish(*(paranet(*score, folder / "two.tsv", *cluster, index) for index in range(2)))
    for ending in ("csv", "tsv"):
        one, two = ((folder / f"{name}.{ending}").read_text() for name in ("one", "two"))
        assert one == two and len(one.splitlines()) > 21
