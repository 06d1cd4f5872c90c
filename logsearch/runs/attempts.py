"""Tells a run's launches apart, and says which lines of each file belong to which."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from logsearch.columns import ABSENT, BLANK
from logsearch.formats.messages import Role
from logsearch.runs.arrow_columns import Column
from logsearch.runs.bare_returns import by_record
from logsearch.runs.facts.keeping import fact_of
from logsearch.runs.facts.kinds import ATTEMPTS
from logsearch.runs.formats import formats_of
from logsearch.runs.launch_markers import Marker, Markers
from logsearch.runs.launches import Launch, find_launches
from logsearch.runs.lines import read_backwards, read_lines
from logsearch.runs.mentions import Lines, mentions
from logsearch.runs.reruns import Reruns
from logsearch.runs.run_data import RunData
from logsearch.runs.statements import Spoken
from logsearch.runs.stretch import Stretch
from logsearch.store.catalog import File, Run, Snapshot

_PROBE = 50  # lines read to find a time near a line


class Attempt(NamedTuple):
    """One launch within a run."""

    number: int  # from 1
    file: File  # where it starts
    first_line: int
    lines: dict[int, range]  # by file id; only the files that it has lines in


def _chains(snapshot: Snapshot, files: list[File]) -> list[list[File]]:
    """Groups the files that continue each other, oldest first: rotated logs, and versions of one path."""
    if len(files) < 2:
        return [[file] for file in files]
    logs = snapshot.logs_of(files[0].run)
    return [list(series) for _, series in groupby(files, lambda file: logs[file.id])]


def _starts_by_time(snapshot: Snapshot, file: File, times: Sequence[float]) -> list[int] | None:
    """The first line at or after each time, or None for a file that tells no times."""
    read = partial(read_lines, snapshot, file)

    def time_at(line: int) -> float | None:
        return next((time for said in read(line, line + _PROBE) if (time := said.clock) is not None), None)

    if time_at(1) is None and time_at(max(1, file.lines - _PROBE)) is None:
        return None

    def time_before(line: int) -> float:
        """Lines without a time, such as a traceback, go with the last one that had a time."""
        for said in read_backwards(snapshot, file, max(1, line - 40 * _PROBE), line):
            if (time := said.clock) is not None:
                return time
        return time_at(line) or 0.0

    return [1 + bisect_left(range(1, file.lines + 1), time, key=time_before) for time in times]


def _has_marker(markers: list[Marker], lines: range) -> bool:
    at = bisect_left(markers, lines.start, key=lambda found: found.last_line)
    return at < len(markers) and max(markers[at].line, lines.start) in lines


def _attempts(
    snapshot: Snapshot, files: list[File], known: Markers, markers: dict[int, list[Marker]]
) -> list[Attempt]:
    # For each file, the launches that it holds, by their place in the run.
    placed: dict[int, dict[int, Launch]] = {}
    chains = _chains(snapshot, [file for file in files if file.attempt is None])
    for series in chains:
        place, launched = 0, False
        for before, file in zip([None, *series], series, strict=False):
            found = markers.get(file.id, [])
            launches = find_launches(snapshot, file, found, known)
            relaunched = any(found_marker.line <= 500 and found_marker.starts for found_marker in found)
            if launched and relaunched:
                place += 1
            elif before:
                deaths = (each for each in markers.get(before.id, []) if each.role is Role.DEATH)
                place += Reruns(snapshot, before, known).ends_before(file, deaths)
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
                if starts := _starts_by_time(snapshot, file, cuts):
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


def spans_of(snapshot: Snapshot, run: Run) -> list[tuple[int, list[tuple[int, int, int]]]]:
    """For each attempt, the file where it starts, and each file's first line and end. Files are places in the run."""
    snapshot = by_record(snapshot, run)
    if "markers" not in snapshot.cache:
        snapshot.cache["markers"] = Markers(formats_of(snapshot))
    known, files = snapshot.cache["markers"], RunData.of(snapshot, run).files
    markers = {
        id: known.among(Spoken(snapshot, found) for found in blocks)
        for id, blocks in groupby(mentions(snapshot, known.queries, run), lambda found: found.place.file.id)
    }
    places = {file.id: place for place, file in enumerate(files)}
    return [
        (places[each.file.id], [(places[id], lines.start, lines.stop) for id, lines in each.lines.items()])
        for each in (_attempts(snapshot, files, known, markers) if files else ())
    ]


def attempts(snapshot: Snapshot, run: Run) -> list[Attempt]:
    """A run's attempts in order. Each line of each of its files is in exactly one."""
    data = RunData.of(snapshot, run)
    if "attempts" not in data.cache:
        found = []
        for number, (first, spans) in enumerate(fact_of(snapshot, run, ATTEMPTS), 1):
            file, lines = data.files[first], {data.files[place].id: range(*span) for place, *span in spans}
            found.append(Attempt(number, file, lines[file.id].start, lines))
        data.cache["attempts"] = found
    known: list[Attempt] = data.cache["attempts"]
    return known


def attempts_at(snapshot: Snapshot, file: File, lines: Column) -> Column:
    """The number of the attempt that holds each of these lines."""
    cache = RunData.of(snapshot, file.run).cache
    if (key := ("attempts", file.id)) not in cache:
        own = (each for each in attempts(snapshot, file.run) if file.id in each.lines)
        cache[key] = np.array([(each.lines[file.id].start, each.number) for each in own]).T
    starts, numbers = cache[key]
    found: Column = numbers[np.maximum(starts.searchsorted(lines, "right") - 1, 0)]
    return found


def rows_of(data: RunData, lines: Lines) -> Iterator[tuple[Stretch, Column]]:
    """Each stretch that has some of these lines, and their rows there that are not blank."""
    for id, own in lines.items():
        for stretch in data.stretches(data.file_with_id[id], own):
            start, stop = stretch.lines.searchsorted((own.start, own.stop))
            yield stretch, start + np.flatnonzero(stretch["flags"][start:stop] & BLANK == 0)


def last_time(data: RunData, attempt: Attempt) -> int | None:
    """The latest of its files' last stamps."""
    last = []
    for id, own in attempt.lines.items():
        for extent in reversed(data.extents(data.file_with_id[id], own)):
            if (stretch := data.stretch(extent)).has("minute"):
                start, stop = stretch.lines.searchsorted((own.start, own.stop))
                if len(stamped := np.flatnonzero(stretch["minute"][start:stop] != ABSENT)):
                    last.append(int(data.field(stretch, "time")[start + stamped[-1]]))
                    break
    return max((time for time in last if time >= 0), default=None)


def attempt_of(attempts: Sequence[Attempt], file: File | int, line: int) -> int:
    """The number of the attempt that holds a line of a file, which is given as itself or by its id."""
    id = file if isinstance(file, int) else file.id
    # The guess is right where every attempt has lines in the file.
    guess = bisect_right(attempts, line, key=lambda attempt: attempt.lines.get(id, range(0)).stop)
    for attempt in chain(attempts[guess : guess + 1], attempts):
        if line in attempt.lines.get(id, ()):
            return attempt.number
    return attempts[-1].number
