"""Mends an index: its catalog from the ledger, derived files from the text, and text from its sources."""

import contextlib
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from logsearch.errors import LogsearchError
from logsearch.indexer.doubles import remove_all_doubles
from logsearch.indexer.rewriting import purge, rewrite
from logsearch.indexer.schedule.protocol import Runner
from logsearch.indexer.schedule.tasks import RewriteTask
from logsearch.indexer.sources.listing import look_at
from logsearch.indexer.sources.source import Excludes
from logsearch.indexer.sources.streams import Stream
from logsearch.indexer.sources.unpacking import Unpacker
from logsearch.indexer.sources.urls import is_url
from logsearch.store import kept_files
from logsearch.store.catalog import REDACT, Piece, Snapshot
from logsearch.store.checksum import digest
from logsearch.store.folder import POINTER, has_segments, read_pointer
from logsearch.store.recovery import recover
from logsearch.store.segment import Segment
from logsearch.store.verifying import damaged_copies, damaged_segments, losses_of, whole_and_lost
from logsearch.store.writer import Writer, locked, writing


class Repair(NamedTuple):
    """A damaged file of the index. For stored text, there is a row for each range of lines."""

    path: str
    mended: bool
    run: str | None = None
    file: str | None = None
    first_line: int | None = None
    last_line: int | None = None


def _read_blocks(
    stream: Stream, segment: Segment, pieces: Sequence[Piece], trusted: bool
) -> dict[int, bytes]:
    """Those that the log still has. Where even the checksums are lost, it must be `trusted`."""
    found, (_, _, newlines, checksums) = {}, segment.blocks
    for piece, block in ((each, block) for each in pieces for block in each.numbers):
        _, start, size, *_ = piece.within(segment, range(block, block + 1))
        stream.skip(start - stream.position)
        text, lines = stream.read(size), newlines[block + 1] - newlines[block]
        alike = trusted and not checksums[block] and len(text) == size and 0 <= lines - text.count(b"\n") <= 1
        if alike or digest(text) == checksums[block]:
            found[block] = text
    return found


def _from_sources(writer: Writer, segment: Segment, lost: Sequence[Piece]) -> dict[int, bytes]:
    """The text of each lost block that its source still has. An archive is read once for all its members."""
    found: dict[int, bytes] = {}
    wanted: dict[str, dict[str, dict[int, list[Piece]]]] = {}
    encodings: dict[str, str | None] = {}
    for piece in sorted(lost):
        file = writer.files.get(piece.file)
        encodings[file.source] = file.encoding
        if file.source.startswith("/") or is_url(file.source):
            wanted.setdefault(file.source, {}).setdefault(file.path, {}).setdefault(file.id, []).append(piece)
    for path, members in wanted.items():
        for masked in {False, REDACT in writer.snapshot.settings()}:  # it may be older than that choice
            for turn in range(max(map(len, members.values()))):  # for each version of a path
                with contextlib.suppress(OSError, LogsearchError):
                    source = look_at(path)
                    for log, stream in (
                        Unpacker(
                            source._replace(masked=masked, encoding=encodings[path]), Excludes([])
                        ).logs()
                        if source
                        else ()
                    ):
                        for pieces in list(members.get(log.path, {}).values())[turn : turn + 1]:
                            file, stamp = writer.files.get(pieces[0].file), source.stamp if source else 0
                            same = writer.files.was_stored(path, stamp) or (
                                log.inode and log.inode == file.inode
                            )
                            trusted = bool(same and file.current and file.head == log.head)
                            with contextlib.suppress(OSError, LogsearchError):
                                found |= _read_blocks(stream, segment, pieces, trusted)
    return found


def _task(writer: Writer, segment: Segment) -> RewriteTask:
    whole, damaged = whole_and_lost(segment, writer.pieces_of(segment.info.name))
    texts, given, lost = _from_sources(writer, segment, damaged), {}, []
    for piece in damaged:
        for is_found, group in groupby(piece.numbers, texts.__contains__):
            blocks = list(group)
            part = piece.within(segment, range(blocks[0], blocks[-1] + 1))
            if part.size and is_found:
                given[part] = b"".join(map(texts.pop, blocks))
            elif part.size:
                lost.append(part)
    pieces = sorted([*whole, *given], key=lambda piece: piece.first_block)
    return RewriteTask([segment.info], pieces, False, given, lost)


def _mend(
    writer: Writer, runner: Runner, snapshot: Snapshot, segment: Segment, names: list[str]
) -> Iterator[Repair]:
    """A segment in which nothing can be mended is left as it is."""
    task = _task(writer, segment)
    path, mended = f"{segment.path}/text", False
    if task.given or not task.lost or names != ["text"]:
        problems = rewrite(writer, runner, [task])
        mended = not problems
        for problem in problems:
            warnings.warn(f"{problem.path}: {problem.reason}", stacklevel=1)
    for name in names:
        if name != "text" or not (task.given or task.lost):
            yield Repair(f"{segment.path}/{name}", mended)
    yield from (Repair(path, mended, *loss) for loss in losses_of(snapshot, segment, task.given))
    yield from (Repair(path, False, *loss) for loss in losses_of(snapshot, segment, task.lost))


def _mend_copies(writer: Writer) -> Iterator[Repair]:
    for path in damaged_copies(writer.snapshot):
        writer.edit()  # a commit writes both anew
        yield Repair(path, True)
    writer.commit()
    for name, data in kept_files.damaged_files(writer.snapshot).items():
        path = os.path.join(writer.root, name)
        with contextlib.suppress(FileNotFoundError):
            os.replace(path, f"{path}.damaged")  # it may have been edited on purpose
        kept_files.put(writer.root, name, data)
        yield Repair(path, True)


def repair(root: str, runner: Runner, announce: Callable[[str], None]) -> list[Repair]:
    if not has_segments(root) and not os.path.exists(os.path.join(root, POINTER)):
        read_pointer(root)
    with locked(root, announce) as claim:
        paths, checked = recover(root)
        if not checked:
            warnings.warn(
                "the catalog agrees with itself, but has no copy or checksum to check it by", stacklevel=3
            )
        with writing(root, claim) as writer:
            rows = [*(Repair(path, True) for path in paths), *_mend_copies(writer)]
            with Snapshot(root) as snapshot:  # which outlasts the commits
                for segment, names in damaged_segments(snapshot):
                    rows += _mend(writer, runner, snapshot, segment, names)
                writer.commit()
            purge(writer, runner, sorted(writer.unpurged()))
            writer.commit()
            for file in remove_all_doubles(writer, runner):
                announce(f"{file.path} was stored twice, and is now stored once")
    return rows
