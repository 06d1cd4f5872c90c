"""Writes the files of one segment. Until a catalog names it, a segment is a leftover that nobody reads."""

import contextlib
import os
import shutil
from array import array
from collections.abc import Sequence
from itertools import accumulate, chain, starmap
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from xxhash import xxh3_64

from logsearch.kernels.text.layout import END_OF_TIME
from logsearch.store.checksum import digest, file_digest
from logsearch.store.durable import make_folder, sync
from logsearch.store.format2 import BLOCK, FRAMES, HEADER
from logsearch.store.frames import pack, pack_digits, pack_sparse
from logsearch.store.privacy import close_off_all, closed_bits
from logsearch.store.segment import SegmentInfo, segment_path
from logsearch.store.set_listing import Entries, SetTable, encode_sets
from logsearch.store.word_index import WordIndexWriter
from logsearch.store.word_summary import encode_summary

if TYPE_CHECKING:
    from logsearch.kernels.pipeline import Encoded

BlockRow = tuple[int, int, int, int]
"""A block's records, bytes and LFs, and the checksum of its original bytes."""


class Packed(NamedTuple):
    """A stretch, ready for the disk."""

    blocks: Sequence[BlockRow]
    templates: int
    frames: Sequence[bytes]  # one for each of FRAMES
    checksums: Sequence[int]
    words: str
    minutes: tuple[int, int]
    worst: int
    entries: Entries | None = None  # None if its word sets are unlisted


class Part(NamedTuple):
    """A batch, likewise."""

    stretches: Sequence[Packed]
    summary: Any  # the slots of the Bloom filter of its words, in a NumPy array


def pack_stretch(
    encoded: "Encoded",
    blocks: Sequence[BlockRow],
    statements: bytes,
    extracted: bytes,
    entries: Entries | None,
) -> Packed:
    firsts, varies, numbers, digits, templates = encoded.streams
    frames = [
        *(pack(stream) for stream in (firsts, varies, numbers)),
        pack_digits(memoryview(digits)),
        pack(encoded.parses),
        pack(encoded.levels),
        pack_sparse(encoded.filter),
        pack(statements),
        extracted and pack(extracted),
    ]
    words = str(encoded.words, "utf-8", "ignore") + ("" if entries else str(encoded.plain_words, "ascii"))
    return Packed(
        blocks, templates, frames, list(map(digest, frames)), words, encoded.minutes, encoded.worst, entries
    )


class SegmentWriter:
    def __init__(self, root: str, word_threads: int, sets: SetTable) -> None:
        self.name = os.urandom(12).hex()
        self.path = segment_path(root, self.name)
        make_folder(os.path.dirname(self.path))
        self._closed = closed_bits(root)
        os.mkdir(self.path, 0o777 & ~self._closed)
        names = "text", "tables", "blocks", "stretches", "summary", "sets"
        self._files = {name: open(f"{self.path}/{name}", "wb") for name in names}
        self._digests = {name: xxh3_64() for name in self._files}
        self._ends = {"text": 0, "tables": 0}
        self._words = WordIndexWriter(f"{self.path}/words", word_threads)
        self._sets, self._entries = sets, list[tuple[int, Entries | None]]()
        self._rows, self._stretches = list[BlockRow](), array("Q")
        self._earliest, self._latest = END_OF_TIME, 0
        self._summary: Any = 0
        self.newlines: list[int] = []  # once it is finished: before each block, and at the end

    def _write(self, name: str, data: bytes) -> None:
        self._files[name].write(data)
        self._digests[name].update(data)

    def _add(self, stretch: Packed, due: dict[str, list[bytes]]) -> None:
        self._words.add_stretch(len(self._entries), stretch.words)
        self._entries.append((len(stretch.blocks), stretch.entries))
        self._earliest = min(self._earliest, stretch.minutes[0])
        self._latest = max(self._latest, stretch.minutes[1])
        self._stretches.extend((len(self._rows), stretch.templates, *stretch.minutes, stretch.worst))
        self._rows += stretch.blocks
        stored = list(zip(FRAMES.values(), stretch.frames, stretch.checksums, strict=True))
        streams = [n for file, frame, checksum in stored if file == "text" for n in (len(frame), checksum)]
        due["text"].append(HEADER.pack(len(stretch.blocks), stretch.templates, *streams))
        due["text"] += starmap(BLOCK.pack, stretch.blocks)
        self._ends["text"] += HEADER.size + BLOCK.size * len(stretch.blocks)
        for file, frame, checksum in stored:
            due[file].append(frame)
            self._stretches.extend((self._ends[file], self._ends[file] + len(frame), checksum))
            self._ends[file] += len(frame)

    def append(self, part: Part) -> None:
        due: dict[str, list[bytes]] = {name: [] for name in self._ends}
        self._words.add_sets(self._sets.words)
        for stretch in part.stretches:
            self._add(stretch, due)
        for name, pieces in due.items():
            self._write(name, b"".join(pieces))
        self._summary |= part.summary

    def index_words(self) -> None:
        """Hands all words so far to tantivy, which works on them in its own threads."""
        self._words.add_sets(self._sets.words)
        self._words.hand_over()

    def finish(self, extractors: str) -> SegmentInfo:
        """Puts everything on the disk, and returns the row that publishes it."""
        self.index_words()
        records, sizes, self.newlines = ([0, *accumulate(map(itemgetter(n), self._rows))] for n in range(3))
        blocks = zip(records, sizes, self.newlines, [*map(itemgetter(3), self._rows), 0], strict=True)
        self._write("blocks", array("Q", chain.from_iterable(blocks)).tobytes())
        self._write("stretches", self._stretches.tobytes())
        of_stretches, of_sets = (
            int.from_bytes(bits, "little") for bits in (self._summary.data, self._sets.summary)
        )
        self._write("summary", encode_summary(of_stretches | of_sets))
        self._write("sets", encode_sets(len(self._sets.words), self._entries))
        checksums = {name: state.intdigest() for name, state in self._digests.items()}
        for file in self._files.values():
            file.close()
        for name in self._words.finish():
            checksums[f"words/{name}"] = file_digest(f"{self.path}/words/{name}")
        close_off_all(self.path, self._closed)
        manifest = {}
        for name, checksum in checksums.items():
            sync(f"{self.path}/{name}")
            status = os.stat(f"{self.path}/{name}")
            manifest[name] = [status.st_size, checksum, status.st_mtime_ns]
        for folder in (f"{self.path}/words", self.path, os.path.dirname(self.path)):
            sync(folder)
        return SegmentInfo(
            self.name, len(self._rows), sizes[-1], extractors, manifest, self._earliest, self._latest
        )

    def abandon(self) -> None:
        for file in self._files.values():
            with contextlib.suppress(OSError):
                file.close()
        self._words.abandon()
        shutil.rmtree(self.path, ignore_errors=True)
