"""Gives their global rank to the files that are named by a local rank or by a task."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from logsearch.grouping.evidence import Evidence
from logsearch.indexer.sources.job_names import file_name, task_of
from logsearch.indexer.sources.naming import Naming, read_path
from logsearch.runs.reader import IndexReader
from logsearch.store.stored_files import StoredFile

_PROBED = 4  # processes of a node, or tasks of a job, whose text is asked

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


def _probes(reader: IndexReader, numbered: _Numbered) -> dict[int, Evidence]:
    """The evidence of the files with the highest numbers. About a node's worth of others is read beside them."""
    numbers = sorted(numbered, reverse=True)
    neighbours = [file for number in numbers[: 4 * _PROBED] for file in numbered[number]]
    return {number: Evidence(reader, numbered[number], neighbours) for number in numbers[:_PROBED]}


def _first_rank(probes: dict[int, Evidence], processes: int, alone: bool) -> int | None:
    """A node's ranks follow each other, so one that is known places the rest. On a job's only node they start at 0."""
    first = 0 if alone else None
    for local, own in probes.items():
        if len(own.ranks) == 1 and (min(own.ranks) > local or (own.ranks == {local} and own.size)):
            return min(own.ranks) - local
        if own.size > processes:
            first = None
    return first


class FileRanks:
    """Works out the ranks of one run's files, from their paths and the text of a few."""

    def __init__(self, reader: IndexReader, files: Sequence[StoredFile]) -> None:
        self._namings = {file: read_path(file.path) for file in files}
        launches = _launches(self._namings)
        self._alone = len({node for node, _ in launches}) == 1
        self._launches = [(processes, _probes(reader, processes)) for processes in launches.values()]
        self._tasks = _tasks(self._namings)
        self._probes_of_tasks = _probes(reader, self._tasks)

    def evidence(self) -> list[Evidence]:
        """Those whose ranks `rows` is sure to ask for."""
        firsts = [next(iter(probes.values())) for _, probes in self._launches]
        return [*firsts, *self._probes_of_tasks.values()]

    def rows(self) -> Iterator[tuple[int, int | None, int | None]]:
        """The id, rank and attempt of each file. A rank that two nodes claim is not global."""
        namings, nodes = self._namings, defaultdict(set)
        for naming in namings.values():
            if naming.node and naming.rank is not None:
                nodes[naming.attempt, naming.rank].add(naming.node)
        repeated = any(len(names) > 1 for names in nodes.values())
        ranks = {file: None if repeated and naming.node else naming.rank for file, naming in namings.items()}
        for processes, probes in self._launches:
            first = _first_rank(probes, len(processes), self._alone)
            for local, files in processes.items():
                ranks |= dict.fromkeys(files, None if first is None else first + local)
        told = [own.ranks == {task} for task, own in self._probes_of_tasks.items() if own.ranks]
        if told and all(told):  # tasks are the ranks if their text says so
            ranks |= {file: task for task, files in self._tasks.items() for file in files}
        return ((file.id, rank, namings[file].attempt) for file, rank in ranks.items())
