"""A checkpoint placed on devices, and its outputs. Translators that differ only in their prompt share one."""

import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from threading import RLock

import jax

from paranet_jax.checkpoints.adapters import Adapter, is_adapter, read_adapter
from paranet_jax.checkpoints.files import ModelFiles
from paranet_jax.checkpoints.hub import UnknownModel
from paranet_jax.checkpoints.loading import Checkpoint, describe
from paranet_jax.config import Sampling
from paranet_jax.errors import ParaNetError, require_count
from paranet_jax.models.adapters import adapted, adapter_shapes
from paranet_jax.runtime import devices
from paranet_jax.runtime.batching import Hypothesis
from paranet_jax.runtime.buckets import MAX_TOKENS
from paranet_jax.runtime.code_cache import keep_compiled_code
from paranet_jax.runtime.devices import Hardware, PlacedModel
from paranet_jax.runtime.scoring import States, TokenLogProbs, TokenPair, encoder_states, force
from paranet_jax.runtime.weights import Recipe, load_weights
from paranet_jax.runtime.windows import Item
from paranet_jax.search.beam import BeamSearch
from paranet_jax.search.loop import Rules
from paranet_jax.search.sampling import Sampler
from paranet_jax.tokenization.prompts import Prompts
from paranet_jax.tokenization.tokenizers import Tokenizer, Tokens


@dataclass(frozen=True)
class Translation:
    """One output of `Translator.translate`."""

    text: str
    log_prob: float
    """The sum over its tokens, the end token included, with no length penalty."""
    truncated: bool = False
    """It reached the max length before it ended."""


class Results(list[Item]):
    """The outputs for one input, best first. `warnings` says why there are few or none, or what to check."""

    def __init__(self, source: str, items: Iterable[Item] = (), warnings: Iterable[str] = ()) -> None:
        super().__init__(items)
        self.source = source
        self.warnings = list(warnings)


class Translations(Results[Translation]):
    """The translations of one input, best first, with its `source` and any `warnings`."""


