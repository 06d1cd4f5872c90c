"""Replaces stored segments with new ones: to reindex, merge or mend them, or to leave out removed text.

Each replacement is one edit of the catalog, made when all of its new segments are on the disk.
"""

import contextlib
import json
from collections import defaultdict
from collections.abc import Container, Generator, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from logsearch.errors import DamagedIndexError
from logsearch.indexer.schedule.protocol import Runner, rate_clock
from logsearch.indexer.schedule.tasks import RewriteEnd, RewriteTask
from logsearch.indexer.summary import Problem, Summary
from logsearch.store.catalog import Piece, Run, Snapshot, open_segment
from logsearch.store.segment import LOST, SegmentInfo, segment_path
from logsearch.store.verifying import whole_and_lost
from logsearch.store.writer import Writer

FAN_IN = 4  # this many segments of one size tier make one of the next
_SMALL_SHARE = 16  # a segment is left alone from a sixteenth of the full size
_FILES_PER_BLOCK = 5
"""So many small files, each a block of its own, count as a full block towards that, which makes it 1,280 files.

The planner gives a worker at least 1,500. Were their segments small, one core would write again what all had written.
"""
_WORTH_FREEING = 2  # blocks. A growing log leaves one behind at every update.
_DAMAGED = "its stored text is damaged; `logsearch verify` says whose, and `logsearch repair` restores it"


def _task(writer: Writer, names: Sequence[str], recut: bool) -> RewriteTask:
    pieces = [piece for name in names for piece in writer.pieces_of(name)]
    return RewriteTask([writer.segment_info(name) for name in names], pieces, recut)


def _set_aside(writer: Writer, task: RewriteTask, purging: bool) -> list[tuple[SegmentInfo, Piece]]:
    from logsearch.store.lost_text import set_aside

    info, pieces = set_aside(writer.root, writer.snapshot.segment(task.name), task.lost, purging)
    for file in () if purging else writer.files_in(task.name):
        writer.add_remnant(file, info.name)
    return [(info, piece) for piece in pieces]


def _rewrite(
    writer: Writer, runner: Runner, tasks: Sequence[RewriteTask], quiet: bool = False, purging: bool = False
) -> Generator[Problem | list[Piece], None, None]:
    """Edits the catalog as each task ends. Yields a problem for one that fails, and else the new pieces, if any."""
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
                new += _set_aside(writer, task, purging) if task.lost else ()
                for info in task.segments:
                    writer.drop_segment(info.name)
                for info in {info.name: info for info, _ in new}.values():
                    writer.add_segment(info)
                if task.segments:
                    writer.add_pieces([piece for _, piece in new])
                yield [piece for _, piece in new]
            yield []


def _strictly(steps: Generator[Problem | list[Piece], None, None], failure: str) -> list[Piece]:
    pieces = []
    with contextlib.closing(steps):
        for step in steps:
            if isinstance(step, Problem):
                raise DamagedIndexError(f"{failure}: {step.reason}")
            pieces += step
    return pieces


def stored_anew(writer: Writer, runner: Runner, texts: Mapping[Piece, bytes]) -> list[Piece]:
    """Puts texts into new segments, and returns their pieces for the caller to add."""
    tasks = [RewriteTask([], list(texts), False, texts)] if texts else []
    return _strictly(_rewrite(writer, runner, tasks, quiet=True), "cannot store an edited log's old lines")


def purge(writer: Writer, runner: Runner, names: Iterable[str]) -> None:
    """Rewrites these segments without the text that no file has."""
    tasks = []
    for name in names:
        segment, task = writer.snapshot.segment(name), _task(writer, [name], recut=False)
        if segment.info.extractors == LOST or not segment.intact("text"):
            whole, lost = whole_and_lost(segment, task.pieces)
            task = task._replace(pieces=whole, lost=lost)
        tasks.append(task)
    _strictly(_rewrite(writer, runner, tasks, purging=True), "no text was erased")


def rewrite(
    writer: Writer, runner: Runner, tasks: Sequence[RewriteTask], quiet: bool = False
) -> list[Problem]:
    """Commits now and then."""
    problems = []
    with contextlib.closing(_rewrite(writer, runner, tasks, quiet)) as steps:
        for step in steps:
            problems += [step] if isinstance(step, Problem) else []
            if writer.commit_is_due():
                writer.commit()
    return problems


def _merges(writer: Writer, block: int, segment: int, spared: Container[str]) -> Iterator[list[str]]:
    """Groups of segments to make one of. In tiers, a byte is rewritten once per tier, not once per update."""
    tiers: dict[int, list[tuple[str, int]]] = defaultdict(list)
    for name, size, live, is_small in writer.small_or_worn(segment // _SMALL_SHARE, block / _FILES_PER_BLOCK):
        if name in spared:
            continue
        if live <= size // 2 and size - live > _WORTH_FREEING * block:
            yield [name]
        elif is_small:
            tiers[((int(live) // block).bit_length() + 1) // 2].append((name, size))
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
        if failures := rewrite(writer, runner, tasks, quiet=True):
            failed = {problem.path for problem in failures}
            suspects = (task.segments for task in tasks if segment_path(writer.root, task.name) in failed)
            found = {
                info.name for info in chain(*suspects) if not open_segment(writer.root, info).intact("text")
            }
            if not found:
                return problems + failures
            damaged |= found
            problems += [Problem(segment_path(writer.root, name), _DAMAGED) for name in sorted(found)]
    return problems


def stale_bytes(snapshot: Snapshot) -> int:
    """How much text was indexed by other extractors than those that would run now."""
    from logsearch.indexer.build.rules import extractors_version

    return sum(snapshot.segment_sizes(unless_by=extractors_version(snapshot.root)).values())


def _due(writer: Writer, runner: Runner, runs: Sequence[Run] | None, stale: bool) -> list[str]:
    """The segments to rebuild. They are noted in the catalog, so that the same request can go on later."""
    from logsearch.indexer.build.rules import extractors_version

    names = set(writer.snapshot.segment_names()) if runs is None else writer.segments_of(runs)
    names &= (sizes := writer.snapshot.segment_sizes()).keys()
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
    began = rate_clock(runner)
    names = _due(writer, runner, runs, stale)
    files, lines = writer.files_and_lines(names)
    tasks = [_task(writer, [name], recut=False) for name in names]
    problems = rewrite(writer, runner, tasks, quiet=False)
    if problems:
        writer.clear_due(names)
    writer.commit()
    counts = files, sum(task.size for task in tasks), lines, rate_clock(runner) - began
    left = stale_bytes(writer.snapshot)
    return Summary(*counts, runner.engine, writer.size_on_disk(), 0, {}, problems, left)
