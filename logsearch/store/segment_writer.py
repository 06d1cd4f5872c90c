"""Writes the files of one segment. Until a catalog names it, a segment is a leftover that nobody reads."""

import contextlib
import os
import shutil
from array import array
from collections.abc import Sequence
from typing import NamedTuple

from xxhash import xxh3_64

from logsearch.store.checksum import file_digest
from logsearch.store.durable import sync
from logsearch.store.segment import Frame, SegmentInfo, segment_path
from logsearch.store.word_index import WordIndexWriter
from logsearch.store.word_summary import encode_summary


class Part(NamedTuple):
    """A batch of blocks, ready for the disk. The first three have an entry per block."""

    frames: Sequence[Frame]
    newlines: Sequence[int]
    words: Sequence[str]
    tables: Sequence[bytes]  # one for each of `segment.TABLES`
    summary: int  # as `encode_summary` takes it


class SegmentWriter:
    def __init__(self, root: str, word_threads: int) -> None:
        self.name = os.urandom(12).hex()
        self.path = segment_path(root, self.name)
        os.makedirs(self.path)
        names = "text", "tables", "blocks", "parts", "summary"
        self._files = {name: open(f"{self.path}/{name}", "wb") for name in names}
        self._digests = {name: xxh3_64() for name in self._files}
        self._words = WordIndexWriter(f"{self.path}/words", word_threads)
        self._stored = self._size = self._summary = 0
        self.newlines = [0]  # before each block, and at the end

    def _write(self, name: str, data: bytes) -> None:
        self._files[name].write(data)
        self._digests[name].update(data)

    def append(self, part: Part) -> None:
        entry = array("Q", [len(self.newlines) - 1])
        for table in part.tables:
            start = self._files["tables"].tell()
            entry.extend((start, start + len(table), xxh3_64(table).intdigest()))
            self._write("tables", table)
        self._write("parts", entry.tobytes())
        self._summary |= part.summary
        rows = array("Q")
        for frame, newlines, words in zip(part.frames, part.newlines, part.words, strict=True):
            self._words.add(len(self.newlines) - 1, words)
            rows.extend((self._stored, self._size, self.newlines[-1], frame.digest))
            self._stored += len(frame.data)
            self._size += frame.size
            self.newlines.append(self.newlines[-1] + newlines)
        self._write("blocks", rows.tobytes())
        self._write("text", b"".join(frame.data for frame in part.frames))

    def finish(self, extractors: str) -> SegmentInfo:
        """Puts everything on the disk, and returns the row that publishes it."""
        self._write("blocks", array("Q", (self._stored, self._size, self.newlines[-1], 0)).tobytes())
        self._write("summary", encode_summary(self._summary))
        checksums = {name: state.intdigest() for name, state in self._digests.items()}
        for file in self._files.values():
            file.close()
        for name in self._words.finish():
            checksums[f"words/{name}"] = file_digest(f"{self.path}/words/{name}")
        manifest = {}
        for name, checksum in checksums.items():
            sync(f"{self.path}/{name}")
            status = os.stat(f"{self.path}/{name}")
            manifest[name] = [status.st_size, checksum, status.st_mtime_ns]
        for folder in (f"{self.path}/words", self.path, os.path.dirname(self.path)):
            sync(folder)
        return SegmentInfo(self.name, len(self.newlines) - 1, self._size, extractors, manifest)

    def abandon(self) -> None:
        for file in self._files.values():
            with contextlib.suppress(OSError):
                file.close()
        self._words.abandon()
        shutil.rmtree(self.path, ignore_errors=True)
