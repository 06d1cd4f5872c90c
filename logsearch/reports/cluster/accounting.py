"""Reads jobs from the output of `sacct`, parsable or as its table, with any columns in any order."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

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
    "CANCELLED": "cancelled",
    "FAILED": "exit",
    "COMPLETED": None,
}
"""The states in which a job has ended."""

_HEADERS = Fact("runs.tools.sacct:headers_of")
_SEARCHED = 100  # ids, beyond which it is quicker to read every row
_GPUS = re.compile(r"(?:gres/gpu=|^gpu:(?:[a-z]\w*:)?)(\d{1,7})\b|gres/gpu:[\w.]+=(\d{1,7})")
_NO_NAMES = ("bash", "sh", "wrap", "sbatch", "batch", "interactive", "python")


class _Line(NamedTuple):
    file: File
    number: int
    text: str
    cells: dict[str, str]

    @property
    def state(self) -> str | None:
        """One of CAUSES. The table cuts a long one off with a `+`."""
        word = self.cells.get("state", "").upper().partition(" ")[0].rstrip("+")
        return next((state for state in CAUSES if len(word) > 3 and state.startswith(word)), None)


class Job(NamedTuple):
    """What the latest dump says of a job, with the columns that only earlier ones have."""

    state: str | None  # None while it runs
    place: Row  # the file, line and text of its row
    name: str | None
    user: str | None
    start: int | None  # in microseconds
    end: int | None
    gpus: int | None
    hosts: list[str]
    failed_node: str | None


def _microseconds(text: str, zone: str | None) -> int | None:
    try:
        time = datetime.fromtimestamp(int(text)) if text.isdecimal() else datetime.fromisoformat(text)
        zoned = (
            time.replace(tzinfo=zone_named(zone)) if zone and not (time.tzinfo or text.isdecimal()) else time
        )
        return round(zoned.timestamp() * 1e6)
    except (ValueError, OverflowError, OSError):
        return None


def _elapsed(cells: dict[str, str]) -> int | None:
    found = re.fullmatch(r"(?:(\d{1,5})-)?(?:(\d\d):)?(\d\d):(\d\d)", cells.get("elapsed", ""))
    units = zip(found.groups("0"), (86_400, 3600, 60, 1), strict=True) if found else ()
    return sum(int(count) * seconds for count, seconds in units) * 1_000_000 or None


def _job(reader: IndexReader, lines: list[_Line]) -> Job:
    """A row of a job that has ended is later than one of it running, whatever the files' times."""
    *_, last = lines = sorted(
        lines, key=lambda each: (bool(each.state), each.file.mtime, each.file.id, each.number)
    )
    cells = {name: text for each in lines for name, text in each.cells.items() if text and text[-1] != "+"}
    start, end = (
        _microseconds(cells.get(name, ""), reader.zone_of(last.file.id)) for name in ("start", "end")
    )
    if last.state and (took := _elapsed(cells)):
        start, end = start or (end and end - took), end or (start and start + took)
    gpus = _GPUS.search(cells.get("alloctres") or cells.get("allocgres") or cells.get("reqtres", ""))
    hosts, failed = (
        expanded(cells.get(name, "").removeprefix("None assigned")) for name in ("nodelist", "failednode")
    )
    return Job(
        last.state,
        {"file": spelled(last.file.path), "line": last.number, "text": last.text},
        None if (name := cells.get("jobname")) in _NO_NAMES else name,
        cells.get("user"),
        start,
        end,
        gpus and int(gpus[1] or gpus[2]),
        sorted(map(machine, hosts)),
        machine(failed[0]) if len(failed) == 1 else None,
    )


class Accounting:
    def __init__(self, reader: IndexReader) -> None:
        self._reader, self._files = reader, reader.files_of_kind(ACCOUNTING)
        self._runs = sorted({file.run for file in self._files}, key=lambda run: run.name)
        self._headers: dict[str, list[tuple[int, list[str], Any]]] = defaultdict(list)
        for _, own in reader.facts(self._runs, _HEADERS) if self._runs else ():
            for path, line, names, layout in own:
                self._headers[path].append((line, names, layout))

    def _parsed(self, file: File, number: int, text: str) -> _Line | None:
        """By the nearest header above."""
        headers = self._headers[file.path]
        if not (at := bisect_left(headers, number, key=lambda header: header[0])):
            return None
        _, names, layout = headers[at - 1]
        cells = text.split(layout) if isinstance(layout, str) else [text[start:end] for start, end in layout]
        if layout == "," and '"' in text:
            import csv

            cells = next(csv.reader([text]))
        if len(cells) != len(names):
            return None
        return _Line(
            file, number, text, {name: cell.strip('" ') for name, cell in zip(names, cells, strict=True)}
        )

    def _mentioning(self, words: Collection[str]) -> Iterator[tuple[File, int, str]]:
        from logsearch.finding.matches import as_hits, matches
        from logsearch.search.query import Query

        own = {file.id for file in self._files}
        for found in matches(self._reader, Query(list(words)), self._runs):
            if found.place.file.id in own:
                yield from (
                    (found.place.file, hit.line, hit.text) for hit in as_hits(self._reader, [found], False)
                )

    def _holding(self, ids: Collection[str]) -> Iterator[tuple[File, int, str]]:
        """Reads every line. A step's id has a dot in it, and so is never one of these."""
        wanted = {id.encode() for id in ids}
        for file in self._files:
            first = all(names[0].startswith("jobid") for _, names, _ in self._headers[file.path])
            cell = re.compile(
                rb'(?m)^[ "]*([\d_]+)[ "|,;\t]' if first else rb"(?<![\w.:=-])(\d[\d_]*)(?![\w.:-])"
            )
            number, rest = 1, b""
            for chunk in chain(text_of(self._reader, file.id), [b"\n"]):
                text, ended, rest = (rest + chunk).rpartition(b"\n")
                counted = 0
                for found in cell.finditer(text):
                    if found[1] in wanted:
                        start = text.rfind(b"\n", 0, found.end(1)) + 1
                        number, counted = number + text.count(b"\n", counted, start), start
                        line = text[start : text.find(b"\n", start) % (len(text) + 1)]
                        yield file, number, line.rstrip(b"\r").decode(errors="replace")
                number += text.count(b"\n", counted) + bool(ended)

    def _lines(self, found: Iterator[tuple[File, int, str]]) -> Iterator[_Line]:
        return filter(None, (self._parsed(*each) for each in found)) if self._files else iter(())

    def jobs(self, ids: Collection[str]) -> dict[str, Job]:
        """Those of these that it has a row of. A step's row is not the job's."""
        lines = defaultdict(list)
        for line in (
            self._lines(self._mentioning(ids) if len(ids) <= _SEARCHED else self._holding(ids)) if ids else ()
        ):
            for id in {line.cells.get("jobid"), line.cells.get("jobidraw")}:
                if id and id in ids:
                    lines[id].append(line)
        return {id: _job(self._reader, own) for id, own in lines.items()}

    def ids_named(self, name: str) -> set[str]:
        lines = (line.cells for line in self._lines(self._mentioning([name])))
        return {cells["jobid"] for cells in lines if cells.get("jobname") == name and "jobid" in cells}
