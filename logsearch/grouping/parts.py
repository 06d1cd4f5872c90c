"""The runs that may be parts of one job, and the groups that the rules make of them."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from logsearch.indexer.sources.job_names import HOST_WORD, job_of, without_host
from logsearch.indexer.sources.naming import (
    NAMES_KEPT,
    TORCHRUN_SUFFIX,
    torchrun_worker,
    unrotated,
)
from logsearch.lazy_regex import lazy_regex
from logsearch.store.catalog import DUMP, JOB, Snapshot
from logsearch.store.stored_files import StoredFile

Key = TypeVar("Key", bound=Hashable)

RUN = attrgetter("run")

_NODE_FOLDER = lazy_regex(rf"(?P<above>.*)/(?P<node>(?P<id>[^/]*?)(?:_{TORCHRUN_SUFFIX})?)")
_ONLY_DIGITS = bytes(byte if byte in b"0123456789" else ord(" ") for byte in range(256))


class Log:
    """A stored file, by the path that it had before any rotation."""

    __slots__ = ("file", "folder", "name", "run")

    def __init__(self, file: StoredFile) -> None:
        self.file, self.run = file, file.run
        self.folder, _, self.name = unrotated(file.path)[0].rpartition("/")


@lru_cache(64)
def _node_folder(folder: str) -> re.Match[str] | None:
    return _NODE_FOLDER.fullmatch(folder)


@lru_cache(NAMES_KEPT)
def torchrun_folder(folder: str) -> re.Match[str] | None:
    """Matches the folder of a torchrun worker, such as `/logs/4211_k2j4h5g6/attempt_0/3`.

    There, the group `above` is `/logs`, `node` is `4211_k2j4h5g6`, and `id` is the rendezvous id, `4211`.
    """
    worker = torchrun_worker(folder)
    return _node_folder(folder[: worker.start()]) if worker else None


def is_job_id(rendezvous: str) -> bool:
    """Whether torchrun's rendezvous id is a scheduler's job id, and not a default such as `none`."""
    return job_of(f"job-{rendezvous}") is not None


def _job_key(log: Log) -> tuple[str, str] | None:
    """Its folder and the job id in its name, less any index of an array."""
    return (job := job_of(log.name)) and (log.folder, job.id.partition("_")[0])


def job_id(log: Log) -> str | None:
    """The scheduler's id of a log's job, from its name or else from torchrun's folder."""
    if key := _job_key(log):
        return key[1]
    return found["id"] if (found := torchrun_folder(log.folder)) and is_job_id(found["id"]) else None


def _repeat_a_number(names: str) -> bool:
    """False only if no number that could be a job's id is twice in them. An id is short only after `slurm`."""
    if not names.isascii():  # other scripts have digits too
        return True
    numbers = names.encode().translate(_ONLY_DIGITS).split()
    if "slurm" not in names.lower():
        numbers = [number for number in numbers if len(number) > 2]
    return len(set(numbers)) < len(numbers)


class Scope(NamedTuple):
    """The files that joining looks at. `scopes` finds them."""

    unsettled: list[StoredFile]  # those that are new, or whose path or first text has changed
    neighbours: list[StoredFile]  # others that may be of one job with those
    quiet: set[str] | None  # the folders below which no recent file is left out; None if none is anywhere
    chosen: set[int]  # the runs that the user has made, which are never joined

    def __reduce__(self) -> tuple[Any, ...]:
        """As plain tuples, which are four times as quick to pickle. The first process does so for every file."""
        return _scope, (list(map(tuple, self.unsettled)), list(map(tuple, self.neighbours)), *self[2:])

    def logs(self, files: Iterable[StoredFile]) -> list[Log]:
        """Those of these files that may be joined. A pipe's has no folder."""
        chosen = self.chosen
        return [Log(file) for file in files if file.run not in chosen and "/" in file.path]


def _scope(unsettled: list[Any], neighbours: list[Any], quiet: set[str] | None, chosen: set[int]) -> Scope:
    return Scope(
        list(map(StoredFile._make, unsettled)), list(map(StoredFile._make, neighbours)), quiet, chosen
    )


