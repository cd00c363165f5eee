"""The optional SQLite cache of what the models have computed."""

import json
import logging
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from paranet_jax.errors import ParaNetError, require_version
from paranet_jax.limits import RESULT_CACHE_BYTES
from paranet_jax.remote import require_local
from paranet_jax.storage import digest_of

CacheKey = TypeVar("CacheKey")
CachedValue = TypeVar("CachedValue")

VERSION = 1
_APPLICATION = b"PaNe"
_MAGIC, _APPLICATION_PLACE = b"SQLite format 3\0", slice(68, 72)
_WAIT_SECONDS = 300
_SIGNS_OF_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_LOOK_UP = "SELECT CAST(value AS BLOB), checksum FROM results LEFT JOIN checksums USING (key) WHERE key = ?"


class Codec(NamedTuple, Generic[CachedValue]):
    dump: Callable[[CachedValue], bytes]
    load: Callable[[bytes], CachedValue]
    """Raises `ValueError` or `TypeError` for what `dump` cannot have written. The first release kept no checksums."""


def numbers(fewest: int) -> Codec[np.ndarray]:
    def load(stored: bytes) -> np.ndarray:
        row = np.frombuffer(stored, "<f4")
        if len(row) < fewest or not np.isfinite(row).all():
            raise ValueError
        return row

    return Codec(lambda row: row.astype("<f4").tobytes(), load)


class ResultCache:
    """With no path it keeps nothing. Several processes may share a file. What is damaged is computed again."""

    def __init__(self, path: str) -> None:
        require_local(path, "The cache")
        self._path, self._full = path and str(Path(path).expanduser().absolute()), False
        self.former_names: dict[str, str] = {}
        """What the first release called a model in its keys."""
        if path:
            self._in_transaction(lambda _: None)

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
        described, found = {key: describe(key) for key in distinct}, dict[CacheKey, CachedValue]()

        def look_up(database: sqlite3.Connection) -> None:
            database.execute("BEGIN")
            for key, description in described.items():
                stored = database.execute(_LOOK_UP, (digest_of(description),)).fetchone()
                stored = stored or database.execute(_LOOK_UP, (self._former_digest(description),)).fetchone()
                with suppress(ValueError, TypeError, RecursionError):
                    if stored and stored[1] in (None, zlib.crc32(stored[0])):
                        found[key] = codec.load(stored[0])

        self._in_transaction(look_up)
        if missing := [key for key in distinct if key not in found]:
            found |= compute(missing)
            rows = [(digest_of(described[key]), codec.dump(found[key])) for key in missing]
            self._in_transaction(lambda database: self._store(database, rows))
        return found

    def _former_digest(self, description: Any) -> bytes:
        spelled = json.dumps(description)
        for name, former in list(self.former_names.items()):
            spelled = spelled.replace(f'"{name}"', f'"{former}"')
        return digest_of(json.loads(spelled))

    def _store(self, database: sqlite3.Connection, rows: Sequence[tuple[bytes, bytes]]) -> None:
        if Path(self._path).stat().st_size <= RESULT_CACHE_BYTES:
            database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", rows)
            sums = [(key, zlib.crc32(value)) for key, value in rows]
            database.executemany("INSERT OR REPLACE INTO checksums VALUES (?, ?)", sums)
        elif not self._full:
            self._full = True
            self._warn(f"has reached the limit of {RESULT_CACHE_BYTES >> 30} GiB, so nothing more is added to it")

    def _in_transaction(self, work: Callable[[sqlite3.Connection], None], mend: bool = True) -> None:
        if mend and self._is_ours(cut_in_header=True):
            Path(self._path).unlink(missing_ok=True)
        try:
            with closing(sqlite3.connect(self._path, timeout=_WAIT_SECONDS)) as database, database:
                self._prepare(database)
                work(database)
        except (sqlite3.Error, UnicodeDecodeError) as error:  # The second is from a message that quotes the damage.
            damaged = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _SIGNS_OF_DAMAGE
            if not (mend and damaged and self._is_ours(cut_in_header=False)):
                raise ParaNetError(
                    f"The cache {self._path} cannot be used ({error}); check its folder and the disk, "
                    "or choose a new file"
                ) from error
            Path(self._path).replace(f"{self._path}.damaged")
            self._warn(f"is damaged, so a new one is begun; the old one is now {self._path}.damaged")
            self._in_transaction(work, mend=False)

    def _prepare(self, database: sqlite3.Connection) -> None:
        application = int.from_bytes(_APPLICATION)
        if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            database.execute("BEGIN IMMEDIATE")
            database.execute("CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value BLOB NOT NULL)")
            database.execute(f"PRAGMA application_id = {application}")
            database.execute(f"PRAGMA user_version = {VERSION}")
            database.commit()
        if database.execute("PRAGMA application_id").fetchone() != (application,):
            raise ParaNetError(f"{self._path} is another program's database; choose another file for the cache")
        require_version(f"The cache {self._path}", database.execute("PRAGMA user_version").fetchone()[0], VERSION)
        if Path(self._path).stat().st_size % database.execute("PRAGMA page_size").fetchone()[0]:
            raise sqlite3.DatabaseError("it ends within a page")  # SQLite would read the rest as zeros.
        database.execute("CREATE TABLE IF NOT EXISTS checksums (key BLOB PRIMARY KEY, checksum INTEGER)")

    def _is_ours(self, cut_in_header: bool) -> bool:
        """A file that is cut within its header holds nothing of anyone's."""
        with suppress(OSError):
            # Opening it drops this process's locks on it, so that is done only when it is plainly damaged.
            if cut_in_header and not 0 < Path(self._path).stat().st_size < 100:
                return False
            with Path(self._path).open("rb") as file:
                header = file.read(100)
            return header[:16] == _MAGIC[: len(header)] and (
                cut_in_header or header[_APPLICATION_PLACE] == _APPLICATION
            )
        return False

    def _warn(self, news: str) -> None:
        logging.getLogger("paranet_jax").warning(f"paranet: the cache {self._path} {news}")
