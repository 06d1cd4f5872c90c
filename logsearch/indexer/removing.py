"""Takes runs out of an index for good, on a full disk too."""

import os
import shutil
import warnings
from collections.abc import Collection, Sequence

from logsearch.indexer.changes.candidates import removal_mark
from logsearch.indexer.rewriting import purge
from logsearch.indexer.schedule.protocol import Runner
from logsearch.indexer.sources.source import mark
from logsearch.store.bookkeeping import NO_FILE
from logsearch.store.catalog import Run
from logsearch.store.hollowing import hollow
from logsearch.store.segment import segment_path
from logsearch.store.writer import Writer


def _drop(writer: Writer, runs: Sequence[Run], names: Collection[str]) -> list[str]:
    """Returns those of these segments that other runs have text in."""
    files = (file for file in writer.files.of_runs(run.id for run in runs) if file.head is not None)
    writer.note_removed([(removal_mark(f.path, f.head, f.mtime), mark(os.fsencode(f.source))) for f in files])
    writer.drop_runs(runs)
    shared = set(filter(writer.has_pieces, names))
    for name in set(names) - shared:
        writer.drop_segment(name)
    return sorted(shared)


def _without_room(writer: Writer, runner: Runner, runs: Sequence[Run], names: Collection[str]) -> None:
    """First takes the runs out of the catalog, then frees what it can, and then rewrites what there is room for."""
    writer.start_again(in_place=True)
    for name in () if writer.snapshot.commit_number() else names:  # format 1 needs room for its first ledger
        shutil.rmtree(f"{segment_path(writer.root, name)}/words", ignore_errors=True)
    for name in (shared := _drop(writer, runs, names)):
        writer.add_remnant(NO_FILE, name)
    writer.commit(vacuum=True)
    for segment in map(writer.snapshot.segment, shared):
        if (info := hollow(segment, writer.snapshot.unused_blocks(segment))) != segment.info:
            writer.add_segment(info)
    writer.commit(vacuum=True)
    for name in shared:
        with writer.unless_full():
            purge(writer, runner, [name])
            writer.commit(vacuum=True)
    if writer.unpurged():
        warnings.warn(
            "the disk is full, so some of the removed text is still in files that hold other runs too. "
            "No query finds it, and `logsearch repair` erases it once there is room",
            stacklevel=3,
        )


def remove(writer: Writer, runner: Runner, runs: Sequence[Run]) -> None:
    """Takes the runs out in one commit, rewriting the segments that they share with others."""
    names = writer.segments_of(runs) | writer.segments_of(runs, remnants=True) | writer.unpurged()
    with writer.unless_full():
        purge(writer, runner, _drop(writer, runs, names))
        return writer.commit(vacuum=True)
    _without_room(writer, runner, runs, names.intersection(writer.snapshot.segment_names()))
