"""Opening what `paranet fit` saved, for `--scorer` and `--reranker`."""

from argparse import Namespace
from typing import Any

import paranet_jax
from paranet_jax.cli.jobs import model_settings
from paranet_jax.cli.options import model_overrides, refuse_options
from paranet_jax.cli.sink import tell
from paranet_jax.config import resolve
from paranet_jax.store import digest_of


class Saved:
    """Its description is read at once, and its models only by `load`. `--model` says where they are now."""

    def __init__(self, options: Namespace, kind: str, settled: str) -> None:
        """`settled` names the command's own options that the fitting has decided."""
        from paranet_jax.learned.saving import read_description

        refuse_options(
            options, f"{settled} language languages pivots pivot_mass", f"does not apply with a fitted --{kind}"
        )
        self._folder, self._kind, self._overrides = getattr(options, kind), kind, model_overrides(options)
        self._config = resolve(options.model) if options.model else None
        self.description = read_description(self._folder, kind)
        models = model_settings(self._config, self._overrides) if self._config else {"dtype": options.dtype}
        self.settings = {kind: digest_of(self.description).hex()} | models

    def load(self) -> Any:
        opener = getattr(paranet_jax, self._kind.title())
        if self._config:
            fitted = opener.load(self._folder, paranet_jax.ParaNet.load(self._config, **self._overrides))
        else:
            fitted = opener.load(self._folder, **self._overrides)
        tell(f"signature {fitted.signature}")
        return fitted
