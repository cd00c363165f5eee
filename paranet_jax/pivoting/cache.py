"""The optional SQLite cache of what the models have computed."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from paranet_jax.errors import ParaNetError
from paranet_jax.storage import digest_of

CacheKey = TypeVar("CacheKey")
CachedValue = TypeVar("CachedValue")

VERSION = 1
_APPLICATION = int.from_bytes(b"PaNe")
_WAIT_SECONDS = 300


class Codec(NamedTuple, Generic[CachedValue]):
    dump: Callable[[CachedValue], bytes]
    load: Callable[[bytes], CachedValue]


class ResultCache:
    """With no path it keeps nothing. Several processes may share a file."""

    def __init__(self, path: str) -> None:
        self._path = path and str(Path(path).expanduser().absolute())
        if not path:
            return
        with self._transaction() as database:
            database.execute("BEGIN IMMEDIATE")
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                database.execute("CREATE TABLE results (key BLOB PRIMARY KEY, value BLOB NOT NULL)")
                database.execute(f"PRAGMA application_id = {_APPLICATION}")
                database.execute(f"PRAGMA user_version = {VERSION}")
            if database.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
                raise ParaNetError(f"{path} is another program's database; choose another file for the cache")
            if database.execute("PRAGMA user_version").fetchone() != (VERSION,):
                raise ParaNetError(f"The cache {path} is from a later paranet-jax; upgrade, or choose another file")

    def fetch(
        self,
        keys: Iterable[CacheKey],
        describe: Callable[[CacheKey], Any],
        compute: Callable[[Sequence[CacheKey]], Mapping[CacheKey, CachedValue]],
        codec: Codec[CachedValue],
    ) -> dict[CacheKey, CachedValue]:
        """What is missing is computed in one call, and kept. `describe` gives all that a value depends on."""
        distinct = list(dict.fromkeys(keys))
        if not self._path:
            return dict(compute(distinct)) if distinct else {}
        digests = {key: digest_of(describe(key)) for key in distinct}
        with self._transaction() as database:
            database.execute("BEGIN")
            found = {
                key: codec.load(value)
                for key, digest in digests.items()
                for (value,) in database.execute("SELECT value FROM results WHERE key = ?", (digest,))
            }
        if missing := [key for key in distinct if key not in found]:
            found |= compute(missing)
            with self._transaction() as database:
                rows = [(digests[key], codec.dump(found[key])) for key in missing]
                database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", rows)
        return found

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, _WAIT_SECONDS)) as database, database:
                yield database
        except sqlite3.Error as error:
            raise ParaNetError(
                f"The cache {self._path} cannot be used ({error}); check its folder and the disk, or choose a new file"
            ) from error
