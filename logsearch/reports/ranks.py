"""The rows of `logsearch ranks`: how far each rank of each attempt got, and its last words."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from logsearch.columns import BLANK, SILENT
from logsearch.reports.definitions import WHY
from logsearch.reports.last_words import in_order
from logsearch.runs.roster import Roster
from logsearch.runs.run import Attempt, RunData
from logsearch.runs.tools.nccl.collectives import last_collectives
from logsearch.runs.tools.torchrun import DeadWorkers
from logsearch.store.catalog import File
from logsearch.tables.arrow_columns import Column
from logsearch.tables.distinct import last_rows
from logsearch.tables.rows import Row, spelled

_WORDS = 400  # characters


def _last_of_each(ranks: Column, rows: Column, values: Column) -> Iterator[tuple[int, int]]:
    """Each rank, and its last known value among these rows."""
    rows = rows[values[rows] >= 0]
    rows = rows[last_rows(ranks[rows])]
    return zip(ranks[rows].tolist(), values[rows].tolist(), strict=True)


def _by_file(data: RunData, attempt: Attempt, dead: DeadWorkers) -> dict[int, dict[File, dict[str, int]]]:
    """For each rank and each file that it wrote to, its last `line`, `step` and `time` there."""
    last: dict[int, dict[File, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
    for id, lines in attempt.lines.items():
        for stretch in data.lines(data.file_with_id[id], lines).stretches():
            ranks = dead.ranks_in(stretch)
            rows = np.arange(*stretch.field("line").searchsorted((lines.start, lines.stop)))
            if len(rows := rows[(ranks[rows] >= 0) & (stretch["flags"][rows] & (BLANK | SILENT) == 0)]):
                # Any other record has the step of a bar above it, which another rank may have drawn.
                own = (stretch["step"][rows] >= 0) | (stretch["bar"][rows] >= 0)
                for name, among in ("line", rows), ("time", rows), ("step", rows[own]):
                    for rank, value in _last_of_each(ranks, among, stretch.field(name)) if len(among) else ():
                        last[rank][stretch.file][name] = value
    return last


def _last_words(data: RunData, rank: int, files: dict[File, dict[str, int]]) -> Row:
    file = in_order(data, {each: own["line"] for each, own in files.items()})[-1]
    line = files[file]["line"]
    said = [each for each in data.lines(file).read(line, line) if each.rank == rank]
    latest = {
        f"last_{name}": max((own[name] for own in files.values() if name in own), default=None)
        for name in ("step", "time")
    }
    # The `words` are no column. They are for a terminal, where the prefixes would take all the room.
    words = {"text": said[-1].text, "words": said[-1].body.strip()[:_WORDS]} if said else {}
    return latest | {"file": spelled(file.path), "line": line} | words


def ranks_of(data: RunData) -> list[Row]:
    """A rank that the world's size implies has a row too, though it printed nothing."""
    rows = []
    for attempt, verdict in zip(data.attempts, data.fact(WHY.fact), strict=True) if data.is_job else ():
        roster, suspects = Roster(data, attempt.lines), set(verdict["suspects"])
        dead = DeadWorkers(data, attempt.lines)
        found = _by_file(data, attempt, dead)
        named = {verdict.get("rank"): verdict.get("host")} | dict(dead.hosts())
        by_place = sorted(
            found, key=lambda rank: [(file.id, own["line"]) for file, own in found[rank].items()]
        )
        last_words = {rank: _last_words(data, rank, found[rank]) for rank in by_place}
        collectives = last_collectives(data, attempt.lines) if found else {}
        for rank in sorted({*found, *suspects, *roster.world}):
            known = {
                "host": roster.hosts.get(rank) or named.get(rank),
                "last_collective": collectives.get(rank),
            }
            rows.append(
                {
                    "attempt": attempt.number,
                    "rank": rank,
                    "suspect": rank in suspects,
                    **known,
                    **last_words.get(rank, {}),
                }
            )
    return rows
