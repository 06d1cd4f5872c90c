"""Reads the members of a tar front to back, so that a nested or truncated one reads too."""

import tarfile
from collections.abc import Iterator
from typing import IO, NamedTuple, Self, cast

from logsearch.errors import SourceError
from logsearch.indexer.sources.streams import CHUNK, ENDS_EARLY, Slice, Stream

_LARGEST_HEADER = 16 << 20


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
