"""The rules by which the text of runs with like names shows that they are one job."""

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from logsearch.errors import DamagedIndexError
from logsearch.grouping import siblings
from logsearch.grouping.evidence import AnswerCache, Evidence
from logsearch.grouping.opening import Question
from logsearch.grouping.parts import Log, Parts, torchrun_folder
from logsearch.grouping.siblings import Difference, SiblingKey
from logsearch.indexer.sources.job_names import (
    job_of,
    task_of,
    without_host,
)
from logsearch.runs.reader import IndexReader
from logsearch.store.versions import text_of

# In seconds.
_SKEW = 600  # between the starts of a job's nodes, which is as long as they wait for each other
_TOGETHER = 60  # the same, where no ranks confirm it
_ZONES = 86_400  # between a stamp in the wrong zone and a file's own time
_APART = 5  # between two jobs that are told apart by their starts alone

_PROBED = 2  # of numbered files, before they are taken for a sweep's
_SHORT = 64  # files, up to which a list of numbered files may be read whole without a probe
_SAMPLE = 5  # short lists that are probed to tell whether most are jobs
_WORTH_A_SAMPLE = 50  # short lists, below which all are simply probed
_NEAREST = 8  # logs that are tried as the launcher's, or as the job of a dump
_CREATED = re.compile(rb'"time_created_ns" ?: ?(\d{19})')


def _is_job_id(rendezvous: str) -> bool:
    """Whether torchrun's rendezvous id is a scheduler's job id, and not a default such as `none`."""
    return job_of(f"job-{rendezvous}") is not None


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


def _near_in_time(members: set[Evidence]) -> set[Evidence]:
    """Those that their starts alone do not set apart from the others."""
    starts = {each: each.start for each in members if each.start is not None}
    if len(starts) < len(members):
        return members
    pairs = pairwise(sorted(starts, key=starts.__getitem__))
    return {each for pair in pairs if starts[pair[1]] - starts[pair[0]] <= _SKEW for each in pair}


def _jobs_among(members: list[Evidence], names: Difference) -> Iterator[list[Evidence]]:
    """Cuts them where there is a clear pause between their starts, until they fit."""
    stamped = not any(each.start is None and (each.ranks or each.has_steps) for each in members)
    known = [each.start for each in members if each.start is not None]
    if stamped and known:  # one without stamps starts with the first, unless it had long been over by then
        times = {each: each.start or min(min(known), each.modified + _ZONES) for each in members}
    else:
        times = {each: each.modified for each in members}
    pending = [sorted(members, key=times.__getitem__)]
    while pending:
        if len(group := pending.pop()) < 2:
            continue
        pauses = [times[later] - times[each] for each, later in pairwise(group)]
        longest = max(pauses)
        if (longest <= _SKEW or not stamped) and _fit(group, names):
            yield group
        elif longest > _APART:
            cuts = [
                0,
                *(at + 1 for at, pause in enumerate(pauses) if pause > min(longest / 3, _SKEW)),
                len(group),
            ]
            pending += (group[start:stop] for start, stop in pairwise(cuts))


