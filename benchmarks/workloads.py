"""The models and sentences behind the jobs: real ones, or random ones of the same shapes."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs

from benchmarks.data import ntrex
from benchmarks.jobs import LANGUAGES, Job, Kind, Pairs
from paranet_jax.checkpoints.files import ModelFiles
from paranet_jax.config import Config
from paranet_jax.presets import rewriter_folder

STORE = platformdirs.user_cache_path("paranet-jax-benchmarks")
SMALL, BASE = "t5-small", "flan-t5-base"
_HUB = {SMALL: "google-t5/t5-small", BASE: "google/flan-t5-base"}
_SHAPES: dict[str, dict[str, object]] = {
    SMALL: {"d_model": 512, "num_heads": 8, "num_layers": 6},
    BASE: {
        "d_model": 768,
        "num_heads": 12,
        "num_layers": 12,
        "feed_forward_proj": "gated-gelu",
        "tie_word_embeddings": False,
    },
}
FIXED_LENGTH = 32
_PIECES = 32_000
_PROMPT_WORDS = ("translate", "to", "English", "French", "German", "Romanian")
WORDS = [f"w{number}" for number in range(_PIECES - 4 - len(_PROMPT_WORDS))]


@dataclass(frozen=True)
class Workload:
    ntrex: Path | None
    """None for random weights and words, which need no network."""

    def job(self, kind: Kind, model: str = BASE, pivots: int = 0) -> Job:
        """`pivots` counts those of all languages."""
        source, target = ("en", "en") if pivots else ("en", "fr") if model == SMALL else ("fr", "en")
        length = 0 if self.ntrex else FIXED_LENGTH
        return Job(kind, self._model(model), source, target, self._model(SMALL), pivots // len(LANGUAGES), length)

    def pairs(self, job: Job, count: int) -> Pairs:
        if self.ntrex:
            return list(zip(ntrex(self.ntrex, job.source, count), ntrex(self.ntrex, job.target, count), strict=True))
        words = np.random.default_rng(0).choice(WORDS, (count, 2, FIXED_LENGTH - 1))
        return [(" ".join(source), " ".join(target)) for source, target in words]

    def _model(self, name: str) -> str:
        return _HUB[name] if self.ntrex else str(STORE / f"random-{name}")

    def prepare(self) -> None:
        for name in () if self.ntrex else _SHAPES:
            if not (Path(self._model(name)) / "config.json").exists():
                _write_random_model(Path(self._model(name)), _SHAPES[name])


def merged_rewriter() -> str:
    """A plain T5 checkpoint with the rewriter merged in by PEFT, which any library can run."""
    if not ((folder := STORE / "rewriter") / "spiece.model").exists():
        import peft
        import transformers

        base = transformers.T5ForConditionalGeneration.from_pretrained(_HUB[BASE])
        peft.PeftModel.from_pretrained(base, rewriter_folder(Config())).merge_and_unload().save_pretrained(folder)
        for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "spiece.model"):
            shutil.copy(ModelFiles(_HUB[BASE]).find(name), folder)
    return str(folder)


def prepare_peers() -> None:
    """Converting takes memory that must not count in a timed process."""
    from benchmarks.systems.ctranslate2 import convert

    for model in (merged_rewriter(), *_HUB.values()):
        convert(model)


def _write_random_model(folder: Path, shape: dict[str, object]) -> None:
    """It ends every output as soon as it may, and its pieces are whole words, so lengths stay fixed."""
    import jax
    from safetensors.numpy import save_file
    from sentencepiece import sentencepiece_model_pb2

    from paranet_jax.checkpoints.t5 import t5_config
    from paranet_jax.models.t5 import T5

    settings = {"model_type": "t5", "architectures": ["T5ForConditionalGeneration"], "decoder_start_token_id": 0}
    settings |= {"pad_token_id": 0, "eos_token_id": 1}
    tensors, random = {}, np.random.default_rng(0)

    def draw(name: str, *size: int) -> jax.Array:
        values = random.standard_normal(size, np.float32)
        if len(size) == 1:
            values[:] = 1
        elif name == "shared.weight":
            # One feature is large in every state, and the end token reads it.
            values[:, 0], values[1, 0] = 30, 70
        else:
            values *= 0.3 * size[-1] ** -0.5
            if name == "lm_head.weight":
                values[1, 0] = 0.6
        if name in ("shared.weight", "lm_head.weight"):
            values[[0, 2, *range(_PIECES, len(values))]] *= 0.2  # Ids with no text are never the best.
        tensors[name] = values
        return jax.numpy.asarray(values)

    T5(t5_config(shape, "tie_word_embeddings" not in shape, "float32"), draw)
    folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})

    vocabulary = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
    kinds = vocabulary.SentencePiece
    special = {"<pad>": kinds.CONTROL, "</s>": kinds.CONTROL, "<unk>": kinds.UNKNOWN}
    for piece in (*special, ":", *(f"▁{word}" for word in (*_PROMPT_WORDS, *WORDS))):
        vocabulary.pieces.add(piece=piece, score=-1, type=special.get(piece, kinds.NORMAL))
    (folder / "spiece.model").write_bytes(vocabulary.SerializeToString())
    (folder / "config.json").write_text(json.dumps({**settings, **shape}))
