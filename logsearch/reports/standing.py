"""The rows of `logsearch ranks`: how far each rank of each attempt got, and its last words."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from logsearch.columns import SILENT
from logsearch.reports.dead_workers import DeadWorkers
from logsearch.reports.kept import WHY
from logsearch.reports.roster import Roster
from logsearch.runs.arrow_columns import Column
from logsearch.runs.attempts import Attempt, attempts, rows_of
from logsearch.runs.distinct import last_rows
from logsearch.runs.facts.keeping import fact_of
from logsearch.runs.lines import read_lines
from logsearch.runs.mentions import mentions
from logsearch.runs.rows import Row, spelled
from logsearch.runs.run_data import RunData
from logsearch.runs.statements import Spoken
from logsearch.store.catalog import File, Run, Snapshot

# PyTorch's watchdog counts a group's collectives in decimal, and NCCL a communicator's in hex.
_COLLECTIVES = ("last enqueued work", "WorkNCCL SeqNum", "NCCL INFO opCount")
_COLLECTIVE = re.compile(
    rb"[Ll]ast enqueued (?:NCCL )?work: (\d{1,18})|SeqNum=(\d{1,18})|\bopCount (?P<hex>[0-9a-f]{1,15})\b"
)
_WORDS = 400  # characters


def last_of_each(ranks: Column, rows: Column, values: Column) -> Iterator[tuple[int, int]]:
    """Each rank, and its last known value among these rows."""
    rows = rows[values[rows] >= 0]
    rows = rows[last_rows(ranks[rows])]
    return zip(ranks[rows].tolist(), values[rows].tolist(), strict=True)


def _last_collectives(snapshot: Snapshot, attempt: Attempt) -> dict[int, int]:
    last = {}
    for found in mentions(snapshot, _COLLECTIVES, attempt.file.run, attempt.lines):
        ranks = (spoken := Spoken(snapshot, found)).field("rank")
        firsts, which = spoken.templates
        counted = np.array([bool(_COLLECTIVE.search(text)) for text in spoken.texts(firsts)], bool)
        rows = np.flatnonzero(counted[which] & (ranks >= 0))
        rows = rows[last_rows(ranks[rows])]
        for rank, said in zip(ranks[rows].tolist(), map(_COLLECTIVE.search, spoken.texts(rows)), strict=True):
            if said:
                last[rank] = int(said["hex"], 16) if said["hex"] else int(said[1] or said[2])
    return last


def _by_file(data: RunData, attempt: Attempt, dead: DeadWorkers) -> dict[int, dict[File, dict[str, int]]]:
    """For each rank and each file that it wrote to, its last `line`, `step` and `time` there."""
    last: dict[int, dict[File, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
    for stretch, rows in rows_of(data, attempt.lines):
        ranks = dead.without(stretch, data.field(stretch, "rank"))
        if len(rows := rows[(ranks[rows] >= 0) & (stretch["flags"][rows] & SILENT == 0)]):
            # Any other record has the step of a bar above it, which another rank may have drawn.
            own = (stretch["step"][rows] >= 0) | (stretch["bar"][rows] >= 0)
            for name, among in ("line", rows), ("time", rows), ("step", rows[own]):
                for rank, value in (
                    last_of_each(ranks, among, data.field(stretch, name)) if len(among) else ()
                ):
                    last[rank][stretch.file][name] = value
    return last


def _standing(snapshot: Snapshot, rank: int, files: dict[File, dict[str, int]]) -> Row:
    """Its last words are in the file with its latest stamp. One with no stamps, such as a traceback's, goes last."""
    file = max(reversed(files), key=lambda each: files[each].get("time", np.inf))
    line = files[file]["line"]
    said = [each for each in read_lines(snapshot, file, line, line) if each.rank == rank]
    latest = {
        f"last_{name}": max((own[name] for own in files.values() if name in own), default=None)
        for name in ("step", "time")
    }
    # The `words` are no column. They are for a terminal, where the prefixes would take all the room.
    words = {"text": said[-1].text, "words": said[-1].body.strip()[:_WORDS]} if said else {}
    return latest | {"file": spelled(file.path), "line": line} | words


def standings_of(snapshot: Snapshot, run: Run) -> list[Row]:
    """A rank that the world's size implies has a row too, though it printed nothing."""
    data, rows = RunData.of(snapshot, run), []
    for attempt, verdict in zip(attempts(snapshot, run), fact_of(snapshot, run, WHY.fact), strict=True):
        roster, suspects = Roster(snapshot, run, attempt), set(verdict["suspects"])
        dead = DeadWorkers(snapshot, run, attempt.lines)
        found = _by_file(data, attempt, dead)
        named = {verdict.get("rank"): verdict.get("host")} | dict(dead.hosts())
        in_order = sorted(
            found, key=lambda rank: [(file.id, own["line"]) for file, own in found[rank].items()]
        )
        standings = {rank: _standing(snapshot, rank, found[rank]) for rank in in_order}
        collectives = _last_collectives(snapshot, attempt) if found else {}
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
                    **standings.get(rank, {}),
                }
            )
    return rows
