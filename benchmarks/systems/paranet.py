"""This project, with its default batch sizes."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax

from benchmarks.jobs import BEAM, Job, Pairs
from paranet_jax import ParaNet, Translator
from paranet_jax.config import Config, TranslatorConfig
from paranet_jax.pivoting.pivots import Pivot
from paranet_jax.pivoting.routes import Routes
from paranet_jax.search.loop import Rules
from paranet_jax.translation.engine import Engine, Engines


class System:
    def __init__(self, job: Job, dtype: str) -> None:
        self.job = job
        self.pivots: dict[str, list[Pivot]] = {}
        """Kept to count the useful operations."""
        found = self.pivots

        class WithMinimumLength(Engine):
            def rules(self, *arguments: Any, **options: Any) -> Rules:
                return dataclasses.replace(super().rules(*arguments, **options), min_length=job.length)

        class KeepingPivots(Routes):
            def find_pivots(self, texts: Sequence[str], keep_cut: bool = False) -> dict[str, list[Pivot]]:
                pivots = super().find_pivots(texts, keep_cut)
                found.update(pivots)
                return pivots

        models = Engines(dtype, None, None, WithMinimumLength)
        if job.pivots:
            config = Config(
                outbound=TranslatorConfig(job.outbound), inbound=TranslatorConfig(job.model), pivots=job.pivots
            )
            self.net = ParaNet(KeepingPivots(config, models))
        else:
            self.translator = Translator(models.open(job.model), job.source, job.target, job.prompt)

    def translate(self, pairs: Pairs) -> list[str]:
        texts = [source for source, _ in pairs]
        results = self.translator.translate(texts, beam=BEAM, max_length=self.job.max_length, progress=False)
        return [result[0].text for result in results]

    def force(self, pairs: Pairs) -> list[float]:
        return self.translator.log_prob(*zip(*pairs, strict=True), progress=False).tolist()

    def paraphrase(self, pairs: Pairs) -> list[str]:
        results = self.net.iter_paraphrase((source for source, _ in pairs), n=1, raw=True, progress=False)
        return [result[0].text if result else "" for result in results]

    def score(self, pairs: Pairs) -> list[float]:
        return self.net.log_prob(*zip(*pairs, strict=True), progress=False).tolist()


def device_peak_bytes() -> int:
    return (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use", 0)
