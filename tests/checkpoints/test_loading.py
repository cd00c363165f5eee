import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import jax
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from paranet_jax import ParaNetError
from paranet_jax.checkpoints.loading import load_checkpoint
from tests import tiny


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "model")


def logits(folder):
    return tiny.logits(load_checkpoint(folder, "float32").model, tiny.ids("the cat"), [tiny.ids("a dog")])


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_shards_equal_one_file(folder, copy):
    tensors = load_file(copy / "model.safetensors")
    (copy / "model.safetensors").unlink()
    places = {name: f"model-{i % 2}.safetensors" for i, name in enumerate(tensors)}
    for shard in set(places.values()):
        save_file({name: tensors[name] for name in tensors if places[name] == shard}, copy / shard)
    (copy / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    np.testing.assert_array_equal(logits(copy), logits(folder))


def test_weights_saved_in_bfloat16_load(folder, copy):
    tensors = load_file(copy / "model.safetensors")
    save_file({name: tensor.astype(jax.numpy.bfloat16) for name, tensor in tensors.items()}, copy / "model.safetensors")
    np.testing.assert_allclose(logits(copy), logits(folder), atol=0.2)


def test_a_flan_model_saved_by_transformers_5_is_the_same_model(folder, copy):
    edit_config(copy, tie_word_embeddings=True, scale_decoder_outputs=False)
    (copy / "spiece.model").unlink()
    vocabulary = [["<pad>", 0], ["</s>", 0], ["<unk>", 0], *([f"▁{w}", -1] for w in tiny.WORDS), ["<extra_id_0>", 0]]
    (copy / "tokenizer.json").write_text(json.dumps({"normalizer": None, "model": {"vocab": vocabulary}}))
    np.testing.assert_array_equal(logits(copy), logits(folder))
    tokenizer = load_checkpoint(copy, "float32").tokenizer
    assert (tokenizer.encode("the old  dog"), tokenizer.size) == (tiny.ids("the old dog"), len(tiny.WORDS) + 3)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: edit_config(f, model_type="bert"), "is a 'bert' model"),
        (lambda f: edit_config(f, num_layers=2), "lacks the tensor encoder.block.1"),
        (lambda f: edit_config(f, num_decoder_layers=1), "holds decoder.block.1"),
        (lambda f: edit_config(f, d_ff=50), "config.json implies"),
        (lambda f: (f / "config.json").write_text("{"), "not valid JSON"),
        (lambda f: (f / "spiece.model").write_text("text"), "not a T5 tokenizer"),
        (lambda f: (f / "model.safetensors").unlink(), "has no model.safetensors"),
        (lambda f: (f / "model.safetensors").write_bytes((f / "model.safetensors").read_bytes()[:-9]), "damaged"),
    ],
)
def test_a_damaged_checkpoint_is_refused(copy, damage, message):
    damage(copy)
    with pytest.raises(ParaNetError, match=message):
        load_checkpoint(copy, "float32")


@pytest.mark.parametrize("name", ["mymodel", "./models/t5", "/no/such", "a/b/c", "tests/mistyped", ""])
def test_a_mistyped_folder_is_not_downloaded(name, monkeypatch):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    with pytest.raises(ParaNetError, match="No such folder"):
        load_checkpoint(name, "float32")


@pytest.fixture
def hub(folder):
    """A local stand-in for the hub, which has one model. Setting `down` makes it drop every connection."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.server.requests += 1
            if self.server.down:
                return None
            path = folder / self.path.rpartition("/")[2]
            known = self.path.startswith("/tests-only/tiny/")
            content = path.read_bytes() if known and path.exists() else b""
            self.send_response(200 if content else 404)
            if not content:
                self.send_header("X-Error-Code", "EntryNotFound" if known else "RepoNotFound")
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD() or b"")

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.down = 0, False
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


@pytest.mark.slow
def test_the_hub_is_needed_only_once_and_its_faults_are_one_line(hub, python, tmp_path):
    def load(name):
        arguments = ["-m", "paranet_jax", "translate", "--model", name, "--from", "fr", "--to", "en", "***"]
        address = f"http://127.0.0.1:{hub.server_port}"
        process = python(*arguments, HF_ENDPOINT=address, HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="0")
        return (*process.communicate(timeout=200), process.returncode)

    output, errors, _ = load("tests-only/tiny")
    assert output == "***\n", errors
    _, errors, status = load("tests-only/unknown")
    assert (status, errors.count("\n")) == (1, 1)
    assert "Unknown model 'tests-only/unknown'" in errors

    hub.requests, hub.down = 0, True
    assert (load("tests-only/tiny")[0], hub.requests) == ("***\n", 0)
    _, errors, status = load("tests-only/other")
    assert (status, errors.count("\n")) == (1, 1)
    assert "check the network" in errors
