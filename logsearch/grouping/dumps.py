"""Joins a flight recorder's dumps with the job beside or above them that has their id, or that ran then."""

import re

from logsearch.grouping.evidence import SKEW, Groups
from logsearch.grouping.nearby import Nearby
from logsearch.grouping.parts import Log, Parts
from logsearch.store.versions import text_of


def _candidates(dump: Log, parts: Parts, nearby: Nearby) -> tuple[list[int], bool]:
    """The leaders of the groups that may be its job, and whether no other group can be."""
    if (folder := nearby.nearest_folder(dump, dump.folder)) is None:
        return [], True
    numbers = dict.fromkeys(re.findall(r"\d+", "/".join(dump.file.path.split("/")[-3:])))
    if named := [log for number in numbers for log in nearby.others(dump, folder.with_job_id(number))]:
        return nearby.nearest_groups(dump, folder.only(named)), True
    return nearby.nearest_groups(dump, folder), parts.has_all_below(folder.path)


def _running_at_its_time(dump: Log, runs: list[int], groups: Groups) -> list[int]:
    from logsearch.runs.tools.flight_recorder import first_call_time  # with NumPy

    if (time := first_call_time(next(text_of(groups.cache.reader, dump.file.id), b""))) is None:
        return []
    jobs = {run: groups[run] for run in runs}
    return [run for run, job in jobs.items() if job.start and job.end and job.start - SKEW <= time <= job.end]


def join_dumps(parts: Parts, groups: Groups, nearby: Nearby) -> None:
    for run, dump in {dump.run: dump for dump in parts.dumps if dump.run not in parts.logs_of}.items():
        jobs, are_all = _candidates(dump, parts, nearby)
        if not parts.is_open([run, *jobs]):
            continue
        if len(jobs) > 1 or not are_all:
            jobs = _running_at_its_time(dump, jobs, groups)
        if len(jobs) == 1 and parts.is_open([run, *jobs]):
            groups.join([run, *jobs], parts.name_of(jobs[0], parts.first_log(jobs[0]).folder))
