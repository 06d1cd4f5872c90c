"""Gives their global rank to the files that are named by a local rank or by a task."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from logsearch.grouping.evidence import Evidence, Known
from logsearch.indexer.sources.job_names import file_name, task_of
from logsearch.indexer.sources.naming import Naming, read_path
from logsearch.runs.reader import IndexReader
from logsearch.store.stored_files import StoredFile

_PROBED = 4  # tasks of a job that are asked for their ranks
_NEIGHBOURS = 16  # processes or tasks that are read together

_Numbered = dict[int, list[StoredFile]]
"""Files by their local rank, or by their task."""


def _launches(namings: dict[StoredFile, Naming]) -> dict[tuple[str, int | None], _Numbered]:
    """By node and attempt."""
    launches: dict[tuple[str, int | None], _Numbered] = defaultdict(lambda: defaultdict(list))
    for file, naming in namings.items():
        if naming.rank is None and naming.local_rank is not None:
            launches[naming.node, naming.attempt][naming.local_rank].append(file)
    return launches


def _tasks(namings: dict[StoredFile, Naming]) -> _Numbered:
    tasks: _Numbered = defaultdict(list)
    for file, naming in namings.items():
        is_placed = naming.node or (naming.rank, naming.local_rank, naming.attempt) != (None, None, None)
        if not is_placed and (task := task_of(file_name(file.path))):
            tasks[task[1]].append(file)
    tasks = {task: files for task, files in tasks.items() if task <= 2 * len(tasks)}  # and so is no job's id
    return tasks if len(tasks) > 1 else {}


def _highest(numbered: _Numbered, count: int) -> dict[int, list[StoredFile]]:
    return {number: numbered[number] for number in sorted(numbered, reverse=True)[:count]}


def _read_together(numbered: _Numbered) -> list[StoredFile]:
    """The files with the highest numbers, up to about a node's worth."""
    return list(chain.from_iterable(_highest(numbered, _NEIGHBOURS).values()))


class FileRanks:
    """Works out the ranks of one run's files, from their paths and the text of a few."""

    def __init__(self, reader: IndexReader, known: Known, files: Sequence[StoredFile]) -> None:
        self._namings = {file: read_path(file.path) for file in files}
        launches = _launches(self._namings)
        self._alone = len({node for node, _ in launches}) == 1
        self._launches = [(own, Evidence(reader, known, _read_together(own))) for own in launches.values()]
        self.of_launches = [evidence for _, evidence in self._launches]
        """The evidence of each attempt on each node, which `rows` asks for its first rank."""
        self._tasks = _tasks(self._namings)
        neighbours = _read_together(self._tasks)
        self.of_tasks = {
            task: Evidence(reader, known, own, neighbours)
            for task, own in _highest(self._tasks, _PROBED).items()
        }
        """The evidence of the highest tasks, which `rows` asks for their ranks."""

    def rows(self) -> Iterator[tuple[int | None, int | None, int]]:
        """The rank, attempt and id of each file. A rank that two nodes claim is not global."""
        namings, nodes = self._namings, defaultdict(set)
        for naming in namings.values():
            if naming.node and naming.rank is not None:
                nodes[naming.attempt, naming.rank].add(naming.node)
        repeated = any(len(names) > 1 for names in nodes.values())
        ranks = {file: None if repeated and naming.node else naming.rank for file, naming in namings.items()}
        for processes, evidence in self._launches:
            first, size = evidence.first_rank_or_size
            if first is None and self._alone and size <= len(processes):  # a job's only node
                first = 0
            for local, files in processes.items():
                ranks |= dict.fromkeys(files, None if first is None else first + local)
        told = [own.ranks == {task} for task, own in self.of_tasks.items() if own.ranks]
        if told and all(told):  # tasks are the ranks if their text says so
            ranks |= {file: task for task, files in self._tasks.items() for file in files}
        return ((rank, namings[file].attempt, file.id) for file, rank in ranks.items())
