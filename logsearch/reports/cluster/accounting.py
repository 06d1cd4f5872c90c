"""Reads jobs from the output of `sacct`, parsable or as its table, with any columns in any order.

Only the dumps' headers are kept as facts. The rows of the jobs that a question is about are found in the text.
"""

import csv
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from logsearch.lazy_regex import lazy_regex
from logsearch.runs.cache.facts import Fact
from logsearch.runs.reader import IndexReader
from logsearch.search.host_lists import expanded, machine
from logsearch.store.catalog import ACCOUNTING, File
from logsearch.store.versions import text_of
from logsearch.tables.rows import Row, spelled
from logsearch.zones import zone_named

CAUSES = {
    "NODE_FAIL": "node_failure",
    "BOOT_FAIL": "node_failure",
    "OUT_OF_MEMORY": "host_oom",
    "TIMEOUT": "time_limit",
    "DEADLINE": "time_limit",
    "PREEMPTED": "preemption",
    "REQUEUED": "preemption",
    "CANCELLED": "cancelled",
    "FAILED": "exit",
    "COMPLETED": None,
}
"""The states in which a job has ended, with the cause of failure that each stands for."""

_HEADERS = Fact("runs.tools.sacct:headers_of")
_SEARCHED = 100  # ids, beyond which it is quicker to read every row
_ID_COLUMNS = ("jobid", "jobidraw")
_GPUS = lazy_regex(r"(?:gres/gpu=|^gpu:(?:[a-z]\w*:)?)(\d{1,7})\b")
_GPUS_OF_A_TYPE = lazy_regex(r"gres/gpu:[\w.-]+=(\d{1,7})\b")
_ELAPSED = lazy_regex(r"(?:(\d{1,5})-)?(?:(\d\d):)?(\d\d):(\d\d)")
_NO_NAMES = ("bash", "sh", "wrap", "sbatch", "batch", "interactive", "python")
_NO_VALUES = ("", "Unknown", "None", "None assigned")


class _Header(NamedTuple):
    line: int
    names: list[str]
    layout: Any  # the separator, or the start and the end of each column of a table

    def split(self, text: str) -> list[str]:
        if not isinstance(self.layout, str):
            return [text[start:end] for start, end in self.layout]
        if self.layout == "," and '"' in text:
            try:
                return next(csv.reader([text]))
            except csv.Error:
                return []
        return text.split(self.layout)


class _Line(NamedTuple):
    """A row of a dump. Its `cells` leave out those that are empty, and those that the table has cut off."""

    file: File
    number: int
    text: str
    cells: dict[str, str]
    state: str | None  # one of CAUSES


class Job(NamedTuple):
    """One start of a job: what the latest dump says of it, with the columns that only earlier ones have."""

    state: str | None  # None while it runs
    place: Row  # the file, line and text of its row
    name: str | None
    user: str | None
    start: int | None  # in microseconds
    end: int | None
    gpus: int | None
    hosts: list[str]
    failed_node: str | None


def _state(cell: str) -> str | None:
    """Of a cell such as `FAILED`, `CANCELLED by 1001`, or `OUT_OF_ME+`, which the table has cut off."""
    word = cell.upper().partition(" ")[0]
    if not word.endswith("+"):
        return word if word in CAUSES else None
    return next((state for state in CAUSES if len(word) > 4 and state.startswith(word[:-1])), None)


def _parsed(header: _Header, file: File, number: int, text: str) -> _Line | None:
    if len(values := header.split(text)) != len(header.names):
        return None
    cells = {name: value.strip('" ') for name, value in zip(header.names, values, strict=True)}
    whole = {name: cell for name, cell in cells.items() if cell not in _NO_VALUES and cell[-1] != "+"}
    return _Line(file, number, text, whole, _state(cells.get("state", "")))


def _microseconds(text: str | None, zone: str | None) -> int | None:
    """Of a time in ISO's form, or in seconds since 1970."""
    if not text:
        return None
    try:
        time = datetime.fromtimestamp(int(text)) if text.isdecimal() else datetime.fromisoformat(text)
        if zone and not time.tzinfo and not text.isdecimal():
            time = time.replace(tzinfo=zone_named(zone))
        return round(time.timestamp() * 1e6)
    except (ValueError, OverflowError, OSError):
        return None


