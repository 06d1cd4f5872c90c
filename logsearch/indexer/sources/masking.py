"""A log's text with its credentials masked, for an index that redacts."""

from io import RawIOBase
from typing import Any, cast

from logsearch.credentials import masked
from logsearch.errors import SourceError
from logsearch.indexer.sources.streams import CHUNK, FileStream, Stream

_LONGEST = 256 << 20  # of a record, which is refused beyond that


class _MaskedFile(RawIOBase):
    """Reads whole records, since the rules need those. It seeks only if the stream is a file's."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._position = stream, 0
        self._ready, self._open = memoryview(b""), b""

    def tell(self) -> int:
        return self._position

    def seek(self, position: int, whence: int = 0, /) -> int:
        """The text is masked rightly from the start of a record on, and from where reading has come to."""
        if 0 <= (ahead := position - self._position) <= len(self._ready):
            self._ready = self._ready[ahead:]
        else:
            cast(FileStream, self._stream).move_to(position)
            self._ready, self._open = memoryview(b""), b""
        self._position = position
        return position

    def read_at(self, start: int, size: int) -> bytes:
        return masked(cast(FileStream, self._stream).read_at(start, size))

    def stop_at(self, end: int) -> None:
        if end > self._stream.position:
            cast(FileStream, self._stream).limit(end)

    def _records(self) -> bytes:
        parts, self._open = [self._open], b""
        try:
            while len(parts) <= _LONGEST // CHUNK and (data := self._stream.read(CHUNK)):
                end = max(map(data.rfind, (b"\n", b"\r", b"\0"))) + 1
                parts.append(data[: end or None])
                if end:
                    self._open = data[end:]
                    break
        except (OSError, SourceError):  # which the next read raises again
            if not any(parts):
                raise
        return b"".join(parts)

    def readinto(self, view: Any, /) -> int:
        self._ready = self._ready or memoryview(masked(self._records()))
        count = min(len(view), len(self._ready))
        view[:count], self._ready = self._ready[:count], self._ready[count:]
        self._position += count
        return count


def masked_stream(stream: Stream) -> Stream:
    """Nothing of the stream has been read yet."""
    return FileStream(
        _MaskedFile(stream), stream.end if isinstance(stream, FileStream) else None, lambda size: None
    )
