"""Keeps what has been read from the openings of logs. Where many are asked about, worker processes read them."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

from logsearch.errors import DamagedIndexError
from logsearch.grouping.opening import OPENING_BYTES, Question, ranks_of, world_size_of
from logsearch.runs.cache.workers import Task, Workers
from logsearch.runs.reader import IndexReader, worker_reader
from logsearch.store.stored_files import StoredFile, StoredFiles

# A cost is the bytes of text that would take as long to derive facts from.
_FILE_COST = 8 << 10
_LEAST_COST, _MOST_COST = 8 << 20, 32 << 20  # of a task. Its files share the stretches that they are in.
_TASKS_PER_WORKER = 8
_PATH = attrgetter("path")

Ids = tuple[int, ...]


def current_ids(files: Iterable[StoredFile]) -> Ids:
    """Those of the files that have not been overwritten, by path."""
    return tuple([file.id for file in sorted(files, key=_PATH) if file.current])


def cost_of(file: StoredFile) -> int:
    """The cost of reading a file's opening."""
    return _FILE_COST + min(file.size, OPENING_BYTES) // 3


def task_cost(total: int, workers: int) -> int:
    """The cost of one task, if work of this `total` cost is to give each of the `workers` equally many tasks."""
    if not workers:
        return _MOST_COST
    wanted = min(max(total // (_TASKS_PER_WORKER * workers), _LEAST_COST), _MOST_COST)
    rounds = total // (wanted * workers)
    return total // (rounds * workers) + 1 if rounds else wanted


def _read(
    reader: IndexReader, questions: Sequence[Question], files: Sequence[StoredFile]
) -> list[dict[int, Any]]:
    from logsearch.grouping.reading import answers  # with NumPy, which joining by names does without

    return answers(reader, questions, files)


def _serve(
    root: str, catalog: str, questions: Sequence[Question], ids: list[int] | None
) -> list[dict[int, Any]]:
    """Runs in a worker process. With no ids, it only loads what it needs."""
    reader = worker_reader(root, catalog)
    return _read(reader, questions, StoredFiles(reader.db).with_ids(ids or []))


def _tasks(files: Sequence[StoredFile], workers: int) -> Iterator[Task]:
    """So many `workers` are waiting for tasks."""
    costs = list(map(cost_of, files))
    ids, cost, full = [], 0, task_cost(sum(costs), workers)
    for file, own in zip(files, costs, strict=True):
        ids.append(file.id)
        if (cost := cost + own) >= full:
            yield Task(ids, cost)
            ids, cost = [], 0
    if ids:
        yield Task(ids, cost)


class AnswerCache:
    """The answers about each file that have been found so far, so that none is sought twice."""

    def __init__(self, reader: IndexReader, workers: Workers, files: dict[int, StoredFile]) -> None:
        """`files` has, by id, all that may be asked about."""
        self.reader, self._workers, self.files = reader, workers, files
        self._answers: dict[Question, dict[int, Any]] = defaultdict(dict)
        self._ranks: dict[Ids, list[set[int]]] = {}

    def _note(self, questions: Sequence[Question], answers: list[dict[int, Any]]) -> None:
        for question, found in zip(questions, answers, strict=True):
            self._answers[question] |= found

    def _in_stored_order(self, ids: Iterable[int]) -> list[StoredFile]:
        return list(map(self.files.__getitem__, sorted(ids)))

    def gather(self, ids: Iterable[int], *questions: Question) -> None:
        """Finds at once the answers that will be asked for."""
        wanted, reader = set(ids), self.reader
        missing = {question: wanted.difference(self._answers[question]) for question in questions}
        if not (asked := [question for question in questions if missing[question]]):
            return
        tasks = _tasks(self._in_stored_order(set[int]().union(*missing.values())), self._workers.started)
        serve = partial(_serve, reader.root, reader.catalog_path, asked)
        with contextlib.closing(self._workers.share(serve, list(tasks))) as results:
            for task, answers in results:
                with contextlib.suppress(DamagedIndexError):  # whoever asks about that file meets it again
                    self._note(asked, answers or _read(reader, asked, self._in_stored_order(task.order)))

    def answers(self, question: Question, ids: Ids) -> list[Any]:
        """What `gather` has not found out is read now."""
        known = self._answers[question]
        try:
            return [known[id] for id in ids]
        except KeyError:
            files = self._in_stored_order(set(ids).difference(known))
        self._note([question], _read(self.reader, [question], files))
        return [known[id] for id in ids]

    def ranks(self, ids: Ids) -> list[set[int]]:
        """The ranks of each of these files, when they are taken for one job's."""
        if (ranks := self._ranks.get(ids)) is None:
            ranks = self._ranks[ids] = ranks_of(self.answers("processes", ids))
        return ranks

    def world_size(self, ids: Ids) -> int:
        """The number of ranks that these files give their job, or 0."""
        return world_size_of(self.answers("processes", ids), self.answers("world_size", ids))
