"""Tiny Marian models that `transformers` saved, one in each file layout. `record_marian.py` makes them."""

import json
from pathlib import Path

from tests.reference import sentences

FOLDER = Path(__file__).parent / "data" / "marian"
MODELS = {"classic": ("en", "fr", ">>fra<< "), "big": ("fr", "en", ""), "separate": ("fr", "en", "")}
"""The source, the target, and what `transformers` needs before a source."""
PROBED = [0, 7, 50, 99]
BEAM, MAX_LENGTH = 4, 16


def pairs(name):
    source, target, _ = MODELS[name]
    return list(zip(sentences(source), sentences(target), strict=True))[::12]


def recorded(name):
    return json.loads((FOLDER / f"{name}.json").read_text())
