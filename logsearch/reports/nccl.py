"""The rows of `logsearch nccl`."""

from collections.abc import Iterator

from logsearch.runs.run import RunData
from logsearch.runs.tools.nccl.communicators import Communicator, communicators
from logsearch.runs.tools.nccl.members import INIT_QUERIES, Members, members_in
from logsearch.tables.rows import Row, spelled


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
            "file": spelled(comm.first.hit.file.path),
            "line": comm.first.hit.line,
        }


def communicators_of(data: RunData) -> list[Row]:
    """A row per communicator of each attempt."""
    with_files = {file.rank for file in data.files if file.rank is not None}
    return [
        {"attempt": attempt.number, **row}
        for attempt in (data.attempts if next(data.mentions(INIT_QUERIES), None) else ())
        for row in _rows(members_in(data, attempt.lines), with_files)
    ]
