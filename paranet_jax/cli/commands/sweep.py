"""Train and compare the arms of Zhou et al. on a prepared corpus."""

import dataclasses
import json
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from paranet_jax.cli.commands.train import read_settings
from paranet_jax.errors import ParaNetError
from paranet_jax.runtime.allocator import keep_freed_memory
from paranet_jax.storage import digest, read_json, write_json
from paranet_jax.training.settings import ARMS, Settings

FORMAT_VERSION = 1
"""Of a run's test.json and of report.json."""


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--config", required=True, metavar="FILE", help="a training config with arm.source and arm.target")
    add("--workdir", required=True, metavar="DIR", help="for a folder for each run, and the report")
    add("--arms", nargs="+", type=str.lower, choices=ARMS, default=["single", "vsrc", "vtgt", "vmix"])
    add("--versions", nargs="+", type=int, default=[6, 11, 16, 22], metavar="N", help="(default: 6 11 16 22)")
    parser.epilog = "--config.KEY=VALUE overrides a key for all runs. The same command resumes."
    parser.set_defaults(overrides=())


def run(options: Namespace) -> None:
    keep_freed_memory()
    base = read_settings(options.config, options.overrides)
    import jax

    from paranet_jax.training.multiversion.tables import read_rows
    from paranet_jax.training.run import train
    from paranet_jax.training.workdir import Workdir

    if base.hosts.enabled:
        raise ParaNetError("A sweep runs on one host; give each host other --arms, or use `paranet train`")
    folder, runs = Workdir(options.workdir).path, _plan(base, options.arms, options.versions)
    table = Path(base.data.root).expanduser() / "test.tsv"
    pairs = [own for _, own in read_rows(table, [base.arm.source, base.arm.target]) if all(map(str.strip, own))]
    if not pairs:
        raise ParaNetError(f"No row of {table} has both {base.arm.source} and {base.arm.target}; choose others")
    for name, settings in runs.items():
        print(f"== {name}", file=sys.stderr)
        if not train(settings, Workdir(str(folder / name))):
            raise SystemExit(128 + signal.SIGTERM)
        _test(settings, folder / name, pairs)
        jax.clear_caches()
    _report(base, folder, pairs)


def _plan(base: Settings, arms: Sequence[str], counts: Sequence[int]) -> dict[str, Settings]:
    """By folder. A count that is more than an arm can reach becomes all that it has."""
    from paranet_jax.training.corpora import paths_of
    from paranet_jax.training.multiversion.arms import chosen_versions, with_corpora
    from paranet_jax.training.multiversion.tables import version_names

    if min(counts) < 3:
        raise ParaNetError("--versions counts the source and the target too, so give 3 or more")
    names, runs = version_names(Path(base.data.root).expanduser() / "train.tsv"), {}
    for name in arms:
        for count in counts:
            arm = dataclasses.replace(base.arm, name=name, versions=count)
            if name != "wmt":
                arm = dataclasses.replace(arm, versions=len(chosen_versions(arm, names)))
            if arm.versions == 2 and name != "single":
                raise ParaNetError(f"The corpus has no version for the {name} arm to add; leave it out of --arms")
            runs[name if name == "single" else f"{name}-{arm.versions}"] = dataclasses.replace(base, arm=arm)
    for settings in runs.values():  # A fault in the last run is found before the first begins.
        for corpus in with_corpora(settings).data.corpora("train").values():
            paths_of(corpus, base.data.root)
    return runs


def _test(settings: Settings, folder: Path, pairs: list[list[str]]) -> None:
    from paranet_jax.training.metrics import best_step
    from paranet_jax.translation.translator import Translator

    if _outcome(folder / "test.json", pairs):
        return
    arm = settings.arm
    results = Translator.load(folder / "model", arm.source, arm.target).translate([source for source, _ in pairs])
    outcome = {
        "arm": arm.name,
        "versions": arm.versions,
        "step": best_step(folder, settings.validation.metric),
        "outputs": [found[0].text if found else "" for found in results],
    }
    write_json(folder / "test.json", {"format_version": FORMAT_VERSION, "test_set": _digest(pairs), "outcome": outcome})


def _digest(pairs: list[list[str]]) -> str:
    return digest(json.dumps(pairs).encode())


def _outcome(path: Path, pairs: list[list[str]]) -> dict | None:
    """If it is for this test set."""
    content = read_json(path) if path.exists() else {}
    current = (content.get("format_version"), content.get("test_set")) == (FORMAT_VERSION, _digest(pairs))
    return content["outcome"] if current else None


def _report(base: Settings, folder: Path, pairs: list[list[str]]) -> None:
    """On every finished run in the folder, also those of other commands."""
    from paranet_jax.evaluation import arms
    from paranet_jax.training.multiversion.tables import read_rows

    found = filter(None, (_outcome(path, pairs) for path in sorted(folder.glob("*/test.json"))))
    training = (own for _, (own,) in read_rows(Path(base.data.root).expanduser() / "train.tsv", [base.arm.target]))
    report = arms.analyse((arms.Outcome(**own) for own in found), [target for _, target in pairs], training)
    write_json(folder / "report.json", {"format_version": FORMAT_VERSION} | report)
    (folder / "report.md").write_text(text := arms.as_markdown(report), "utf-8")
    arms.plot(report, folder / "report.svg")
    print(text, end="")
