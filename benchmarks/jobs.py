"""What the speed benchmarks ask of every system."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

from paranet_jax.checkpoints.files import ModelFiles
from paranet_jax.config import DEFAULT_PROMPT
from paranet_jax.storage import read_json
from paranet_jax.tokenization.prompts import fill_prompt
from paranet_jax.tokenization.tokenizers import MarianTokenizer, Tokenizer

BEAM = 4
LANGUAGES = ("fr", "de", "ro")
THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

Kind = Literal["translate", "force", "paraphrase", "score"]
Pairs = Sequence[tuple[str, str]]
"""Sources, each with a target to score or a reference."""
Tokens = tuple[int, ...]


@dataclass(frozen=True)
class Job:
    """Each kind is a method of the systems, from `Pairs` to a text or a log-probability for each."""

    kind: Kind
    model: str
    source: str
    target: str
    outbound: str
    """With pivots, this model makes them and `model` reads them."""
    pivots: int
    """In each language."""
    length: int
    """If not 0, no output ends before this many tokens. Random weights end each one there."""
    prompt: str = DEFAULT_PROMPT

    @property
    def max_length(self) -> int:
        return self.length or 200


@cache
def tokenizer(model: str) -> Tokenizer:
    """All systems use this one, so that they read the same tokens."""
    files = ModelFiles(model)
    if (path := files.find("spiece.model", "target.spm")).name == "target.spm":
        # The random Marian model has one vocabulary for both sides.
        return MarianTokenizer(path.read_bytes(), read_json(files.find("vocab.json")))
    return Tokenizer(path.read_bytes())


def prompted(model: str, text: str, source: str, target: str, template: str = DEFAULT_PROMPT) -> Tokens:
    prompt = "" if isinstance(tokenizer(model), MarianTokenizer) else fill_prompt(template, source, target)
    return tokenizer(model).encode(prompt + text)


def token_pairs(job: Job, pairs: Pairs) -> list[tuple[Tokens, Tokens]]:
    return [
        (prompted(job.model, a, job.source, job.target, job.prompt), tokenizer(job.model).encode(b)) for a, b in pairs
    ]
