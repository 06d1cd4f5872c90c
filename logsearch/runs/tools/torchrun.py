"""What torchrun prints: its notice that a worker failed, and the summary that lists the workers that died."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from logsearch.columns import ABSENT
from logsearch.formats.messages import Message
from logsearch.lazy_regex import lazy_regex
from logsearch.runs.lines import FileLines
from logsearch.runs.run import RunData
from logsearch.runs.statements import Statement
from logsearch.runs.stretch import FileStretch, Lines
from logsearch.tables.arrow_columns import Column

_SUMMARY = 400  # lines from the notice of a failure to the end of its summary
_NOTICE = lazy_regex(r"failed \(exitcode: -?\d+\).*\(pid: (\d+)\)")
_ENTRY = lazy_regex(r"\b(host|rank|exitcode) +: (?:-?\d+ \(pid: )?([\w.-]+)")
_DEAD_WORKER = lazy_regex(r"\s+rank *: \d+ \(local_rank: \d+\)\s*")
_ITS_HOST = lazy_regex(r"\s+host *: ([\w.-]+)\s*")
_EXIT_CODE = lazy_regex(r"^ *exitcode +: (-?\d+) ")
_FATAL_SIGNALS = {"-11": "segfault", **dict.fromkeys(("-4", "-7", "-8", "-9"), "signal")}


class Worker(NamedTuple):
    pid: str
    rank: int
    host: str | None
    said: Statement  # the line of its exit code

    @property
    def signal(self) -> str | None:
        """The cause, if it died of a signal that no launcher sends first."""
        code = _EXIT_CODE.search(self.said.own)
        return code and _FATAL_SIGNALS.get(code[1])


def runs_alone(command: str, seen: Iterable[Message]) -> bool:
    """Whether a command starts a job of one node, given the messages that its launch has printed."""
    return "--standalone" in command and any(each.format == "torchrun" for each in seen)


def failed_pid(said: Statement) -> str | None:
    """The worker that a notice of failure is about, if the statement is one."""
    return found[1] if (found := _NOTICE.search(said.text)) else None


def failed_local_rank(said: Statement) -> int | None:
    return int(found[1]) if (found := re.search(r"local_rank: (\d{1,4}) \(pid", said.text)) else None


def listed_after(lines: FileLines, line: int) -> Iterator[Worker]:
    """The workers in the summary that follows a notice of failure on this line."""
    entry: dict[str, str] = {}
    for said in lines.read(line, line + _SUMMARY):
        entry.update(_ENTRY.findall(said.own[:300]))
        if (pid := entry.pop("exitcode", None)) and entry.get("rank", "").isdecimal():
            yield Worker(pid, int(entry["rank"][:9]), entry.get("host"), said)


def listed_at(lines: FileLines, said: Statement) -> Worker | None:
    """The worker whose exit code this line of a summary gives."""
    listed = listed_after(lines.between(said.line - 2, said.line + 1), said.line - 2)
    return next(listed, None) if _EXIT_CODE.search(said.own) else None


class DeadWorkers:
    """The lines of a summary that name a rank. The launcher wrote them, and not that rank."""

    def __init__(self, data: RunData, lines: Lines | None = None) -> None:
        self._data = data
        self._entries: dict[int, list[Statement]] = defaultdict(list)  # by file id
        for batch in data.mentions(["rank : (local_rank:"], lines):
            for said in batch:
                if _DEAD_WORKER.fullmatch(said.message):
                    self._entries[said.file.id].append(said)

    def ranks_in(self, stretch: FileStretch) -> Column:
        """The stretch's ranks, but for these lines."""
        if lines := [said.line for said in self._entries.get(stretch.file.id, ())]:
            return np.where(np.isin(stretch.field("line"), lines), ABSENT, stretch.field("rank"))
        return stretch.field("rank")

    def hosts(self) -> Iterator[tuple[int | None, str]]:
        """Each rank with the host on the line above, unless another launcher's line came between."""
        for entries in self._entries.values():
            for said in entries:
                for above in self._data.lines(said.file).read(said.line - 1, said.line - 1):
                    if above.speaker == said.speaker and (host := _ITS_HOST.fullmatch(above.message)):
                        yield said.rank, host[1]
