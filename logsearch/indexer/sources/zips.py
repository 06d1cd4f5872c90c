"""Reads the members of a zip: by its directory with `zipfile`, or, if that is lost, from its start."""

import contextlib
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import IO, cast

from logsearch.errors import SourceError
from logsearch.indexer.sources.archives import Member
from logsearch.indexer.sources.streams import CHUNK, ENDS_EARLY, FileStream, Stream

if sys.version_info >= (3, 14):
    import zipfile
else:  # the older one has no zstd, and unpacks bzip2 and LZMA without a bound on memory
    from backports.zstd import zipfile

_IN_MEMORY = 64 << 20  # of a zip that arrives as a stream
_UTC_TIME = re.compile(rb"UT[\x05\x09\x0d]\x00[\x01\x03\x05\x07](.{4})", re.S)  # an optional field
_ENCRYPTED, _UTF8 = 1, 0x800


class _Seekable:
    """As much of a file as `zipfile` needs."""

    def __init__(self, stream: FileStream, size: int) -> None:
        self._stream, self._size = stream, size

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._stream.position

    def seek(self, position: int, whence: int = os.SEEK_SET) -> int:
        self._stream.move_to(min(max(position + (0, self.tell(), self._size)[whence], 0), self._size))
        return self.tell()

    def read(self, size: int = -1) -> bytes:
        left = self._size - self.tell()
        return self._stream.read(left if size < 0 else min(size, left))


def _name(stored: bytes) -> str:
    return stored.decode("utf-8", "surrogateescape").replace("\\", "/")


def _corrupt(error: object) -> SourceError:
    return SourceError(f"its zip data is corrupt ({error}); kept what came before")


def _content(archive: zipfile.ZipFile, info: zipfile.ZipInfo, stream: Stream) -> Iterator[bytes]:
    if info.flag_bits & _ENCRYPTED:
        raise SourceError("it is encrypted")
    try:
        with archive.open(info) as file:
            while chunk := file.read(CHUNK):
                yield chunk
    except NotImplementedError:
        raise SourceError(f"zip method {info.compress_type} is not supported") from None
    except Exception as error:  # each decompressor has its own
        raise stream.error or _corrupt(error) from None


def _listed(file: IO[bytes], stream: Stream) -> list[Member] | None:
    """None without a directory. One that leaves out the zip's start is that of a zip within it."""
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return None
    infos, members = sorted(archive.infolist(), key=lambda info: info.header_offset), []
    for info in infos:
        name = _name(info.orig_filename.encode("utf-8" if info.flag_bits & _UTF8 else "cp437"))
        stamp = _UTC_TIME.search(info.extra)
        mtime = int.from_bytes(stamp[1], "little") if stamp else time.mktime((*info.date_time, 0, 0, -1))
        members.append(Member(name, float(mtime), _content(archive, info, stream)))
    return None if infos and infos[0].header_offset else members


def _salvaged(file: IO[bytes], mtime: float) -> Iterator[Member]:
    """What a zip without a directory still gives, up to its first fault. It always ends in an error."""
    from stream_unzip import TruncatedDataError, UnzipError, stream_unzip

    faults: list[SourceError] = []

    @contextlib.contextmanager
    def told() -> Iterator[None]:
        try:
            yield
        except UnzipError as error:
            ended = isinstance(error, TruncatedDataError)
            faults.append(SourceError(ENDS_EARLY) if ended else _corrupt(type(error).__name__))
            raise faults[0] from None

    def guarded(chunks: Iterator[bytes]) -> Iterator[bytes]:
        with told():
            yield from chunks

    file.seek(0)
    with told():
        for name, _, chunks in stream_unzip(iter(lambda: file.read(CHUNK), b"")):
            yield Member(_name(name), mtime, content := guarded(chunks))
            yield Member("", mtime, content)  # the next is found only by reading this one to its end
            if faults:
                raise faults[0]
    raise _corrupt("its directory is cut off or damaged")


def zip_members(stream: Stream, mtime: float) -> Iterator[Member]:
    """The directory is at the end, so a zip in a pipe or in another archive is first copied aside."""
    with tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
        whole: IO[bytes] = file
        if isinstance(stream, FileStream) and stream.end is not None:
            whole = cast(IO[bytes], _Seekable(stream, stream.end))
        else:
            with contextlib.suppress(SourceError):  # raised below, after what came before it
                shutil.copyfileobj(cast(IO[bytes], stream), file, CHUNK)
        members = _listed(whole, stream)
        for member in _salvaged(whole, mtime) if members is None else members:
            if not member.name.endswith("/"):
                yield member
    if stream.error:
        raise stream.error
