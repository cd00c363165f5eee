import os
import subprocess
import sys
from pathlib import Path

import pytest

from paranet_jax import ParaNet, Translator
from tests import tiny


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tiny.write_checkpoint(tmp_path_factory.mktemp("tiny"), 1, **tiny.KINDS["gated-gelu"])


@pytest.fixture(scope="session")
def model():
    """The network in `folder`."""
    return tiny.random_t5(1, **tiny.KINDS["gated-gelu"])[0]


@pytest.fixture(scope="session")
def translator(folder):
    return Translator.load(folder, "fr", "en", dtype="float32", prompt="", batch_tokens=8192)


@pytest.fixture(scope="session")
def settings(folder):
    return {
        "languages": "fr,de",
        "outbound": {"model": str(folder), "prompt": "go fr "},
        "inbound": {"model": str(folder), "prompt": "back "},
        "per_language": {"de": {"outbound": {"prompt": "go de "}}},
        "dtype": "float32",
        "batch_tokens": 16384,
    }


@pytest.fixture(scope="session")
def net(settings):
    return ParaNet.load(settings)


@pytest.fixture(scope="session")
def config_file(settings, tmp_path_factory):
    path = tmp_path_factory.mktemp("configs") / "tiny.py"
    path.write_text(
        "import paranet_jax\n"
        "def get_config():\n"
        "    config = paranet_jax.get_config()\n"
        f"    config.update({settings!r})\n"
        "    return config\n"
    )
    return str(path)


@pytest.fixture
def python():
    """Starts Python in the repository's root. Processes are killed when the test ends."""
    started = []

    def start(*arguments, **environment):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        command = [sys.executable, *map(str, arguments)]
        started.append(
            subprocess.Popen(command, cwd=Path(__file__).parents[1], env=os.environ | environment, **options)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
