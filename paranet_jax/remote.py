"""`gs://` paths. What is read or written there has a copy on this machine for as long as the process runs."""

import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import RLock
from typing import Any

from paranet_jax.errors import ParaNetError, first_line, needed

Name = str | os.PathLike[str]

_ADDRESS = re.compile(r"gs://?([^/].*?)/*")  # `Path` makes one slash of the two.
_COPYING = RLock()
_copied: dict[Path, tuple[Any, Any]] = {}
"""For each copy, the stamps that it and its original had when they were last the same."""


def address(name: Name) -> str:
    """Empty for a path on this machine."""
    return f"gs://{match[1]}" if (match := _ADDRESS.fullmatch(os.fspath(name))) else ""


def under(root: str, name: str) -> Path:
    return Path(name) if address(name) else Path(root).expanduser() / Path(name).expanduser()


def require_local(name: Name, what: str) -> None:
    if address(name):
        raise ParaNetError(f"{what} cannot be in a bucket, as {address(name)} is; give a path on this machine")


@contextmanager
def reaching(name: Name) -> Iterator[Any]:
    """Its `epath.Path`."""
    needed("gcsfs", "gcs")
    import fsspec
    from etils import epath

    fsspec.config.conf.setdefault("gcs", {}).setdefault("use_listings_cache", False)  # Other hosts write there too.
    logging.getLogger("gcsfs").addFilter(_has_no_traceback)
    try:
        yield epath.Path(address(name))
    except ParaNetError:
        raise
    except Exception as error:  # Each of the clients has its own kinds.
        raise ParaNetError(
            f"Cannot use {address(name)} ({first_line(error)}); check its name, your credentials and the local disk"
        ) from error


def _has_no_traceback(record: logging.LogRecord) -> bool:
    """The client logs one when it gives up, and the error then says the same in a line."""
    return not record.exc_info


def local(name: Name) -> Path:
    """A file or a folder to read. One in a bucket is downloaded, as far as it has changed."""
    if not address(name):
        return Path(name).expanduser()
    with _COPYING, reaching(name) as top:
        listed = {copy_of(path): path for path in files_in(top)}
        for copy, original in listed.items():
            current = _remote_stamp(original)
            if _copied.get(copy) != (_local_stamp(copy), current):
                download(original, copy)
                _copied[copy] = _local_stamp(copy), current
        for gone in _copies_in(copy_of(name)) - listed.keys():
            gone.unlink(missing_ok=True)
            del _copied[gone]
    return copy_of(name)


def publish(name: Name) -> None:
    """Make the file or folder in the bucket what its copy has become."""
    top = copy_of(name)
    with _COPYING, reaching(name) as destination:
        present = {path for path in (top, *top.rglob("*")) if path.is_file()}
        changed = [copy for copy in present if _copied.get(copy, (None,))[0] != _local_stamp(copy)]
        # All are sent before any gets its name, and a folder's description is the last.
        changed.sort(key=lambda copy: (copy.suffix == ".json", copy))
        drafts = {copy: _drafted(copy, destination / copy.relative_to(top)) for copy in changed}
        for copy, draft in drafts.items():
            draft.replace(original := destination / copy.relative_to(top))
            _copied[copy] = _local_stamp(copy), _remote_stamp(original)
        for gone in _copies_in(top) - present:
            (destination / gone.relative_to(top)).unlink(missing_ok=True)
            del _copied[gone]


@contextmanager
def published(name: Name) -> Iterator[Path]:
    """A folder to write. One in a bucket gets the changes at the end."""
    yield local(name)
    if address(name):
        publish(name)


def copy_of(name: Name) -> Path:
    parts = address(name).removeprefix("gs://").split("/")
    if ".." in parts:
        raise ParaNetError(f"{address(name)} has .. in it; give an object's own name")
    return Path(_scratch().name, "gs:", *parts)


def stamp(path: Path) -> tuple[Any, ...]:
    """It changes when the file does. A copy has that of its original, and so the same in every process."""
    if path in _copied:
        return address(path.relative_to(_scratch().name)), *_copied[path][1]
    return str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns


def files_in(top: Any) -> list[Any]:
    if not top.is_dir():
        return [top] if top.exists() else []
    # An object whose name ends in a slash only marks a folder.
    return [file for child in top.iterdir() if child != top for file in files_in(child)]


def download(original: Any, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    with original.open("rb") as source, copy.open("wb") as target:
        shutil.copyfileobj(source, target, 2**24)


def upload(copy: Path, original: Any) -> None:
    _drafted(copy, original).replace(original)


def _drafted(copy: Path, original: Any) -> Any:
    """Sent under another name, because a client keeps what it has sent when it is interrupted."""
    draft = original.with_name(f".{original.name}.partial")
    with copy.open("rb") as source, draft.open("wb") as target:
        shutil.copyfileobj(source, target, 2**24)
    return draft


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="paranet-")


def _copies_in(top: Path) -> set[Path]:
    return {copy for copy in _copied if copy.is_relative_to(top)}


def _local_stamp(copy: Path) -> tuple[int, int] | None:
    return (copy.stat().st_size, copy.stat().st_mtime_ns) if copy.is_file() else None


def _remote_stamp(original: Any) -> tuple[int, Any]:
    status = original.stat()
    return status.length, status.mtime