def _elapsed(cells: dict[str, str]) -> int | None:
    """In microseconds."""
    if found := _ELAPSED.fullmatch(cells.get("elapsed", "")):
        days, hours, minutes, seconds = map(int, found.groups("0"))
        return (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1_000_000
    raw = cells.get("elapsedraw", "")
    return int(raw) * 1_000_000 if raw.isdecimal() and len(raw) < 10 else None


def _gpus(cells: dict[str, str]) -> int | None:
    resources = cells.get("alloctres") or cells.get("allocgres") or cells.get("reqtres", "")
    if found := _GPUS.search(resources):
        return int(found[1])
    return sum(map(int, _GPUS_OF_A_TYPE.findall(resources))) or None


def _hosts(host_list: str | None) -> list[str]:
    return sorted(map(machine, expanded(host_list))) if host_list else []


def _lines_of(reader: IndexReader, file: File) -> Iterator[str]:
    rest = b""
    for chunk in text_of(reader, file.id):
        whole, ended, rest = (rest + chunk).rpartition(b"\n")
        if ended:
            yield from whole.decode(errors="replace").split("\n")
    yield rest.decode(errors="replace")


class Accounting:
    """All the dumps of an index."""

    def __init__(self, reader: IndexReader) -> None:
        self._reader, self._files = reader, reader.versions_of_kind(ACCOUNTING)
        self._runs = sorted({file.run for file in self._files}, key=lambda run: run.name)
        kept = {
            (path, size, mtime): headers
            for _, own in (reader.facts(self._runs, _HEADERS) if self._runs else ())
            for path, size, mtime, headers in own
        }
        self._headers = {
            file.id: list(map(_Header._make, kept.get((file.path, file.size, file.mtime), ())))
            for file in self._files
        }

    def _searched(self, words: Collection[str]) -> Iterator[_Line]:
        """The rows that have any of these words, each read by the nearest header above it."""
        from logsearch.finding.matches import as_hits, matches
        from logsearch.search.query import Query

        for found in matches(self._reader, Query(list(words)), self._runs) if self._runs and words else ():
            file = found.place.file
            if not (headers := self._headers.get(file.id)):
                continue
            for hit in as_hits(self._reader, [found], False):
                above = bisect_left(headers, hit.line, key=lambda header: header.line)
                if above and (line := _parsed(headers[above - 1], file, hit.line, hit.text)):
                    yield line

    def _scanned(self, file: File, ids: Collection[str]) -> Iterator[_Line]:
        """The rows of these jobs, by reading every line."""
        headers = {header.line: header for header in self._headers[file.id]}
        header, columns = None, list[int]()
        for number, text in enumerate(_lines_of(self._reader, file), 1):
            if number in headers:
                header = headers[number]
                columns = [at for at, name in enumerate(header.names) if name in _ID_COLUMNS]
            elif header and len(values := header.split(text := text.rstrip("\r"))) == len(header.names):
                for at in columns:
                    if values[at].strip('" ') in ids and (line := _parsed(header, file, number, text)):
                        yield line
                        break

    def _time(self, line: _Line, column: str) -> int | None:
        return _microseconds(line.cells.get(column), self._reader.zone_of(line.file.id))

    def _job(self, start: int | None, lines: list[_Line]) -> Job:
        """A row of a job that has ended is later than one of it running, whatever the files' times."""
        lines.sort(key=lambda line: (bool(line.state), line.file.mtime, line.file.id, line.number))
        last, cells, end = lines[-1], dict[str, str](), None
        for line in lines:
            if bool(line.state) == bool(last.state):
                cells |= line.cells
                end = self._time(line, "end") or end
            else:  # how long it had run by then tells nothing
                cells |= {name: cell for name, cell in line.cells.items() if not name.startswith("elapsed")}
        if last.state and (took := _elapsed(cells)):
            start, end = start or (end and end - took), end or (start and start + took)
        name, failed = cells.get("jobname"), _hosts(cells.get("failednode"))
        return Job(
            state=last.state,
            place={"file": spelled(last.file.path), "line": last.number, "text": last.text},
            name=None if name in _NO_NAMES else name,
            user=cells.get("user"),
            start=start,
            end=end if last.state else None,
            gpus=_gpus(cells),
            hosts=_hosts(cells.get("nodelist")),
            failed_node=failed[0] if len(failed) == 1 else None,
        )

    def _starts(self, lines: list[_Line]) -> list[Job]:
        """Rows of one id with different starts are of a requeue, or of an id that was used again.

        Those that state no start go with the last.
        """
        by_start: dict[int | None, list[_Line]] = defaultdict(list)
        for line in lines:
            by_start[self._time(line, "start")].append(line)
        if starts := sorted(filter(None, by_start)):
            by_start[starts[-1]] += by_start.pop(None, [])
        return [self._job(start, by_start[start]) for start in sorted(by_start, key=lambda start: start or 0)]

    def jobs(self, ids: Collection[str]) -> dict[str, list[Job]]:
        """Each start of these jobs, in order. A step's id has a dot in it, so its row is never taken for the job's."""
        if len(ids) <= _SEARCHED:
            found = self._searched(ids)
        else:
            found = (line for file in self._files for line in self._scanned(file, ids))
        lines = defaultdict(list)
        for line in found:
            for id in set(map(line.cells.get, _ID_COLUMNS)):
                if id and id in ids:
                    lines[id].append(line)
        return {id: self._starts(own) for id, own in lines.items()}

    def ids_named(self, name: str) -> set[str]:
        """The ids of the jobs that have this name."""
        named = (line.cells for line in self._searched([name]) if line.cells.get("jobname") == name)
        return {cells[column] for cells in named for column in _ID_COLUMNS if column in cells}
