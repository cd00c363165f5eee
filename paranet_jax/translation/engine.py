"""A checkpoint placed on devices. Translators that differ only in their prompt share one."""

import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import jax

from paranet_jax.checkpoints.loading import Checkpoint, load_checkpoint
from paranet_jax.errors import require_count
from paranet_jax.job import Sampling
from paranet_jax.search.beam import BeamSearch
from paranet_jax.search.loop import Rules
from paranet_jax.search.sampling import Sampler
from paranet_jax.text.prompts import Prompts
from paranet_jax.text.tokenizer import Tokenizer
from paranet_jax.translation import devices
from paranet_jax.translation.buckets import MAX_TOKENS, Tokens
from paranet_jax.translation.compiling import keep_compiled_code
from paranet_jax.translation.devices import Hardware, PlacedModel
from paranet_jax.translation.pool import Hypothesis
from paranet_jax.translation.results import Translation


@dataclass(frozen=True, eq=False)
class Engine:
    name: str
    dtype: str
    model: PlacedModel
    tokenizer: Tokenizer
    vocab: int
    fingerprint: str
    prompts: Prompts
    hardware: Hardware
    max_tokens: int
    """Of a source, and of an output."""

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str],
        dtype: str,
        batch_tokens: int | None,
        on: Sequence[jax.Device] | None,
    ) -> "Engine":
        if batch_tokens:
            require_count("batch_tokens", batch_tokens)
        keep_compiled_code()
        dtype = devices.choose_dtype(dtype)
        engine = cls.place(load_checkpoint(model, dtype), dtype, batch_tokens, on)
        devices.release_free_memory()
        return engine

    @classmethod
    def place(
        cls, checkpoint: Checkpoint, dtype: str, batch_tokens: int | None, on: Sequence[jax.Device] | None
    ) -> "Engine":
        mesh = devices.make_mesh(on)
        model = devices.place(checkpoint.model, mesh)
        hardware = Hardware(mesh, batch_tokens or devices.default_batch_tokens(model, mesh))
        return cls(
            checkpoint.name,
            dtype,
            model,
            checkpoint.tokenizer,
            checkpoint.vocab,
            checkpoint.fingerprint,
            checkpoint.prompts,
            hardware,
            min(MAX_TOKENS, checkpoint.positions or MAX_TOKENS),
        )

    def prompt(self, template: str, source: str, target: str) -> str:
        return self.prompts.fill(self.name, template, source, target)

    def rules(
        self,
        width: int,
        length_penalty: float = 1.0,
        sampling: Sampling | None = None,
        min_length: int = 0,
        allow_unknown: bool = True,
        whole_first: bool = True,
    ) -> Rules:
        search = BeamSearch(width, length_penalty, whole_first)
        strategy = Sampler(width, sampling.temperature, sampling.top_p) if sampling else search
        tokenizer = self.tokenizer
        banned = (tokenizer.start, *tokenizer.tags, *(() if allow_unknown else (tokenizer.unknown,)))
        return Rules(strategy, tokenizer.start, tokenizer.end, tokenizer.size, banned, min_length)

    def read(self, hypothesis: Hypothesis) -> Translation:
        tokens, log_prob = hypothesis
        return Translation(self.tokenizer.decode(tokens), log_prob, truncated=tokens[-1] != self.tokenizer.end)


def length_cap(source: Tokens) -> int:
    """Generous, because T5's vocabulary can need twice as many tokens for a pivot language as for English."""
    return min(MAX_TOKENS, 3 * len(source) + 8)


def line_seed(text: str, sampling: Sampling | None) -> int:
    return 0 if sampling is None else zlib.crc32(f"{sampling.seed} {text}".encode())
