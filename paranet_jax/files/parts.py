"""An output in a bucket, which cannot be appended to. It grows on this machine, and what is new goes up in parts.

A part is a ZIP of the bytes that the output and its journal gained. It is named RUN-NUMBER.zip, and each run's first
has all there is so far. At the end, the whole output takes the parts' place.
"""

import json
import logging
import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer
from typing import Any

from paranet_jax import remote
from paranet_jax.errors import ParaNetError, require_version
from paranet_jax.files.journal import Journal

VERSION = 1
_SECONDS_BETWEEN_PARTS = 60.0
_PIECE = 2**24
_PART = re.compile(r"(\d+)-(\d+)\.zip")


class Staged:
    """Where an output is written. This one stays there."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def row_written(self) -> None:
        """Called when the output and its journal agree."""


class _InBucket(Staged):
    def __init__(self, name: str, folder: Path) -> None:
        super().__init__(folder / Path(name).name)
        self._name, self._journal = name, Journal(self.path)
        self._files = {"output": self.path, "journal": self._journal.path, "rows": self._journal.rows_path}
        self._sent, self._number = dict.fromkeys(self._files, 0), 0
        self._sizes: dict[str, int] = {}
        """At the end of the last row."""
        self._timer: Timer | None = None
        with remote.reaching(name) as output:
            if "/" not in remote.address(name).removeprefix("gs://") or name.endswith("/") or output.is_dir():
                raise ParaNetError(f"Cannot write {name}; name a file in the bucket")
            self._earlier = _parts(output)
            self.exists = bool(self._earlier) or output.exists()
        self._run = 1 + max((run for run, _ in self._earlier), default=0)

    def restore(self) -> None:
        with remote.reaching(self._name) as output:
            for part in _last_run(self._earlier):
                with _opened(part) as archive:
                    for member in self._files.keys() & archive.namelist():
                        with archive.open(member) as source, self._files[member].open("ab") as target:
                            shutil.copyfileobj(source, target)
            for path in () if self._earlier else (self.path, self._journal.path):
                if (original := output.with_name(path.name)).exists():
                    remote.download(original, path)

    def row_written(self) -> None:
        self._sizes = {member: path.stat().st_size for member, path in self._files.items() if path.exists()}
        if not (self._timer and self._timer.is_alive()):
            # Rows come in bursts, and the last of one must not wait for the next.
            self._timer = Timer(_SECONDS_BETWEEN_PARTS, self._send_or_warn)
            self._timer.start()

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()
        if (self._sizes or self._earlier) and self._journal.has_ended():
            with remote.reaching(self._name) as output:
                for path in (self.path, self._journal.path):
                    remote.upload(path, output.with_name(path.name))
                _delete(_parts(output))
        elif self._sizes:
            self._send()

    def _send_or_warn(self) -> None:
        try:
            self._send()
        except (ParaNetError, OSError) as error:
            logging.getLogger("paranet_jax").warning(f"paranet: {error}. The next part will have these rows too")

    def _send(self) -> None:
        draft, sizes = self.path.with_name(f"{self.path.name}.zip"), self._sizes
        with zipfile.ZipFile(draft, "w") as archive:
            archive.comment = str(VERSION).encode()
            for member, size in sizes.items():
                with self._files[member].open("rb") as source, archive.open(member, "w", force_zip64=True) as target:
                    for start in range(source.seek(self._sent[member]), size, _PIECE):
                        target.write(source.read(min(_PIECE, size - start)))
        with remote.reaching(self._name) as output:
            remote.upload(draft, _folder(output) / f"{self._run}-{self._number}.zip")
            earlier, self._earlier, self._sent, self._number = self._earlier, {}, self._sent | sizes, self._number + 1
            _delete(earlier)


@contextmanager
def staged(name: str, resume: bool) -> Iterator[tuple[Staged, bool]]:
    """And whether a bucket has an output of that name, or parts of one, that were not fetched."""
    if not remote.address(name):
        yield Staged(Path(name).expanduser().resolve()), False
        return
    with TemporaryDirectory(prefix="paranet-") as folder:
        stage = _InBucket(name, Path(folder))
        if resume:
            stage.restore()
        try:
            yield stage, stage.exists and not resume
        finally:
            stage.close()


def stored_settings(name: str) -> dict[str, Any] | None:
    """Those that the output of that name was begun with, if it has been begun."""
    if remote.address(name):
        return _settings_in_bucket(name)
    path = Path(name).expanduser().resolve()
    if not path.name:
        return None
    journal = Journal(path)
    begun = any(file.is_file() and file.stat().st_size for file in (path, journal.rows_path))
    return journal.description().get("settings") if begun else None


def _settings_in_bucket(name: str) -> dict[str, Any] | None:
    with remote.reaching(name) as output:
        for first in _last_run(_parts(output))[:1]:
            with _opened(first) as archive, archive.open("journal") as journal:
                return json.loads(journal.readline()).get("settings")
        if not output.exists():
            return None
    journal_copy = remote.local(Journal(Path(name)).path)
    return Journal(journal_copy.with_name(Path(name).name)).description().get("settings")


def _folder(output: Any) -> Any:
    return output.with_name(f"{output.name}.parts")


def _parts(output: Any) -> dict[tuple[int, int], Any]:
    named = ((_PART.fullmatch(path.name), path) for path in remote.files_in(_folder(output)))
    return {(int(match[1]), int(match[2])): path for match, path in named if match}


def _last_run(parts: dict[tuple[int, int], Any]) -> list[Any]:
    run = max((run for run, _ in parts), default=0)
    return list(takewhile(lambda part: part is not None, (parts.get((run, number)) for number in count())))


def _delete(parts: dict[tuple[int, int], Any]) -> None:
    """From the last, so that what is left is always a start."""
    for key in sorted(parts, key=lambda key: (key[0], -key[1])):
        parts[key].unlink()


@contextmanager
def _opened(part: Any) -> Iterator[zipfile.ZipFile]:
    with part.open("rb") as file, zipfile.ZipFile(file) as archive:
        require_version(part, int(archive.comment), VERSION)
        yield archive
