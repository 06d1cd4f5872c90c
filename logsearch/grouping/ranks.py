"""Gives their global rank to the files that are named by a local rank or by a task."""

from collections.abc import Iterator, Sequence

from logsearch.grouping.answers import AnswerCache, Ids, current_ids
from logsearch.indexer.sources.job_names import file_name, task_of
from logsearch.indexer.sources.naming import read_path
from logsearch.store.stored_files import StoredFile

_PROBED = 4  # tasks of a job, or processes of a node, that are asked for their ranks
_NEIGHBOURS = 16  # processes or tasks that are read together

RankRow = tuple[int | None, int | None, int]
"""A file's rank, attempt and id."""

_Numbered = dict[int, list[StoredFile]]
"""Files by their local rank, or by their task."""


class _Highest:
    """Of some numbered files, those with the highest numbers, up to about a node's worth."""

    def __init__(self, numbered: _Numbered) -> None:
        self.numbered, self._numbers = numbered, sorted(numbered, reverse=True)[:_NEIGHBOURS]
        self.ids = current_ids([file for number in self._numbers for file in numbered[number]])

    def probes(self, cache: AnswerCache) -> Iterator[tuple[int, Ids, frozenset[int]]]:
        """The very highest numbers, each with its files and their ranks.

        Those are worked out among more files, since NCCL's lines place a process among the others.
        """
        ranks = dict(zip(self.ids, cache.ranks_by_file(self.ids), strict=True))
        for number in self._numbers[:_PROBED]:
            ids = current_ids(self.numbered[number])
            yield (
                number,
                ids,
                ranks[ids[0]] if len(ids) == 1 else frozenset().union(*map(ranks.__getitem__, ids)),
            )


class FileRanks:
    """Works out the ranks of one run's files, from their paths and the text of a few."""

    def __init__(self, cache: AnswerCache, files: Sequence[StoredFile]) -> None:
        self._cache, self._namings = cache, [(file, read_path(file.path)) for file in files]
        launches: dict[tuple[str, int | None], _Numbered] = {}  # by node and attempt
        tasks: _Numbered = {}
        for file, naming in self._namings:
            if naming.rank is not None:
                continue
            if (local := naming.local_rank) is not None:
                launches.setdefault((naming.node, naming.attempt), {}).setdefault(local, []).append(file)
            elif not naming.node and naming.attempt is None and (task := task_of(file_name(file.path))):
                tasks.setdefault(task[1], []).append(file)
        tasks = {task: own for task, own in tasks.items() if task <= 2 * len(tasks)}  # and so is no job's id
        self._is_one_node = len({node for node, _ in launches}) == 1
        self._launches = list(map(_Highest, launches.values()))
        self._tasks = _Highest(tasks) if len(tasks) > 1 else None

    def ids_to_read(self) -> list[int]:
        """Those of the files whose openings `rows` will ask about, so that they can be read beforehand."""
        return [id for each in (*self._launches, self._tasks) if each for id in each.ids]

    def _first_rank(self, launch: _Highest) -> int | None:
        """The global rank of a node's local rank 0. Its ranks follow each other, so any one places the rest."""
        size, sizes = 0, self._cache.sizes
        for local, ids, ranks in launch.probes(self._cache):
            # With no world size, a rank that equals the local one may be only a launcher's label.
            if len(ranks) == 1 and (min(ranks) > local or (min(ranks) == local and sizes[ids])):
                return min(ranks) - local
            size = max(size, sizes[ids])
        return 0 if self._is_one_node and size <= len(launch.numbered) else None

    def _on_two_nodes(self) -> bool:
        """Whether the paths give a rank to two nodes. Their ranks are then not global."""
        claims = {
            (own.attempt, own.rank, own.node) for _, own in self._namings if own.node and own.rank is not None
        }
        return len({(attempt, rank) for attempt, rank, _ in claims}) < len(claims)

    def rows(self) -> list[RankRow]:
        """A row for each file whose rank or attempt must change."""
        ranks: dict[int, int | None] = {}  # where a file's is not the one in its path
        if self._on_two_nodes():
            ranks = {file.id: None for file, naming in self._namings if naming.node}
        for launch in self._launches:
            if (first := self._first_rank(launch)) is not None:
                ranks |= {file.id: first + local for local, own in launch.numbered.items() for file in own}
        if tasks := self._tasks:
            told = [own == {task} for task, _, own in tasks.probes(self._cache) if own]
            if told and all(told):  # tasks are the ranks if their text says so
                ranks |= {file.id: task for task, own in tasks.numbered.items() for file in own}
        return [
            (rank, naming.attempt, file.id)
            for file, naming in self._namings
            if (rank := ranks.get(file.id, naming.rank)) != file.rank or naming.attempt != file.attempt
        ]
