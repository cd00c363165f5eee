"""Options that several commands share, and the `--config` flags of `train.py` and `decode.py`."""

from argparse import Action, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from paranet_jax.config import DTYPES, Hosts, Job, Sampling, require_known, run_config_file, updated
from paranet_jax.errors import ParaNetError, first_line, require_count
from paranet_jax.files.formats import FORMATS
from paranet_jax.files.output import check_place, is_same_file
from paranet_jax.files.pairs import PAIR_FORMATS
from paranet_jax.presets import CRITICS, PRESETS
from paranet_jax.remote import address, local

CONFIG_HELP = "an ml_collections config, or the name of one that ships; FILE:TEXT calls get_config(TEXT)"
_MODEL_OVERRIDES = "method rewriter critic language languages pivots pivot_mass beam shortlist dtype batch_tokens cache"


class Once(Action):
    """For a file to read. By default, a second would silently take the place of the first."""

    def __call__(self, parser: ArgumentParser, options: Namespace, value: Any, flag: str | None = None) -> None:
        if getattr(options, self.dest) not in (None, value):
            parser.error(f"{flag} was given twice; join the files, or run once for each")
        setattr(options, self.dest, value)


def add_encoding_argument(add: Callable[..., object]) -> None:
    add("--encoding", default="", metavar="E", help="of the input, such as cp1252 or utf-16 (default: utf-8)")


def add_reading_arguments(add: Callable[..., object]) -> None:
    add_encoding_argument(add)
    add("--sheet", metavar="NAME", help="of an Excel workbook (default: the first that holds something)")


def add_shared_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("texts", nargs="*", metavar="TEXT", help="with no TEXT and no -i, standard input is read")
    add = parser.add_argument_group("files").add_argument
    add_input_arguments(add)
    add_output_arguments(add)
    parser.add_argument("--beam", type=int, metavar="W", help="beam width (default: 4)")
    parser.add_argument("--shortlist", metavar="DIR", help="search faster, among the pieces that these lexicons allow")
    _add_device_arguments(parser.add_argument)
    group = parser.add_argument_group("sampling")
    group.add_argument("--sample", action="store_true", default=None, help="draw samples instead of searching")
    group.add_argument("--temperature", type=float, metavar="T", help="default: 1")
    group.add_argument("--top-p", type=float, metavar="P", help="default: 1")
    group.add_argument("--seed", type=int, help="default: 0")


def add_pair_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("texts", nargs="*", metavar="TEXT", help="two texts; with none, and no file, standard input")
    add = parser.add_argument_group("files").add_argument
    add_table_arguments(add, "a pair in each row of a table; given twice, as -a and -b")
    add("-a", action=Once, metavar="FILE", help="the first texts, one on each line")
    add("-b", action="append", metavar="FILE", help="the second texts, in the same order; score takes several")
    add_output_arguments(add)


def add_table_arguments(add: Callable[..., object], about_input: str) -> None:
    add("-i", "--input", dest="inputs", action="append", default=[], metavar="FILE", help=about_input)
    add("--input-format", choices=PAIR_FORMATS, help="default: by the input's name, else tsv")
    add("--columns", metavar="A,B", help="the two columns with the texts: names, or numbers from 1")
    add("--header", action=BooleanOptionalAction, help="whether the first row is one (default: only if it shows)")
    add_reading_arguments(add)


def add_model_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("models").add_argument
    add_pivot_arguments(add)
    add_running_arguments(add)


def add_pivot_arguments(add: Callable[..., object]) -> None:
    """`--model` is None unless it is given."""
    add("--model", metavar="M", help=f"{', '.join(PRESETS)}, a config file, a model folder or hub name")
    add("--language", metavar="CODE", help="the texts' language (default: en); for others, the presets use OPUS-MT")
    add("--languages", metavar="fr,de", help="pivot languages (default: the model's, such as fr,de,ro)")
    add("--pivots", type=int, metavar="K", help="pivots in each language (default: 2)")
    add("--pivot-mass", type=float, metavar="P", help="keep only the likeliest pivots that hold this share")


def add_running_arguments(add: Callable[..., object]) -> None:
    _add_device_arguments(add)
    add_cache_argument(add)


def add_critic_argument(add: Callable[..., object]) -> None:
    add("--critic", metavar="C", help=f"{', '.join(CRITICS)} or a folder from `paranet critic` (default: the model's)")


def add_host_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "several hosts", "Run the same command on each. The first writes the output."
    ).add_argument
    add("--hosts", type=int, nargs="?", const=0, metavar="N", help="how many; with no N, JAX detects the cluster")
    add("--host", type=int, metavar="I", help="this one's number, from 0")
    add("--coordinator", metavar="HOST:PORT", help="where host 0 listens")


def hosts_from(options: Namespace) -> Hosts:
    given = [bool(options.hosts), options.host is not None, bool(options.coordinator)]
    if any(given) and not all(given):
        raise ParaNetError("--hosts N, --host and --coordinator go together; give all three, or only --hosts")
    if all(given):
        return Hosts(True, options.coordinator, options.hosts, options.host)
    return Hosts(enabled=options.hosts is not None)


def add_cache_argument(add: Callable[..., object]) -> None:
    add("--cache", metavar="FILE", help="an SQLite file that keeps pivots and features for later runs")


