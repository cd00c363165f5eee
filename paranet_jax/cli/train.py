"""Train a translator on parallel text."""

import signal
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from paranet_jax.config import require_known, run_config_file, updated
from paranet_jax.errors import ParaNetError, first_line
from paranet_jax.training.allocator import keep_freed_memory
from paranet_jax.training.settings import Settings


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--config", required=True, metavar="FILE", help="an ml_collections config; FILE:TEXT calls get_config(TEXT)")
    add("--workdir", required=True, metavar="DIR", help="for the data, checkpoints, records and DIR/model")
    add("--prepare-only", action="store_true", help="clean and tokenise the data, then stop")
    parser.epilog = "--config.KEY=VALUE overrides a key; docs/training.md lists them. The same command resumes a run."
    parser.set_defaults(overrides=())


def run(options: Namespace) -> None:
    keep_freed_memory()
    settings = read_settings(options.config, options.overrides)
    from paranet_jax.training.run import train
    from paranet_jax.training.workdir import Workdir

    if not train(settings, Workdir(options.workdir), options.prepare_only):
        raise SystemExit(128 + signal.SIGTERM)


def read_settings(config: str, overrides: Sequence[str] = ()) -> Settings:
    from absl import flags
    from ml_collections import ConfigDict, config_flags

    name, _, argument = config.partition(".py:")
    found = run_config_file(Path(f"{name}.py" if argument else config).expanduser(), *filter(None, [argument]))
    # With every key filled in, one that the file leaves out can be overridden too.
    complete = ConfigDict(updated(Settings(), found).as_dict())
    for override in overrides:
        if override.startswith("--config."):
            _require_key(complete, override.removeprefix("--config.").partition("=")[0].partition("[")[0])
    values = flags.FlagValues()
    arguments = ["train", *overrides]
    flag = config_flags.DEFINE_config_dict("config", complete, flag_values=values, sys_argv=arguments)
    try:
        stray = values(arguments)[1:]
    except (flags.Error, TypeError, LookupError, ValueError) as error:
        raise ParaNetError(f"{first_line(error)}; write an override as --config.KEY=VALUE") from error
    if stray:
        raise ParaNetError(f"Unexpected argument {stray[0]!r}; write an override as --config.KEY=VALUE")
    return updated(Settings(), flag.value.to_dict())


def _require_key(config: Any, key: str) -> None:
    where = ""
    for part in key.split("."):
        known = list(config.keys()) if hasattr(config, "keys") else []
        require_known(part, known, where)
        config, where = config[part], f"{where}{part}."
