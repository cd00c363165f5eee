"""This project and its peers behind one interface. Each is imported only in its own process."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import platformdirs

from paranet_jax.checkpoints.files import ModelFiles
from paranet_jax.config import DEFAULT_PROMPT
from paranet_jax.text.prompts import fill_prompt
from paranet_jax.text.tokenizer import Tokenizer

BEAM = 4
MAX_LENGTH = 200
THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Task:
    model: str
    source: str
    target: str

    @property
    def prompt(self) -> str:
        return fill_prompt(DEFAULT_PROMPT, self.source, self.target)

    def tokenizer(self) -> Tokenizer:
        return Tokenizer(ModelFiles(self.model).find("spiece.model").read_bytes())


class System(Protocol):
    def translate(self, texts: Sequence[str]) -> list[str]: ...


class Ours:
    def __init__(self, task: Task, dtype: str) -> None:
        from paranet_jax import Translator

        self.translator = Translator.load(task.model, task.source, task.target, dtype=dtype)

    def translate(self, texts: Sequence[str]) -> list[str]:
        results = self.translator.translate(texts, beam=BEAM, max_length=MAX_LENGTH, progress=False)
        return [own[0].text for own in results]


class Transformers:
    """Batches of 16, sorted by length."""

    def __init__(self, task: Task, dtype: str) -> None:
        import torch
        import transformers

        torch.set_num_threads(THREADS)
        self.prompt = task.prompt
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(task.model)
        self.network = transformers.T5ForConditionalGeneration.from_pretrained(task.model, dtype=getattr(torch, dtype))

    def translate(self, texts: Sequence[str]) -> list[str]:
        ordered, outputs = sorted(texts, key=lambda text: len(self.tokenizer(text).input_ids)), []
        for first in range(0, len(texts), 16):
            prompts = [self.prompt + text for text in ordered[first : first + 16]]
            batch = self.tokenizer(prompts, return_tensors="pt", padding=True)
            tokens = self.network.generate(**batch, num_beams=BEAM, max_new_tokens=MAX_LENGTH)
            outputs += self.tokenizer.batch_decode(tokens, skip_special_tokens=True)
        by_text = dict(zip(ordered, outputs, strict=True))
        return [by_text[text].strip() for text in texts]


class CTranslate2:
    """Batches of 32 and one single-threaded worker on each core, the fastest arrangement that was tried."""

    def __init__(self, task: Task, dtype: str) -> None:
        import ctranslate2

        self.prompt, self.tokenizer = task.prompt, task.tokenizer()
        self.pieces = self.tokenizer.vocabulary()
        self.ids = {piece: number for number, piece in enumerate(self.pieces)}
        self.translator = ctranslate2.Translator(
            str(converted_folder(task)), compute_type=dtype, inter_threads=THREADS, intra_threads=1
        )

    def translate(self, texts: Sequence[str]) -> list[str]:
        sources = [[self.pieces[i] for i in self.tokenizer.encode(self.prompt + text)] for text in texts]
        results = self.translator.translate_batch(
            sources, beam_size=BEAM, max_batch_size=32, max_decoding_length=MAX_LENGTH
        )
        return [self.tokenizer.decode([self.ids[p] for p in own.hypotheses[0] if p in self.ids]) for own in results]


def converted_folder(task: Task) -> Path:
    return platformdirs.user_cache_path("paranet-jax-benchmarks") / task.model.replace("/", "--")


def convert(task: Task) -> None:
    if not (converted_folder(task) / "model.bin").exists():
        from ctranslate2.converters import TransformersConverter

        TransformersConverter(task.model).convert(str(converted_folder(task)), force=True)


def open_system(name: str, task: Task) -> System:
    """From a name such as `ctranslate2:int8`."""
    kind, dtype = name.split(":")
    return KINDS[kind](task, dtype)


KINDS: dict[str, Callable[[Task, str], System]] = {
    "paranet": Ours,
    "transformers": Transformers,
    "ctranslate2": CTranslate2,
}
