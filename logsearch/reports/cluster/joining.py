"""Adds to attempts what the accounting and the nodes' own logs say of them."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence

from xxhash import xxh3_64_hexdigest

from logsearch.reports.cluster.accounting import CAUSES, Accounting, Job
from logsearch.reports.cluster.nodes import OF_THE_PROGRAM, OUT_OF_MEMORY, Fault, faults_by_host
from logsearch.runs.reader import IndexReader
from logsearch.store.catalog import ACCOUNTING
from logsearch.tables.rows import Row
from logsearch.why.causes import BY_ACCOUNTING, BY_NODE_LOG, NETWORK, NODE, OUTSIDE, PROGRAM, SENT

_MINUTE = 60_000_000
_SKEW = 2 * _MINUTE  # between the clocks of two machines
_SILENT_END = 15 * _MINUTE  # for which a job may run on after its last stamp
_REUSED = 2 * 1440 * _MINUTE  # between a log and a job of the same id that is another
_SHOWN = 3  # faults of one host

_CERTAIN = ("known-finish", "benchmark-result")  # the rules for `ok` that the accounting cannot overturn
_VAGUE = ("signal", "exit", "cancelled")
_FALLOUT = (*_VAGUE, "collective_timeout", "init_timeout", "network_error", "nccl_error")
_OF_HARDWARE = (*_FALLOUT, "time_limit", "node_failure", "cuda_error", "ecc", "xid", "segfault")
"""The causes that a fault of the hardware may be behind. A job that hangs ends at its time limit."""


def _overrules(job: Job, row: Row) -> bool:
    """Whether the job's state tells how it ended, and its log does not."""
    cause = CAUSES.get(job.state or "")
    if row["outcome"] == "failed":
        return cause != row["cause"] and (
            row["cause"] in (_FALLOUT if cause == "node_failure" else _VAGUE)
            and cause in ("node_failure", "host_oom", "time_limit", "preemption")
        )
    return (
        bool(job.state)
        if row["outcome"] == "unknown"
        else cause not in (None, "exit", "cancelled") and row["rule"] not in _CERTAIN
    )


def _take_outcome(row: Row, job: Job) -> None:
    cause = CAUSES[job.state or ""]
    if row["outcome"] == "failed":
        row["evidence"] = [*row["evidence"], {name: row[name] for name in ("file", "line", "text")}]
    if cause != "node_failure":
        row |= {
            "blamed_hosts": [],
            "points_at": OUTSIDE if cause in SENT else PROGRAM if cause == "host_oom" else None,
        }
    row |= job.place | {"message": job.place["text"], "outcome": "failed" if cause else "ok", "cause": cause}
    row |= {"rule": BY_ACCOUNTING.name, "traceback": [], "rank": None, "host": None, "ranks": []}


def _add_job(row: Row, job: Job, is_only: bool, is_last: bool) -> None:
    """A job that was requeued, or that ran several launches, has its outcome and its end only in the last."""
    start, end = row["start_time"], row["end_time"]
    if start and job.start and not job.start - _REUSED < start < (job.end or start) + _REUSED:
        return
    row |= {"user": job.user, "job_name": job.name or row["job_name"], "gpus": job.gpus or row["gpus"]}
    row["hosts"] = (is_last and job.hosts) or row["hosts"] or job.hosts
    row["start_time"] = (is_only and job.start) or start
    if not is_last:
        return
    row["end_time"] = (job.state and job.end) or end
    if _overrules(job, row):
        _take_outcome(row, job)
    elif job.state and row["outcome"] == "failed":
        row["evidence"] = [*row["evidence"], job.place]
    if job.state and row.get("cause") == CAUSES[job.state] == "node_failure":
        guilty = (
            [job.failed_node]
            if job.failed_node
            else job.hosts
            if len(job.hosts) == 1
            else row["blamed_hosts"]
        )
        row |= {"points_at": NODE, "blamed_hosts": guilty, "evidence": row["evidence"] or [job.place]}


def _faults_at_its_end(row: Row, faults: dict[str, list[Fault]]) -> list[tuple[str, Fault]]:
    """Those of its hosts from its last step on. It has survived any before that."""
    if not row["end_time"]:
        return []
    since = (row.get("step_times", [None])[-1] or row["start_time"] or row["end_time"]) - _SKEW
    until = row["end_time"] + (_SILENT_END if row["end_time"] == row.get("step_times", [None])[-1] else _SKEW)
    found: list[tuple[str, Fault]] = []
    for host in faults.keys() & row["hosts"]:
        own = faults[host]
        first, stop = (
            find(own, time, key=lambda fault: fault.time or 0)
            for find, time in ((bisect_left, since), (bisect_right, until))
        )
        found += ((host, fault) for fault in own[first:stop][:_SHOWN])
    return sorted(found, key=lambda each: (each[1].time, each[0]))


def _add_faults(row: Row, found: list[tuple[str, Fault]]) -> None:
    """A fault alone does not show that a job has failed, since another job may share the node."""
    cause, hardware = row.get("cause"), [(host, fault) for host, fault in found if fault.is_hardware]
    kills = [fault for _, fault in found if fault.cause == OUT_OF_MEMORY]
    if (
        hardware
        and cause in _OF_HARDWARE
        and not (cause in SENT and row["end_time"] - (hardware[0][1].time or 0) < _SKEW)
    ):
        of_links = all(fault.cause == "network_error" for _, fault in hardware)
        hosts = sorted({host for host, fault in hardware if of_links or fault.cause != "network_error"})
        if of_links and len(hosts) > 1:
            hosts = []  # a switch has failed
        row |= {"points_at": NETWORK if of_links else NODE, "blamed_hosts": hosts}
        row["evidence"] = [*(fault.evidence for _, fault in hardware), *row["evidence"]]
        return
    if kills and cause in ("signal", "exit"):
        row |= {"cause": "host_oom", "rule": BY_NODE_LOG.name, "points_at": PROGRAM, "blamed_hosts": []}
    elif cause in ("cuda_error", "xid") and any(fault.cause == OF_THE_PROGRAM for _, fault in found):
        row |= {"points_at": PROGRAM, "blamed_hosts": []}
    row["evidence"] = [*row["evidence"], *(fault.evidence for _, fault in found)]


def join(reader: IndexReader, rows: Sequence[Row]) -> None:
    """Changes them in place. They are kept rows of WHY, in order, with their `run`."""
    if reader.runs_with_kind(ACCOUNTING):
        left = Counter((row["run"], row["job_id"]) for row in rows)
        jobs, counts = Accounting(reader).jobs({id for _, id in left if id}), dict(left)
        for row in rows:
            left[key := (row["run"], row["job_id"])] -= 1
            if job := jobs.get(row["job_id"]):
                _add_job(row, job, counts[key] == 1, not left[key])
    if faults := faults_by_host(reader):
        for row in rows:
            if row["outcome"] != "ok" and (found := _faults_at_its_end(row, faults)):
                _add_faults(row, found)


def sources_key(reader: IndexReader) -> str:
    """Changes whenever `join` may give a run something else."""
    dumps = [
        (file.id, file.path, file.size, file.mtime, reader.zone_of(file.id))
        for file in reader.files_of_kind(ACCOUNTING)
    ]
    faults = faults_by_host(reader)
    return xxh3_64_hexdigest(ascii((dumps, faults)).encode()) if dumps or faults else ""
