"""Train and compare the arms of Zhou et al. on a prepared corpus."""

import json
import re
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import paranet_jax
from paranet_jax.cli.commands.train import read_settings
from paranet_jax.errors import ParaNetError
from paranet_jax.remote import require_local
from paranet_jax.runtime.allocator import keep_freed_memory
from paranet_jax.storage import digest, read_json, write_json
from paranet_jax.training.corpora import paths_of, read_rows, version_names
from paranet_jax.training.settings import ARMS, Settings

FORMAT_VERSION = 1
"""Of a run's test.json and of report.json."""


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--config",
        required=True,
        metavar="FILE",
        help="a training config, or the name of one that ships, with arm.source and arm.target",
    )
    add("--workdir", required=True, metavar="DIR", help="for a folder for each run, and the report")
    add("--arms", nargs="+", type=str.lower, choices=ARMS, default=["single", "vsrc", "vtgt", "vmix"])
    add("--versions", nargs="+", type=int, default=[6, 11, 16, 22], metavar="N", help="(default: 6 11 16 22)")
    add("--repeats", type=int, default=0, metavar="N", help="train Single N more times, with the next seeds")
    parser.epilog = "--config.KEY=VALUE overrides a key for all runs. The same command resumes."
    parser.set_defaults(overrides=())


def run(options: Namespace) -> None:
    keep_freed_memory()
    base = read_settings(options.config, options.overrides)
    import jax

    from paranet_jax.training.run import train
    from paranet_jax.training.workdir import Workdir

    if base.hosts.enabled:
        raise ParaNetError("A sweep runs on one host; give each host other --arms, or use `paranet train`")
    require_local(options.workdir, "A sweep's folder")
    folder, root = Workdir(options.workdir).path, Path(base.data.root).expanduser()
    if min(options.versions) < 3:
        raise ParaNetError("--versions counts the source and the target too, so give 3 or more")
    runs = _plan(base, options.arms, options.versions, version_names(root / "train.tsv"))
    if options.repeats < 0 or (options.repeats and "single" not in runs):
        raise ParaNetError("--repeats is how many more times Single is trained; give 0 or more, with single in --arms")
    runs |= {f"single.{n}": replace(runs["single"], seed=base.seed + n) for n in range(1, options.repeats + 1)}
    source, target = base.arm.source, base.arm.target
    pairs = [pair for _, pair in read_rows(root / "test.tsv", [source, target]) if all(map(str.strip, pair))]
    if not pairs:
        raise ParaNetError(f"No row of {root / 'test.tsv'} has both {source} and {target}; choose others")
    stamp = {"format_version": FORMAT_VERSION, "test_set": digest(json.dumps(pairs).encode())}
    for name, settings in runs.items():
        print(f"== {name}", file=sys.stderr)
        if not train(settings, Workdir(str(folder / name))):
            raise SystemExit(128 + signal.SIGTERM)
        if not _stored_outcome(path := folder / name / "test.json", stamp):
            write_json(path, stamp | {"outcome": _test(settings, folder / name, [text for text, _ in pairs])})
        jax.clear_caches()
    training = (text for _, (text,) in read_rows(root / "train.tsv", [target]))
    _report(folder, stamp, [text for _, text in pairs], training, target)


def _plan(base: Settings, arms: Sequence[str], counts: Sequence[int], versions: list[str]) -> dict[str, Settings]:
    """By folder. A count that is more than an arm can reach becomes all that it has."""
    from paranet_jax.training.multiversion.arms import chosen_versions, with_corpora

    runs = {}
    for name, count in product(arms, counts):
        arm = replace(base.arm, name=name, versions=count)
        if name != "wmt":
            arm = replace(arm, versions=len(chosen_versions(arm, versions)))
        if arm.versions == 2 and name != "single":
            raise ParaNetError(f"The corpus has no version for the {name} arm to add; leave it out of --arms")
        runs[name if name == "single" else f"{name}-{arm.versions}"] = replace(base, arm=arm)
    for settings in runs.values():  # A fault in the last run is found before the first begins.
        for corpus in with_corpora(settings).data.corpora("train").values():
            paths_of(corpus, base.data.root)
    return runs


def _test(settings: Settings, folder: Path, sources: list[str]) -> dict[str, Any]:
    from paranet_jax.training.metrics import best_step

    arm = settings.arm
    results = paranet_jax.Translator.load(folder / "model", arm.source, arm.target).translate(sources)
    step, outputs = best_step(folder, settings.validation.metric), [found[0].text if found else "" for found in results]
    return {"arm": arm.name, "versions": arm.versions, "step": step, "outputs": outputs}


def _stored_outcome(path: Path, stamp: dict[str, Any]) -> dict[str, Any] | None:
    """None unless it is in this format and for this test set, as `stamp` names them."""
    content = read_json(path) if path.exists() else {}
    return content["outcome"] if stamp.items() <= content.items() else None


def _report(folder: Path, stamp: dict[str, Any], references: list[str], training: Iterable[str], target: str) -> None:
    """On every finished run in the folder, also those of other commands."""
    from paranet_jax.evaluation import arms
    from paranet_jax.training.metrics import validation_curve

    def outcomes() -> Iterator[arms.Outcome]:
        for run in sorted(path.parent for path in folder.glob("*/test.json")):
            if stored := _stored_outcome(run / "test.json", stamp):
                curves = {
                    metric: validation_curve(run, metric)
                    for metric in ("bleu", "loss")
                    if (run / "metrics.jsonl").exists()
                }
                repeat = re.fullmatch(r"single\.(\d+)", run.name)
                yield arms.Outcome(**stored, repeat=int(repeat[1]) if repeat else 0, curves=curves)

    report = arms.analyse(outcomes(), references, training, target)
    write_json(folder / "report.json", {"format_version": FORMAT_VERSION} | report)
    (folder / "report.md").write_text(text := arms.as_markdown(report), "utf-8")
    arms.plot(report, folder / "report.svg")
    arms.plot_curves(report, folder / "curves.svg")
    print(text, end="")
