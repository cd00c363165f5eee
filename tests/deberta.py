"""The inputs of the DeBERTa tests, and what `transformers` made of them."""

import json
from pathlib import Path

import jax
import numpy as np

from paranet_jax.checkpoints.adapters import Adapter
from paranet_jax.checkpoints.critics import HEADS, CriticWeights, export_critic
from paranet_jax.checkpoints.deberta import load_cross_encoder
from paranet_jax.models.adapters import adapter_shapes
from paranet_jax.models.protocol import PADDING
from tests.reference import sentences

FOLDER = Path(__file__).parent / "data" / "deberta"
TINY, PUBLISHED = FOLDER / "tiny", "cross-encoder/nli-deberta-v3-base"
PAIRS = [
    ("The ferry left before the storm.", "The ferry had gone when the storm came."),
    ("The ferry left before the storm.", "The storm came before the ferry left."),
    ("  Zoë  paid £4.50\u00a0for\ta ﬁsh 🐟…", "zoe bought food"),
    ("Yes.", "No"),
    # Long enough for distant keys to share their positions' rows.
    (" ".join(sentences("en")[:5]), " ".join(sentences("en")[2:5])),
]


def recorded(name):
    return json.loads((FOLDER / "recorded.json").read_text(encoding="utf-8"))[name]


def logits(model, rows, spare=0):
    length = max(map(len, rows)) + spare
    padded = np.array([[*row, *[PADDING] * (length - len(row))] for row in rows])
    return np.asarray(jax.jit(lambda model, tokens: model(tokens))(model, padded))


def random_critic(place, seed=0):
    """On the tiny model. Its values are exact in float16."""
    base, random = load_cross_encoder(TINY, "float32"), np.random.default_rng(seed)
    shapes = adapter_shapes(base.model, 2) | {"weight": (len(HEADS), base.model.config.width), "bias": (len(HEADS),)}
    tensors = {name: np.float32(np.float16(random.normal(0, 0.3, shape))) for name, shape in shapes.items()}
    heads = tensors.pop("weight"), tensors.pop("bias")
    export_critic(place, CriticWeights(Adapter("", str(TINY), tensors, base_fingerprint=base.fingerprint), *heads))
    return str(place)
