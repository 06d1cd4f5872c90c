"""Tells a run's launches apart, and says which lines of each file belong to which."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, groupby
from typing import NamedTuple

from logsearch.runs.finding import formats_of, matches
from logsearch.runs.launch_markers import Marker, Markers
from logsearch.runs.launches import Launch, Read, find_launches
from logsearch.runs.statements import AT_ONCE, Statement, statements_in, statements_of
from logsearch.search.query import Query
from logsearch.search.reading import file_places, read_block
from logsearch.search.text import Place
from logsearch.store.catalog import File, Run, Snapshot

_PROBE = 50  # lines read to find a time near a line


class Attempt(NamedTuple):
    """One launch within a run."""

    number: int  # from 1
    file: File  # where it starts
    first_line: int
    lines: dict[int, range]  # by file id; only the files that it has lines in


def _reader(snapshot: Snapshot, file: File) -> Read:
    """Keeps the last few blocks, as a thousand ranks' markers may lie in one."""
    places: list[Place] = []
    block = lru_cache(maxsize=8)(lambda number: read_block(places[number]))
    share = lru_cache(maxsize=64)(
        lambda number, at: statements_of(snapshot, block(number).part(at, at + AT_ONCE))
    )

    def read(first: int, last: int) -> Iterator[Statement]:
        places.extend(() if places else file_places(snapshot, file))
        start = max(bisect_left(places, first, key=lambda place: place.first_line) - 1, 0)
        for number in range(start, bisect_right(places, last, key=lambda place: place.first_line)):
            lines = block(number).lines
            for at in range(
                bisect_left(lines, first) // AT_ONCE * AT_ONCE, bisect_right(lines, last), AT_ONCE
            ):
                yield from (said for said in share(number, at) if first <= said.line <= last)

    return read


def _chains(snapshot: Snapshot, files: list[File]) -> list[list[File]]:
    """Groups the files that continue each other, oldest first: rotated logs, and versions of one path."""
    if len(files) < 2:
        return [[file] for file in files]
    logs = snapshot.logs_of(files[0].run)
    return [list(series) for _, series in groupby(files, lambda file: logs[file.id])]


def _starts_by_time(read: Read, file: File, times: Sequence[float]) -> list[int] | None:
    """The first line at or after each time, or None for a file that tells no times."""

    def time_at(line: int) -> float | None:
        return next((time for said in read(line, line + _PROBE) if (time := said.clock) is not None), None)

    if time_at(1) is None and time_at(max(1, file.lines - _PROBE)) is None:
        return None

    def time_before(line: int) -> float:
        """Lines without a time, such as a traceback, go with the last one that had a time."""
        for reach in (_PROBE, 40 * _PROBE):
            stamps = (said.clock for said in reversed(list(read(max(1, line - reach), line))))
            if (time := next((stamp for stamp in stamps if stamp is not None), None)) is not None:
                return time
        return time_at(line) or 0.0

    return [1 + bisect_left(range(1, file.lines + 1), time, key=time_before) for time in times]


def _has_marker(markers: list[Marker], lines: range) -> bool:
    at = bisect_left(markers, lines.start, key=lambda found: found.line)
    return at < len(markers) and markers[at].line in lines


def _attempts(
    snapshot: Snapshot, files: list[File], known: Markers, markers: dict[int, list[Marker]]
) -> list[Attempt]:
    # For each file, the launches that it holds, by their place in the run.
    placed: dict[int, dict[int, Launch]] = {}
    chains = _chains(snapshot, [file for file in files if file.attempt is None])
    for series in chains:
        place, launched = 0, False
        for file in series:
            found = markers.get(file.id, [])
            launches = find_launches(found, _reader(snapshot, file), known)
            relaunched = any(found_marker.line <= 500 and found_marker.starts for found_marker in found)
            place += launched and relaunched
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
                if starts := _starts_by_time(_reader(snapshot, file), file, cuts):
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


def marked_records(
    snapshot: Snapshot, query: Query, runs: list[Run]
) -> Iterator[tuple[Run, Iterator[Statement]]]:
    """For each run, the statements of its matches."""
    groups = groupby(matches(snapshot, query.as_spoken(), runs), lambda found: found.place.file.run)
    group = next(groups, None)
    for run in runs:
        if group is None or group[0] != run:
            yield run, iter(())
        else:
            yield run, statements_in(snapshot, group[1])
            group = next(groups, None)


def attempts_by_run(snapshot: Snapshot, runs: list[Run]) -> Iterator[tuple[Run, list[Attempt]]]:
    """The attempts of each run, in the order of their names, from one pass over the index."""
    known = Markers(formats_of(snapshot))
    for run, records in marked_records(
        snapshot, Query(known.queries), sorted(runs, key=lambda run: run.name)
    ):
        markers = defaultdict(list)
        for statement in records:
            if found := known.marker(statement):
                markers[statement.place.file.id].append(found)
        files = snapshot.files(run)
        yield run, _attempts(snapshot, files, known, markers) if files else []


def attempts(snapshot: Snapshot, run: Run) -> list[Attempt]:
    """A run's attempts in order. Each line of each of its files is in exactly one."""
    return next(attempts_by_run(snapshot, [run]))[1]


def attempt_of(attempts: Sequence[Attempt], file: File | int, line: int) -> int:
    """The number of the attempt that holds a line of a file, which is given as itself or by its id."""
    id = file if isinstance(file, int) else file.id
    # The guess is right where every attempt has lines in the file.
    guess = bisect_right(attempts, line, key=lambda attempt: attempt.lines.get(id, range(0)).stop)
    for attempt in chain(attempts[guess : guess + 1], attempts):
        if line in attempt.lines.get(id, ()):
            return attempt.number
    return attempts[-1].number
