"""Gives their global rank to the files that are named by a local rank or by a task."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from logsearch.grouping.answers import AnswerCache, Ids, current_ids
from logsearch.indexer.sources.job_names import file_name, task_of
from logsearch.indexer.sources.naming import Naming, read_path
from logsearch.store.stored_files import StoredFile

_PROBED = 4  # tasks of a job, or processes of a node, that are asked for their ranks
_NEIGHBOURS = 16  # processes or tasks that are read together

RankRow = tuple[int | None, int | None, int]
"""A file's rank, attempt and id."""

_Namings = list[tuple[StoredFile, Naming]]
_Numbered = dict[int, list[StoredFile]]
"""Files by their local rank, or by their task."""


def _launches(namings: _Namings) -> dict[tuple[str, int | None], _Numbered]:
    """By node and attempt."""
    launches: dict[tuple[str, int | None], _Numbered] = defaultdict(lambda: defaultdict(list))
    for file, naming in namings:
        if naming.rank is None and naming.local_rank is not None:
            launches[naming.node, naming.attempt][naming.local_rank].append(file)
    return launches


def _tasks(namings: _Namings) -> _Numbered:
    tasks: _Numbered = defaultdict(list)
    for file, naming in namings:
        is_placed = naming.node or (naming.rank, naming.local_rank, naming.attempt) != (None, None, None)
        if not is_placed and (task := task_of(file_name(file.path))):
            tasks[task[1]].append(file)
    tasks = {task: files for task, files in tasks.items() if task <= 2 * len(tasks)}  # and so is no job's id
    return tasks if len(tasks) > 1 else {}


def _highest(numbered: _Numbered) -> dict[int, list[StoredFile]]:
    """Those with the highest numbers, up to about a node's worth, and the highest first."""
    return {number: numbered[number] for number in sorted(numbered, reverse=True)[:_NEIGHBOURS]}


def _ids_of_highest(numbered: _Numbered) -> Ids:
    return current_ids(chain.from_iterable(_highest(numbered).values()))


class FileRanks:
    """Works out the ranks of one run's files, from their paths and the text of a few."""

    def __init__(self, cache: AnswerCache, files: Sequence[StoredFile]) -> None:
        self._cache, self._namings = cache, [(file, read_path(file.path)) for file in files]
        self._launches, self._tasks = _launches(self._namings), _tasks(self._namings)

    def ids_to_read(self) -> Iterator[int]:
        """Those of the files whose openings `rows` will ask about, so that they can be read beforehand."""
        return chain.from_iterable(map(_ids_of_highest, [*self._launches.values(), self._tasks]))

    def _probes(self, numbered: _Numbered) -> Iterator[tuple[int, Ids, set[int]]]:
        """The highest numbers, each with its files and their ranks.

        Those are worked out among more files, since NCCL's lines place a process among the others.
        """
        if not numbered:
            return
        ranks = dict(zip(among := _ids_of_highest(numbered), self._cache.ranks(among), strict=True))
        for number in sorted(numbered, reverse=True)[:_PROBED]:
            ids = current_ids(numbered[number])
            yield number, ids, set().union(*map(ranks.__getitem__, ids))

    def _first_rank(self, processes: _Numbered, is_alone: bool) -> int | None:
        """The global rank of a node's local rank 0. Its ranks follow each other, so any one places the rest."""
        size = 0
        for local, ids, ranks in self._probes(processes):
            # With no world size, a rank that equals the local one may be only a launcher's label.
            if len(ranks) == 1 and (
                min(ranks) > local or (min(ranks) == local and self._cache.world_size(ids))
            ):
                return min(ranks) - local
            size = max(size, self._cache.world_size(ids))
        return 0 if is_alone and size <= len(processes) else None

    def rows(self) -> list[RankRow]:
        """A row for each file whose rank or attempt must change. A rank that two nodes claim is not global."""
        namings, nodes = self._namings, defaultdict(set)
        for _, naming in namings:
            if naming.node and naming.rank is not None:
                nodes[naming.attempt, naming.rank].add(naming.node)
        repeated = any(len(names) > 1 for names in nodes.values())
        ranks = {file.id: None if repeated and naming.node else naming.rank for file, naming in namings}
        is_alone = len({node for node, _ in self._launches}) == 1
        for processes in self._launches.values():
            first = self._first_rank(processes, is_alone)
            for local, files in processes.items():
                for file in files:
                    ranks[file.id] = None if first is None else first + local
        told = [own == {task} for task, _, own in self._probes(self._tasks) if own]
        if told and all(told):  # tasks are the ranks if their text says so
            ranks |= {file.id: task for task, files in self._tasks.items() for file in files}
        return [
            (ranks[file.id], naming.attempt, file.id)
            for file, naming in namings
            if ranks[file.id] != file.rank or naming.attempt != file.attempt
        ]
