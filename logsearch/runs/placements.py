"""What workers say of themselves as they start, as in `rank 2 of 4 on gpu-02, pid 4121`."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from logsearch.formats.messages import Messages, Role, messages
from logsearch.runs.run import RunData
from logsearch.runs.statements import ByTemplate, Statement
from logsearch.runs.stretch import Lines

START = 5000  # lines of a file, in which its workers have started
_HEAD = 400  # characters
_PID = re.compile(r"(?i)\bpid[ :=]+(\d+)")


class Placement(NamedTuple):
    said: Statement
    rank: int | None  # None if only the statement's label tells it
    size: int
    host: str | None
    pid: str | None


@lru_cache(4)
def _may_place(known: Messages) -> ByTemplate[bool]:
    return ByTemplate(lambda said: known.may_match(said.text[:_HEAD]))


def placements(data: RunData, lines: Lines | None = None) -> Iterator[Placement]:
    """Those near the start of these lines, or of each file."""
    known = messages(data.reader.formats, Role.PLACEMENT)
    whole = {file.id: range(1, file.lines + 1) for file in data.files} if lines is None else lines
    for batch in data.mentions(known.queries, {id: own[:START] for id, own in whole.items()}):
        firsts, which = batch.templates
        hopeful = [
            number for number, at in enumerate(firsts.tolist()) if _may_place(known)(batch.statement(at))
        ]
        for said in batch.only(np.isin(which, hopeful)) if hopeful else ():
            if told := known.groups_in(text := said.text[:_HEAD]):
                rank, size = (
                    int(told[name][:9]) if told.get(name, "").isdecimal() else None
                    for name in ("rank", "size")
                )
                if size is None or (rank or 0) < size:
                    yield Placement(
                        said, rank, size or 0, told.get("host"), (pid := _PID.search(text)) and pid[1]
                    )
