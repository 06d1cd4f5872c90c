"""What workers say of themselves as they start, as in `rank 2 of 4 on gpu-02, pid 4121`."""

from collections.abc import Iterator
from typing import NamedTuple

from logsearch.formats.messages import Role, messages
from logsearch.runs.run import RunData
from logsearch.runs.start_messages import START, may_be_placements, placement_in
from logsearch.runs.statements import Statement, StatementBatch
from logsearch.runs.stretch import Lines


class Placement(NamedTuple):
    said: Statement
    rank: int | None  # None if only the statement's label tells it
    size: int
    host: str | None
    pid: str | None


def placements(data: RunData, lines: Lines | None = None) -> Iterator[Placement]:
    """Those near the start of these lines, or of each file."""
    known = messages(data.reader.formats, Role.PLACEMENT)

    def hopeful(batch: StatementBatch) -> StatementBatch:
        return batch.only(may_be_placements(batch.stretch.statements, batch.rows, known))

    whole = {file.id: range(1, file.lines + 1) for file in data.files} if lines is None else lines
    for batch in data.mentions(known.queries, {id: own[:START] for id, own in whole.items()}, hopeful):
        yield from (Placement(said, *told) for said in batch if (told := placement_in(said.text, known)))
