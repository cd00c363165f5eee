"""Where the rows go: a stream, or a file that is guarded and can be resumed."""

import os
import struct
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO

from paranet_jax.errors import ParaNetError
from paranet_jax.files.cells import as_utf8
from paranet_jax.files.journal import END, HEADER, ROW, VERSION, Entry, Journal, row_bytes
from paranet_jax.files.lines import STANDARD_STREAM
from paranet_jax.files.parts import Staged, staged
from paranet_jax.files.table import Row
from paranet_jax.remote import address, require_local
from paranet_jax.storage import changed_settings, flattened, locked

_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"


class Plain:
    """Turns an output's text into bytes, a piece at a time, so that it can be continued after any piece."""

    def pack(self, text: str) -> bytes:
        return as_utf8(text)

    def recall(self, piece: bytes) -> None:
        """Take note of a piece that an earlier run wrote."""

    def end(self) -> bytes:
        return b""


class Gzip(Plain):
    """One gzip member. The `gzip` module cannot continue one, and a member for each row would not compress."""

    def __init__(self) -> None:
        self._deflate = zlib.compressobj(wbits=-zlib.MAX_WBITS)
        self._inflate = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
        self._header, self._checksum, self._size = _GZIP_HEADER, 0, 0

    def pack(self, text: str) -> bytes:
        header, data = self._header, super().pack(text)
        self._count(data)
        return header + self._deflate.compress(data) + self._deflate.flush(zlib.Z_SYNC_FLUSH)

    def recall(self, piece: bytes) -> None:
        self._count(self._inflate.decompress(piece))

    def end(self) -> bytes:
        return self._header + self._deflate.flush() + struct.pack("<II", self._checksum, self._size % 2**32)

    def _count(self, data: bytes) -> None:
        self._header, self._checksum, self._size = b"", zlib.crc32(data, self._checksum), self._size + len(data)


class Output:
    """Each row is flushed as it is written. `header` goes before the first."""

    done = 0
    """The rows that an earlier run wrote."""
    finished = False

    def __init__(self, stream: BinaryIO, name: str, header: str) -> None:
        self._stream, self._name = stream, name
        self._header: str | None = header
        self._packing = Gzip() if is_gzip(name) else Plain()

    def is_terminal(self) -> bool:
        return self._stream.isatty()

    def earlier_lines(self) -> Iterator[bytes]:
        """Of an output that is written whole: what waits for each row, from the first."""
        return iter(())

    def write(self, row: Row, text: str) -> None:
        self._begin()
        self._put(ROW, self._packing.pack(text), row)

    def finish(self) -> None:
        self._begin()
        self._put(END, self._packing.end(), None)

    def _begin(self) -> None:
        if self._header is not None:
            self._put(HEADER, self._packing.pack(self._header), None)
            self._header = None

    def _put(self, kind: bytes, piece: bytes, row: Row | None) -> None:
        self._stream.write(piece)
        self._stream.flush()


class OutputFile(Output):
    """Nothing on disk changes until there is a first row to write, so a run that fails to start harms nothing."""

    def __init__(
        self, stream: BinaryIO, name: str, header: str, journal: Journal, about: Mapping[str, Any], stage: Staged
    ) -> None:
        super().__init__(stream, name, header)
        self._stage = stage
        self._journal, self._about = journal, {**about, "settings": flattened(about["settings"])}
        self._started = False
        self._kept_entries: int | None = None
        self._position = 0
        self._unproven = 0
        """Bytes past `_position` that the journal does not vouch for. They stay only if this run writes the same."""

    def resume(self, rows: Iterator[Row], implied: Mapping[str, Any]) -> None:
        """Check what is there against the journal, and take the rows that it covers from `rows`."""
        self._check_description(implied)
        size, self._kept_entries, short = os.fstat(self._stream.fileno()).st_size, 0, False
        for entry in self._journal.entries():
            if short := self._position + entry.size > size:
                break
            piece = self._stream.read(entry.size)
            if zlib.crc32(piece) != entry.checksum:
                raise self._changed()
            self._check_row(entry, rows)
            self._packing.recall(piece)
            self._header, self.finished = None, entry.kind == END
            self._position += entry.size
            self._kept_entries += 1
            self.done += entry.kind == ROW
        if self.finished and self._position < size:
            raise self._changed()
        # Half a row is dropped. Whole lines may be an edit, or rows that the journal lost in a power cut.
        rest = self._stream.read() if short else self._stream.readline()
        torn = self._position and (isinstance(self._packing, Gzip) or not rest.endswith(b"\n"))
        self._unproven = 0 if torn else size - self._position
        self._stream.seek(self._position)

    def _check_row(self, entry: Entry, rows: Iterator[Row]) -> None:
        row = None if entry.kind == HEADER else next(rows, None)
        if (row and zlib.crc32(row_bytes(row))) != (entry.row_checksum if entry.kind == ROW else None):
            raise self._refusal(f"the input differs at {f'line {row.line}' if row else 'its end'}")

    def _check_description(self, implied: Mapping[str, Any]) -> None:
        before = self._journal.description()
        if not before:
            raise self._refusal(f"it has no {self._journal.path.name} beside it, so it may not be paranet's")
        if before.get("version") != VERSION:
            raise self._refusal("another version of paranet wrote it")
        for key, (old, new) in changed_settings(before.get("settings", {}), self._about["settings"], implied).items():
            raise self._refusal(f"it was made with {key} = {old!r}, not {new!r}")
        if len({before.get("input"), self._about["input"]} - {None}) > 1:
            raise self._refusal("the input differs from the one it was made from")

    def _put(self, kind: bytes, piece: bytes, row: Row | None) -> None:
        known = self._stream.read(min(self._unproven, len(piece))) if self._unproven else b""
        self._unproven -= len(known)
        if not piece.startswith(known) or (kind == END and self._unproven):
            raise self._changed()
        if not self._started:
            self._start()
        self._journal.add(Entry.of(kind, piece, row))
        super()._put(kind, piece[len(known) :], row)
        self._stage.row_written()

    def _start(self) -> None:
        self._journal.open()
        self._stream.truncate(self._stream.tell() + self._unproven)
        if self._kept_entries is None:
            self._journal.restart(self._about)
        else:
            self._journal.keep(self._kept_entries)
        self._started = True

    def _changed(self) -> ParaNetError:
        return self._refusal("something else has changed it")

    def _refusal(self, reason: str) -> ParaNetError:
        remedy = "choose another output, or start again with --overwrite"
        return ParaNetError(f"Cannot resume {self._name}: {reason}; {remedy}")


