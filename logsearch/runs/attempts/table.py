"""Derives the table of a run's attempts: which lines of each file belong to which launch."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from logsearch.formats.messages import Role
from logsearch.runs.attempts.jobs import jobs_in
from logsearch.runs.attempts.launches import PREAMBLE, WINDOW, Launch, find_launches, trains_anew
from logsearch.runs.attempts.markers import TOGETHER, TRAINING, Marker, Signs, markers_in, signs_for
from logsearch.runs.attempts.nodes import places_of
from logsearch.runs.attempts.reruns import Reruns
from logsearch.runs.events.table import EventTable
from logsearch.runs.lines import FileLines
from logsearch.runs.run import RunData
from logsearch.store.catalog import JOB, File

_PROBE = 50  # lines read to find a time near a line

Placed = dict[int, dict[int, Launch]]
"""For each file's id, the launches that it holds, by their place in the run."""


def _chains(data: RunData, files: list[File]) -> list[list[File]]:
    """Groups the files that continue each other, oldest first: rotated logs, and versions of one path."""
    if len(files) < 2:
        return [[file] for file in files]
    logs = data.reader.logs_of(data.run)
    return [list(series) for _, series in groupby(files, lambda file: logs[file.id])]


def _clock_at(lines: FileLines, line: int) -> float | None:
    """The first time on this line or just below it."""
    return next((time for said in lines.read(line, line + _PROBE) if (time := said.clock) is not None), None)


def _starts_by_time(lines: FileLines, times: Sequence[float]) -> list[int] | None:
    """The first line at or after each time, or None for a file that tells no times."""

    if _clock_at(lines, 1) is None and _clock_at(lines, max(1, len(lines) - _PROBE)) is None:
        return None

    def time_before(line: int) -> float:
        """Lines without a time, such as a traceback, go with the last one that had a time."""
        for said in lines.backwards(line - 40 * _PROBE, line):
            if (time := said.clock) is not None:
                return time
        return _clock_at(lines, line) or 0.0

    return [1 + bisect_left(range(1, lines.stop), time, key=time_before) for time in times]


def _has_marker(markers: list[Marker], lines: range) -> bool:
    at = bisect_left(markers, lines.start, key=lambda found: found.last_line)
    return at < len(markers) and max(markers[at].line, lines.start) in lines


def _follow_an_overwrite(chains: list[list[File]], placed: Placed) -> None:
    """A relaunch overwrites both streams, but one that had been empty only seems to grow. Its time shows that."""
    relaunches = (
        (min(placed[file.id]), before.mtime)
        for before, file in (series[-2:] for series in chains if series[1:])
        if before.path == file.path and min(placed[file.id]) > max(placed[before.id])
    )
    place, ended = max(relaunches, default=(0, 0.0))
    for file in (series[0] for series in chains if place and len(series) == 1):
        if len(placed[file.id]) == 1 and file.mtime > ended + TOGETHER:
            placed[file.id] = {place: placed[file.id][0]}


def _follow_requeues(data: RunData, placed: Placed, known: Signs, markers: dict[int, list[Marker]]) -> None:
    """Slurm's notice may be in stderr alone. Then stdout is cut where, at that time, its steps start again."""
    notices = (each for id in placed for each in markers.get(id, ()) if each.role is Role.REQUEUE)
    times = sorted(each.time for each in notices if each.time)
    if not times or any(max(launches) for launches in placed.values()):
        return
    for id in placed:
        lines, launches = data.lines(data.file_with_id[id]), [Launch(1, None)]
        for line in dict.fromkeys(_starts_by_time(lines, times) or ()):
            last = known.last_with(TRAINING, lines, line - PREAMBLE, line - 1)
            later = (said for said in lines.read(line, line + WINDOW, known.of) if known.of(said) & TRAINING)
            if last and (step := next(later, None)) and trains_anew(last, step):
                launches.append(Launch(line, _clock_at(lines, line)))
        placed[id] = dict(enumerate(launches))


