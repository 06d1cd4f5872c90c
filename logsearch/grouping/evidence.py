"""What some logs say of who wrote them, and when. Where many are asked, worker processes read them."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from logsearch.errors import DamagedIndexError
from logsearch.grouping.opening import OPENING_BYTES, FirstStamp, Question, ranks_of, world_size_of
from logsearch.grouping.parts import Parts
from logsearch.indexer.sources.job_names import file_name, job_of
from logsearch.runs.cache.workers import Task, Workers
from logsearch.runs.reader import IndexReader, worker_reader
from logsearch.store.stored_files import StoredFile

if TYPE_CHECKING:
    from logsearch.runs.run import RunData

# In seconds.
SKEW = 600  # between the starts of a job's nodes, which is as long as they wait for each other
ZONES = 86_400  # between a stamp in the wrong zone and a file's own time
APART = 5  # between two jobs that are told apart by their starts alone

# A cost is the bytes of text that would take as long to derive facts from.
_FILE_COST = 8 << 10
_LEAST_COST, _MOST_COST = 8 << 20, 32 << 20  # of a task. Its files share the stretches that they are in.
_TASKS_PER_WORKER = 8
_ID, _PATH, _IS_CURRENT = attrgetter("id"), attrgetter("path"), attrgetter("current")
_FILES = attrgetter("files")


def _read(reader: IndexReader, questions: Sequence[Question], ids: Sequence[int]) -> list[dict[int, Any]]:
    from logsearch.grouping.reading import answers  # with NumPy, which joining by names does without

    return answers(reader, questions, ids)


def _serve(
    root: str, catalog: str, questions: Sequence[Question], ids: list[int] | None
) -> list[dict[int, Any]]:
    """Runs in a worker process. With no ids, it only loads what it needs."""
    return _read(worker_reader(root, catalog), questions, ids or [])


def _tasks(costs: dict[int, int], workers: int) -> Iterator[Task]:
    """Takes the files by id, which is the order in which they are stored. So many `workers` are waiting for tasks."""
    share = sum(costs.values()) // (_TASKS_PER_WORKER * workers) if workers else _MOST_COST
    full = min(max(share, _LEAST_COST), _MOST_COST)
    ids, cost = [], 0
    for id in sorted(costs):
        ids.append(id)
        if (cost := cost + costs[id]) >= full:
            yield Task(ids, cost)
            ids, cost = [], 0
    if ids:
        yield Task(ids, cost)


class AnswerCache:
    """The answers about each file that have been found so far, so that none is sought twice."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._answers: dict[Question, dict[int, Any]] = defaultdict(dict)
        self._ranks: dict[tuple[int, ...], dict[int, set[int]]] = {}

    def _note(self, questions: Sequence[Question], answers: list[dict[int, Any]]) -> None:
        for question, found in zip(questions, answers, strict=True):
            self._answers[question] |= found

    def gather(self, reader: IndexReader, files: Iterable[StoredFile], *questions: Question) -> None:
        """Finds at once the answers that will be asked for."""
        current, unknown = list(filter(_IS_CURRENT, files)), dict[int, StoredFile]()
        asked = []
        for question in questions:
            known = self._answers[question]
            if missing := {file.id: file for file in current if file.id not in known}:
                asked.append(question)
                unknown |= missing
        if not asked:
            return
        costs = {id: _FILE_COST + min(file.size, OPENING_BYTES) // 3 for id, file in unknown.items()}
        tasks = _tasks(costs, self._workers.started)
        serve = partial(_serve, reader.root, reader.catalog_path, asked)
        with contextlib.closing(self._workers.share(serve, list(tasks))) as results:
            for task, answers in results:
                with contextlib.suppress(DamagedIndexError):  # whoever asks about that file meets it again
                    self._note(asked, answers or _read(reader, asked, task.order))

    def end_gathering(self) -> None:
        """Says that `gather` will not be called again."""
        self._workers.dismiss()

    def answers(self, reader: IndexReader, question: Question, ids: Sequence[int]) -> list[Any]:
        """What `gather` has not found out is read now."""
        known = self._answers[question]
        try:
            return [known[id] for id in ids]
        except KeyError:
            self._note([question], _read(reader, [question], [id for id in ids if id not in known]))
        return [known[id] for id in ids]

    def ranks(self, reader: IndexReader, ids: tuple[int, ...]) -> dict[int, set[int]]:
        """The ranks of each of these files by its id, when they are taken for one job's."""
        if ids not in self._ranks:
            self._ranks[ids] = dict(zip(ids, ranks_of(self.answers(reader, "processes", ids)), strict=True))
        return self._ranks[ids]


class Evidence:
    """What some files say, less overwritten ones.

    Their ranks are worked out `among` more files, if given, since NCCL's lines place a process among the others.
    """

    def __init__(
        self,
        reader: IndexReader,
        cache: AnswerCache,
        files: Iterable[StoredFile],
        among: "Evidence | None" = None,
    ) -> None:
        self._reader, self._cache = reader, cache
        self.files = sorted(filter(_IS_CURRENT, files), key=_PATH)
        self._ids: tuple[int, ...] = tuple(map(_ID, self.files))
        self._among: tuple[int, ...] = among._ids if among else self._ids

    def _answers(self, question: Question) -> list[Any]:
        return self._cache.answers(self._reader, question, self._ids)

    @cached_property
    def ranks(self) -> set[int]:
        by_file = self._cache.ranks(self._reader, self._among)
        return {rank for id in self._ids for rank in by_file[id]}

    @cached_property
    def size(self) -> int:
        """The number of the job's ranks, or 0."""
        return world_size_of(self._answers("processes"), self._answers("world_size"))

    @cached_property
    def start(self) -> float | None:
        """The earliest first stamp, in seconds. A file without any year takes it from the first that has one."""
        stamps: list[FirstStamp] = list(filter(None, self._answers("first_stamp")))
        dates = [date for _, date, _ in stamps if date is not None]
        times = [seconds for seconds, _, _ in stamps]
        if 0 < len(dates) < len(stamps):
            from logsearch.grouping.reading import seconds_near

            times = [
                seconds_near(dates[0], *written) if date is None else seconds
                for seconds, date, written in stamps
            ]
        return min([time for time in times if time is not None], default=None)

    @property
    def has_steps(self) -> bool:
        """Whether a file reports steps of its own, as a launcher's log does not."""
        return any(self._answers("has_steps"))

    @property
    def is_launcher(self) -> bool:
        """Whether a launcher says that it starts workers, or that they have died."""
        return any(self._answers("is_launcher"))

    @property
    def _runs(self) -> "list[RunData]":
        return list(map(self._reader.run, self._reader.runs_with_ids({file.run for file in self.files})))

    @cached_property
    def end(self) -> float | None:
        ids = set(self._ids)
        own = (data.lines(file) for data in self._runs for file in data.files if file.id in ids)
        return max((time / 1e6 for lines in own if (time := lines.last_time()) is not None), default=None)

    @cached_property
    def modified(self) -> float:
        return max((file.mtime for file in self.files), default=0)

    @property
    def is_of_a_scheduler(self) -> bool:
        """Whether it is empty or named by a job's id, as the output of a script whose workers write elsewhere is."""
        return all(not file.size or job_of(file_name(file.path)) for file in self.files)


class Groups:
    """Gives the `Evidence` of the groups that the rules have made so far."""

    def __init__(self, parts: Parts, reader: IndexReader, cache: AnswerCache) -> None:
        self._parts, self.reader, self._cache = parts, reader, cache
        self._known: dict[tuple[int, int], Evidence] = {}

    def evidence(self, run: int) -> Evidence:
        """That of a run's whole group. It is the same object until the group grows."""
        members = self._parts.members(run)
        if (key := (members[0], len(members))) not in self._known:
            files = [log.file for each in members for log in self._parts.logs_of.get(each, ())]
            self._known[key] = Evidence(self.reader, self._cache, files)
        return self._known[key]

    def gather_files(self, files: Iterable[StoredFile], *questions: Question) -> None:
        """Finds at once the answers that will be asked for."""
        self._cache.gather(self.reader, files, *questions)

    def gather(self, wanted: Iterable[Evidence], *questions: Question) -> None:
        """Finds at once the answers that will be asked of these groups."""
        self.gather_files(chain.from_iterable(map(_FILES, wanted)), *questions)