def check_place(name: str) -> None:
    require_local(name, "This output")
    path = Path(name).expanduser()
    if path.is_dir() or not path.parent.is_dir():
        raise ParaNetError(f"Cannot write {name}; name a file in a folder that exists")


@contextmanager
def open_output(
    name: str,
    header: str,
    rows: Iterator[Row],
    *,
    settings: Mapping[str, Any],
    digest: str | None,
    overwrite: bool = False,
    resume: bool = False,
    implied: Mapping[str, Any] = {},
) -> Iterator[Output]:
    """To `resume`, `settings` and the input's `digest` must be as before. `rows` is left at the first one not done.

    `implied` has the value of any setting that an earlier release's journal lacks.
    """
    with open_stream(name, resume) as stream:
        if stream:
            yield Output(stream, name, header)
            return
    with staging(name, resume, overwrite) as stage, ExitStack() as stack:
        path, is_new = stage.path, not stage.path.exists()
        stream, journal = stack.enter_context(locked(path, name)), stack.enter_context(closing(Journal(path)))
        output = OutputFile(stream, name, header, journal, {"settings": settings, "input": digest}, stage)
        if path.stat().st_size and resume:
            output.resume(rows, implied)
        elif path.stat().st_size and not overwrite:
            refuse_existing(name)
        try:
            yield output
        except BaseException:
            if is_new:
                remove_if_empty(path)
            raise


@contextmanager
def staging(name: str, resume: bool, overwrite: bool) -> Iterator[Staged]:
    with staged(name, resume) as (stage, is_taken):
        if is_taken and not overwrite:
            refuse_existing(name)
        yield stage


@contextmanager
def open_stream(name: str, resume: bool) -> Iterator[BinaryIO | None]:
    """Standard output, a pipe or a device. None for a regular file, which need not exist yet."""
    path, standard = Path(name).expanduser(), name in STANDARD_STREAM
    if not standard and not address(name):
        check_place(name)
    if not standard and (address(name) or path.is_file() or not path.exists()):
        yield None
        return
    if resume:
        raise ParaNetError("--resume needs a regular file to finish; name it with -o")
    if standard:
        sys.stdout.flush()
    with nullcontext(sys.stdout.buffer) if standard else path.open("wb") as stream:
        yield stream


def refuse_existing(name: str) -> None:
    raise ParaNetError(
        f"{name} exists; finish it with --resume, replace it with --overwrite "
        "(job.resume, job.overwrite in a config), or choose another name"
    )


def remove_if_empty(path: Path) -> None:
    with suppress(OSError):
        if not path.stat().st_size:
            path.unlink()


def is_gzip(name: str) -> bool:
    return name.lower().endswith(".gz")


def is_same_file(name: str, other: str) -> bool:
    paths = Path(name).expanduser(), Path(other).expanduser()
    return paths[0].samefile(paths[1]) if all(map(Path.is_file, paths)) else paths[0].resolve() == paths[1].resolve()
