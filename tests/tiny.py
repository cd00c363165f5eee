"""Tiny T5 checkpoints with random weights, and plain uncached computations to check the product against."""

import json

import jax
import numpy as np
import pytest
from safetensors.numpy import save_file
from sentencepiece import sentencepiece_model_pb2

from paranet_jax.checkpoints.t5 import t5_config
from paranet_jax.kernels.library import instruction_set
from paranet_jax.models.t5 import T5
from paranet_jax.runtime.batching import Request

needs_int8 = pytest.mark.skipif(
    jax.default_backend() != "cpu" or not instruction_set(), reason="the int8 kernels do not run on this machine"
)

START, END, UNKNOWN = 0, 1, 2
# Whole words only, so that any output is tokenised back to the same ids.
WORDS = "the a cat dog bird sees hears likes small big red old here now and not go back de fr".split()  # noqa: SIM905
SETTINGS = {
    "model_type": "t5",
    "vocab_size": 32,
    "d_model": 32,
    "d_kv": 8,
    "num_heads": 3,
    "d_ff": 48,
    "num_layers": 1,
    "num_decoder_layers": 2,
    "decoder_start_token_id": 0,
}
KINDS = {
    "relu": {},
    "gelu": {"feed_forward_proj": "gelu"},
    "gated-gelu": {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False},
}


def random_t5(seed, **changes):
    """The model, and its tensors by name."""
    settings, tensors, random = SETTINGS | changes, {}, np.random.default_rng(seed)

    def draw(name, *shape):
        spread = 1 if name == "shared.weight" or "bias" in name else shape[-1] ** -0.5
        tensors[name] = (random.normal(len(shape) == 1, spread, shape)).astype(np.float32)
        if name == "lm_head.weight":
            tensors[name][END] *= 2.5  # So that sentences end, at varied lengths.
        return jax.numpy.asarray(tensors[name])

    return T5(t5_config(settings, settings.get("tie_word_embeddings", True), "float32"), draw), tensors


def write_checkpoint(folder, seed, words=WORDS, **changes):
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(SETTINGS | changes))
    save_file(random_t5(seed, **changes)[1], folder / "model.safetensors", {"format": "pt"})
    tokenizer = sentencepiece_model_pb2.ModelProto()
    kind = tokenizer.SentencePiece
    for piece, piece_type in (("<pad>", kind.CONTROL), ("</s>", kind.CONTROL), ("<unk>", kind.UNKNOWN)):
        tokenizer.pieces.add(piece=piece, type=piece_type)
    for word in words:
        tokenizer.pieces.add(piece=f"▁{word}", score=-1)
    (folder / "spiece.model").write_bytes(tokenizer.SerializeToString())
    return folder


def ids(text):
    return (*(WORDS.index(word) + 3 for word in text.split()), END)


def texts(count, seed, longest=9):
    random = np.random.default_rng(seed)
    return [" ".join(random.choice(WORDS, random.integers(1, longest + 1))) for _ in range(count)]


def long_pair():
    return np.random.default_rng(0).integers(3, 23, (2, 150)).tolist()


@jax.jit
def _encoded(model, source, mask):
    return model.encode(source, mask)


@jax.jit
def _logits(model, source, mask, inputs):
    return model.logits(model.teacher_force(model.cross_cache(model.encode(source, mask), mask), inputs).states)


def encoded(model, source):
    """[token, width]"""
    return np.asarray(_encoded(model, np.resize(source, 64), np.arange(64) < len(source)))[: len(source)]


def logits(model, source, targets, start=START):
    """[target, token, vocabulary] for targets of one length."""
    inputs = np.roll(np.array(targets), 1, axis=1)
    inputs[:, 0] = start
    mask = np.arange(len(source) + -len(source) % 64) < len(source)
    padded = np.pad(inputs, ((0, 0), (0, -inputs.shape[1] % 32)))
    return np.asarray(_logits(model, np.resize(source, len(mask)), mask, padded))[:, : inputs.shape[1]]


def token_probs(model, source, targets, start=START):
    """[target, token], in float64."""
    odds = np.exp(logits(model, source, targets, start).astype(np.float64))
    return np.take_along_axis(odds / odds.sum(axis=-1, keepdims=True), np.array(targets)[..., None], -1)[..., 0]


def mixture_log_probs(pivots, targets):
    """Eq. 7, by a plain loop over (model, source, weight)."""
    return np.log(sum(weight * token_probs(model, source, targets) for model, source, weight in pivots)).sum(axis=1)


def plain_request(source, max_length, seed=0):
    return Request((((source, 1.0),),), max_length, seed)
