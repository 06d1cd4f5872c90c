"""Joins the folders of torchrun's workers with the log of the command that launched them.

That log is beside or above them. It is theirs if it has their id or names them, or if it alone starts with them.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from logsearch.grouping import siblings
from logsearch.grouping.answers import current_ids
from logsearch.grouping.evidence import APART, SKEW, ZONES, Evidence, Groups
from logsearch.grouping.nearby import FolderLogs, Nearby
from logsearch.grouping.parts import Log, Parts, is_job_id, job_id, torchrun_folder

_SOUGHT_TOGETHER = 64  # launches, whose folders' names make one search


class _Launch(NamedTuple):
    """A group of torchrun's workers, whose launcher's log is not known by its name."""

    run: int
    workers: Evidence
    nodes: set[str]  # the names of its nodes' folders
    near: FolderLogs  # the logs that may be the launcher's
    candidates: dict[int, Evidence]  # the groups of those that are nearest in time, by their leaders
    is_alone: bool  # no other launch is near that folder


def _workers(parts: Parts) -> dict[int, tuple[Log, list[re.Match[str]]]]:
    """For each group that has logs of torchrun's workers: the first, and `torchrun_folder` of each."""
    groups: dict[int, tuple[Log, list[re.Match[str]]]] = {}
    for folder in sorted(parts.folders):
        if found := torchrun_folder(folder):
            for log in parts.folders[folder]:
                groups.setdefault(parts.leader(log.run), (log, []))[1].append(found)
    return groups


def _naming_their_folders(groups: Groups, launches: Sequence[_Launch]) -> list[set[int]]:
    """For each launch, the candidates that mention the folder of one of its nodes."""
    from logsearch.grouping.reading_text import mentioned

    sought: dict[int, set[str]] = defaultdict(set)
    for launch in launches:
        for id in (id for each in launch.candidates.values() for id in each.ids):
            sought[id] |= launch.nodes
    found = mentioned(groups.cache.reader, {groups.cache.files[id]: sought[id] for id in sorted(sought)})
    return [
        {
            run
            for run, each in launch.candidates.items()
            if any(found[id] & launch.nodes for id in each.ids if id in found)
        }
        for launch in launches
    ]


def _starts_in_time(launcher: Evidence, workers: Evidence) -> bool:
    if workers.start is None or launcher.start is None:
        return False
    return -APART <= workers.start - launcher.start <= SKEW


def _may_have_launched(launcher: Evidence, launch: _Launch) -> bool:
    workers = launch.workers
    if workers.start is not None and launcher.start is not None:
        if not _starts_in_time(launcher, workers):
            return False
        is_together = workers.start - launcher.start <= APART
        echoes = is_together and launcher.ranks and launcher.ranks <= workers.ranks  # as with --tee
        return bool(echoes) or launcher.is_launcher
    if not launch.is_alone or launcher.modified + ZONES <= (workers.start or workers.modified):
        return False
    return launcher.is_launcher or (launcher.is_of_a_scheduler and not launcher.has_steps)


def _are_of_hosts(parts: Parts, runs: list[int], near: FolderLogs) -> bool:
    """Whether these groups' logs there differ only by their hosts, as when each node has a launcher."""
    logs = (log for log in near.logs if parts.leader(log.run) in runs)
    keys = {siblings.key_by_folder(log) or siblings.key_by_name(log) for log in logs}
    return len(keys) == 1 and (key := keys.pop()) is not None and bool(key[2])


def _logs_by_node(parts: Parts, run: int) -> Iterable[list[Log]]:
    """The logs of torchrun's workers in this run's group, for each node's folder.

    The group may hold several launches, and a launcher's log that echoes yet another, so it is not judged as a whole.
    """
    nodes = defaultdict(list)
    for log in parts.logs_in_group(run):
        if found := torchrun_folder(log.folder):
            nodes[found["above"], found["node"]].append(log)
    return nodes.values()


def _different_jobs(parts: Parts, groups: Groups, launches: list[int]) -> Iterator[int]:
    """Those of these launches that cannot be of one job with another of them.

    They have different jobs' ids, or they start together with the same ranks. A script may launch one after another.
    """
    runs_by_id, starts_by_rank = defaultdict(list), defaultdict(list)
    for run in launches:
        for logs in _logs_by_node(parts, run):
            if id := job_id(logs[0]):
                runs_by_id[id].append(run)
            node = Evidence(groups.cache, run, current_ids([log.file for log in logs]))
            if node.start is not None:
                for rank in node.ranks:
                    starts_by_rank[rank].append((node.start, run))
    if len(runs_by_id) > 1:
        yield from chain.from_iterable(runs_by_id.values())
    for starts in starts_by_rank.values():
        for (start, one), (later, other) in pairwise(sorted(starts)):
            if one != other and later - start <= APART:
                yield from (one, other)


