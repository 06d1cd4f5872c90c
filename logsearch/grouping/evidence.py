"""What some logs say of who wrote them, and when. Where many are asked, worker processes read them."""

import contextlib
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

from logsearch.errors import DamagedIndexError
from logsearch.indexer.sources.job_names import file_name, job_of
from logsearch.runs.cache.workers import Task, Workers
from logsearch.runs.reader import IndexReader, worker_reader
from logsearch.store.stored_files import StoredFile

if TYPE_CHECKING:
    from logsearch.grouping.opening import Opening
    from logsearch.runs.run import RunData

Question = Literal["ranks", "lacks_rank_0", "size", "first_rank_or_size", "start", "works", "launches"]
"""A method of `Opening`."""

_Ids = tuple[tuple[int, ...], tuple[int, ...]]  # of some files, and of their neighbours

Answers = dict[Question, Any]
Known = dict[_Ids, Answers]
"""The answers found so far, by the ids of the files and of their neighbours, so that none is sought twice."""

_FEWEST, _MOST = 8, 64  # sets of files in one task. Those of one task share the stretches that they read.
_TASKS_PER_CORE = 12
_COST = 1 << 20  # the bytes of text that take as long to derive facts from as an opening takes to read


def _opening(reader: IndexReader, ids: _Ids) -> "Opening":
    from logsearch.grouping.opening import Opening  # with NumPy, which joining by names does without

    return Opening(reader, *ids)


def _answers(reader: IndexReader, questions: Sequence[Question], ids: _Ids) -> Answers:
    opening = _opening(reader, ids)
    answers: Answers = {
        question: getattr(opening, question)() for question in questions if question != "works"
    }
    if {"start", "first_rank_or_size"} <= set(questions) and (
        answers["first_rank_or_size"][0] or opening.has_fewer_ranks_than_its_job()
    ):
        answers |= {
            "ranks": opening.ranks(),
            "size": opening.size(),
        }  # by which its other nodes will be found
    if "works" in questions and not answers.get("ranks"):  # it is slow, and seldom asked of a log with ranks
        answers["works"] = opening.works()
    return answers


def _has_answered(answers: Answers, questions: Sequence[Question]) -> bool:
    """Whether `_answers` would add nothing."""
    return all(
        question in answers or (question == "works" and answers.get("ranks")) for question in questions
    )


def _serve(
    root: str, commit: int, questions: Sequence[Question], order: list[tuple[int, _Ids]] | None
) -> list[Answers]:
    """Runs in a worker process. With no order, it only loads what it needs."""
    reader = worker_reader(root, commit)
    return [_answers(reader, questions, ids) for _, ids in order or ()]


class Evidence:
    """What some files say, less overwritten ones. What `gather` has not found out is read when first asked for."""

    def __init__(
        self,
        reader: IndexReader,
        known: Known,
        files: Iterable[StoredFile],
        neighbours: Iterable[StoredFile] = (),
    ) -> None:
        self._reader, self._files = reader, [file for file in files if file.current]
        others = (file.id for file in neighbours if file.current)
        self.ids: _Ids = tuple(sorted(file.id for file in self._files)), tuple(sorted(others))
        self.answers = known.setdefault(self.ids, {})

    @cached_property
    def _opening(self) -> "Opening":
        return _opening(self._reader, self.ids)

    def _answer(self, question: Question) -> Any:
        if question not in self.answers:
            self.answers[question] = getattr(self._opening, question)()
        return self.answers[question]

    @property
    def ranks(self) -> set[int]:
        ranks: set[int] = self._answer("ranks")
        return ranks

    @property
    def lacks_rank_0(self) -> bool:
        """Whether it has ranks, and not that one."""
        return bool(self._answer("lacks_rank_0"))

    @property
    def size(self) -> int:
        """The number of the job's ranks, or 0."""
        return int(self._answer("size"))

    @property
    def first_rank_or_size(self) -> tuple[int | None, int]:
        """For one node's files, which are named by local ranks: the global rank of local rank 0, and a world size.

        The rank is None if the files do not tell. Only then is the size given, if they state one; else it is 0.
        """
        found: tuple[int | None, int] = self._answer("first_rank_or_size")
        return found

    @property
    def start(self) -> float | None:
        """The first stamp, in seconds."""
        start: float | None = self._answer("start")
        return start

    @property
    def works(self) -> bool:
        """Whether it has steps of its own, as a launcher's log does not."""
        return bool(self._answer("works"))

    @property
    def launches(self) -> bool:
        """Whether a launcher says that it starts workers, or that they have died."""
        return bool(self._answer("launches"))

    @property
    def _runs(self) -> "list[RunData]":
        return list(map(self._reader.run, self._reader.runs_with_ids({file.run for file in self._files})))

    @cached_property
    def end(self) -> float | None:
        ids = set(self.ids[0])
        own = (data.lines(file) for data in self._runs for file in data.files if file.id in ids)
        return max((time / 1e6 for lines in own if (time := lines.last_time()) is not None), default=None)

    @property
    def modified(self) -> float:
        return max((file.mtime for file in self._files), default=0)

    @property
    def is_of_a_scheduler(self) -> bool:
        """Whether it is empty or named by a job's id, as the output of a script whose workers write elsewhere is."""
        return all(not file.size or job_of(file_name(file.path)) for file in self._files)

    def mentions(self, texts: Sequence[str]) -> bool:
        """Whether a record has any of them."""
        return any(len(batch) for data in self._runs for batch in data.mentions(texts))


def gather(reader: IndexReader, workers: Workers, wanted: Sequence[Evidence], *questions: Question) -> None:
    """Finds the answers that will be asked for, in the order in which the files are stored."""
    wanted = [each for each in wanted if not _has_answered(each.answers, questions)]
    numbered = sorted(enumerate(each.ids for each in wanted), key=lambda pair: pair[1])
    count = min(max(len(numbered) // (_TASKS_PER_CORE * workers.jobs), _FEWEST), _MOST)
    orders = (numbered[at : at + count] for at in range(0, len(numbered), count))
    tasks = [Task(order, _COST * len(order)) for order in orders]
    serve = partial(_serve, reader.root, reader.commit_number(), questions)
    with contextlib.closing(workers.share(serve, tasks)) as results:
        for task, result in results:
            for place, (number, ids) in enumerate(task.order):
                with contextlib.suppress(DamagedIndexError):  # whoever asks that one meets it again
                    wanted[number].answers |= result[place] if result else _answers(reader, questions, ids)
