"""Adds to attempts what the accounting and the nodes' own logs say of them.

The rows are the kept rows of WHY, whose times are microseconds. The accounting goes first, since it tells on which
hosts an attempt ran and until when, and so which faults bear on it.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence

from xxhash import xxh3_64_hexdigest

from logsearch.reports.cluster.accounting import CAUSES, Accounting, Job
from logsearch.reports.cluster.nodes import (
    LINK_DOWN,
    MINUTE,
    OF_THE_PROGRAM,
    OUT_OF_MEMORY,
    SKEW,
    Fault,
    faults_by_host,
)
from logsearch.runs.reader import IndexReader
from logsearch.store.catalog import ACCOUNTING
from logsearch.tables.rows import Row
from logsearch.why.causes import BY_ACCOUNTING, BY_NODE_LOG, NETWORK, NODE, OUTSIDE, PROGRAM, SENT

_SILENT_END = 15 * MINUTE  # for which a job may run on after its last stamp
_REUSED = 2 * 1440 * MINUTE  # between a log and a job of the same id that is another
_STALLED = 2  # times the usual pause between two printed steps
_SHOWN = 3  # faults of one host

_CERTAIN = ("known-finish", "benchmark-result")  # the rules for `ok` that the accounting cannot overturn
_VAGUE = ("signal", "exit", "cancelled")
_FALLOUT = (*_VAGUE, "collective_timeout", "init_timeout", "network_error", "nccl_error")
_OF_HARDWARE = (*_FALLOUT, "time_limit", "node_failure", "cuda_error", "ecc", "xid", "segfault")
"""The causes that a fault of the hardware may be behind. A job that hangs ends at its time limit."""

_EXPLAINS = {"node_failure": _FALLOUT, "host_oom": _VAGUE, "time_limit": _VAGUE, "preemption": _VAGUE}
"""For the cause that a job's state stands for, the causes in a log that are only its effects."""


def _overrules(job: Job, row: Row) -> bool:
    """Whether the job's state tells how it ended, and its log does not."""
    if not job.state:
        return False
    cause = CAUSES[job.state]
    if row["outcome"] == "failed":
        return row["cause"] in _EXPLAINS.get(cause or "", ())
    return row["outcome"] == "unknown" or (cause in _EXPLAINS and row["rule"] not in _CERTAIN)


def _take_outcome(row: Row, job: Job) -> None:
    """What the log gave as the cause stays as evidence. The job's `state` is no column."""
    cause = CAUSES[job.state or ""]
    if row["outcome"] == "failed":
        row["evidence"] = [*row["evidence"], {name: row[name] for name in ("file", "line", "text")}]
    if cause != "node_failure":
        row["blamed_hosts"] = []
        row["points_at"] = OUTSIDE if cause in SENT else PROGRAM if cause == "host_oom" else None
    if cause is None:
        row |= {"suspects": [], "suspect_hosts": [], "evidence": []}
    row |= job.place | {"message": job.place["text"], "outcome": "failed" if cause else "ok", "cause": cause}
    row |= {"rule": BY_ACCOUNTING.name, "state": job.state}
    row |= {"traceback": [], "rank": None, "host": None, "ranks": []}


def _add_ending(row: Row, job: Job) -> None:
    """For the last attempt of a job. The `failed_node` that Slurm names is no column."""
    row["hosts"], row["end_time"] = job.hosts or row["hosts"], job.end or row["end_time"]
    if _overrules(job, row):
        _take_outcome(row, job)
    elif job.state and row["outcome"] == "failed":
        row["evidence"] = [*row["evidence"], job.place]
    if job.state and row.get("cause") == CAUSES[job.state] == "node_failure":
        row["failed_node"] = job.failed_node or (job.hosts[0] if len(job.hosts) == 1 else None)
        row["blamed_hosts"] = [row["failed_node"]] if row["failed_node"] else row["blamed_hosts"]
        row |= {"points_at": NODE, "evidence": row["evidence"] or [job.place]}


def _start_of(attempts: Sequence[Row], place: int, starts: Sequence[Job]) -> int | None:
    """Which of a job's starts one of its attempts belongs to. None for one that the accounting does not have."""
    row, is_last = attempts[place], place == len(attempts) - 1
    if not row["start_time"]:
        if len(attempts) == len(starts):
            return place
        return len(starts) - 1 if is_last or len(starts) == 1 else None
    time = row["end_time"] if is_last else (row["start_time"] + row["end_time"]) // 2
    begun = bisect_right(starts, time, key=lambda job: job.start or 0)
    return begun - 1 if begun else 0 if is_last else None


def _is_another(job: Job, row: Row) -> bool:
    """Whether the two are so far apart in time that they only share an id."""
    start = row["start_time"]
    return bool(start and job.start and not job.start - _REUSED < start < (job.end or start) + _REUSED)


