"""Forward-only byte streams that stack: a file, a slice of another stream, decompression, UTF-16.

A stream hands over every byte that it could read before it raises, and then keeps raising.
"""

import bz2
import codecs
import lzma
import os
from collections.abc import Callable, Iterator, Sequence
from io import FileIO, RawIOBase
from typing import Protocol

import zstandard

from logsearch.errors import SourceError

CHUNK = 256 << 10
ENDS_EARLY = "it ends early; kept what was readable"
OVERWRITTEN = "it was overwritten while it was read"
SEAM = 4096  # bytes of a file that are compared to notice that
_FEED = 64 << 10
_NOTHING = memoryview(b"")

Seen = tuple[int, bytes]
"""A place in a file, and the bytes that were there."""


class Stream:
    position = 0
    error: OSError | SourceError | None = None
    _ahead = _NOTHING

    def _fill(self, view: memoryview) -> int:
        raise NotImplementedError

    def readinto(self, view: memoryview, /) -> int:
        if (ahead := self._ahead) and view:
            if (count := len(ahead)) > len(view):
                count = len(view)
                view[:], self._ahead = ahead[:count], ahead[count:]
            else:
                view[:count], self._ahead = ahead, _NOTHING
        elif self.error:
            raise self.error
        else:
            try:
                count = self._fill(view)
            except (OSError, SourceError) as error:
                self.error = error
                raise
        self.position += count
        return count

    def read(self, size: int) -> bytes:
        """Returns less than `size` only at the end, or before an error that the next read raises."""
        view, filled = memoryview(bytearray(size)), 0
        try:
            while filled < size and (count := self.readinto(view[filled:])):
                filled += count
        except (OSError, SourceError):
            if not filled:
                raise
        return view[:filled].tobytes()

    def unread(self, data: bytes) -> None:
        self._ahead = memoryview(data + self._ahead if self._ahead else data)
        self.position -= len(data)

    def peek(self, size: int) -> bytes:
        if len(self._ahead) >= size:
            return self._ahead[:size].tobytes()
        data = self.read(size)
        self.unread(data)
        return data

    def skip(self, size: int) -> None:
        """Stops quietly at the end."""
        view = memoryview(bytearray(min(size, CHUNK)))
        while size and (count := self.readinto(view[:size])):
            size -= count


class FileStream(Stream):
    """A file's bytes up to `end`, or a pipe's (`end` is None). `tick` hears of each read."""

    def __init__(self, file: RawIOBase, end: int | None, tick: Callable[[int], None]) -> None:
        self._file, self.end, self._tick = file, end, tick

    def _fill(self, view: memoryview) -> int:
        if self.end is not None:
            if self.position >= self.end:
                return 0
            view = view[: self.end - self.position]
        count = self._file.readinto(view) or 0
        self._tick(count)
        return count

    def peek(self, size: int) -> bytes:
        if self.end is not None and 0 < self.end - self.position < size:
            size = self.end - self.position  # spares the read that would find the end
        return Stream.peek(self, size)

    def skip(self, size: int) -> None:
        if self.end is None or size <= len(self._ahead):
            return super().skip(size)
        self.move_to(min(self.position + size, self.end))

    def move_to(self, position: int) -> None:
        if position != self.position:
            self._ahead, self.position = _NOTHING, position
            self._file.seek(position)

    def limit(self, end: int) -> None:
        self.end, self._ahead = end, self._ahead[: end - self.position]
        if hasattr(self._file, "stop_at"):  # one that fetches ahead
            self._file.stop_at(end)

    def read_at(self, start: int, size: int) -> bytes:
        """Reads from a file that can seek, without moving the stream."""
        if hasattr(self._file, "read_at"):
            return bytes(self._file.read_at(start, size))
        here = self._file.tell()
        self._file.seek(start)
        data = self._file.read(size) or b""
        self._file.seek(here)
        return data


