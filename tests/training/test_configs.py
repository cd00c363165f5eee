"""Every shipped config takes a few steps, or paraphrases, with only its sizes and its files changed."""

import gzip
import json
import math
from typing import ClassVar

import pytest

from paranet_jax import ParaNet, Translator
from paranet_jax.cli.main import main
from tests import tiny
from tests.deberta import TINY
from tests.training.corpus import CONFIGS, ENGLISH, FRENCH, GERMAN, flags, write
from tests.training.multiversion.invented import IDS, prepare, version
from tests.training.multiversion.invented import write as write_versions

TEXTS = {"en": ENGLISH, "de": GERMAN, "fr": FRENCH, "cs": [text[::-1] for text in GERMAN]}
BRIEF = {"steps": 3, "validation.sentences": 2, "data.buckets": (64,), "batch.tokens": 256, "dtype": "float32"}
SMALL = BRIEF | {"model.embedding": 8, "model.hidden": 8, "model.layers": 1, "model.heads": 2, "vocabulary.size": 300}
FROM_SCRATCH = ["smoke", "transformer", "multi30k_gru", "multi30k_transformer", "multi30k_paranet"]
ARMS = ["zhou_small", "zhou_bible"]
FROM_A_MODEL = ["fine_tune", "rewriter", "critic"]
DECODING = ["default", "small", "per_language"]


def trained(config, workdir, changes):
    assert main(["train", "--config", config, "--workdir", str(workdir), *flags(changes)]) == 0
    last = json.loads((workdir / "metrics.jsonl").read_text().splitlines()[-1])
    assert last["step"] == 3 and 0 < last["loss"] < math.inf and 0 < last["validation_loss"] < math.inf
    return workdir / "model"


@pytest.fixture(scope="module")
def captions(tmp_path_factory):
    """In the layouts of Multi30k, and of a user's two tables."""
    folder = tmp_path_factory.mktemp("captions")
    for name, table, part in (("train", "train", slice(10, 200)), ("val", "dev", slice(10))):
        write(folder / f"{table}.tsv", map("\t".join, zip(ENGLISH[part], FRENCH[part], strict=True)))
        for code, texts in TEXTS.items():
            (folder / f"{name}.{code}.gz").write_bytes(gzip.compress("\n".join(texts[part]).encode()))
    return folder


def test_no_config_is_left_out():
    tested = [*FROM_SCRATCH, *ARMS, *FROM_A_MODEL, *DECODING, "mallinson_wmt15", "mallinson_paranet"]
    assert sorted(tested) == sorted(path.stem for path in CONFIGS.glob("*.py"))


@pytest.mark.slow
@pytest.mark.parametrize("config", FROM_SCRATCH)
def test_a_translator_trains(config, captions, tmp_path):
    model = trained(config, tmp_path, SMALL | ({} if config == "smoke" else {"data.root": captions}))
    assert Translator.load(model, *(("en", "fr") if config == "transformer" else ("de", "en")))


@pytest.mark.slow
@pytest.mark.parametrize("config", ARMS)
def test_an_arm_trains(config, tmp_path):
    names = ("fr-segond", "en-kjv", "fr-b", "en-b", "fr-c", "en-c")
    prepare(write_versions(tmp_path, {name: version(name, IDS[:60]) for name in names}), tmp_path / "bible")
    model = trained(config, tmp_path / "run", SMALL | {"data.root": tmp_path / "bible"})
    assert Translator.load(model, "fr-b", "en-kjv")


@pytest.mark.slow
@pytest.mark.parametrize("config", FROM_A_MODEL)
def test_a_smaller_base_model_is_trained_further(config, captions, tokenizer, tmp_path):
    base = tiny.write_checkpoint(tmp_path / "base", 0, vocab_size=192)
    (base / "spiece.model").write_bytes(tokenizer.files()["spiece.model"])
    changes = {
        "fine_tune": {"model.init": base, "data.root": captions, "data.max_unknown": 1},
        "rewriter": {"model.init": base, "data.train.light.limit": 50, "data.train.deep.limit": 50},
        "critic": {
            "model.init": TINY,
            "data.buckets": (160,),
            **{f"data.{key}.limit": 40 for key in ("train.outputs", "train.written", "validation.outputs")},
        },
    }
    assert list(trained(config, tmp_path / "run", BRIEF | changes[config]).glob("*.safetensors"))


@pytest.mark.slow
@pytest.mark.pretrained
@pytest.mark.parametrize("config", DECODING)
def test_a_decoding_config_paraphrases(config, capsys):
    assert main(["decode", "--config", config, "We bought a big house near the sea."]) == 0
    assert "sea" in capsys.readouterr().out


@pytest.mark.slow
def test_the_six_wmt15_runs_read_tfds_and_make_one_paranet(tmp_path, monkeypatch):
    import tensorflow_datasets as tfds

    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    monkeypatch.chdir(tmp_path)

    class Wmt15Translate(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = tfds.core.Version("1.0.0")
        BUILDER_CONFIGS: ClassVar = [tfds.core.BuilderConfig(name=f"{code}-en") for code in ("fr", "de", "cs")]

        def _info(self):
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.Translation(self.builder_config.name.split("-"))
            )

        def _split_generators(self, _manager):
            return {"train": self._generate_examples(range(10, 200)), "validation": self._generate_examples(range(10))}

        def _generate_examples(self, rows):
            return ((row, {code: TEXTS[code][row] for code in self.builder_config.name.split("-")}) for row in rows)

    for config in Wmt15Translate.BUILDER_CONFIGS:
        Wmt15Translate(data_dir=tmp_path / "tfds", config=config).download_and_prepare(file_format="array_record")
    for direction in ("fr-en", "en-fr", "de-en", "en-de", "cs-en", "en-cs"):
        changes = SMALL | {"data.root": tmp_path / "tfds", "batch.sentences": 4, "validation.sentences": 0}
        trained(f"mallinson_wmt15:{direction}", tmp_path / "runs" / direction, changes)

    net = ParaNet.load(CONFIGS / "mallinson_paranet.py", dtype="float32", pivots=1, batch_tokens=4096)
    assert (net.method, net.languages, len(net.routes.inbound), len(net.routes.ensembles)) == (
        "pivot",
        ["fr", "de", "cs"],
        3,
        1,
    )
    assert -math.inf < net.log_prob(ENGLISH[0], ENGLISH[1])[0] < 0
