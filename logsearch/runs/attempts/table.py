"""Derives the table of a run's attempts: which lines of each file belong to which launch."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from logsearch.formats.messages import Role
from logsearch.runs.attempts.launches import Launch, find_launches
from logsearch.runs.attempts.markers import Marker, Signs, markers_in, signs_for
from logsearch.runs.attempts.reruns import Reruns
from logsearch.runs.events.table import EventTable
from logsearch.runs.lines import FileLines
from logsearch.runs.run import Attempt, RunData
from logsearch.store.catalog import File

_PROBE = 50  # lines read to find a time near a line


def _chains(data: RunData, files: list[File]) -> list[list[File]]:
    """Groups the files that continue each other, oldest first: rotated logs, and versions of one path."""
    if len(files) < 2:
        return [[file] for file in files]
    logs = data.reader.logs_of(data.run)
    return [list(series) for _, series in groupby(files, lambda file: logs[file.id])]


def _starts_by_time(lines: FileLines, times: Sequence[float]) -> list[int] | None:
    """The first line at or after each time, or None for a file that tells no times."""

    def time_at(line: int) -> float | None:
        return next(
            (time for said in lines.read(line, line + _PROBE) if (time := said.clock) is not None), None
        )

    if time_at(1) is None and time_at(max(1, len(lines) - _PROBE)) is None:
        return None

    def time_before(line: int) -> float:
        """Lines without a time, such as a traceback, go with the last one that had a time."""
        for said in lines.backwards(line - 40 * _PROBE, line):
            if (time := said.clock) is not None:
                return time
        return time_at(line) or 0.0

    return [1 + bisect_left(range(1, lines.stop), time, key=time_before) for time in times]


def _has_marker(markers: list[Marker], lines: range) -> bool:
    at = bisect_left(markers, lines.start, key=lambda found: found.last_line)
    return at < len(markers) and max(markers[at].line, lines.start) in lines


def _attempts(data: RunData, known: Signs, markers: dict[int, list[Marker]]) -> list[Attempt]:
    files = data.files
    # For each file, the launches that it holds, by their place in the run.
    placed: dict[int, dict[int, Launch]] = {}
    chains = _chains(data, [file for file in files if file.attempt is None])
    for series in chains:
        place, launched = 0, False
        for before, file in zip([None, *series], series, strict=False):
            found = markers.get(file.id, [])
            launches = find_launches(data.lines(file), found, known)
            relaunched = any(found_marker.line <= 500 and found_marker.starts for found_marker in found)
            if launched and relaunched:
                place += 1
            elif before:
                deaths = (each for each in markers.get(before.id, []) if each.role is Role.DEATH)
                place += Reruns(data.lines(before), known).ends_before(data.lines(file), deaths)
            launched |= bool(found)
            placed[file.id] = dict(enumerate(launches, place))
            place += len(launches) - 1
    for file in files:
        if file.attempt is not None:
            time = next((found.time for found in markers.get(file.id, [])), None)
            placed[file.id] = {file.attempt - 1: Launch(1, time)}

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
    by_id = {file.id: file for file in files}
    result = []
    for number, place in enumerate(sorted(lines), 1):
        ranges = lines[place]
        first = min(ranges, key=lambda id: (not _has_marker(markers.get(id, []), ranges[id]), not ranges[id]))
        result.append(Attempt(number, by_id[first], ranges[first].start, ranges))
    return result


def attempts_of(data: RunData) -> list[tuple[int, list[tuple[int, int, int]]]]:
    """For each attempt, the file where it starts, and each file's first line and end. Files are places in the run."""
    data, markers = data.by_record, defaultdict(list)
    table = data.derived(EventTable) if data.has_derived(EventTable) else EventTable(data, markers_only=True)
    places = data.file_places
    for place, marker in markers_in(table):
        markers[data.files[place].id].append(marker)
    return [
        (places[each.file.id], [(places[id], lines.start, lines.stop) for id, lines in each.lines.items()])
        for each in (_attempts(data, signs_for(table.classifier), markers) if data.files else ())
    ]
