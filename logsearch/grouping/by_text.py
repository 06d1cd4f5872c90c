"""The rules by which the text of runs with like names shows that they are one job."""

import contextlib
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, pairwise

from logsearch.errors import DamagedIndexError
from logsearch.grouping import siblings
from logsearch.grouping.evidence import APART, SKEW, ZONES, Evidence, Groups
from logsearch.grouping.parts import RUN, Log, Parts, is_job_id, torchrun_folder
from logsearch.grouping.siblings import Difference, SiblingKey
from logsearch.indexer.sources.job_names import job_of, task_of

_TOGETHER = 60  # seconds between the starts of a job's nodes, where no ranks confirm that they are one

_PROBED = 2  # of numbered files, before they are taken for a sweep's
_SHORT = 64  # files, up to which a list of numbered files may be read whole without a probe
_SAMPLE = 5  # short lists that are probed to tell whether most are jobs
_WORTH_A_SAMPLE = 50  # short lists, below which all are simply probed


def _smallest_first(log: Log) -> tuple[bool, int]:
    """But an empty one last, since it tells nothing."""
    return not log.file.size, log.file.size


def _only_the_first_prints(members: Sequence[Evidence]) -> bool:
    """Whether these are a job of which only one node prints: they start together, and that one states more ranks than
    it holds, or else the others hold only a launcher's output."""
    printing = [each for each in members if each.ranks or each.has_steps]
    starts = [each.start for each in members if each.start is not None]
    if len(printing) != 1 or not starts or max(starts) - min(starts) > _TOGETHER:
        return False
    if size := printing[0].size:
        return size > len(printing[0].ranks)
    return all(each.is_launcher or each in printing for each in members)


def _fit(members: Sequence[Evidence], names: Difference) -> bool:
    """Whether these, which started at about the same time, are the parts of one job."""
    ranks = [rank for each in members for rank in each.ranks]
    if len(ranks) > len(set(ranks)) or len({each.size for each in members} - {0}) > 1:
        return False
    if any(each.ranks and 0 not in each.ranks for each in members):
        unranked = [each for each in members if not each.ranks]
        if names is Difference.HOSTS_OR_EXPERIMENTS and len(unranked) == len(members) - 1:
            return False  # one log's ranks cannot show that the folders are of one job
        return sum(each.has_steps for each in unranked) <= (0 not in ranks)
    return names is Difference.HOSTS and _only_the_first_prints(members)


def _is_whole_job(group: Evidence) -> bool:
    """Whether it holds every rank that it says its job has. It then fits with no other."""
    return 0 < group.size == len(group.ranks) and max(group.ranks) < group.size


def _not_long_over(members: list[Evidence], changed: list[Evidence]) -> list[Evidence]:
    """Leaves out those that were last written over a day before any of the `changed` began, without reading them."""
    starts = [min(each.start, each.modified) for each in changed if each.start is not None]
    if len(starts) < len(changed):
        return members
    earliest = min(starts, default=math.inf) - SKEW - ZONES
    return [each for each in members if each.modified >= earliest]


def _near_in_time(members: Collection[Evidence], changed: set[Evidence]) -> list[Evidence]:
    """Those that their starts alone do not set apart from all others, or from all that have `changed`."""
    starts = {each: start for each in members if (start := each.start) is not None}
    if len(starts) < len(members):
        return list(members)
    series, last = list[list[Evidence]](), -math.inf
    for each in sorted(starts, key=starts.__getitem__):
        if starts[each] - last > SKEW:
            series.append([])
        series[-1].append(each)
        last = starts[each]
    return [each for own in series if own[1:] and not changed.isdisjoint(own) for each in own]


def _jobs_among(members: list[Evidence], names: Difference) -> Iterator[list[Evidence]]:
    """Cuts them where there is a clear pause between their starts, until they fit."""
    times = {each: start for each in members if (start := each.start) is not None}
    unstamped = [each for each in members if each not in times]
    stamped = not any(each.ranks or each.has_steps for each in unstamped)
    if stamped and times:  # one without stamps starts with the first, unless it had long been over by then
        first = min(times.values())
        times |= {each: min(first, each.modified + ZONES) for each in unstamped}
    else:
        times = {each: each.modified for each in members}
    pending = [sorted(members, key=times.__getitem__)]
    while pending:
        if len(group := pending.pop()) < 2:
            continue
        pauses = [times[later] - times[each] for each, later in pairwise(group)]
        longest = max(pauses)
        if (longest <= SKEW or not stamped) and _fit(group, names):
            yield group
        elif longest > APART:
            clear = SKEW if stamped and longest > SKEW else min(longest / 3, SKEW)
            cuts = [0, *(at + 1 for at, pause in enumerate(pauses) if pause > clear), len(group)]
            pending += (group[start:stop] for start, stop in pairwise(cuts))


