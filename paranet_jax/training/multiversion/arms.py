"""The arms of Zhou et al. 2019, as choices of versions from a prepared corpus."""

import dataclasses
from collections.abc import Iterable, Sequence
from itertools import chain, islice, pairwise, zip_longest
from pathlib import Path
from typing import Any

from paranet_jax.errors import ParaNetError
from paranet_jax.remote import under
from paranet_jax.text.languages import Direction, language_of
from paranet_jax.text.words import plain_words
from paranet_jax.training.corpora import read_rows, version_names
from paranet_jax.training.settings import Arm, Settings, weighted_paths

_COMPARED_ROWS = 2000


def with_corpora(settings: Settings) -> Settings:
    """With the arm's corpora added, and each table's versions named."""
    data = settings.data
    train, validation = dict(data.train), dict(data.validation)
    for name, corpus in data.entries("train").items():
        if corpus.table and not corpus.versions:
            train[name] = {**train[name], "versions": ",".join(version_names(under(data.root, corpus.table)))}
    if (arm := settings.arm).name:
        train |= _corpora(arm, under(data.root, "train.tsv"))
        validation["arm"] = {"direction": f"{arm.source}:{arm.target}", "tsv": "dev.tsv", "one_way": True}
    return dataclasses.replace(settings, data=dataclasses.replace(data, train=train, validation=validation))


def chosen_versions(arm: Arm, names: Sequence[str]) -> list[str]:
    """The source and the target, then those that the arm adds, in the table's order. There may be too few."""
    pair = [arm.source, arm.target]
    if not set(pair) <= set(names) or arm.source == arm.target:
        raise ParaNetError(f"arm.source and arm.target must be two of {', '.join(names)}; they are {pair}")
    others = [name for name in names if name not in pair]
    sources, targets = ([name for name in others if language_of(name) == language_of(side)] for side in pair)
    families = _families([name for name in others if name not in sources + targets], arm.families)
    added = {
        "vsrc": sources,
        "vtgt": targets,
        "vmix": _in_turn(sources, targets),
        "vmf": _in_turn(_in_turn(sources, targets), _in_turn(*families)),
        "family": list(chain(*families)),
        "span": _in_turn(*families),
    }
    return [*pair, *added.get(arm.name, [])][: arm.versions or None]


def _families(names: Sequence[str], families: str) -> list[list[str]]:
    """The first version of each language, by family. A language that is in none is a family of its own."""
    by_language: dict[str, str] = {}
    for name in names:
        by_language.setdefault(language_of(name), name)
    groups = map(str.split, families.split(","))
    known = [[by_language.pop(code) for code in codes if code in by_language] for codes in groups]
    return [*filter(None, known), *([name] for name in by_language.values())]


def _in_turn(*lists: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, chain(*zip_longest(*lists)))))


def _corpora(arm: Arm, table: Path) -> dict[str, dict[str, Any]]:
    versions, path = chosen_versions(arm, version_names(table)), f"{arm.source}:{arm.target}"
    corpus: dict[str, Any] = {"table": table.name, "versions": ",".join(versions), "paths": path}
    if arm.name == "single":
        return {"arm": corpus}
    if arm.name == "wmt":
        if not (arm.other_source and arm.other_target):
            raise ParaNetError("The wmt arm needs text from another domain; set arm.other_source and arm.other_target")
        # As many sentences as the other arms add, and a pair is two.
        pairs = sum(all(map(str.strip, cells)) for _, cells in read_rows(table, versions))
        limit = arm.versions and -(-(arm.versions - 2) * pairs // 2)
        other = {"direction": path, "source": arm.other_source, "target": arm.other_target, "limit": limit}
        if arm.closeness and arm.focus and limit:
            corpus |= {"weight": round(_focused(arm, limit / pairs), 3)}
        return {"arm": corpus, "arm_other": other}
    if len(versions) < max(arm.versions, 3):
        raise ParaNetError(
            f"{table} has only {len(versions)} versions for the {arm.name} arm; lower arm.versions, or prepare more"
        )
    rules = _close_paths(arm, table, versions) if arm.closeness else arm.paths
    rest = sum(weighted_paths(tuple(versions), f"{rules},{path}=0").values())
    return {"arm": corpus | {"paths": rules + (f",{path}={_focused(arm, rest):.3f}" if arm.focus else "")}}


def _focused(arm: Arm, rest: float) -> float:
    """The weight of the tested path, beside others that weigh `rest` together."""
    return max(1.0, rest * arm.focus / (1 - arm.focus))


def _close_paths(arm: Arm, table: Path, versions: list[str]) -> str:
    """A path counts by how much what it writes resembles the target. Reading the target's language teaches little."""
    overlap = overlaps(table, versions, arm.target)
    unread = {language_of(arm.target)} - {language_of(arm.source)}
    weights: dict[Direction, float] = {
        (a, b): round(weight * overlap[b] ** arm.closeness, 3)
        for (a, b), weight in weighted_paths(tuple(versions), arm.paths).items()
        if language_of(a) not in unread
    }
    return ",".join(f"{a}:{b}={weight:.3f}" for (a, b), weight in weights.items() if weight)


def overlaps(table: Path, versions: Sequence[str], target: str) -> dict[str, float]:
    """The share of its pairs of adjacent words that each version has in common with `target`, row by row."""
    shared, total = dict.fromkeys(versions, 0), dict.fromkeys(versions, 0)
    for _, cells in islice(read_rows(table, versions), _COMPARED_ROWS):
        bigrams = {name: set(pairwise(plain_words(text))) for name, text in zip(versions, cells, strict=True)}
        for name, own in bigrams.items():
            if own and bigrams[target]:
                shared[name] += 2 * len(own & bigrams[target])
                total[name] += len(own) + len(bigrams[target])
    return {name: 1.0 if name == target else shared[name] / max(1, total[name]) for name in versions}
