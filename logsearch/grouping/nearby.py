"""Finds the logs beside or above a folder, by their job's id or by when they were last written.

A folder may hold the logs of thousands of jobs, so they are arranged once and not searched for each job.
"""

import heapq
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from logsearch.grouping.parts import Log, Parts
from logsearch.indexer.sources.job_names import job_of, without_host

LEVELS = 2  # of folders above, in which logs are still near
_NEAREST = 8  # groups that are tried as a job's launcher, or as the job of a dump


class FolderLogs:
    """The logs in one folder. `leader` is `Parts.leader`."""

    def __init__(self, path: str, logs: list[Log], leader: Callable[[int], int]) -> None:
        self.path, self.logs, self._leader = path, logs, leader

    def only(self, logs: list[Log]) -> "FolderLogs":
        return FolderLogs(self.path, logs, self._leader)

    @cached_property
    def _by_job_id(self) -> dict[str | None, list[Log]]:
        found: dict[str | None, list[Log]] = {}
        for log in self.logs:
            found.setdefault((job := job_of(log.name)) and job.id, []).append(log)
        return found

    def with_job_id(self, id: str) -> list[Log]:
        return self._by_job_id.get(id, [])

    @cached_property
    def without_job_id(self) -> "FolderLogs":
        return self.only(self._by_job_id.get(None, []))

    @cached_property
    def _by_time(self) -> list[Log]:
        few = {(self._leader(log.run), log.file.mtime // 60): log for log in self.logs}
        return sorted(few.values(), key=lambda log: log.file.mtime)

    def nearest_first(self, mtime: float) -> Iterator[Log]:
        """By how far their last changes are from this time. A group has only one log for each minute."""
        logs = self._by_time
        at = bisect_left(logs, mtime, key=lambda log: log.file.mtime)
        later, earlier = (map(logs.__getitem__, side) for side in (range(at, len(logs)), range(at)[::-1]))
        return heapq.merge(later, earlier, key=lambda log: abs(log.file.mtime - mtime))


class Nearby:
    """Finds the logs of other jobs near a log. Those in a host's folder count as in the folder above too."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    @cached_property
    def _folders(self) -> dict[str, FolderLogs]:
        logs = {folder: list(own) for folder, own in self._parts.folders.items()}
        for folder, own in self._parts.folders.items():
            above, _, last = folder.rpartition("/")
            if without_host(last):
                logs.setdefault(above, []).extend(own)
        return {folder: FolderLogs(folder, own, self._parts.leader) for folder, own in logs.items()}

    def others(self, log: Log, logs: Iterable[Log]) -> Iterator[Log]:
        """Those of the `logs` that are not in the group of `log`."""
        leader, own = self._parts.leader, self._parts.leader(log.run)
        return (each for each in logs if leader(each.run) != own)

    def nearest_folder(self, log: Log, start: str) -> FolderLogs | None:
        """The first folder, from `start` up, that has logs of another group than that of `log`."""
        folders = (self._folders.get(start.rsplit("/", level)[0]) for level in range(LEVELS + 1))
        return next((each for each in folders if each and any(self.others(log, each.logs))), None)

    def nearest_groups(self, log: Log, folder: FolderLogs) -> list[int]:
        """The leaders of the few other groups there whose logs were last written nearest in time to this one."""
        leaders: dict[int, None] = {}
        for each in self.others(log, folder.nearest_first(log.file.mtime)):
            leaders[self._parts.leader(each.run)] = None
            if len(leaders) == _NEAREST:
                break
        return list(leaders)
