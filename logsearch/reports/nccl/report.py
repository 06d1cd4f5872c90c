"""The table of `logsearch nccl`."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import pyarrow as pa

from logsearch.reports.nccl.communicators import Communicator, communicators
from logsearch.reports.nccl.members import QUERY, Members
from logsearch.reports.placing import placed
from logsearch.reports.rows import table_of
from logsearch.runs.attempts import attempts
from logsearch.runs.finding import matches
from logsearch.runs.statements import statements_in
from logsearch.store.catalog import Run, Snapshot

_RANKS = pa.list_(pa.int64())
SCHEMA = pa.schema(
    {
        "run": pa.string(),
        "attempt": pa.int64(),
        "comm": pa.string(),
        "parent": pa.string(),
        "version": pa.string(),
        "nranks": pa.int64(),
        "complete": _RANKS,
        "missing": _RANKS,
        "absent": _RANKS,
        "unlogged": _RANKS,
        "global_ranks": _RANKS,
        "hosts": pa.list_(pa.string()),
        "channels": pa.int64(),
        "transports": pa.map_(pa.string(), pa.int64()),
        "sockets": pa.bool_(),
        "rings": pa.list_(_RANKS),
        "file": pa.string(),
        "line": pa.int64(),
    }
)


def _names(found: list[Communicator]) -> dict[Communicator, str]:
    """The commId where it tells a communicator from the others, else its place in the attempt, such as `#3`."""
    names, taken = {}, set()
    for number, comm in enumerate(found, 1):
        id = comm.first.id
        names[comm] = id if id and id not in taken else f"#{number}"
        taken.add(id)
    return names


def _rows(members: Members, with_files: set[int]) -> Iterator[dict[str, Any]]:
    """`with_files` are the ranks that have a file of their own."""
    found = communicators(members.finish())
    names = _names(found)
    for comm in found:
        parts = comm.members.values()
        hosts = sorted({member.host for member in parts})
        transports = comm.transports
        networks = {members.networks.get((member.host, member.pid)) for member in parts}
        versions = {members.versions[host] for host in hosts if host in members.versions}
        whole = with_files and all(member.hit.rank == rank for rank, member in comm.members.items())
        unlogged = set(comm.unlogged or (rank for rank in comm.absent if whole and rank not in with_files))
        yield {
            "comm": names[comm],
            "parent": names[comm.parent] if comm.parent else None,
            "version": ", ".join(sorted(versions)) or next(iter(members.versions.values()), None),
            "nranks": comm.size,
            "complete": comm.complete,
            "missing": comm.missing,
            "absent": [rank for rank in comm.absent if rank not in unlogged],
            "unlogged": sorted(unlogged),
            "global_ranks": [
                comm.members[rank].hit.rank if rank in comm.members else None for rank in range(comm.size)
            ],
            "hosts": hosts,
            "channels": comm.channels,
            "transports": transports.most_common(),
            "sockets": "NET/Socket" in transports
            or (not transports and len(hosts) > 1 and "Socket" in networks),
            "rings": comm.rings,
            "file": comm.first.hit.file,
            "line": comm.first.hit.line,
        }


def nccl(snapshot: Snapshot, runs: list[Run]) -> pa.Table:
    """A row per communicator of each attempt."""
    rows = []
    for run, blocks in groupby(
        matches(snapshot, QUERY.as_spoken(), runs), lambda found: found.place.file.run
    ):
        launches: dict[int, Members] = defaultdict(Members)
        for number, hit in placed(attempts(snapshot, run), statements_in(snapshot, blocks)):
            launches[number].add(hit)
        with_files = {file.rank for file in snapshot.files(run) if file.rank is not None}
        for number, members in sorted(launches.items()):
            rows += [{"run": run.name, "attempt": number, **row} for row in _rows(members, with_files)]
    return table_of(rows, SCHEMA)


def without_maps(table: pa.Table) -> pa.Table:
    """The table with `transports` as a list of keys and values, since cuDF has no maps."""
    pairs = pa.list_(pa.struct({"key": pa.string(), "value": pa.int64()}))
    return table.set_column(
        SCHEMA.get_field_index("transports"), "transports", table["transports"].cast(pairs)
    )
