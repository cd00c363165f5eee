"""Orbax checkpoints: weights, optimiser state and progress. They open on any number of devices."""

import dataclasses
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp

from paranet_jax.errors import ParaNetError, first_line
from paranet_jax.training.schedule import Progress
from paranet_jax.training.step import State


class Saver:
    """A checkpoint gets its name only when it is whole, and older ones are deleted after that."""

    def __init__(self, folder: Path, keep: int) -> None:
        self._folder = folder
        options = ocp.CheckpointManagerOptions(
            max_to_keep=keep, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        self._manager = ocp.CheckpointManager(folder.resolve(), options=options)
        self.last_step: int | None = self._manager.latest_step()

    def save(self, state: State, progress: Progress) -> None:
        items = ocp.args.Composite(
            state=ocp.args.StandardSave(_named(state)), progress=ocp.args.JsonSave(dataclasses.asdict(progress))
        )
        with _explained(f"Cannot write a checkpoint to {self._folder}", "free some disk space"):
            self._manager.save(progress.step, args=items, force=True)
        self.last_step = progress.step

    def restore(self, template: State) -> tuple[State, Progress]:
        wanted = _named(template)
        items = ocp.args.Composite(state=ocp.args.StandardRestore(wanted), progress=ocp.args.JsonRestore())
        with _explained(f"Cannot read {self._folder / str(self.last_step)}", "delete it to go on from the one before"):
            found = self._manager.restore(self.last_step, args=items)
        state = jax.tree.unflatten(jax.tree.structure(template), [found.state[name] for name in wanted])
        return state, Progress(**found.progress)


def _named(state: State) -> dict[str, Any]:
    """Flat, so that the format does not depend on Optax's classes."""
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): own for path, own in jax.tree.leaves_with_path(state)
    }


@contextmanager
def _explained(problem: str, remedy: str) -> Iterator[None]:
    # Orbax logs a traceback for each array that fails.
    logging.disable(logging.ERROR)
    try:
        yield
    except Exception as error:  # Orbax and TensorStore raise many kinds.
        sys.excepthook = partial(_unless_loop_is_closed, sys.excepthook)
        raise ParaNetError(f"{problem} ({_cause(error)}); {remedy}") from error
    finally:
        logging.disable(logging.NOTSET)


def _unless_loop_is_closed(hook: Callable[..., Any], kind: type, error: BaseException, traceback: Any) -> None:
    """TensorStore's other writes end after Orbax has given up, and each then reports that nobody waits for it."""
    if str(error) != "Event loop is closed":
        hook(kind, error, traceback)


def _cause(error: BaseException) -> str:
    text = first_line(error).partition(" [source locations")[0]
    return text if len(text) <= 200 else f"...{text[-200:]}"
