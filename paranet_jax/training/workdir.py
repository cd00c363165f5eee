"""A run's folder, and the check that it is continued with the settings and data that it was begun with."""

import json
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from paranet_jax.checkpoints.files import read_json
from paranet_jax.errors import ParaNetError
from paranet_jax.training.corpora import file_digests
from paranet_jax.training.preparation import REPORT
from paranet_jax.training.settings import Settings

FORMAT_VERSION = 1
"""Of all that the folder holds: the record, the prepared data and the checkpoints."""

_FREE = ("layout", "accumulation", "log_every", "hosts.", "checkpoint.", "data.root")
"""These do not change what is learned."""
_SHAPING_DATA = ("data.", "vocabulary.", "model.init", "files.")


class Workdir:
    def __init__(self, name: str) -> None:
        if "://" in name:
            raise ParaNetError(f"{name} is not a path; mount the bucket, and give a folder in it")
        self.path = Path(name).expanduser()
        self.data, self.checkpoints, self.model = (self.path / own for own in ("prepared", "checkpoints", "model"))
        self._record = self.path / "run.json"

    def claim(self, settings: Settings) -> None:
        """Until something is learned, the settings may still change."""
        files = {
            f"data.{part}.{name}": file_digests(corpus, settings.data.root)
            for part in ("train", "validation")
            for name, corpus in settings.data.corpora(part).items()
        }
        record = json.loads(json.dumps({"config": settings.as_dict(), "files": files}))
        for taken in (self.data, self.checkpoints, self.model, self.path / "metrics.jsonl"):
            if taken.exists() and not (self._record.exists() and (taken != self.data or (taken / REPORT).exists())):
                raise ParaNetError(f"{taken} exists but is not from a training run; choose another --workdir")
        if self._record.exists() and (changes := _changes(self._recorded(), record)):
            if self.has_learned():
                shown = "; ".join(list(changes.values())[:3])
                raise ParaNetError(
                    f"{self.path} was begun with another config or other data ({shown}); "
                    "undo the change, or choose a new --workdir"
                )
            if any(key.startswith(_SHAPING_DATA) for key in changes) and self.data.exists():
                shutil.rmtree(self.data)
        draft = self._record.with_suffix(".partial")
        draft.write_text(json.dumps({"format_version": FORMAT_VERSION} | record, indent=2) + "\n")
        draft.replace(self._record)

    def has_learned(self) -> bool:
        return self.model.exists() or any(own.name.isdigit() for own in self.checkpoints.glob("*"))

    def _recorded(self) -> dict[str, Any]:
        record = read_json(self._record)
        if record.get("format_version") != FORMAT_VERSION:
            raise ParaNetError(
                f"{self._record} has format version {record.get('format_version')!r}, and this release reads "
                f"{FORMAT_VERSION}; upgrade paranet-jax, or choose another --workdir"
            )
        return record


def _changes(old: dict[str, Any], new: dict[str, Any]) -> dict[str, str]:
    """A description of each difference that matters, by its key."""
    before, after = dict(_flat(old["config"])), dict(_flat(new["config"]))
    changes = {
        key: f"{key} was {before.get(key)!r} and is now {after.get(key)!r}"
        for key in sorted(before | after)
        if before.get(key) != after.get(key) and not key.startswith(_FREE)
    }
    edited = (key for key, digests in new["files"].items() if old["files"].get(key, digests) != digests)
    return changes | {f"files.{key}": f"the text of {key} has changed" for key in edited}


def _flat(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        yield from _flat(value, f"{prefix}{key}.") if isinstance(value, Mapping) else [(prefix + key, value)]