@dataclass(frozen=True, eq=False)
class Engine:
    name: str
    dtype: str
    model: PlacedModel
    tokenizer: Tokenizer
    vocab: int
    fingerprints: Sequence[str]
    prompts: Prompts
    hardware: Hardware
    max_tokens: int
    """Of a source, and of an output."""
    has_adapter: bool = False

    @property
    def fingerprint(self) -> str:
        return self.fingerprints[0]

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str],
        dtype: str,
        batch_tokens: int | None,
        on: Sequence[jax.Device] | None,
        merged: Adapter | None = None,
    ) -> "Engine":
        """An adapter that is `merged` into the weights runs faster than one that shares them with its base."""
        mesh = devices.make_mesh(on)
        dtype, found = devices.choose_dtype(dtype, mesh), describe(files := ModelFiles(model))
        network = found.network
        recipe = Recipe(files, partial(network.build, dtype=dtype), network, found.spare_tensors, merged)
        placed, fingerprints, bytes_per_token = load_weights(recipe, dtype, mesh)
        hardware = Hardware.of(mesh, batch_tokens, bytes_per_token)
        vocab, limit = network.sizes["vocab"], min(MAX_TOKENS, network.sizes.get("positions") or MAX_TOKENS)
        engine = cls(files.name, dtype, placed, found.tokenizer, vocab, fingerprints, found.prompts, hardware, limit)
        return engine._named_for(merged) if merged else engine

    @classmethod
    def place(
        cls, checkpoint: Checkpoint, dtype: str, batch_tokens: int | None, on: Sequence[jax.Device] | None
    ) -> "Engine":
        mesh = devices.make_mesh(on)
        model = devices.place(checkpoint.model, mesh)
        hardware = Hardware.of(mesh, batch_tokens, devices.cache_bytes_per_token(model, mesh))
        return cls(
            checkpoint.name,
            dtype,
            model,
            checkpoint.tokenizer,
            checkpoint.vocab,
            checkpoint.fingerprints,
            checkpoint.prompts,
            hardware,
            min(MAX_TOKENS, checkpoint.positions or MAX_TOKENS),
        )

    @jax.enable_x64(False)
    def with_adapter(self, adapter: Adapter) -> "Engine":
        """It shares these weights."""
        if self.has_adapter:
            raise ParaNetError(f"{self.name} already has an adapter; add {adapter.name} to its base model instead")
        adapter.check_base(self.name, self.fingerprints, adapter_shapes(self.model(), adapter.rank))
        with devices.working_on(self.hardware.mesh):
            model = devices.place(adapted(self.model(), adapter.tensors, self.dtype), self.hardware.mesh)
        return replace(self._named_for(adapter), model=model)

    def _named_for(self, adapter: Adapter) -> "Engine":
        return replace(
            self,
            name=adapter.name,
            fingerprints=[f"{base}+{adapter.digest}" for base in self.fingerprints],
            prompts=replace(self.prompts, trained={**self.prompts.trained, **adapter.prompts}),
            has_adapter=True,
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
        banned = (tokenizer.pad, *tokenizer.tags, *(() if allow_unknown else (tokenizer.unknown,)))
        return Rules(strategy, tokenizer.start, tokenizer.end, tokenizer.size, banned, min_length)

    def force(self, pairs: Iterable[TokenPair], attend: bool = False) -> Iterator[tuple[TokenPair, TokenLogProbs]]:
        """Teacher-forced scoring of each distinct (source, target), in any order."""
        return force(self.model, self.hardware, self.tokenizer.start, pairs, attend)

    def encoder_states(self, sources: Iterable[Tokens]) -> Iterator[tuple[Tokens, States]]:
        return encoder_states(self.model, self.hardware, sources)

    def read(self, hypothesis: Hypothesis) -> Translation:
        tokens, log_prob = hypothesis
        return Translation(self.tokenizer.decode(tokens), log_prob, truncated=tokens[-1] != self.tokenizer.end)


class Engines:
    """Opens each model once. An adapter opens on the model that it names, so several share one copy of that."""

    def __init__(
        self, dtype: str, batch_tokens: int | None, on: Sequence[jax.Device] | None, kind: type[Engine] = Engine
    ) -> None:
        if batch_tokens not in (None, 0):
            require_count("batch_tokens", batch_tokens)
        devices.start_backend()
        keep_compiled_code()
        mesh = devices.make_mesh(on)
        self.dtype, self.hardware = devices.choose_dtype(dtype, mesh), Hardware.of(mesh, batch_tokens)
        """For work that keeps no cache of keys and values. Each engine has its own."""
        self.load = partial(kind.load, dtype=self.dtype, batch_tokens=batch_tokens, on=on)
        self._opened, self._opening = dict[tuple[str, str | None], Engine](), RLock()

    def open(self, model: str | os.PathLike[str]) -> Engine:
        with self._opening:
            if (files := ModelFiles(model)).identity not in self._opened:
                adapter = read_adapter(model) if is_adapter(files) else None
                self._opened[files.identity] = self._on_base(adapter) if adapter else self.load(model)
            return self._opened[files.identity]

    def _on_base(self, adapter: Adapter) -> Engine:
        try:
            if is_adapter(ModelFiles(adapter.base)):
                raise UnknownModel(f"{adapter.base} is itself an adapter")
            return self.open(adapter.base).with_adapter(adapter)
        except UnknownModel as error:
            raise ParaNetError(f"The base model of the adapter {adapter.name} cannot be opened. {error}") from error


def default_max_length(source: Tokens) -> int:
    """Generous, because T5's vocabulary can need twice as many tokens for a pivot language as for English."""
    return min(MAX_TOKENS, 3 * len(source) + 8)


def line_seed(text: str, sampling: Sampling | None) -> int:
    return 0 if sampling is None else zlib.crc32(f"{sampling.seed} {text}".encode())
