"""What the first lines of some logs say of who wrote them, and when."""

from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from logsearch.formats.messages import Role
from logsearch.indexer.sources.job_names import file_name, job_of
from logsearch.runs.placements import START
from logsearch.runs.reader import IndexReader
from logsearch.runs.roster import Roster
from logsearch.store.stored_files import StoredFile

if TYPE_CHECKING:
    from logsearch.runs.events.classify import Classifier

_OPENING = 100  # lines, in which a launcher has said that it starts
_STEPS = 1000  # and a program has shown its first steps


class Evidence:
    """Of the files that their paths now hold. Each part is read when it is first asked for."""

    def __init__(self, reader: IndexReader, files: Iterable[StoredFile]) -> None:
        self._reader = reader
        self._files = [file for file in files if file.current]
        runs = {run.id: reader.run(run) for run in reader.runs_with_ids({file.run for file in self._files})}
        self._lines = [
            runs[file.run].lines(runs[file.run].file_with_id[file.id]) for file in self._files if file.size
        ]
        self._rosters = [
            Roster(
                data, {file.id: range(1, file.lines + 1)[:START] for file in self._files if file.run == id}
            )
            for id, data in runs.items()
        ]
        self._runs = list(runs.values())

    @property
    def _classifier(self) -> "Classifier":
        from logsearch.runs.events.classify import classifier_for

        return classifier_for(self._reader.formats)

    @cached_property
    def ranks(self) -> set[int]:
        return {rank for roster in self._rosters for rank in roster.hosts}

    @cached_property
    def size(self) -> int:
        """The number of the job's ranks, or 0."""
        return max((roster.stated_size for roster in self._rosters), default=0)

    @cached_property
    def start(self) -> float | None:
        """The first stamp, in seconds."""
        times = (time for lines in self._lines if (time := lines.first_time(START)) is not None)
        return min((time / 1e6 for time in times), default=None)

    @cached_property
    def end(self) -> float | None:
        times = (time for lines in self._lines if (time := lines.last_time()) is not None)
        return max((time / 1e6 for time in times), default=None)

    @property
    def modified(self) -> float:
        return max((file.mtime for file in self._files), default=0)

    @cached_property
    def works(self) -> bool:
        """Whether it has steps of its own, as a launcher's log does not."""
        return any(self._classifier.progress.steps_in(lines, 1, _STEPS) for lines in self._lines)

    @cached_property
    def launches(self) -> bool:
        """Whether a launcher says that it starts workers, or that they have died."""
        from logsearch.runs.events.classify import HEAD

        tells = self._classifier.test(Role.LAUNCH, Role.WORKER_DIED, head=HEAD)
        return any(any(islice(lines.read(1, _OPENING, tells), 1)) for lines in self._lines)

    @property
    def is_of_a_scheduler(self) -> bool:
        """Whether it is empty or named by a job's id, as the output of a script whose workers write elsewhere is."""
        return all(not file.size or job_of(file_name(file.path)) for file in self._files)

    def mentions(self, text: str) -> bool:
        return any(len(batch) for data in self._runs for batch in data.mentions([text]))