class Parts:
    """The logs of a scope that may be joined. Each run starts as a group."""

    def __init__(self, snapshot: Snapshot, scope: Scope) -> None:
        self._snapshot, self._quiet, kind_of = snapshot, scope.quiet, snapshot.kind_of
        logs = scope.logs(scope.unsettled)
        self._unsettled = {log.run for log in logs} if scope.neighbours else None
        logs += scope.logs(scope.neighbours)
        self.dumps: list[Log] = []
        self.folders: dict[str, list[Log]] = {}
        """The jobs' logs, by their folder. Most rules can pass over a whole one."""
        for log in logs:
            if (kind := kind_of(log.file.id)) == JOB:
                self.folders.setdefault(log.folder, []).append(log)
            elif kind == DUMP:
                self.dumps.append(log)
        self._leaders: dict[int, int] = {}
        self._members: dict[int, list[int]] = {}
        self._names: dict[int, str] = {}  # of groups, by their leaders
        self._own_names: dict[int, str] = {}

    def leader(self, run: int) -> int:
        """Stands for a run's group."""
        return self._leaders.get(run, run)

    def _leaders_of(self, runs: Iterable[int]) -> set[int]:
        runs = list(runs)
        return set(map(self._leaders.get, runs, runs))

    def members(self, run: int) -> list[int]:
        return self._members[self._leaders[run]] if run in self._leaders else [run]

    def has_all_below(self, folder: str) -> bool:
        """Whether no recent log there has been left out for being in a busy folder."""
        above = (folder.rsplit("/", level)[0] for level in range(folder.count("/") + 1))
        return self._quiet is None or not self._quiet.isdisjoint(above)

    def changed(self, runs: Iterable[int]) -> set[int]:
        """Those of these runs whose groups have an unsettled file."""
        if (unsettled := self._unsettled) is None:
            return set(runs)
        return {run for run in runs if not unsettled.isdisjoint(self.members(run))}

    def is_open(self, runs: Iterable[int]) -> bool:
        """Whether they are several groups, of which one has changed."""
        leaders = self._leaders_of(runs)
        return len(leaders) > 1 and bool(self.changed(leaders))

    @cached_property
    def logs_of(self) -> dict[int, list[Log]]:
        """The logs of each run, less its dumps."""
        logs: dict[int, list[Log]] = {}
        for log in self.logs_in(self.folders):
            logs.setdefault(log.run, []).append(log)
        return logs

    @cached_property
    def names_in(self) -> dict[str, str]:
        """For each folder with several logs, their names, with `/` around each.

        One search of those tells if any is of interest.
        """
        several = ((folder, logs) for folder, logs in self.folders.items() if len(logs) > 1)
        return {folder: f"/{'/'.join([log.name for log in logs])}/" for folder, logs in several}

    def logs_in_group(self, run: int) -> list[Log]:
        """The logs of all the runs in this one's group, less their dumps."""
        return [log for each in self.members(run) for log in self.logs_of.get(each, ())]

    def first_log(self, run: int) -> Log:
        """The log of this run's group whose path sorts first. Ids would depend on which file was stored first."""
        return min(self.logs_in_group(run), key=attrgetter("file.path"))

    def logs_in(self, folders: Iterable[str]) -> Iterator[Log]:
        return chain.from_iterable(map(self.folders.__getitem__, folders))

    def sharing_a_job_id(self) -> list[list[Log]]:
        """As `alike` gives them. The names in a folder are not parsed unless some number is in two of them."""
        folders = [folder for folder, names in self.names_in.items() if _repeat_a_number(names)]
        return [logs for _, logs in self.alike(_job_key, self.logs_in(folders))]

    def alike(
        self, key: Callable[[Log], Key | None], among: Iterable[Log]
    ) -> Iterator[tuple[Key, list[Log]]]:
        """Those of these logs that share a key, where they are open to being joined."""
        found: dict[Key, list[Log]] = defaultdict(list)
        for log in among:
            if (own := key(log)) is not None:
                found[own].append(log)
        return ((own, logs) for own, logs in found.items() if logs[1:] and self.is_open(map(RUN, logs)))

    def load_names(self, runs: Iterable[int]) -> None:
        """Reads the names of these runs with one query, so that `own_names` need not ask for each."""
        if unknown := set(runs).difference(self._own_names):
            self._own_names.update(self._snapshot.names_of_runs(unknown))

    def own_names(self, runs: Sequence[int]) -> list[str]:
        """The names that these runs have in the catalog, whatever groups they are in."""
        self.load_names(runs)
        return list(map(self._own_names.__getitem__, runs))

    def join(self, runs: Iterable[int], name: str | None = None) -> list[int]:
        """Returns the group's runs. `name` is the best for it. Without one, it gets what the runs' names share."""
        leaders = sorted(self._leaders_of(runs))
        members = [run for each in leaders for run in self._members.pop(each, [each])]
        earlier = [self._names.pop(each) for each in leaders if each in self._names]
        self._members[leaders[0]] = members
        self._leaders |= dict.fromkeys(members, leaders[0])
        if name or len(earlier) == 1:
            self._names[leaders[0]] = name or earlier[0]
        return members

    def name_of(self, run: int, folder: str) -> str:
        """The best name for a run's group. `folder` is that of its first file."""
        if name := self._names.get(self.leader(run)):
            return name
        shared = _shared(sorted(self.own_names(self.members(run))))
        return shared or folder.rpartition("/")[2].rstrip("!")

    def groups(self) -> list[list[int]]:
        return [members for members in self._members.values() if members[1:]]


def _bare(name: str) -> str:
    """A run's name less any host's name in it, which starts at a word such as `node` if it has one."""
    if "#" not in (name := "/".join(without_host(part) or part for part in name.split("/"))):
        return name
    name = re.sub(rf"(?i)-{HOST_WORD}[-a-z]*#[^_./]*", "", name)
    return re.sub(r"(?i)[a-z]*(?:-[a-z]+)*-?#[^_./]*", "", name)


def _shared(names: list[str]) -> str:
    """The folders that all the names start with, and then the words that they share."""
    start = "".join(os.path.commonprefix(names).rpartition("/")[:2])
    return (start + _shared_words(*(name.removeprefix(start) for name in names))).rstrip("/")


@lru_cache(256)
def _shared_words(*names: str) -> str:
    """The words of the first name that all have, less any host's name."""
    bare = list(map(_bare, names))
    words = set.intersection(
        *(set(re.split(r"[-_./]+", name)) for name in (names if len(set(names)) == 1 else bare))
    )
    kept = [
        separator + word for separator, word in re.findall(r"([-_./]?)([^-_./]+)", bare[0]) if word in words
    ]
    return "".join(kept).lstrip("-_./")
