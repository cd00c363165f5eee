import shutil
import tarfile

import pytest

from paranet_jax import ParaNet
from tests.release.common import RUNNING, STORED, paranet, read_json, stand_in_for_hub_models


@pytest.fixture(autouse=True)
def stored_copy(tmp_path, monkeypatch):
    """Each test works in a fresh copy of stored/, in which all paths are relative."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


@pytest.fixture
def training_folders():
    with tarfile.open(STORED / "training.tar.xz") as archive:
        archive.extractall(filter="data")


@pytest.fixture
def tiny_presets():
    stand_in_for_hub_models()


@pytest.fixture(scope="session")
def expected():
    return read_json(STORED / "expected.json")


@pytest.fixture(scope="session")
def tiny_net():
    return ParaNet.load(STORED / "model", **RUNNING)


@pytest.fixture
def run(capsys):
    """Runs a command that must succeed, and gives its standard output."""

    def output_of(command, *arguments):
        capsys.readouterr()
        status = paranet(command, *arguments)
        captured = capsys.readouterr()
        assert status == 0, captured.err
        return captured.out

    return output_of
