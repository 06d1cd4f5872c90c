"""Replaces stored segments with new ones: to reindex them, to merge small ones, or to remove runs.

Each replacement is one edit of the catalog, made when all of its new segments are on the disk.
"""

import contextlib
import json
import time
from collections import defaultdict
from collections.abc import Container, Generator, Iterator, Sequence
from itertools import chain

from logsearch.errors import DamagedIndexError
from logsearch.indexer.schedule.runner import Runner
from logsearch.indexer.schedule.tasks import RewriteEnd, RewriteTask
from logsearch.indexer.summary import Problem, Summary
from logsearch.store.catalog import Piece, Run, Snapshot, open_segment
from logsearch.store.segment import SegmentInfo, segment_path
from logsearch.store.writer import Writer

FAN_IN = 4  # this many segments of one size tier make one of the next
_SMALL_SHARE = 8  # a segment is left alone from an eighth of the full size
_LOST = "its stored text is damaged; `logsearch verify` says whose"


def _task(writer: Writer, names: Sequence[str], recut: bool) -> RewriteTask:
    pieces = [piece for name in names for piece in writer.pieces_of(name)]
    return RewriteTask([writer.segment_info(name) for name in names], pieces, recut)


def _rewrite(
    writer: Writer, runner: Runner, tasks: Sequence[RewriteTask], quiet: bool = False
) -> Generator[Problem | None, None, None]:
    """Edits the catalog as each task ends, and yields a problem for one that fails. None is a pause."""
    by_name = {task.name: task for task in tasks}
    made: dict[str, list[tuple[SegmentInfo, Piece]]] = defaultdict(list)
    cursors: dict[Piece, tuple[int, int]] = {}
    with contextlib.closing(runner.run(tasks, quiet)) as results:
        for built in results:
            for span in built.spans if built else ():
                if not isinstance(span.key, RewriteEnd):
                    name, old = span.key
                    start, line = cursors.pop(old, (old.start, old.first_line))
                    if not span.last:
                        cursors[old] = start + span.size, line + span.newlines
                    if built and built.segment and span.blocks:
                        blocks = built.segment.name, span.first_block, span.blocks
                        made[name].append((built.segment, Piece(old.file, start, span.size, line, *blocks)))
                    continue
                task, new = by_name[span.key.task], made.pop(span.key.task, [])
                if span.key.error or sum(piece.size for _, piece in new) != task.size:
                    yield Problem(segment_path(writer.root, task.name), span.key.error or "text is missing")
                    continue
                for info in task.segments:
                    writer.drop_segment(info.name)
                for info in {info.name: info for info, _ in new}.values():
                    writer.add_segment(info)
                writer.add_pieces([piece for _, piece in new])
            yield None


def _rewrite_in_steps(
    writer: Writer, runner: Runner, tasks: Sequence[RewriteTask], quiet: bool
) -> list[Problem]:
    problems = []
    with contextlib.closing(_rewrite(writer, runner, tasks, quiet)) as steps:
        for problem in steps:
            problems += [problem] if problem else []
            if writer.commit_is_due():
                writer.commit()
    return problems


def _merges(writer: Writer, block: int, segment: int, spared: Container[str]) -> Iterator[list[str]]:
    """Groups of segments to make one of. In tiers, a byte is rewritten once per tier, not once per update."""
    tiers: dict[int, list[tuple[str, int]]] = defaultdict(list)
    for name, size, live in writer.small_or_worn(segment // _SMALL_SHARE):
        if name in spared:
            continue
        if size < segment // _SMALL_SHARE:
            tiers[((int(live) // block).bit_length() + 1) // 2].append((name, size))
        elif live < size // 2:
            yield [name]
    for members in tiers.values():
        group, total = list[str](), 0
        for name, size in members:
            if total + size > segment:
                yield group
                group, total = [], 0
            group.append(name)
            total += size
        if len(group) >= FAN_IN:
            yield group


def compact(writer: Writer, runner: Runner) -> list[Problem]:
    """Merges small segments. One with damaged text is reported, and holds up no others."""
    from logsearch.indexer.build.builder import SIZES

    problems: list[Problem] = []
    damaged: set[str] = set()
    while groups := list(_merges(writer, SIZES.block, SIZES.segment, damaged)):
        tasks = [_task(writer, names, recut=True) for names in groups]
        if failures := _rewrite_in_steps(writer, runner, tasks, quiet=True):
            failed = {problem.path for problem in failures}
            suspects = (task.segments for task in tasks if segment_path(writer.root, task.name) in failed)
            found = {
                info.name for info in chain(*suspects) if not open_segment(writer.root, info).intact("text")
            }
            if not found:
                return problems + failures
            damaged |= found
            problems += [Problem(segment_path(writer.root, name), _LOST) for name in sorted(found)]
    return problems


def stale_bytes(snapshot: Snapshot) -> int:
    """How much text was indexed by other extractors than those that would run now."""
    from logsearch.indexer.build.rules import extractors_version

    return sum(snapshot.segment_sizes(unless_by=extractors_version(snapshot.root)).values())


def _due(writer: Writer, runner: Runner, runs: Sequence[Run] | None, stale: bool) -> list[str]:
    """The segments to rebuild. They are noted in the catalog, so that the same request can go on later."""
    from logsearch.indexer.build.rules import extractors_version

    names = set(writer.snapshot.segment_names()) if runs is None else writer.segments_of(runs)
    sizes = writer.snapshot.segment_sizes()
    runner.prepare(sum(sizes[name] for name in names))
    outdated = names & set(writer.snapshot.segment_sizes(unless_by=extractors_version(writer.root)))
    scope = json.dumps(runs and [run.id for run in runs])
    if stale:
        return sorted(outdated)
    if left := writer.due(scope):
        segments = map(writer.snapshot.segment, names - left - outdated)
        damaged = {found.info.name for found in segments if not all(map(found.intact, found.info.manifest))}
        names = left | outdated | damaged
    writer.set_due(names, scope)
    return sorted(names)


def reindex(writer: Writer, runner: Runner, runs: Sequence[Run] | None, stale: bool) -> Summary:
    """Derives everything anew from the stored text of these runs, or of all."""
    began = time.monotonic()
    names = _due(writer, runner, runs, stale)
    files, lines = writer.files_and_lines(names)
    tasks = [_task(writer, [name], recut=False) for name in names]
    problems = _rewrite_in_steps(writer, runner, tasks, quiet=False)
    if problems:
        writer.clear_due(names)
    writer.commit()
    counts = files, sum(task.size for task in tasks), lines, time.monotonic() - began
    left = stale_bytes(writer.snapshot)
    return Summary(*counts, runner.engine, writer.size_on_disk(), 0, {}, problems, left)


def remove(writer: Writer, runner: Runner, runs: Sequence[Run]) -> None:
    """Takes the runs out in one commit, rewriting the segments that they share with others."""
    names = writer.segments_of(runs) | writer.segments_of(runs, remnants=True)
    writer.drop_runs(runs)
    tasks = [_task(writer, [name], recut=False) for name in sorted(names)]
    for task in tasks:
        if not task.pieces:
            writer.drop_segment(task.name)
    with contextlib.closing(_rewrite(writer, runner, [task for task in tasks if task.pieces])) as steps:
        for problem in filter(None, steps):
            raise DamagedIndexError(f"nothing was removed: {problem.reason}. Remove those runs too")
    writer.commit(vacuum=True)
