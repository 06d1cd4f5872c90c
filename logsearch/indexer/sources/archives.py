"""Reads the members of tar and zip archives front to back, so that a nested or truncated one reads too."""

import struct
import tarfile
import time
import zlib
from collections.abc import Iterator
from typing import IO, NamedTuple, Self, cast

from logsearch.errors import SourceError
from logsearch.indexer.sources.streams import CHUNK, ENDS_EARLY, Slice, Stream, one_frame

_LARGEST_HEADER = 16 << 20
_ZIP_HEADER = struct.Struct("<4s2xHHHHIIIHH")
_ZIP_METHODS = {8: "deflate", 12: "bzip2", 14: "xz", 93: "zstd", 95: "xz"}
_ZIP_DESCRIPTOR = b"PK\x07\x08"


class Member(NamedTuple):
    name: str
    mtime: float
    content: Stream | Iterator[bytes] | None  # chunks where it expands; None for a link or a device


class _TarFile:
    """As much of a file as `tarfile` needs in order to go forwards."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def tell(self) -> int:
        return self._stream.position

    def seek(self, position: int) -> None:
        if position < self._stream.position:
            raise tarfile.ReadError("a member has a negative size")
        self._stream.skip(position - self._stream.position)

    def read(self, size: int) -> bytes:
        if size > _LARGEST_HEADER:
            raise tarfile.ReadError(f"a header is longer than {_LARGEST_HEADER:,} bytes")
        data = self._stream.read(size)
        if len(data) < size and self._stream.error:
            raise self._stream.error
        return data


class _TarHeader(tarfile.TarInfo):
    """`tarfile` takes a bad or missing header for the end of the archive; this one raises."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        stream = cast(_TarFile, archive.fileobj)._stream
        header = stream.peek(tarfile.BLOCKSIZE)
        if len(header) < tarfile.BLOCKSIZE:
            raise stream.error or SourceError(ENDS_EARLY)
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if any(header):
                raise tarfile.ReadError(str(error)) from None
            raise


def _sparse(file: IO[bytes]) -> Iterator[bytes]:
    try:
        while chunk := file.read(CHUNK):
            yield chunk
    except tarfile.TarError:
        raise SourceError(ENDS_EARLY) from None


def tar_members(stream: Stream) -> Iterator[Member]:
    """Goes on past the end mark, for joined archives and for the checksum of a compressed one."""
    while head := stream.peek(16 * tarfile.BLOCKSIZE):
        if padding := len(head) - len(head.lstrip(b"\0")):
            stream.skip(padding)
            continue
        try:
            archive = tarfile.TarFile(fileobj=cast(IO[bytes], _TarFile(stream)), tarinfo=_TarHeader)
            while info := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # or memory grows with their number
                if info.issparse():
                    yield Member(info.name, info.mtime, _sparse(cast(IO[bytes], archive.extractfile(info))))
                elif not info.isdir():
                    yield Member(info.name, info.mtime, Slice(stream, info.size) if info.isreg() else None)
        except (tarfile.TarError, ValueError, IndexError, RecursionError) as error:
            if not stream.peek(1):
                raise SourceError(ENDS_EARLY) from None
            raise SourceError(f"its tar data is corrupt ({error}); kept what came before") from None


def _exactly(stream: Stream, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise stream.error or SourceError(ENDS_EARLY)
    return data


def _extra_fields(extra: bytes) -> dict[int, bytes]:
    fields = {}
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        fields[kind], extra = extra[4 : 4 + size], extra[4 + size :]
    return fields


def _until_descriptor(stream: Stream) -> Iterator[bytes]:
    """An uncompressed member of unknown size ends at the descriptor that gives that size."""
    start = stream.position
    while data := stream.peek(CHUNK):
        end = data.find(_ZIP_DESCRIPTOR)
        if end == 0 and data[8:12] == struct.pack("<I", (stream.position - start) & 0xFFFFFFFF):
            return
        yield stream.read(max(end if end >= 0 else len(data) - len(_ZIP_DESCRIPTOR), 1))
    raise SourceError(ENDS_EARLY)


def _zip_content(stream: Stream, method: int, checksum: int | None, size: int, wide: bool) -> Iterator[bytes]:
    """Without a `checksum`, that and the sizes follow the data."""
    data = stream if checksum is None else Slice(stream, size)
    if method == 14:  # LZMA: give it the header of a .lzma file
        data.unread(_exactly(data, 9)[4:] + b"\xff" * 8)
    if method:
        chunks = one_frame(data, _ZIP_METHODS[method])
    else:
        chunks = (
            _until_descriptor(data) if checksum is None else iter(lambda: data.read(min(size, CHUNK)), b"")
        )
    found = total = 0
    start = stream.position
    for chunk in chunks:
        found, total = zlib.crc32(chunk, found), total + len(chunk)
        yield chunk
    if checksum is None:
        wide = wide or max(total, stream.position - start) >= 0xFFFFFFFF
        stream.skip(4 * (stream.peek(4) == _ZIP_DESCRIPTOR))
        checksum = int.from_bytes(_exactly(stream, 20 if wide else 12)[:4], "little")
    if found != checksum:
        raise SourceError("it fails its zip checksum, so the text that was kept may be wrong")


def _refused(reason: str) -> Iterator[bytes]:
    yield b""
    raise SourceError(reason)


def zip_members(stream: Stream) -> Iterator[Member]:
    """Reads the header before each member. `zipfile` needs the directory at the end, and so a whole file."""
    while (mark := stream.peek(4)) == b"PK\x03\x04":
        header = _ZIP_HEADER.unpack(_exactly(stream, _ZIP_HEADER.size))
        _, flags, method, clock, day, checksum, size, full_size, name_size, extra_size = header
        name = _exactly(stream, name_size).decode("utf-8", "surrogateescape").replace("\\", "/")
        extra = _extra_fields(_exactly(stream, extra_size))
        if size == 0xFFFFFFFF:
            size = int.from_bytes(extra.get(1, b"")[8 * (full_size == 0xFFFFFFFF) :][:8], "little")
        if len(stamp := extra.get(0x5455, b"")) >= 5 and stamp[0] & 1:
            mtime = float(int.from_bytes(stamp[1:5], "little"))
        else:
            date = (1980 + (day >> 9), day >> 5 & 15, day & 31)
            mtime = time.mktime((*date, clock >> 11, clock >> 5 & 63, 2 * (clock & 31), 0, 0, -1))
        sized, end = not flags & 8, stream.position + size
        if flags & 1:
            content = _refused("it is encrypted")
        elif method and method not in _ZIP_METHODS:
            content = _refused(f"zip method {method} is not supported")
        else:
            content = _zip_content(stream, method, checksum if sized else None, size, 1 in extra)
        if not name.endswith("/"):
            yield Member(name, mtime, content)
        if sized:
            stream.skip(max(end - stream.position, 0))
        else:  # its end is found only by reading it
            yield Member("", mtime, content)
    if not mark:
        raise SourceError(ENDS_EARLY)
    if not mark.startswith(b"PK"):
        raise SourceError("its zip data is corrupt; kept what came before")
