"""A run's folder: the check that it goes on with the settings and data that it began with, and its checkpoints."""

import dataclasses
import logging
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp
from etils import epath

from paranet_jax import remote
from paranet_jax.config import updated
from paranet_jax.errors import ParaNetError, first_line, require_version
from paranet_jax.storage import changed_settings, file_digest, read_json, write_json
from paranet_jax.training.corpora import paths_of
from paranet_jax.training.preparation import REPORT
from paranet_jax.training.schedule import Progress
from paranet_jax.training.settings import PARTS, Settings
from paranet_jax.training.step import TrainState

FORMAT_VERSION = 1
"""Of all that the folder holds: the record, the prepared data and the checkpoints."""

_METRICS = "metrics.jsonl"
_FREE = ("recompute", "layout", "accumulation", "log_every", "hosts.", "checkpoint.", "data.root", "data.max_unknown")
"""Settings that may change on resuming, because they do not affect what is learned."""
_SHAPING_DATA = ("data.", "vocabulary.", "model.init", "adapter.rank", "files.")


class Workdir:
    """One in a bucket has a copy on each host, for all but the checkpoints."""

    def __init__(self, name: str) -> None:
        self.address = remote.address(name)
        if "://" in name and not self.address:
            raise ParaNetError(f"{name} is not a path or a gs:// address; mount it, and give a folder in it")
        self.path = remote.copy_of(name) if self.address else Path(name).expanduser()
        self.name = self.address or str(self.path)
        self.data, self.model, self._record = (self.path / part for part in ("prepared", "model", "run.json"))
        self.checkpoints = epath.Path(self.address or self.path.resolve()) / "checkpoints"

    def fetch(self, everything: bool) -> None:
        """From a bucket: the prepared data, and if asked, the records and the model."""
        if self.address:
            # The record goes up after the data, so without it the data may be a part.
            is_claimed = remote.local(f"{self.address}/{self._record.name}").exists()
            for name in [self.data.name] * is_claimed + [self.model.name, _METRICS] * everything:
                remote.local(f"{self.address}/{name}")

    def publish(self, *names: str) -> None:
        """To a bucket, in this order."""
        for name in names if self.address else ():
            remote.publish(f"{self.address}/{name}")

    def publish_start(self) -> None:
        self.publish(self.data.name, self._record.name)

    def publish_records(self) -> None:
        self.publish(_METRICS, "tensorboard")

    def claim(self, settings: Settings) -> None:
        """Until something is learned, the settings may still change."""
        files = {
            f"data.{part}.{name}": list(map(file_digest, paths_of(corpus, settings.data.root)))
            for part in PARTS
            for name, corpus in settings.data.corpora(part).items()
        }
        record = {"config": settings.as_dict(), "files": files}
        for taken in (self.data, self.checkpoints, self.model, self.path / _METRICS):
            if taken.exists() and not (self._record.exists() and (taken != self.data or (taken / REPORT).exists())):
                raise ParaNetError(f"{taken} exists but is not from a training run; choose another --workdir")
        if self._record.exists() and (changes := _changes(self._recorded(), record)):
            if self.has_learned():
                shown = "; ".join(list(changes.values())[:3])
                raise ParaNetError(
                    f"{self.name} was begun with another config or other data ({shown}); "
                    "undo the change, or choose a new --workdir"
                )
            if any(key.startswith(_SHAPING_DATA) for key in changes) and self.data.exists():
                shutil.rmtree(self.data)
                self._record.unlink()
                self.publish(self._record.name, self.data.name)
        write_json(self._record, {"format_version": FORMAT_VERSION} | record)

    def has_learned(self) -> bool:
        return self.model.exists() or (
            self.checkpoints.exists() and any(path.name.isdigit() for path in self.checkpoints.iterdir())
        )

    def _recorded(self) -> dict[str, Any]:
        record = read_json(self._record)
        require_version(self._record, record.get("format_version"), FORMAT_VERSION)
        return record


def _changes(old: dict[str, Any], new: dict[str, Any]) -> dict[str, str]:
    """A description of each difference that matters, by its key."""
    # Each setting's default behaves as the releases before that setting did.
    implied = updated(Settings(), old["config"]).as_dict()
    changes = {
        key: f"{key} was {before!r} and is now {after!r}"
        for key, (before, after) in sorted(changed_settings(old["config"], new["config"], implied).items())
        if not key.startswith(_FREE)
    }
    edited = (key for key, digests in new["files"].items() if old["files"].get(key, digests) != digests)
    return changes | {f"files.{key}": f"the text of {key} has changed" for key in edited}


class Saver:
    """Orbax checkpoints of the weights, optimiser state and progress. They open on any number of devices.

    One is written while training goes on. It counts only when it is whole, and older ones are deleted after that.
    """

    def __init__(self, folder: epath.Path, keep: int) -> None:
        self._folder = folder
        # Orbax's threads log a traceback for each array that fails. The error says it once.
        logging.getLogger("absl").addFilter(_is_not_from_orbax)
        with _explained(f"Cannot use {folder}", "check its name and your access to it"):
            options = ocp.CheckpointManagerOptions(max_to_keep=keep, cleanup_tmp_directories=True)
            self._manager = ocp.CheckpointManager(folder, options=options)
            self.last_step: int | None = self._manager.latest_step()
        self._writing: int | None = None

    def save(self, state: TrainState, progress: Progress) -> None:
        items = ocp.args.Composite(
            state=ocp.args.StandardSave(_named(state)), progress=ocp.args.JsonSave(dataclasses.asdict(progress))
        )
        self.wait()
        with self._explaining_writes():
            self._manager.save(progress.step, args=items, force=True)
        self._writing = progress.step

    def wait(self) -> None:
        """For the checkpoint that is being written. `last_step` is then its step."""
        step, self._writing = self._writing, None
        if step is not None:
            with self._explaining_writes():
                self._manager.wait_until_finished()
            self.last_step = step

    def _explaining_writes(self) -> AbstractContextManager[None]:
        return _explained(f"Cannot write a checkpoint to {self._folder}", "free some disk space")

    def restore(self, template: TrainState) -> tuple[TrainState, Progress]:
        wanted = _named(template)
        items = ocp.args.Composite(state=ocp.args.StandardRestore(wanted), progress=ocp.args.JsonRestore())
        with _explained(f"Cannot read {self._folder / str(self.last_step)}", "delete it to go on from the one before"):
            found = self._manager.restore(self.last_step, args=items)
        state = jax.tree.unflatten(jax.tree.structure(template), [found.state[name] for name in wanted])
        return state, Progress(**found.progress)


def _named(state: TrainState) -> dict[str, Any]:
    """Flat, so that the format does not depend on Optax's classes."""
    leaves = jax.tree.leaves_with_path(state)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}


@contextmanager
def _explained(problem: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Orbax and TensorStore raise many kinds.
        sys.excepthook = partial(_unless_loop_is_closed, sys.excepthook)
        raise ParaNetError(f"{problem} ({_cause(error)}); {remedy}") from error


def _is_not_from_orbax(record: logging.LogRecord) -> bool:
    return "orbax" not in Path(record.pathname).parts


def _unless_loop_is_closed(hook: Callable[..., Any], kind: type, error: BaseException, traceback: Any) -> None:
    """TensorStore's other writes end after Orbax has given up, and each then reports that nobody waits for it."""
    if str(error) != "Event loop is closed":
        hook(kind, error, traceback)


def _cause(error: BaseException) -> str:
    text = first_line(error).partition(" [source locations")[0]
    return text if len(text) <= 200 else f"...{text[-200:]}"
