import os
import string
import subprocess
import sys
from pathlib import Path

import jaxlib
import pytest
from sentencepiece import sentencepiece_model_pb2

from paranet_jax import ParaNet, Translator
from paranet_jax.text.passages import PassageReader
from paranet_jax.tokenization.tokenizers import Tokenizer
from tests import tiny
from tests.deberta import random_critic

# Compiling is most of the tests' time, and these shorten it. A later XLA may not know them.
if jaxlib.__version__.startswith("0.10."):
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false --xla_llvm_disable_expensive_passes=true")
# The test workers, and the processes that they start, share any GPU.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

COMMON = (
    "the a he we it do not bus was late walked pay please press run first second point seats book hello your green "
    "leave bicycles hallway cake how where train times door open doors close early today"
)


@pytest.fixture(scope="session")
def tokenizer():
    """Like T5's: common words are one piece, others are spelled out, and some characters are missing."""
    model = sentencepiece_model_pb2.ModelProto()
    kind = model.SentencePiece
    for piece, piece_type in (("<pad>", kind.CONTROL), ("</s>", kind.CONTROL), ("<unk>", kind.UNKNOWN)):
        model.pieces.add(piece=piece, type=piece_type)
    words = {f"▁{spelling}" for word in COMMON.split() for spelling in (word, word.capitalize())}
    words |= {"▁Boston", "▁Leeds"}
    for piece in [*sorted(words), *("▁" + string.ascii_letters + string.digits + ".,;:?!'\"()[]$£%/@*#&=_>+-")]:
        model.pieces.add(piece=piece, score=-1)
    return Tokenizer(model.SerializeToString())


@pytest.fixture(scope="session")
def reader(tokenizer):
    return PassageReader(tokenizer, "en", 256, (), ())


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
def critic(tmp_path_factory):
    return random_critic(tmp_path_factory.mktemp("critic"))


@pytest.fixture(scope="session")
def settings(folder, critic):
    return {
        "critic": critic,
        "languages": "fr,de",
        "outbound": {"model": str(folder), "prompt": "go fr "},
        "inbound": {"model": str(folder), "prompt": "back "},
        "per_language": {"de": {"outbound": {"prompt": "go de "}}},
        "dtype": "float32",
        "batch_tokens": 8192,  # The most at which a pool has only one size to compile.
        "fluency_prompt": "go",
        "job": {"min_score": 0.0},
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


@pytest.fixture(scope="session")
def bucket():
    from tests.bucket import bucket_server

    with bucket_server() as address:
        yield address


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