def _launches(
    data: RunData, files: list[File], known: Signs, markers: dict[int, list[Marker]]
) -> list[dict[int, range]]:
    """The lines of each launch of one job, by the ids of their files."""
    placed: Placed = {}
    chains = _chains(data, [file for file in files if file.attempt is None])
    for series in chains:
        place, launched = 0, False
        for before, file in zip([None, *series], series, strict=False):
            found = markers.get(file.id, [])
            launches = find_launches(data.lines(file), found, known)
            if before and file.path == before.path and file.size and before.size:
                place += not Reruns(data.lines(before), known).goes_on_in(data.lines(file), found)
            elif launched and any(each.line <= 500 and each.starts for each in found):
                place += 1
            elif before:
                deaths = (each for each in markers.get(before.id, []) if each.role is Role.DEATH)
                place += Reruns(data.lines(before), known).ends_before(data.lines(file), deaths)
            launched |= bool(found)
            placed[file.id] = dict(enumerate(launches, place))
            place += len(launches) - 1
    numbered = [file for file in files if file.attempt is not None]
    for id, place in places_of(data, _chains(data, numbered)).items() if numbered else ():
        placed[id] = {place: Launch(1, _clock_at(data.lines(data.file_with_id[id]), 1) if place else None)}

    if len(chains) > 1:
        _follow_an_overwrite(chains, placed)
        _follow_requeues(data, placed, known, markers)

    # A file that shows fewer launches than the others, such as job.err, is cut at their times.
    count = 1 + max(max(launches) for launches in placed.values())
    times = [
        [time for launches in placed.values() if place in launches and (time := launches[place].time)]
        for place in range(1, count)
    ]
    if times and all(times) and (cuts := [min(found) for found in times]) == sorted(cuts):
        for series in chains:
            if max(placed[series[-1].id]) == count - 1:
                continue
            for file in series:
                if starts := _starts_by_time(data.lines(file), cuts):
                    placed[file.id] = dict(enumerate(Launch(line, None) for line in sorted([1, *starts])))

    lines: dict[int, dict[int, range]] = defaultdict(dict)
    for file in files:
        ends = [launch.line for launch in placed[file.id].values()][1:] + [file.lines + 1]
        for (place, launch), end in zip(placed[file.id].items(), ends, strict=True):
            if launch.line < end or not file.lines:
                lines[place][file.id] = range(launch.line, end)
    return [lines[place] for place in sorted(lines)]


def _job_id(named: str | None, lines: dict[int, range], markers: dict[int, list[Marker]]) -> str | None:
    """What the text says goes before a number in a name, but an array's task has another id in each."""
    told = (
        each.detail
        for id, own in lines.items()
        for each in markers.get(id, ())
        if each.role is Role.JOB and each.line in own
    )
    return named if named and "_" in named else next(told, named)


def attempts_of(data: RunData) -> list[tuple[int, list[tuple[int, int, int]], str | None]]:
    """For each attempt, the file where it starts, each file's first line and end, and its job's id.

    Files are places in the run.
    """
    data, markers = data.by_record, defaultdict[int, list[Marker]](list)
    table = data.derived(EventTable) if data.has_derived(EventTable) else EventTable(data, markers_only=True)
    places, known, attempts = data.file_places, signs_for(table.classifier), []
    for place, marker in markers_in(table):
        if data.reader.kind_of(id := data.files[place].id) == JOB:
            markers[id].append(marker)
    for job, files in jobs_in(data) if data.files else ():
        for lines in _launches(data, files, known, markers):
            first = min(lines, key=lambda id: (not _has_marker(markers[id], lines[id]), not lines[id]))
            spans = [(places[id], own.start, own.stop) for id, own in lines.items()]
            attempts.append((places[first], spans, _job_id(job, lines, markers)))
    return attempts