class TextRules:
    def __init__(self, parts: Parts, reader: IndexReader, cache: AnswerCache) -> None:
        self._parts, self._reader, self._cache = parts, reader, cache

    @cached_property
    def _logs_of(self) -> dict[int, list[Log]]:
        logs = defaultdict(list)
        for log in self._parts.logs_in(self._parts.folders):
            logs[log.run].append(log)
        return logs

    @cached_property
    def _logs_in(self) -> dict[str, list[Log]]:
        """Those in a folder of their host count as in the folder above too."""
        logs = defaultdict(list, self._parts.folders)
        for folder, own in self._parts.folders.items():
            above, _, last = folder.rpartition("/")
            if without_host(last):
                logs[above] = logs[above] + own
        return logs

    def _evidence(self, run: int) -> Evidence:
        """Of a run's whole group."""
        files = [log.file for each in self._parts.members(run) for log in self._logs_of[each]]
        return Evidence(self._reader, self._cache, files)

    def _gather(self, wanted: Iterable[Evidence], *questions: Question) -> None:
        self._cache.gather(self._reader, (file for each in wanted for file in each.files), *questions)

    def _gather_for_fitting(self, candidates: Iterable[list[Log]]) -> None:
        """For logs whose ranks will be asked for, so that their starts are not read in a pass of their own."""
        files = (log.file for logs in candidates for log in logs)
        self._cache.gather(self._reader, files, "first_stamp", "processes", "world_size")

    def _with_ranks(self, numbered: list[list[Log]]) -> list[list[Log]]:
        """Those of which a probed file has a rank, and not rank 0."""
        probes = [
            (logs, [self._evidence(log.run) for log in sorted(logs, key=_smallest_first)[:_PROBED]])
            for logs in numbered
        ]
        self._gather((each for _, own in probes for each in own), "processes")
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

    def _join_fitting(self, candidates: list[tuple[list[Log], Difference]]) -> None:
        """Joins the jobs within each candidate: some logs, and what their names differ by.

        A damaged log stops the joins of its own candidate only.
        """
        parts, known = self._parts, dict[tuple[int, int], Evidence]()

        def leaders(logs: list[Log]) -> dict[Evidence, int]:
            """Groups only grow, so one is known by its leader and its size."""
            keys = [(run, len(parts.members(run))) for run in sorted({parts.leader(log.run) for log in logs})]
            known.update({key: self._evidence(key[0]) for key in keys if key not in known})
            return {known[key]: key[0] for key in keys}

        groups, wanted = [set(leaders(logs)) for logs, _ in candidates], list[Evidence]()
        self._gather(known.values(), "first_stamp")
        for members in groups:
            with contextlib.suppress(DamagedIndexError):
                wanted += _near_in_time(members)
        self._gather(wanted, "processes", "world_size")
        with contextlib.suppress(DamagedIndexError):
            self._gather((each for each in wanted if not each.ranks), "has_steps")
        for logs, names in candidates:
            with contextlib.suppress(DamagedIndexError):
                runs = leaders(logs)
                for job in _jobs_among(list(runs), names):
                    parts.join(map(runs.__getitem__, job))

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
            if torchrun and _is_job_id(torchrun["id"]):
                self._parts.join(log.run for log in logs)
            elif names is Difference.NUMBERS:
                numbered.append(logs)
            else:
                of_hosts.append((logs, names))
                launches += [logs] if torchrun else []
        tasks = self._without_sweeps(numbered)
        self._gather_for_fitting(launches + tasks)
        self._join_fitting(of_hosts + [(logs, Difference.NUMBERS) for logs in tasks])

    def _near(self, log: Log, folder: str, levels: int) -> list[Log]:
        """The logs of other groups in the nearest folder that has any, from this one up."""
        own = self._parts.leader(log.run)
        for level in range(levels + 1):
            logs = self._logs_in.get(folder.rsplit("/", level)[0], ())
            if others := [each for each in logs if self._parts.leader(each.run) != own]:
                return others
        return []

    def _nearest_in_time(self, log: Log, others: list[Log]) -> dict[int, Evidence]:
        others = sorted(others, key=lambda each: abs(each.file.mtime - log.file.mtime))
        return {
            run: self._evidence(run)
            for run in list(dict.fromkeys(self._parts.leader(each.run) for each in others))[:_NEAREST]
        }

    def _launchers(self, log: Log, folders: list[re.Match[str]], others: list[Log], alone: bool) -> list[int]:
        """Those of the `others` that launched the group of this log, which has these `folders` of torchrun."""
        folder, nodes = folders[0], sorted({each["node"] for each in folders})
        if named := [each.run for each in others if (job := job_of(each.name)) and job.id == folder["id"]]:
            return named
        if _is_job_id(folder["id"]):  # so a log with another id is not its launcher's
            others = [each for each in others if not job_of(each.name)]
        workers, fitting = self._evidence(log.run), {}
        for run, each in self._nearest_in_time(log, others).items():
            if each.mentions(nodes):
                fitting[run] = True
            elif workers.start is not None and each.start is not None:
                lead = workers.start - each.start
                echoes = abs(lead) <= _APART and each.ranks and each.ranks <= workers.ranks  # as with --tee
                if echoes or (each.is_launcher and -_APART <= lead <= _SKEW):
                    fitting[run] = False
            elif alone and (each.is_launcher or (each.is_of_a_scheduler and not each.has_steps)):
                if each.modified + _ZONES > (workers.start or workers.modified):
                    fitting[run] = False
        hosts = {
            siblings.key_by_folder(each) or siblings.key_by_name(each)
            for each in others
            if self._parts.leader(each.run) in fitting
        }
        if len(fitting) == 1 or (alone and len(hosts) == 1 and (key := hosts.pop()) and key[2]):
            return list(fitting)
        return [run for run, sure in fitting.items() if sure]

    def join_launchers(self) -> None:
        """The log above torchrun's folders is theirs if it has their id or names them, or alone starts with them."""
        jobs: dict[int, tuple[Log, list[re.Match[str]]]] = {}
        for folder in sorted(self._parts.folders):
            if found := torchrun_folder(folder):
                for log in self._parts.folders[folder]:
                    jobs.setdefault(self._parts.leader(log.run), (log, []))[1].append(found)
        near = {run: self._near(log, folders[0]["above"], 2) for run, (log, folders) in jobs.items()}
        rivals = Counter(others[0].folder for others in near.values() if others)
        chosen = {
            run: self._launchers(*jobs[run], others, rivals[others[0].folder] == 1)
            for run, others in near.items()
            if others and self._parts.is_open([run, *(each.run for each in others)])
        }
        for run, launchers in chosen.items():
            if launchers:
                self._parts.join(
                    [run, *launchers], self._parts.own_name(launchers[0]) if len(launchers) == 1 else None
                )

    def _job_of_dump(self, dump: Log) -> int | None:
        others = self._near(dump, dump.folder, 2)
        numbers = set(re.findall(r"\d+", "/".join(dump.file.path.split("/")[-3:])))
        named = [each for each in others if (job := job_of(each.name)) and job.id in numbers]
        if len(runs := {self._parts.leader(each.run) for each in named or others}) > 1:
            created = _CREATED.search(next(text_of(self._reader, dump.file.id), b""))
            runs = {
                run
                for run, each in self._nearest_in_time(dump, named or others).items()
                if created
                and each.start
                and each.end
                and each.start - _SKEW <= int(created[1]) / 1e9 <= each.end
            }
        return runs.pop() if len(runs) == 1 else None

    def join_dumps(self) -> None:
        """A flight recorder's dumps belong to the job beside or above them that has their id, or that ran then."""
        for run, dump in {
            dump.run: dump for dump in self._parts.dumps if dump.run not in self._logs_of
        }.items():
            if (job := self._job_of_dump(dump)) and self._parts.is_open([run, job]):
                self._parts.join([run, job], self._parts.name_of(job, self._logs_of[job][0].folder))
