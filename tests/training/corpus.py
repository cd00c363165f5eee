"""The smoke config, and its corpus in other forms."""

from pathlib import Path

from paranet_jax.cli.commands.train import read_settings

CONFIGS = Path(__file__).parents[2] / "configs"
ROWS = [line.split("\t") for line in (CONFIGS / "smoke" / "train.tsv").read_text("utf-8").splitlines()[1:]]
ENGLISH, GERMAN, FRENCH = map(list, zip(*ROWS, strict=True))


def flags(changes):
    return [f"--config.{key}={value}" for key, value in changes.items()]


def smoke(changes=None):
    return read_settings(str(CONFIGS / "smoke.py"), flags(changes or {}))


def write(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return str(path)