def _disputed(
    parts: Parts, groups: Groups, launches: Iterable[int], chosen: dict[int, list[int]]
) -> set[tuple[int, int]]:
    """Each launch with a launcher that another job has too, or has chosen too."""
    # A launch's group may hold its launcher already.
    claims = defaultdict(list, {run: [run] for run in launches})
    for run, launchers in chosen.items():
        for launcher in set(map(parts.leader, launchers)):
            claims[launcher].append(run)
    shared = ((launcher, runs) for launcher, runs in claims.items() if runs[1:])
    return {(run, launcher) for launcher, runs in shared for run in _different_jobs(parts, groups, runs)}


def _launchers_by_text(
    parts: Parts, groups: Groups, launches: list[_Launch]
) -> tuple[dict[int, list[int]], set[tuple[int, int]]]:
    """The groups that launched each of these, by its `run`. Then the launches and launchers that are paired only by
    their times, and not by a folder's name."""
    launches = sorted(launches, key=lambda launch: launch.workers.modified)  # so neighbours share candidates
    naming: list[set[int]] = []
    for at in range(0, len(launches), _SOUGHT_TOGETHER):
        naming += _naming_their_folders(groups, launches[at : at + _SOUGHT_TOGETHER])
    pairs = [
        (each, launch.workers)
        for launch, sure in zip(launches, naming, strict=True)
        for run, each in launch.candidates.items()
        if run not in sure
    ]
    groups.gather({each for pair in pairs for each in pair}, "first_stamp")
    in_time = [pair for pair in pairs if _starts_in_time(*pair)]
    groups.gather({each for pair in in_time for each in pair}, "processes")
    groups.gather({launcher for launcher, _ in in_time}, "is_launcher")
    chosen, guesses = {}, set[tuple[int, int]]()
    for launch, sure in zip(launches, naming, strict=True):
        fitting = [
            run for run, each in launch.candidates.items() if run in sure or _may_have_launched(each, launch)
        ]
        all_count = len(fitting) == 1 or (launch.is_alone and _are_of_hosts(parts, fitting, launch.near))
        chosen[launch.run] = [run for run in fitting if all_count or run in sure]
        guesses.update((launch.run, run) for run in chosen[launch.run] if run not in sure)
    return chosen, guesses


def join_launchers(parts: Parts, groups: Groups, nearby: Nearby) -> None:
    """Joins each launch with its launchers. All are chosen first, so the order of the launches does not matter."""
    workers = _workers(parts)
    folders = {run: nearby.nearest_folder(log, own[0]["above"]) for run, (log, own) in workers.items()}
    rivals, chosen, unnamed = Counter(folders.values()), dict[int, list[int]](), list[_Launch]()
    for run, (log, own) in workers.items():
        if (folder := folders[run]) is None:
            continue
        if named := [each.run for each in nearby.others(log, folder.with_job_id(own[0]["id"]))]:
            chosen[run] = named if parts.is_open([run, *named]) else []
            continue
        # If the launch has a job's id, a log with another id is not its launcher's.
        near = folder.without_job_id if is_job_id(own[0]["id"]) else folder
        if parts.is_open([run, *(runs := nearby.nearest_groups(log, near))]):
            candidates, nodes = {each: groups[each] for each in runs}, {each["node"] for each in own}
            is_alone = rivals[folder] == 1 and parts.has_all_below(folder.path)
            unnamed.append(_Launch(run, groups[run], nodes, near, candidates, is_alone))
    by_text, guesses = _launchers_by_text(parts, groups, unnamed)
    chosen |= by_text
    dropped = guesses and guesses & _disputed(parts, groups, workers, chosen)
    kept = {run: [each for each in chosen.get(run, ()) if (run, each) not in dropped] for run in workers}
    # A launch with one launcher is named after it.
    named_after = {run: parts.first_log(own[0]).run for run, own in kept.items() if len(own) == 1}
    names = dict(zip(named_after, parts.own_names(list(named_after.values())), strict=True))
    for run, launchers in kept.items():
        if launchers:
            groups.join([run, *launchers], names.get(run))
