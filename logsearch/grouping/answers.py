"""Keeps what has been read from the openings of logs. Where many are asked about, worker processes read them."""

import contextlib
import weakref
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from operator import attrgetter
from typing import Any, TypeVar

from logsearch.columns import ABSENT
from logsearch.errors import DamagedIndexError
from logsearch.grouping.opening import (
    OPENING_BYTES,
    FileProcesses,
    FirstStamp,
    Question,
    pattern_of,
    ranks_of,
    sizes_alone,
    world_size_of,
)
from logsearch.runs.cache.workers import Task, Workers
from logsearch.runs.reader import IndexReader, worker_reader
from logsearch.store.stored_files import StoredFile, StoredFiles

# A cost is the bytes of text that would take as long to derive facts from.
_FILE_COST = 8 << 10
_LEAST_COST, _MOST_COST = 8 << 20, 32 << 20  # of a task. Its files share the stretches that they are in.
_TASKS_PER_WORKER = 8
_PATH = attrgetter("path")

Ids = tuple[int, ...]
Key = TypeVar("Key")
Value = TypeVar("Value")


def current_ids(files: list[StoredFile]) -> Ids:
    """Those of the files that have not been overwritten, by path."""
    return tuple([file.id for file in (sorted(files, key=_PATH) if files[1:] else files) if file.current])


