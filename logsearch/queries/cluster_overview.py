"""The hosts and the chains of some runs in some time, for a reader who goes from one to the next."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from logsearch.errors import LogsearchError
from logsearch.queries import cluster, reports
from logsearch.queries.location import IndexLocation, Names, chosen_runs
from logsearch.reports.attempts import summed_up
from logsearch.reports.cluster.nodes import faults_by_host
from logsearch.search.filters import Filters
from logsearch.search.names import closest
from logsearch.tables.rows import Row, time_at

AttemptKey = tuple[str, int]
"""A run's name, and the number of one of its attempts."""


def _visit(row: Row, ended: int) -> list[object] | None:
    """Where an attempt ran. The hosts are one text, since a list for each of very many attempts is slow to load."""
    hosts = " ".join({*row["hosts"], *row["blamed_hosts"]})
    return [ended, row["run"], row["attempt"], hosts, row["blamed_hosts"]] if hosts else None


def verdicts(index: IndexLocation, keys: Iterable[AttemptKey]) -> list[Row]:
    """The rows of `why` for these attempts, in this order, without their `chain`."""
    keys = list(keys)
    rows = reports.why(index, sorted({run for run, _ in keys}), chained=False)[0] if keys else []
    found = {(row["run"], row["attempt"]): row for row in rows}
    return [found[key] for key in keys if key in found]


class ClusterOverview:
    """Reads each table when it is first needed and then keeps it, so it is good for one commit."""

    def __init__(
        self, index: IndexLocation, run: Names = None, since: str | None = None, until: str | None = None
    ) -> None:
        self.index, self._run, self._since, self._until = index, run, since, until
        self._times = Filters(since=since, until=until)

    @cached_property
    def hosts(self) -> list[Row]:
        """The rows of `hosts`."""
        return cluster.hosts(self.index, self._run, None, self._since, self._until)[0]

    @cached_property
    def chains(self) -> list[Row]:
        """The rows of `goodput`."""
        return cluster.goodput(self.index, self._run, self._since, self._until)[0]

    def host(self, name: str) -> Row:
        """Its row of `hosts`."""
        if row := next((row for row in self.hosts if row["host"] == name), None):
            return row
        rest = " in that time" if self._times else closest([name], [row["host"] for row in self.hosts])
        raise LogsearchError(f"the index has no attempt and no fault of the host {name}{rest}")

    @cached_property
    def _visits(self) -> list[tuple[AttemptKey, str, list[str]]]:
        """Each attempt with its hosts between spaces and those that it blames, the last to end first."""
        with self.index.reader() as reader:
            visits = summed_up(reader, chosen_runs(reader, self._run), "visits", _visit)
        return [
            ((run, attempt), f" {hosts} ", blamed)
            for ended, run, attempt, hosts, blamed in sorted(visits, reverse=True)
            if not self._times or self._times.admits("near_time", ended)
        ]

    def attempts_on(self, host: str) -> list[AttemptKey]:
        """Those that `hosts` counts as its `attempts`, the last to end first."""
        word = f" {host} "
        return [key for key, hosts, _ in self._visits if word in hosts]

    def failures_of(self, host: str) -> list[AttemptKey]:
        """Those that `hosts` counts as its `failures`, the last first."""
        return [key for key, _, blamed in self._visits if host in blamed]

    @cached_property
    def _events(self) -> dict[str, list[Row]]:
        with self.index.reader() as reader:
            faults = faults_by_host(reader)
        events = defaultdict(list)
        for host, own in faults.items():
            for fault in reversed(own):
                if fault.is_hardware and (
                    not self._times or self._times.admits("near_time", fault.time or 0)
                ):
                    events[host].append(fault.evidence | {"time": time_at(fault.time), "cause": fault.cause})
        return events

    def events_of(self, host: str) -> list[Row]:
        """The faults that `hosts` counts as its `events`, the last first."""
        return self._events.get(host, [])
