"""The rows of `logsearch nccl`."""

from collections.abc import Iterator

from logsearch.reports.nccl.communicators import Communicator, communicators
from logsearch.reports.nccl.members import INIT_QUERIES, QUERIES, Members
from logsearch.runs.attempts import attempts
from logsearch.runs.mentions import find, mentions
from logsearch.runs.rows import Row, spelled
from logsearch.store.catalog import Run, Snapshot


def _names(found: list[Communicator]) -> dict[Communicator, str]:
    """The commId where it tells a communicator from the others, else its place in the attempt, such as `#3`."""
    names, taken = {}, set()
    for number, comm in enumerate(found, 1):
        id = comm.first.id
        names[comm] = id if id and id not in taken else f"#{number}"
        taken.add(id)
    return names


def _rows(members: Members, with_files: set[int]) -> Iterator[Row]:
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
            "transports": dict(transports.most_common()),
            "sockets": "NET/Socket" in transports
            or (not transports and len(hosts) > 1 and "Socket" in networks),
            "rings": comm.rings,
            "file": spelled(comm.first.hit.file),
            "line": comm.first.hit.line,
        }


def communicators_of(snapshot: Snapshot, run: Run) -> list[Row]:
    """A row per communicator of each attempt."""
    rows, with_files = [], {file.rank for file in snapshot.files(run) if file.rank is not None}
    for attempt in attempts(snapshot, run) if next(mentions(snapshot, INIT_QUERIES, run), None) else ():
        members = Members()
        for hit in find(snapshot, QUERIES, run, attempt.lines):
            members.add(hit)
        rows += [{"attempt": attempt.number, **row} for row in _rows(members, with_files)]
    return rows