class TextRules:
    """Joins the logs that share a job's id, and those of a job's nodes and tasks."""

    def __init__(self, parts: Parts, groups: Groups) -> None:
        self._parts, self._groups = parts, groups

    def _gather_for_fitting(self, candidates: Iterable[list[Log]]) -> None:
        """For logs whose ranks will be asked for, so that their starts are not read in a pass of their own."""
        files = [log.file for logs in candidates for log in logs]
        changed = self._parts.changed(map(RUN, files))
        ids = [file.id for file in files if file.current and file.run in changed]
        self._groups.cache.gather(ids, "first_stamp", "processes", "world_size")

    def _with_ranks(self, numbered: list[list[Log]]) -> list[list[Log]]:
        """Those of which a probed file has a rank, and not rank 0."""
        probes = [
            (logs, [self._groups[log.run] for log in sorted(logs, key=_smallest_first)[:_PROBED]])
            for logs in numbered
        ]
        self._groups.gather((each for _, own in probes for each in own), "processes")
        jobs = []
        for logs, own in probes:
            with contextlib.suppress(DamagedIndexError):
                if any(each.ranks and 0 not in each.ranks for each in own):
                    jobs.append(logs)
        return jobs

    def _without_sweeps(self, numbered: list[list[Log]]) -> list[list[Log]]:
        """Of one job's tasks only one is rank 0, and all have ranks. This spares reading every file of a sweep.

        Probing a few files costs nearly as much as reading their neighbours too. So where a sample shows that short
        lists are mostly jobs, those are read whole at once.
        """
        with_first_task = [
            logs for logs in numbered if any((task := task_of(log.name)) and task[1] <= 1 for log in logs)
        ]
        short = [logs for logs in with_first_task if len(logs) <= _SHORT]
        if (
            len(short) >= _WORTH_A_SAMPLE
            and 2 * len(self._with_ranks(short[:: len(short) // _SAMPLE][:_SAMPLE])) > _SAMPLE
        ):
            self._gather_for_fitting(short)
        return self._with_ranks(with_first_task)

    def _groups_of(self, members: Iterable[Log | Evidence]) -> list[Evidence]:
        """The groups that these are in now, each once."""
        return sorted(set(map(self._groups.__getitem__, map(RUN, members))), key=RUN)

    def _worth_comparing(self, candidates: Iterable[list[Log]]) -> list[list[Evidence]]:
        """For each list of logs, the groups that may have run together with one that has changed."""
        parts, groups = self._parts, self._groups
        lists = list(map(self._groups_of, candidates))
        changed = set(map(groups.__getitem__, parts.changed(map(RUN, chain.from_iterable(lists)))))
        with_old = [at for at, members in enumerate(lists) if not changed.issuperset(members)]
        new = {at: [each for each in lists[at] if each in changed] for at in with_old}
        groups.gather(chain.from_iterable(new.values()), "first_stamp", "processes", "world_size")
        for at in with_old:
            with contextlib.suppress(DamagedIndexError):
                lists[at] = [] if all(map(_is_whole_job, new[at])) else _not_long_over(lists[at], new[at])
        groups.gather(chain.from_iterable(lists), "first_stamp")
        for at, members in enumerate(lists):
            lists[at] = []
            with contextlib.suppress(DamagedIndexError):
                lists[at] = _near_in_time(members, changed)
        return lists

    def _join_fitting(self, candidates: list[tuple[list[Log], Difference]]) -> None:
        """Joins the jobs within each candidate: some logs, and what their names differ by.

        A damaged log stops the joins of its own candidate only.
        """
        groups = self._groups
        lists = self._worth_comparing(logs for logs, _ in candidates)
        groups.gather(chain.from_iterable(lists), "processes", "world_size")
        with contextlib.suppress(DamagedIndexError):
            groups.gather([each for members in lists for each in members if not each.ranks], "has_steps")
        for members, (_, names) in zip(lists, candidates, strict=True):
            with contextlib.suppress(DamagedIndexError):
                # An earlier candidate may have joined some of the members, so their groups are looked up again.
                for job in _jobs_among(self._groups_of(members), names):
                    groups.join(map(RUN, job))

    def join_by_job_id(self, sharing: list[list[Log]]) -> None:
        """Files with one job id are one job's if they hold different ranks, whatever else their names say.

        An array's are not read, unless one of them has no index.
        """
        self._join_fitting(
            [
                (logs, Difference.HOSTS)
                for logs in sharing
                if self._parts.is_open(log.run for log in logs)
                and any("_" not in job.id for log in logs if (job := job_of(log.name)))
            ]
        )

    def join_nodes_and_tasks(self) -> None:
        """Paths that differ only by a host or a number are one job's if they start together, with different ranks.

        Nodes' folders are joined first, since the number in `gpu-01/train-2.log` may count launches or seeds. Where
        that has joined folders that only may be hosts', such as `bs128` and `bs256`, their numbers join nothing more.
        """
        parts = self._parts
        of_folders = list(parts.alike(siblings.key_by_folder, siblings.candidates_by_folder(parts)))
        doubtful = (log for key, logs in of_folders if key[2] is not Difference.HOSTS for log in logs)
        sizes = {log: len(parts.members(log.run)) for log in doubtful}
        self._join_siblings(of_folders)
        joined = {log for log, size in sizes.items() if len(parts.members(log.run)) > size}
        rest = (log for log in siblings.candidates_by_name(parts) if log not in joined)
        self._join_siblings(parts.alike(siblings.key_by_name, rest))

    def _join_siblings(self, alike: Iterable[tuple[SiblingKey, list[Log]]]) -> None:
        """Joins the jobs among each list of logs that share a key."""
        of_hosts, numbered, launches = [], [], []
        for (_, _, names), logs in alike:
            torchrun = torchrun_folder(logs[0].folder)
            if torchrun and is_job_id(torchrun["id"]):
                self._groups.join(log.run for log in logs)
            elif names is Difference.NUMBERS:
                numbered.append(logs)
            else:
                of_hosts.append((logs, names))
                launches += [logs] if torchrun else []
        tasks = self._without_sweeps(numbered)
        self._gather_for_fitting(launches + tasks)
        self._join_fitting(of_hosts + [(logs, Difference.NUMBERS) for logs in tasks])
