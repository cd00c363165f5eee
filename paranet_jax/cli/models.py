"""Opening what `--model`, `--scorer` and `--reranker` name."""

from argparse import Namespace
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import paranet_jax
from paranet_jax.checkpoints.lexicons import lexicon_folders
from paranet_jax.cli.options import model_overrides, refuse_options
from paranet_jax.cli.outputs import tell
from paranet_jax.config import Config
from paranet_jax.errors import ParaNetError
from paranet_jax.presets import critic_folder, resolve
from paranet_jax.remote import local
from paranet_jax.storage import digest_of, file_digest

if TYPE_CHECKING:
    from paranet_jax.smt.parastat import System

_NOT_OF_MODELS = ("job", "hosts", "batch_tokens", "cache", "preset", "method", "rewriter", "critic")
"""The last four matter only to some jobs, which record what they come to."""


def is_parastat(config: Config) -> bool:
    folder = local(config.inbound.model)
    return folder.is_dir() and not (folder / "config.json").exists() and bool(lexicon_folders(folder))


def open_system(config: Config, overrides: Mapping[str, Any]) -> "System":
    """A ParaNet, or for a folder of lexicons, a ParaStat."""
    if not is_parastat(config):
        return paranet_jax.ParaNet.load(config, **overrides)
    plain = Config(outbound=config.inbound, inbound=config.inbound)
    if config.method == "rewrite" or overrides.get("method") == "rewrite":
        raise ParaNetError("ParaStat has no rewriter; leave out --method")
    if replace(config, method=plain.method, job=plain.job, hosts=plain.hosts, dtype=plain.dtype) != plain:
        raise ParaNetError("A config's model settings do not apply to ParaStat; give its folder as --model")
    if unfit := sorted(overrides.keys() - {"method", "language", "languages", "pivots", "beam"}):
        raise ParaNetError(f"--{unfit[0].replace('_', '-')} does not apply to ParaStat; leave it out")
    return paranet_jax.ParaStat.load(
        config.inbound.model, **{key: overrides[key] for key in overrides if key != "method"}
    )


class Saved:
    """What `paranet fit` saved. Its manifest is read at once, and its models by `load`, from any `--model`."""

    def __init__(self, options: Namespace, kind: str, settled: str) -> None:
        """`settled` names the command's own options that the fitting has decided."""
        from paranet_jax.learned.fitted import read_manifest

        settled += " language languages pivots pivot_mass"
        refuse_options(options, settled, f"does not apply with a fitted --{kind}")
        self._folder, self._kind, self._overrides = getattr(options, kind), kind, model_overrides(options)
        self._config = resolve(options.model) if options.model else None
        self.manifest = read_manifest(self._folder, kind)
        models = model_settings(self._config, self._overrides) if self._config else {"dtype": options.dtype}
        self.settings = {kind: digest_of(self.manifest).hex()} | models

    def load(self) -> Any:
        opener = getattr(paranet_jax, self._kind.title())
        if self._config:
            fitted = opener.load(self._folder, paranet_jax.ParaNet.load(self._config, **self._overrides))
        else:
            fitted = opener.load(self._folder, **self._overrides)
        tell(f"signature {fitted.signature}")
        return fitted


def model_settings(config: Config, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """For `run_job`. A run that ran out of memory can be resumed with fewer `batch_tokens`, or on other hosts."""
    settings = asdict(config) | {key: value for key, value in overrides.items() if value is not None}
    models = (way.model for route in config.routes().values() for way in (route.outbound, route.inbound))
    return {key: value for key, value in settings.items() if key not in _NOT_OF_MODELS} | adapter_digests(models)


def critic_digests(config: Config) -> list[str]:
    """Of its weights and its calibration, either of which may have been replaced since a run was stopped."""
    folder = local(critic_folder(config))
    paths = sorted([*folder.glob("*.safetensors"), *folder.glob("calibration.json")])
    return [file_digest(path)[:12] for path in paths] or [config.critic]


def adapter_digests(models: Iterable[str]) -> dict[str, list[str]]:
    """Of those that are adapters in folders, which training may have replaced since a run was stopped."""
    paths = [local(model) / "adapter_model.safetensors" for model in sorted(set(models))]
    digests = [file_digest(path)[:12] for path in paths if path.is_file()]
    return {"adapters": digests} if digests else {}
