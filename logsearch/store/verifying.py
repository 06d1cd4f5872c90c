"""Checks every file of an index against its checksum, and says which logs a damaged one affects."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from logsearch.errors import DamagedIndexError
from logsearch.store.catalog import Piece, Snapshot
from logsearch.store.folder import POINTER
from logsearch.store.kept_files import damaged_files
from logsearch.store.ledger import Ledger, ledger_path
from logsearch.store.losses import Loss, joined
from logsearch.store.segment import LOST, Segment

_AT_ONCE = 32


class Damage(NamedTuple):
    """A file of the index that is missing or fails its checksum, and one stored log that it affects, if any."""

    path: str
    run: str | None
    file: str | None
    mendable: (
        bool  # from the index alone; otherwise lines of the log are lost, unless its source still exists
    )


def _damaged_names(segment: Segment) -> list[str]:
    held = segment.info.extractors == LOST
    return [name for name in segment.info.manifest if (held and name == "text") or not segment.intact(name)]


def damaged_segments(snapshot: Snapshot) -> Iterator[tuple[Segment, list[str]]]:
    """Each with the names of its damaged files."""
    from concurrent.futures import ThreadPoolExecutor

    names = snapshot.segment_names()
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for start in range(0, len(names), _AT_ONCE):
            segments = list(map(snapshot.segment, names[start : start + _AT_ONCE]))
            found = zip(segments, pool.map(_damaged_names, segments), strict=True)
            yield from ((segment, damaged) for segment, damaged in found if damaged)


def whole_and_lost(segment: Segment, pieces: Iterable[Piece]) -> tuple[list[Piece], list[Piece]]:
    """Cuts pieces of a segment where its text turns from readable to damaged, or back."""
    firsts = segment.first_blocks

    @cache
    def is_lost(number: int) -> bool:
        try:
            segment.text(firsts[number])
        except DamagedIndexError:
            return True
        return False

    parts: tuple[list[Piece], list[Piece]] = [], []
    for piece in pieces:
        first, last = map(segment.stretch_of, (piece.first_block, piece.first_block + piece.blocks - 1))
        for lost, group in groupby(range(first, last + 1), is_lost):
            numbers = list(group)
            parts[lost].append(piece.within(segment, range(firsts[numbers[0]], firsts[numbers[-1] + 1])))
    return parts


def losses_of(snapshot: Snapshot, segment: Segment, pieces: Iterable[Piece]) -> list[Loss]:
    return joined(each for piece in pieces for each in snapshot.lines_in(segment, piece.numbers))


def _damage_in(snapshot: Snapshot, segment: Segment, names: list[str]) -> Iterator[Damage]:
    pieces = list(snapshot.pieces_in([segment.info.name]))
    lost = whole_and_lost(segment, (piece for _, piece in pieces))[1] if "text" in names else []
    files = {piece.file for piece in lost}
    snapshot.losses.update(each for piece in lost for each in snapshot.lines_in(segment, piece.numbers))
    for name in names:
        mendable = name != "text" or not lost  # in `text` too, if only bytes that nothing needs are damaged
        for file in dict(pieces):
            if mendable or file.id in files:
                yield Damage(os.path.join(segment.path, name), file.run.name, file.path, mendable)


def damaged_copies(snapshot: Snapshot) -> list[str]:
    """The path of the ledger if it is damaged, or that of a pointer which still works but is not as it was written."""
    if not snapshot.commit_number():
        return []
    path, pointer = ledger_path(snapshot.root, snapshot.catalog_path), Path(snapshot.root, POINTER)
    ledger, now = Ledger.read(path), pointer.read_bytes()
    if os.fsencode(os.path.basename(snapshot.catalog_path)) not in now:  # a writer has gone on
        return []
    return [path] if ledger is None else [str(pointer)] * (ledger.pointer != now)


def verify(snapshot: Snapshot) -> list[Damage]:
    """Opening the snapshot has checked the catalog, which holds the checksums of all else. It learns the losses."""
    paths = damaged_copies(snapshot) + [os.path.join(snapshot.root, name) for name in damaged_files(snapshot)]
    found = [Damage(path, None, None, True) for path in paths]
    for segment, names in damaged_segments(snapshot):
        found += _damage_in(snapshot, segment, names)
    return found