class LocalStream(FileStream):
    """A read counts only if the file still has the end of the read before it, and the `seams`. So it never splices."""

    def __init__(self, file: FileIO, end: int, tick: Callable[[int], None], seams: Sequence[Seen]) -> None:
        super().__init__(file, end, tick)
        self._descriptor, self._seams, self._seen = file.fileno(), seams, seams

    def _fill(self, view: memoryview) -> int:
        if self.end is None or self.position >= self.end or not view:
            return 0
        count = self._file.readinto(view[: self.end - self.position]) or 0
        self._tick(count)
        for place, data in self._seen:
            count *= os.pread(self._descriptor, len(data), place) == data
        if not count:
            raise SourceError(OVERWRITTEN)
        start = max(count - SEAM, 0)
        self._seen = *self._seams, (self.position + start, view[start:count].tobytes())
        return count


class Slice(Stream):
    """The next `size` bytes of another stream."""

    def __init__(self, parent: Stream, size: int) -> None:
        self._parent, self._end = parent, parent.position + size

    def _fill(self, view: memoryview) -> int:
        if (left := self._end - self._parent.position) <= 0:
            return 0
        if not (count := self._parent.readinto(view[:left])):
            raise SourceError(ENDS_EARLY)
        return count


class Chunks(Stream):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)

    def _fill(self, view: memoryview) -> int:
        chunk = memoryview(next(self._chunks, b""))
        count = min(len(chunk), len(view))
        view[:count], self._ahead = chunk[:count], chunk[count:]
        return count


class Decoder(Protocol):
    """The interface of the standard library's decompressors."""

    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class _Zstd:
    """zstandard cannot bound its output, so it gets little input at a time. Its readers hide truncation."""

    _FEED = 2048
    _LARGEST_WINDOW = 1 << 30

    def __init__(self) -> None:
        self._decoder = zstandard.ZstdDecompressor(max_window_size=self._LARGEST_WINDOW).decompressobj()
        self._input = _NOTHING
        self.eof, self.needs_input = False, True

    @property
    def unused_data(self) -> bytes:
        return self._decoder.unused_data + self._input

    def decompress(self, data: bytes, max_length: int, /) -> bytes:
        rest = memoryview(data) if data else self._input
        text = self._decoder.decompress(rest[: self._FEED])
        self._input = rest[self._FEED :]
        self.eof, self.needs_input = self._decoder.eof, not self._input
        return text


def _gzip() -> Decoder:
    from isal import igzip_lib

    return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)


DECODERS: dict[str, Callable[[], Decoder]] = {
    "gzip": _gzip,
    "zstd": _Zstd,
    "bzip2": bz2.BZ2Decompressor,
    "xz": lambda: lzma.LZMADecompressor(memlimit=1 << 30),
}


def _one_frame(stream: Stream, kind: str) -> Iterator[bytes]:
    """Decompresses up to the end of a frame, and leaves the stream just after it."""
    decoder, done = DECODERS[kind](), 0
    while not decoder.eof:
        hungry = decoder.needs_input
        data = stream.read(_FEED) if hungry else b""
        try:
            # A call that fails loses its output, so early calls ask for little.
            text = decoder.decompress(data, min(max(done // 4, 4096), CHUNK))
        except MemoryError:
            raise
        except Exception as error:  # each library has its own
            raise SourceError(f"its {kind} data is corrupt ({error}); kept what came before") from None
        if hungry and not (data or text or decoder.eof):
            raise SourceError(ENDS_EARLY)
        done += len(text)
        yield text
    stream.unread(decoder.unused_data)


def all_frames(stream: Stream, kind: str) -> Iterator[bytes]:
    """Decompresses frame after frame, as `cat a.gz b.gz` makes them, past any padding of NULs."""
    while head := stream.peek(512):
        if head[0]:
            yield from _one_frame(stream, kind)
        else:
            stream.skip(len(head) - len(head.lstrip(b"\0")))


def as_utf8(stream: Stream, encoding: str, errors: str) -> Iterator[bytes]:
    """A character that is half written is left for when the file has grown."""
    decoder, view = codecs.getincrementaldecoder(encoding)(errors), memoryview(bytearray(CHUNK))
    while count := stream.readinto(view):
        try:
            text = decoder.decode(bytes(view[:count]))
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                yield error.object[: error.start].decode(encoding, errors).encode("utf-8", "surrogatepass")
            raise SourceError(f"its {encoding} text is corrupt; kept what came before") from None
        yield text.encode("utf-8", "surrogatepass")
