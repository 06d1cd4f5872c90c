"""Gives their global rank to the files that are named by a local rank or by a task."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from logsearch.indexer.sources.job_names import file_name, task_of
from logsearch.indexer.sources.naming import Naming, read_path
from logsearch.runs.reader import IndexReader
from logsearch.store.stored_files import StoredFile

_PROBED = 4  # processes of a node, or tasks of a job, whose text is asked


def _told(reader: IndexReader, numbered: dict[int, list[StoredFile]]) -> Iterator[tuple[int, set[int], int]]:
    """Some numbers, each with the ranks that the text of its files gives, and the number of ranks."""
    from logsearch.grouping.evidence import Evidence

    for number in sorted(numbered, reverse=True)[:_PROBED]:
        yield number, (own := Evidence(reader, numbered[number])).ranks, own.size


def _of_local_ranks(
    reader: IndexReader, namings: dict[StoredFile, Naming]
) -> Iterator[tuple[StoredFile, int | None]]:
    """A node's ranks follow each other, so one that is known places the rest. On a job's only node they start at 0."""
    launches: dict[tuple[str, int | None], dict[int, list[StoredFile]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for file, naming in namings.items():
        if naming.rank is None and naming.local_rank is not None:
            launches[naming.node, naming.attempt][naming.local_rank].append(file)
    alone = len({node for node, _ in launches}) == 1
    for processes in launches.values():
        first: int | None = 0 if alone else None
        for local, ranks, size in _told(reader, processes):
            if len(ranks) == 1 and (min(ranks) > local or (ranks == {local} and size)):
                first = min(ranks) - local
                break
            if size > len(processes):
                first = None
        for local, files in processes.items():
            yield from ((file, None if first is None else first + local) for file in files)


def _of_tasks(reader: IndexReader, namings: dict[StoredFile, Naming]) -> Iterator[tuple[StoredFile, int]]:
    """Tasks are the ranks if their text says so."""
    tasks: dict[int, list[StoredFile]] = defaultdict(list)
    for file, naming in namings.items():
        if naming[3:] == (None, None, "", None) and (task := task_of(file_name(file.path))):
            tasks[task[1]].append(file)
    tasks = {task: files for task, files in tasks.items() if task <= 2 * len(tasks)}  # and so is no job's id
    told = [ranks == {task} for task, ranks, _ in _told(reader, tasks) if ranks] if len(tasks) > 1 else []
    if told and all(told):
        yield from ((file, task) for task, files in tasks.items() for file in files)


def ranks_of_files(
    reader: IndexReader, files: Sequence[StoredFile]
) -> Iterator[tuple[int, int | None, int | None]]:
    """The id, rank and attempt of each of one run's files. A rank that two nodes claim is not global."""
    namings, nodes = {file: read_path(file.path) for file in files}, defaultdict(set)
    for naming in namings.values():
        if naming.node and naming.rank is not None:
            nodes[naming.attempt, naming.rank].add(naming.node)
    repeated = any(len(names) > 1 for names in nodes.values())
    ranks = {file: None if repeated and naming.node else naming.rank for file, naming in namings.items()}
    ranks |= dict(_of_local_ranks(reader, namings)) | dict(_of_tasks(reader, namings))
    return ((file.id, rank, namings[file].attempt) for file, rank in ranks.items())
