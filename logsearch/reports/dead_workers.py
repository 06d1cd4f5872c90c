"""Reads the summary in which torchrun lists the workers that died."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from logsearch.columns import ABSENT
from logsearch.runs.arrow_columns import Column
from logsearch.runs.lines import read_lines
from logsearch.runs.mentions import Lines, find
from logsearch.runs.statements import Statement
from logsearch.runs.stretch import Stretch
from logsearch.store.catalog import File, Run, Snapshot

_SUMMARY = 400  # lines from torchrun's notice of a failure to the end of its summary
_ENTRY = re.compile(r"\b(host|rank|exitcode) +: (?:-?\d+ \(pid: )?([\w.-]+)")
_DEAD_WORKER = re.compile(r"\s+rank *: \d+ \(local_rank: \d+\)\s*")
_ITS_HOST = re.compile(r"\s+host *: ([\w.-]+)\s*")


def listed_after(snapshot: Snapshot, file: File, line: int) -> Iterator[tuple[str, int, str | None]]:
    """The pid, rank and host of each worker that follows a notice of failure on this line."""
    entry: dict[str, str] = {}
    for hit in read_lines(snapshot, file, line, line + _SUMMARY):
        entry.update(_ENTRY.findall(hit.own[:300]))
        if (pid := entry.pop("exitcode", None)) and entry.get("rank", "").isdecimal():
            yield pid, int(entry["rank"][:9]), entry.get("host")


class DeadWorkers:
    """The lines of torchrun's summary of a failure that name a rank. The launcher wrote them, and not that rank."""

    def __init__(self, snapshot: Snapshot, run: Run, lines: Lines | None = None) -> None:
        self._snapshot = snapshot
        self._entries: dict[File, list[Statement]] = defaultdict(list)
        for said in find(snapshot, ("rank : (local_rank:",), run, lines):
            if _DEAD_WORKER.fullmatch(said.message):
                self._entries[said.place.file].append(said)

    def without(self, stretch: Stretch, ranks: Column) -> Column:
        """The stretch's ranks, but for these lines."""
        if lines := [said.line for said in self._entries.get(stretch.file, ())]:
            return np.where(np.isin(stretch.lines, lines), ABSENT, ranks)
        return ranks

    def hosts(self) -> Iterator[tuple[int | None, str]]:
        """Each rank with the host on the line above, unless another launcher's line came between."""
        for file, entries in self._entries.items():
            for said in entries:
                for above in read_lines(self._snapshot, file, said.line - 1, said.line - 1):
                    if above.speaker == said.speaker and (host := _ITS_HOST.fullmatch(above.message)):
                        yield said.rank, host[1]
