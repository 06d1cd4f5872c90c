"""Gives back the room of a segment's stretches that no file uses, without needing any. It is for a full disk."""

import contextlib
import mmap
import os

from logsearch.store.checksum import file_digest
from logsearch.store.segment import Segment, SegmentInfo


def _punch(path: str, start: int, end: int) -> None:
    """The pages between then read as zeros. Where the file system cannot do that, they stay."""
    start += -start % mmap.PAGESIZE
    if (size := end - start - end % mmap.PAGESIZE) > 0 and hasattr(mmap, "MADV_REMOVE"):
        with contextlib.suppress(OSError), open(path, "r+b") as file:
            with mmap.mmap(file.fileno(), size, offset=start) as pages:
                pages.madvise(mmap.MADV_REMOVE)


def hollow(segment: Segment, unused: set[int]) -> SegmentInfo:
    """Returns its row with the new checksums. Nobody may read these blocks. Damaged files stay as they are."""
    firsts, manifest = segment.first_blocks, dict(segment.info.manifest)
    names = set(filter(segment.intact, ("text", "tables")))
    for number in range(len(firsts) - 1):
        if unused.issuperset(range(firsts[number], firsts[number + 1])):
            for name, start, end in segment.places(number):
                if name in names:
                    _punch(f"{segment.path}/{name}", start, end)
    for name in names:
        status = os.stat(path := f"{segment.path}/{name}")
        manifest[name] = [status.st_size, file_digest(path), status.st_mtime_ns]
    return segment.info._replace(manifest=manifest)