def _add_job(attempts: Sequence[Row], starts: Sequence[Job]) -> None:
    """Given all that one run has of one id. Of several launches within a start, only the last has its outcome."""
    launches: dict[int, list[Row]] = defaultdict(list)
    for place, row in enumerate(attempts):
        number = _start_of(attempts, place, starts)
        job = starts[number or 0]
        if _is_another(job, row):
            continue
        row |= {"user": job.user, "job_name": job.name or row["job_name"], "gpus": job.gpus or row["gpus"]}
        if number is not None:  # or else it was requeued, and may have run on other hosts
            row["hosts"] = row["hosts"] or job.hosts
            launches[number].append(row)
    for number, rows in launches.items():
        if len(rows) == 1:
            rows[0]["start_time"] = starts[number].start or rows[0]["start_time"]
        _add_ending(rows[-1], starts[number])


def _faults_at_its_end(row: Row, faults: dict[str, list[Fault]]) -> list[tuple[str, Fault]]:
    """Those of its hosts from its last step on, the earliest first. It has survived any before that."""
    if not (end := row["end_time"]):
        return []
    last_step = row.get("step_times", [None])[-1]
    since = (last_step or row["start_time"] or end) - SKEW
    until = end + (_SILENT_END if end == last_step else SKEW)
    found: list[tuple[str, Fault]] = []
    for host in row["hosts"]:
        if own := faults.get(host):
            first = bisect_left(own, since, key=Fault.order)
            within = own[first : bisect_right(own, until, first, key=Fault.order)]
            within.sort(key=lambda fault: not fault.is_hardware)
            found += ((host, fault) for fault in within[:_SHOWN])
    return sorted(found, key=lambda each: (each[1].time, each[0]))


def _had_stalled(row: Row) -> bool:
    """Whether it never printed a step, or its next one was long overdue at its end."""
    if row.get("last_step") is None:
        return True
    (first, last), steps = row["step_times"], row["last_step"] - row["first_step"]
    if not (first and last):
        return False
    pause = (last - first) * row["stride"] / steps if steps > 0 else 0
    return bool(row["end_time"] - last > _STALLED * pause)


def _is_behind(fault: Fault, row: Row) -> bool:
    """Whether a fault of the hardware explains a failure. A job that was told to stop must have hung before that."""
    if row.get("cause") in SENT and (row["end_time"] - fault.order() < SKEW or not _had_stalled(row)):
        return False
    return row.get("cause") in _OF_HARDWARE


def _blame(row: Row, hardware: list[tuple[str, Fault]]) -> None:
    """A link also goes down when its other end does. So where several hosts lose theirs, a switch has failed."""
    hosts = {host for host, fault in hardware if fault.cause != LINK_DOWN}
    hosts.update(filter(None, [row.get("failed_node")]))
    cut_off = {host for host, _ in hardware}
    row["points_at"] = NODE if hosts else NETWORK
    row["blamed_hosts"] = sorted(hosts or (cut_off if len(cut_off) == 1 else ()))
    guilty_first = sorted(hardware, key=lambda each: each[0] not in hosts)
    row["evidence"] = [*(fault.evidence for _, fault in guilty_first), *row["evidence"]]


def _add_faults(row: Row, found: list[tuple[str, Fault]]) -> None:
    """A fault alone does not show that a job has failed, since another job may share the node."""
    hardware = [(host, fault) for host, fault in found if fault.is_hardware]
    if hardware and _is_behind(hardware[0][1], row):
        return _blame(row, hardware)
    cause, causes = row.get("cause"), {fault.cause for _, fault in found}
    if cause in ("signal", "exit") and OUT_OF_MEMORY in causes:
        row |= {"cause": "host_oom", "rule": BY_NODE_LOG.name, "points_at": PROGRAM, "blamed_hosts": []}
    elif cause in ("cuda_error", "xid") and OF_THE_PROGRAM in causes:
        row |= {"points_at": PROGRAM, "blamed_hosts": []}
    row["evidence"] = [*row["evidence"], *(fault.evidence for _, fault in found)]


def join(reader: IndexReader, rows: Sequence[Row]) -> None:
    """Changes them in place. They are all the attempts of some runs, in order, with their `run`."""
    if reader.runs_with_kind(ACCOUNTING):
        attempts = defaultdict(list)
        for row in rows:
            if row["job_id"]:
                attempts[row["run"], row["job_id"]].append(row)
        # `81234-2` in a name is a task of an array only if the accounting has that.
        tasks = {
            key: f"{key[1]}_{own[0]['job_index']}" for key, own in attempts.items() if own[0]["job_index"]
        }
        jobs = Accounting(reader).jobs({*(id for _, id in attempts), *tasks.values()})
        for (run, id), own in attempts.items():
            if tasks.get((run, id)) in jobs:
                id = tasks[run, id]
                for row in own:
                    row["job_id"] = id
            if id in jobs:
                _add_job(own, jobs[id])
    if faults := faults_by_host(reader):
        for row in rows:
            if row["outcome"] != "ok" and (found := _faults_at_its_end(row, faults)):
                _add_faults(row, found)


def sources_key(reader: IndexReader) -> str:
    """Changes whenever `join` may give a run something else."""
    dumps = [
        (file.id, file.path, file.size, file.mtime, reader.zone_of(file.id))
        for file in reader.versions_of_kind(ACCOUNTING)
    ]
    faults = faults_by_host(reader)
    return xxh3_64_hexdigest(ascii((dumps, faults)).encode()) if dumps or faults else ""
