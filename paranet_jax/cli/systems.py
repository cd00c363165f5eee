"""Opening what `--model` names: a ParaNet, or for a folder of lexicons, a ParaStat."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import paranet_jax
from paranet_jax.config import Config
from paranet_jax.errors import ParaNetError

if TYPE_CHECKING:
    from paranet_jax.evaluation.systems import System


def is_parastat(config: Config) -> bool:
    folder = Path(config.inbound.model).expanduser()
    if not folder.is_dir() or (folder / "config.json").exists():
        return False
    from paranet_jax.lexicon.folders import lexicon_folders

    return bool(lexicon_folders(folder))


def open_system(config: Config, overrides: Mapping[str, Any]) -> "System":
    if not is_parastat(config):
        return paranet_jax.ParaNet.load(config, **overrides)
    plain = Config(outbound=config.inbound, inbound=config.inbound)
    if replace(config, job=plain.job, hosts=plain.hosts, dtype=plain.dtype) != plain:
        raise ParaNetError("A config's model settings do not apply to ParaStat; give its folder as --model")
    if unfit := sorted(overrides.keys() - {"language", "languages", "pivots", "beam"}):
        raise ParaNetError(f"--{unfit[0].replace('_', '-')} does not apply to ParaStat; leave it out")
    return paranet_jax.ParaStat.load(config.inbound.model, **overrides)