def costs_of(files: Iterable[StoredFile]) -> list[int]:
    """The cost of reading each file's opening."""
    return [_FILE_COST + (file.size if file.size < OPENING_BYTES else OPENING_BYTES) // 3 for file in files]


def task_cost(total: int, workers: int) -> int:
    """The cost of one task, if work of this `total` cost is to give each of the `workers` equally many tasks."""
    if not workers:
        return _MOST_COST
    wanted = min(max(total // (_TASKS_PER_WORKER * workers), _LEAST_COST), _MOST_COST)
    rounds = total // (wanted * workers)
    return total // (rounds * workers) + 1 if rounds else wanted


def _read(reader: IndexReader, questions: Sequence[Question], files: Sequence[StoredFile]) -> list[list[Any]]:
    from logsearch.grouping.reading import answers  # with NumPy, which joining by names does without

    return answers(reader, questions, files)


def _serve(root: str, catalog: str, questions: Sequence[Question], ids: list[int] | None) -> list[list[Any]]:
    """Runs in a worker process. With no ids, it only loads what it needs."""
    reader = worker_reader(root, catalog)
    return _read(reader, questions, StoredFiles(reader.db).with_ids(ids or []))


def _tasks(files: Sequence[StoredFile], workers: int) -> Iterator[Task]:
    """So many `workers` are waiting for tasks."""
    ids, before = [file.id for file in files], list(accumulate(costs_of(files), initial=0))
    start, full = 0, task_cost(before[-1], workers)
    while start < len(ids):
        stop = min(bisect_left(before, before[start] + full), len(ids))
        yield Task(ids[start:stop], before[stop] - before[start])
        start = stop


def _start_of(stamps: Sequence[FirstStamp]) -> float | None:
    """The earliest of one job's first stamps, in seconds. A file with no year takes it from the first that has one."""
    times = [seconds for seconds, _, _, _, _ in stamps]
    dates = [date for _, date, _, _, _ in stamps if date >= 0]
    if dates and any(date < 0 and minute != ABSENT for _, date, minute, _, _ in stamps):
        from logsearch.grouping.reading import seconds_near

        times = [
            seconds_near(dates[0], minute, micros, zone) if date < 0 else seconds
            for seconds, date, minute, micros, zone in stamps
        ]
    return min([time for time in times if time is not None], default=None)


class _Memo(dict[Key, Value]):
    """Finds what it lacks, and keeps it."""

    def __init__(self, find: Callable[[Key], Value]) -> None:
        self._find = find

    def __missing__(self, key: Key) -> Value:
        return self.setdefault(key, self._find(key))


class AnswerCache:
    """The answers about each file that have been found so far, so that none is sought twice.

    `starts`, `ranks` and `sizes` give what some files say when they are taken for one job's, by their `Ids`.
    """

    def __init__(self, reader: IndexReader, workers: Workers, files: dict[int, StoredFile]) -> None:
        """`files` has, by id, all that may be asked about."""
        self.reader, self._workers, self.files = reader, workers, files
        self._answers: dict[Question, dict[int, Any]] = defaultdict(dict)
        self._ranks_by_pattern: dict[Hashable, list[frozenset[int]]] = {}
        cache = weakref.proxy(self)  # so that it is freed without a collection of garbage
        self.starts = _Memo[Ids, float | None](lambda ids: _start_of(cache.answers("first_stamp", ids)))
        self.ranks = _Memo[Ids, frozenset[int]](lambda ids: frozenset().union(*cache.ranks_by_file(ids)))
        self.sizes = _Memo[Ids, int](
            lambda ids: world_size_of(cache.answers("processes", ids), cache.answers("world_size", ids))
        )

    def _note(self, questions: Sequence[Question], ids: list[int], answers: list[list[Any]]) -> None:
        found = dict(zip(questions, answers, strict=True))
        for question, own in found.items():
            self._answers[question].update(zip(ids, own, strict=True))
        self._note_single_files(list(zip(ids)), found)

    def _note_single_files(self, alone: Sequence[Ids], found: dict[Question, list[Any]]) -> None:
        """Fills `starts`, `ranks` and `sizes` for each file alone, as most groups start. All at once is quicker."""
        if stamps := found.get("first_stamp"):
            self.starts.update(zip(alone, [stamp[0] for stamp in stamps], strict=True))
        if files := found.get("processes"):
            patterns = [file[0] for file in files]
            examples = dict(zip(patterns, files, strict=True))
            ranks = {pattern: self._ranks_of([file])[0] for pattern, file in examples.items()}
            self.ranks.update(zip(alone, map(ranks.__getitem__, patterns), strict=True))
            if stated := found.get("world_size"):
                self.sizes.update(zip(alone, sizes_alone(files, stated), strict=True))

    def _with_ids(self, ids: Iterable[int]) -> list[StoredFile]:
        return list(map(self.files.__getitem__, ids))

    def gather(self, ids: Iterable[int], *questions: Question) -> None:
        """Finds at once the answers that will be asked for."""
        wanted, reader = set(ids), self.reader
        missing = {question: wanted.difference(self._answers[question]) for question in questions}
        if not (asked := [question for question in questions if missing[question]]):
            return
        tasks = _tasks(self._with_ids(sorted(set[int]().union(*missing.values()))), self._workers.started)
        serve = partial(_serve, reader.root, reader.catalog_path, asked)
        with contextlib.closing(self._workers.share(serve, list(tasks))) as results:
            for task, answers in results:
                with contextlib.suppress(DamagedIndexError):  # whoever asks about that file meets it again
                    self._note(asked, task.order, answers or _read(reader, asked, self._with_ids(task.order)))

    def answers(self, question: Question, ids: Ids) -> list[Any]:
        """What `gather` has not found out is read now."""
        known = self._answers[question]
        try:
            return [known[id] for id in ids]
        except KeyError:
            missing = sorted(set(ids).difference(known))
        self._note([question], missing, _read(self.reader, [question], self._with_ids(missing)))
        return [known[id] for id in ids]

    def _ranks_of(self, files: list[FileProcesses]) -> list[frozenset[int]]:
        if (ranks := self._ranks_by_pattern.get(pattern := pattern_of(files))) is None:
            ranks = self._ranks_by_pattern[pattern] = ranks_of(files)
        return ranks

    def ranks_by_file(self, ids: Ids) -> list[frozenset[int]]:
        """The ranks of each of these files, when they are taken for one job's."""
        return self._ranks_of(self.answers("processes", ids))
