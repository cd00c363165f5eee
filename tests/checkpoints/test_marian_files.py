import json
import pickle
import random
import re
import shutil
import zipfile

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from paranet_jax import ParaNetError
from paranet_jax.checkpoints.files import ModelFiles
from paranet_jax.checkpoints.loading import describe, load_checkpoint
from paranet_jax.checkpoints.pickled import PickledTensors
from paranet_jax.config import DEFAULT_PROMPT
from paranet_jax.tokenization.tokenizers import spelling
from tests.marian import FOLDER

LEGACY, ZIP = (FOLDER / name / "pytorch_model.bin" for name in ("classic", "separate"))
each_layout = pytest.mark.parametrize("original", [LEGACY, ZIP], ids=["legacy", "zip"])


def read_all(path):
    tensors = PickledTensors(path)
    return {name: tensors.read(name) for name in tensors.shapes}


def write(path, layout, index, data=b""):
    """A weight file around a pickle, with one storage."""
    if layout == ZIP:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("archive/data.pkl", index)
            archive.writestr("archive/data/0", data)
    else:
        start = [0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}]
        count = (len(data) // 4).to_bytes(8, "little")
        path.write_bytes(
            b"".join(pickle.dumps(header, 2) for header in start) + index + pickle.dumps(["0"], 2) + count + data
        )
    return path


def one_tensor(size, offset, shape, strides):
    storage = f"(Vstorage\nctorch\nFloatStorage\nV0\nVcpu\nI{size}\ntQ"
    layout = "".join("(" + "".join(f"I{number}\n" for number in numbers) + "t" for numbers in (shape, strides))
    return f"(Vweight\nctorch._utils\n_rebuild_tensor_v2\n({storage}I{offset}\n{layout}tRd.".encode()


@each_layout
def test_any_view_is_read_right_or_refused_if_it_leaves_its_data(original, tmp_path):
    chance, data, refused = random.Random(0), np.arange(40, dtype="<f4"), 0
    for _ in range(150):
        shape, strides = zip(
            *((chance.randint(1, 4), chance.randint(-1, 9)) for _ in range(chance.randint(1, 3))), strict=True
        )
        offset = chance.randint(-1, 20)
        places = offset + np.tensordot(strides, np.indices(shape), 1)
        path = write(tmp_path / "model.bin", original, one_tensor(40, offset, shape, strides), data.tobytes())
        if min(offset, *strides) >= 0 and places.max() < 40:
            np.testing.assert_array_equal(read_all(path)["weight"], places)
        else:
            refused += 1
            with pytest.raises(ParaNetError, match="damaged"):
                PickledTensors(path)
    assert 20 < refused < 130


@each_layout
def test_a_file_cut_anywhere_is_refused(original, tmp_path):
    content, path = original.read_bytes(), tmp_path / "model.bin"
    for size in (0, 1, len(content) - 1, *random.Random(0).sample(range(len(content)), 60)):
        path.write_bytes(content[:size])
        with pytest.raises(ParaNetError, match="cut short or damaged"):
            PickledTensors(path)


@each_layout
def test_changed_bytes_give_tensors_or_one_line(original, tmp_path):
    chance, path, refused = random.Random(0), tmp_path / "model.bin", 0
    for _ in range(150):
        content = bytearray(original.read_bytes())
        for _ in range(chance.randint(1, 3)):
            content[chance.choice([chance.randrange(9000), -chance.randrange(3000)])] = chance.randrange(256)
        path.write_bytes(content)
        try:
            assert all(isinstance(tensor, np.ndarray) for tensor in read_all(path).values())
        except ParaNetError as error:
            assert "\n" not in str(error)
            refused += 1
    assert refused > 50


@each_layout
@pytest.mark.parametrize("protocol", [0, 2, 4])
def test_a_file_that_names_another_object_is_refused_and_not_run(original, protocol, tmp_path):
    class Maker:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    path = write(tmp_path / "model.bin", original, pickle.dumps({"weight": Maker()}, protocol))
    for content in (path.read_bytes(), pickle.dumps(Maker(), protocol)):
        path.write_bytes(content)
        with pytest.raises(ParaNetError, match=r"names the Python object '_?io\.open'"):
            PickledTensors(path)
    assert not (tmp_path / "made").exists()


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_tensors(folder, change):
    tensors = load_file(folder / "model.safetensors")
    change(tensors)
    save_file(tensors, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: edit_tensors(f, lambda t: t.pop("model.decoder.layers.1.fc2.bias")), "lacks the tensor model.dec"),
        (lambda f: edit_json(f / "config.json", decoder_layers=1), "holds model.decoder.layers.1"),
        (lambda f: edit_json(f / "config.json", d_model=None), "gives no size for d_model"),
        (lambda f: edit_json(f / "config.json", eos_token_id=0), "eos_token_id is 0 in config.json"),
        (lambda f: edit_json(f / "vocab.json", new="1"), "are not a Marian tokenizer"),
        (lambda f: (f / "target.spm").unlink(), "has no target.spm"),
    ],
)
def test_a_faulty_folder_is_named(damage, message, tmp_path):
    damage(folder := shutil.copytree(FOLDER / "big", tmp_path / "big"))
    with pytest.raises(ParaNetError, match=re.escape(message)):
        load_checkpoint(folder, "float32")


def test_the_embedding_may_have_any_of_its_names(tmp_path):
    folder = shutil.copytree(FOLDER / "big", tmp_path / "big")
    edit_tensors(folder, lambda tensors: tensors.update({"lm_head.weight": tensors.pop("model.shared.weight")}))
    moved, plain = (
        load_checkpoint(location, "float32").model.embed(np.arange(9)) for location in (folder, FOLDER / "big")
    )
    np.testing.assert_array_equal(moved, plain)


def test_a_target_token_is_found_by_any_code_and_never_in_the_text():
    model = describe(ModelFiles(FOLDER / "classic"))
    reader, token = model.tokenizer.source, model.tokenizer.vocabulary().index(">>deu<<")
    for template, target in (
        (DEFAULT_PROMPT, "de"),
        (DEFAULT_PROMPT, "deu"),
        (">>deu<<", "xx"),
        (">>{target}<< ", "deu"),
    ):
        prompt = model.prompts.fill("M", template, "en", target)
        assert reader.encode(prompt + "the way") == (token, *reader.encode("the way"))
    assert spelling(reader, "the way", prompt)[:, 1:].tolist() == spelling(reader, "the way").tolist()
    tokens = reader.encode(">>deu<< </s> <pad>")
    assert token not in tokens and reader.start not in tokens and tokens.count(reader.end) == 1
    assert reader.unknown_text("the 🎂 box") == ["🎂", "x"]


@pytest.mark.parametrize(
    ("name", "template", "source", "target", "message"),
    [
        ("classic", DEFAULT_PROMPT, "en", "cs", "no target token for 'cs'; choose from deu, fra"),
        ("classic", ">>fr<< ", "en", "fr", "no target token for 'fr'"),
        ("big", ">>eng<< ", "fr", "en", "it has one target language"),
        ("big", DEFAULT_PROMPT, "en", "fr", "translates fr to en, not en to fr"),
    ],
)
def test_a_direction_that_the_model_lacks_is_refused(name, template, source, target, message):
    with pytest.raises(ParaNetError, match=message):
        describe(ModelFiles(FOLDER / name)).prompts.fill("M", template, source, target)
