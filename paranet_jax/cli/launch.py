"""The paraphrase job as an `ml_collections` launch: `--config FILE --config.KEY=VALUE`."""

import sys
from functools import partial

from absl import flags
from ml_collections import config_flags

from paranet_jax.cli.jobs import model_settings, run_job
from paranet_jax.cli.main import reporting_errors
from paranet_jax.cli.paraphrase import paraphraser
from paranet_jax.config import Config, resolve
from paranet_jax.errors import ParaNetError, first_line

_USAGE = "usage: python decode.py --config configs/default.py [--config.KEY=VALUE ...] [TEXT ...]"


def main() -> int:
    if {"-h", "--help"} & set(sys.argv):
        print(f"{_USAGE}\n\nThe keys are listed in docs/configuration.md.")
        return 0
    return reporting_errors(_launch)


def _launch() -> None:
    config, texts = _parse()
    load = partial(paraphraser, config.job, config, {})
    if texts and (config.job.input or config.hosts.enabled):
        raise ParaNetError("TEXT cannot be given with job.input or on several hosts; choose one")
    if config.hosts.enabled:
        from paranet_jax.cli.hosts import run_on_hosts

        run_on_hosts(config.job, config.hosts, load, model_settings(config, {}))
    else:
        run_job(config.job, texts, load, model_settings(config, {}))


def _parse() -> tuple[Config, list[str]]:
    values = flags.FlagValues()
    flag = config_flags.DEFINE_config_file("config", flag_values=values)
    try:
        texts = values(sys.argv)[1:]
        settings = None if flag.value is None else flag.value.to_dict()
    except OSError as error:
        raise ParaNetError("The --config file cannot be read; check the path") from error
    except Exception as error:  # The flags library runs the user's config file.
        raise ParaNetError(f"{first_line(error).strip(chr(34))}; see docs/configuration.md") from error
    if settings is None:
        raise ParaNetError(f"No config was given; {_USAGE}")
    return resolve(settings), texts
