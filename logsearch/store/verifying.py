"""Checks every file of an index against its checksum, and says which logs a damaged one affects."""

import contextlib
import os
from collections.abc import Iterator
from typing import NamedTuple

from logsearch.errors import DamagedIndexError
from logsearch.store.catalog import Piece, Snapshot
from logsearch.store.segment import Segment

_AT_ONCE = 32


class Damage(NamedTuple):
    """A file of the index that is missing or fails its checksum, and one stored log that it affects."""

    path: str
    run: str
    file: str
    mendable: bool  # by `reindex`; otherwise some of the log's text is lost


def _damaged_names(segment: Segment) -> list[str]:
    damaged = []
    for name in segment.info.manifest:
        with contextlib.suppress(OSError):
            if segment.intact(name):
                continue
        damaged.append(name)
    return damaged


def _text_is_whole(segment: Segment, piece: Piece) -> bool:
    try:
        for block in range(piece.first_block, piece.first_block + piece.blocks):
            segment.text(block)
    except (DamagedIndexError, OSError):
        return False
    return True


def _damage_in(snapshot: Snapshot, segment: Segment, names: list[str]) -> Iterator[Damage]:
    pieces = list(snapshot.pieces_in([segment.info.name]))
    whole = [not {"text", "blocks"} & {*names} or _text_is_whole(segment, piece) for _, piece in pieces]
    for name in names:
        lost = name in ("text", "blocks") and not all(whole)  # else only unused bytes are damaged
        files = [file for (file, _), good in zip(pieces, whole, strict=True) if not (lost and good)]
        for file in dict.fromkeys(files):
            yield Damage(os.path.join(segment.path, name), file.run.name, file.path, not lost)


def verify(snapshot: Snapshot) -> list[Damage]:
    """Opening the snapshot has checked the catalog, which holds the checksums of all else."""
    from concurrent.futures import ThreadPoolExecutor

    found: list[Damage] = []
    names = snapshot.segment_names()
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for start in range(0, len(names), _AT_ONCE):
            segments = list(map(snapshot.segment, names[start : start + _AT_ONCE]))
            for segment, damaged in zip(segments, pool.map(_damaged_names, segments), strict=True):
                found += _damage_in(snapshot, segment, damaged) if damaged else ()
    return found
