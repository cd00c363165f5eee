"""Turning an output's text into bytes, one piece at a time, so that it can be continued after any piece."""

import struct
import zlib

_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"


class Plain:
    def pack(self, text: str) -> bytes:
        # Half of a surrogate pair can come only from a JSON escape, and becomes that escape again.
        return text.encode("utf-8", "backslashreplace")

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