def model_overrides(options: Namespace) -> dict[str, Any]:
    """The keyword arguments of `ParaNet.load` that were given."""
    return {name: value for name in _MODEL_OVERRIDES.split() if (value := getattr(options, name, None)) is not None}


def refuse_options(options: Namespace, names: str, reason: str) -> None:
    """`names` are those of options that default to None, with spaces between."""
    for name in names.split():
        if getattr(options, name) is not None:
            raise ParaNetError(f"--{name.replace('_', '-')} {reason}; leave it out")


def check_picture(name: str, overwrite: bool) -> None:
    from paranet_jax.similarity.picture import picture_format

    picture_format(name)
    check_place(name)
    refuse_existing([name] if Path(name).expanduser().exists() else [], overwrite)


def refuse_existing(existing: Sequence[str | Path], overwrite: bool, in_folder: bool = False) -> None:
    """`existing` are the files that a command would replace."""
    if existing and not overwrite:
        remedy = "add --overwrite" if in_folder else "replace it with --overwrite"
        raise ParaNetError(f"{existing[0]} exists; {remedy}, or choose another {'folder' if in_folder else 'name'}")


def _add_device_arguments(add: Callable[..., object]) -> None:
    add("--dtype", choices=DTYPES, help="default: auto, the fastest that suits the device")
    add("--batch-tokens", type=int, metavar="N", help="tokens x pivots x beams a device holds")


def add_input_arguments(add: Callable[..., object]) -> None:
    add("-i", "--input", action=Once, metavar="FILE", help="text, CSV, TSV or JSON, gzipped or not; Parquet or Excel")
    add("--input-format", choices=FORMATS, help="default: by the input's name, else text")
    add("--column", metavar="C", help="the column with the text: its name, or its number from 1")
    add("--no-header", dest="header", action="store_false", default=None, help="the table's first row is data")
    add_reading_arguments(add)


def add_output_arguments(add: Callable[..., object]) -> None:
    add("-o", "--output", metavar="FILE", help="gzipped if it ends in .gz (default: standard output)")
    add("--format", choices=FORMATS, help="default: by the output's name, else the input's format")
    add("--verbatim", action="store_true", default=None, help="put no ' before cells that look like formulas")
    add("--resume", action="store_true", default=None, help="finish the output file of a run that was stopped")
    add("--overwrite", action="store_true", default=None, help="replace an existing output file")


def job_from(options: Namespace, defaults: Job) -> Job:
    given = {
        key: value for key, value in vars(options).items() if value is not None and (key, value) != ("encoding", "")
    }
    sampling = {key: given[key] for key in vars(Sampling()) if key in given}
    job = updated(defaults, {key: given[key] for key in vars(defaults) if key in given} | {"sampling": sampling})
    if sampling and not job.sample:
        raise ParaNetError("--temperature, --top-p and --seed apply only to sampling; add --sample")
    if options.texts and given.get("input"):
        raise ParaNetError("Both TEXT and -i were given; choose one")
    if job.output and given.get("cache") and is_same_file(job.output, given["cache"]):
        raise ParaNetError(f"{job.output} is also the cache; choose another output file")
    return job


def require_counts(options: Namespace, names: str) -> None:
    for name in names.split():
        if (count := getattr(options, name)) is not None:
            require_count(f"--{name.replace('_', '-')}", count)


def read_config(
    file: str, arguments: Sequence[str], completed: Callable[[Any], Any] = lambda config: config
) -> tuple[dict[str, Any], list[str]]:
    """The config of `FILE` or `FILE:TEXT`, with each `--config.KEY=VALUE` applied, and the other arguments."""
    from absl import flags
    from ml_collections import ConfigDict, config_flags

    path, text = _config_file(file)
    found = completed(run_config_file(path, *filter(None, [text])))
    if not hasattr(found, "items"):
        raise ParaNetError(f"get_config() of {file} must return a group of keys, not {found!r}")
    config = found if isinstance(found, ConfigDict) else ConfigDict(found)
    for argument in takewhile("--".__ne__, arguments):
        if argument.startswith("--config."):
            _require_key(config, argument.removeprefix("--config.").partition("=")[0].partition("[")[0])
    values, command = flags.FlagValues(), ["paranet", *arguments]
    flag = config_flags.DEFINE_config_dict("config", config, flag_values=values, sys_argv=command)
    try:
        others = values(command)[1:]
    except (flags.Error, TypeError, LookupError, ValueError) as error:
        raise ParaNetError(f"{first_line(error)}; write an override as --config.KEY=VALUE") from error
    return flag.value.to_dict(), others


def _config_file(given: str) -> tuple[Path, str]:
    """And the text for its `get_config`. A bare name is one of the configs that ship in the package."""
    name, _, text = given.partition(":")
    if (
        name.isidentifier()
        and not given.endswith(".py")
        and not Path(given).is_file()
        and len(name) > 1
        and not address(given)
    ):
        package = Path(__file__).parents[1]
        folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"  # In a clone.
        if name not in (shipped := sorted(path.stem for path in folder.glob("*.py"))):
            raise ParaNetError(f"No such config: {name}; give a file, or one of {', '.join(shipped)}")
        return folder / f"{name}.py", text
    name, _, text = given.partition(".py:")
    return local(f"{name}.py" if text else given), text


def _require_key(config: Any, key: str) -> None:
    where = ""
    for part in key.split("."):
        known = list(config.keys()) if hasattr(config, "keys") else []
        require_known(part, known, where)
        config, where = config[part], f"{where}{part}."
