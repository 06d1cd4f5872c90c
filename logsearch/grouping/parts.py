"""The runs that may be parts of one job, and the groups that the rules make of them."""

import os
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import chain
from operator import attrgetter
from typing import TypeVar

from logsearch.indexer.sources.job_names import ERR_WORDS, HOST_WORD, OUT_WORDS, job_of, without_host
from logsearch.indexer.sources.naming import (
    NAMES_KEPT,
    TORCHRUN_SUFFIX,
    pod_of,
    torchrun_worker,
    unrotated,
)
from logsearch.lazy_regex import lazy_regex
from logsearch.store.catalog import DUMP, JOB
from logsearch.store.stored_files import StoredFile
from logsearch.store.writer import Writer

Key = TypeVar("Key", bound=Hashable)

_NODE_FOLDER = lazy_regex(rf"(?P<above>.*)/(?P<node>(?P<id>[^/]*?)(?:_{TORCHRUN_SUFFIX})?)")
_ONLY_DIGITS = bytes(byte if byte in b"0123456789" else ord(" ") for byte in range(256))
_LONGEST_JOB = 30 * 86_400  # seconds between the last changes of two files of one job
_NEIGHBOURS = 1000  # files that are looked at from before or after the time of the new ones
_FEW_JOBS = 8  # whose ids are sought in all paths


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


def _job_id(log: Log) -> str | None:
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


def _surroundings(log: Log, is_dump: bool) -> str:
    """The folder below which the other files of its job are."""
    last = log.folder.rpartition("/")[2]
    if torchrun_folder(log.folder):
        return log.folder.rsplit("/", 5)[0]
    above = (
        2
        if is_dump or pod_of(log.folder)
        else last.lower() in OUT_WORDS | ERR_WORDS or bool(without_host(last))
    )
    return log.folder.rsplit("/", above)[0]


def _tops(folders: Iterable[str]) -> Iterator[str]:
    """The folders that are not below another of them."""
    top = None
    for folder in sorted(folder + "/" for folder in folders):
        if top is None or not folder.startswith(top):
            yield (top := folder)[:-1]


def _neighbours(writer: Writer, logs: list[Log], tops: set[str]) -> tuple[dict[int, StoredFile], set[str]]:
    """The stored files below the `tops` that may be of one job with these logs, and the folders that are quiet.

    A busy folder gives only the files that are near in time or have one of the logs' job ids, so that the work of an
    update does not grow with the archive. A quiet one gives all its recent files, even from within a busy one.
    """
    times = [log.file.mtime for log in logs]
    first, last = min(times, default=0), max(times, default=0)
    ids = set(filter(None, map(_job_id, logs))) if len(logs) <= _NEIGHBOURS else set()
    since, sought = first - _LONGEST_JOB, sorted(ids) if len(ids) <= _FEW_JOBS else []
    files, quiet, done = dict[int, StoredFile](), set[str](), writer.snapshot.grouped()[1]
    pending, theirs = sorted(_tops(tops)), sorted({log.folder + "/" for log in logs})
    while pending:
        count = writer.files.count_changed(folder := pending.pop(), since, done, _NEIGHBOURS + 1)
        if count and (count <= _NEIGHBOURS or folder in tops):
            found = writer.files.changed_around(folder, first, last, since, _NEIGHBOURS, sought)
            files |= {file.id: file for file in found}
        if count <= _NEIGHBOURS:
            quiet.add(folder)
        else:
            below = theirs[bisect_right(theirs, f"{folder}/") : bisect_right(theirs, f"{folder}0")]
            pending += {each[: each.index("/", len(folder) + 1)] for each in below}
    return files, quiet


class Parts:
    """The logs near some `unsettled` files, less those whose run the user has chosen. Each run starts as a group."""

    def __init__(self, writer: Writer, unsettled: list[StoredFile], is_all: bool) -> None:
        self._writer, kind_of, chosen = writer, writer.snapshot.kind_of, writer.chosen_runs()
        logs = [Log(file) for file in unsettled if file.run not in chosen and "/" in file.path]
        self._unsettled = None if is_all else {log.run for log in logs}
        self._quiet: set[str] = set()
        if not is_all:
            folders = {_surroundings(log, kind_of(log.file.id) == DUMP) for log in logs}
            ids, (near, self._quiet) = {log.file.id for log in logs}, _neighbours(writer, logs, folders)
            stored = (file for file in near.values() if file.id not in ids and file.run not in chosen)
            logs += map(Log, sorted(stored, key=attrgetter("path")))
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
        self._names: dict[int, str] = {}

    def leader(self, run: int) -> int:
        """Stands for a run's group."""
        return self._leaders.get(run, run)

    def members(self, run: int) -> list[int]:
        return self._members.get(self.leader(run), [run])

    def has_all_below(self, folder: str) -> bool:
        """Whether no recent log there has been left out for being in a busy folder."""
        above = (folder.rsplit("/", level)[0] for level in range(folder.count("/") + 1))
        return self._unsettled is None or not self._quiet.isdisjoint(above)

    def has_changed(self, run: int) -> bool:
        """Whether a run's group has an unsettled file."""
        return self._unsettled is None or not self._unsettled.isdisjoint(self.members(run))

    def is_open(self, runs: Iterable[int]) -> bool:
        """Whether they are several groups, of which one has changed."""
        leaders = set(map(self.leader, runs))
        return len(leaders) > 1 and any(map(self.has_changed, leaders))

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
        return (
            (own, logs) for own, logs in found.items() if logs[1:] and self.is_open(log.run for log in logs)
        )

    def own_name(self, run: int) -> str:
        """That of this run alone, whatever group it is in."""
        return self._writer.names_of_runs([run])[0]

    def join(self, runs: Iterable[int], name: str | None = None) -> None:
        """`name` is the best for the group. Without one, it gets what the runs' names share."""
        leaders = sorted(set(map(self.leader, runs)))
        members = [run for each in leaders for run in self._members.pop(each, [each])]
        earlier = [self._names.pop(each) for each in leaders if each in self._names]
        self._members[leaders[0]] = members
        self._leaders |= dict.fromkeys(members, leaders[0])
        if name or len(earlier) == 1:
            self._names[leaders[0]] = name or earlier[0]

    def name_of(self, run: int, folder: str) -> str:
        """The best name for a run's group. `folder` is that of its first file."""
        if name := self._names.get(self.leader(run)):
            return name
        shared = _shared(sorted(self._writer.names_of_runs(self.members(run))))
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
