"""What the logs of a group say of who wrote them, and when."""

from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from operator import attrgetter

from logsearch.grouping.answers import AnswerCache, Ids, current_ids
from logsearch.grouping.opening import Question
from logsearch.grouping.parts import Parts
from logsearch.indexer.sources.job_names import file_name, job_of
from logsearch.store.stored_files import StoredFile

# In seconds.
SKEW = 600  # between the starts of a job's nodes, which is as long as they wait for each other
ZONES = 86_400  # between a stamp in the wrong zone and a file's own time
APART = 5  # between two jobs that are told apart by their starts alone

_IDS = attrgetter("ids")


class Evidence:
    """What the files with these `ids` say. They are those of the group that `run` leads, less overwritten ones."""

    def __init__(self, cache: AnswerCache, run: int, ids: Ids) -> None:
        self._cache, self.run, self.ids = cache, run, ids

    @property
    def _files(self) -> list[StoredFile]:
        return list(map(self._cache.files.__getitem__, self.ids))

    @property
    def ranks(self) -> frozenset[int]:
        return self._cache.ranks[self.ids]

    @property
    def size(self) -> int:
        """The number of the job's ranks, or 0."""
        return self._cache.sizes[self.ids]

    @property
    def start(self) -> float | None:
        """The earliest first stamp, in seconds."""
        return self._cache.starts[self.ids]

    @property
    def has_steps(self) -> bool:
        """Whether a file reports steps of its own, as a launcher's log does not."""
        return any(self._cache.answers("has_steps", self.ids))

    @property
    def is_launcher(self) -> bool:
        """Whether a launcher says that it starts workers, or that they have died."""
        return any(self._cache.answers("is_launcher", self.ids))

    @cached_property
    def end(self) -> float | None:
        reader, ids = self._cache.reader, set(self.ids)
        runs = map(reader.run, reader.runs_with_ids({file.run for file in self._files}))
        own = (data.lines(file) for data in runs for file in data.files if file.id in ids)
        return max((time / 1e6 for lines in own if (time := lines.last_time()) is not None), default=None)

    @cached_property
    def modified(self) -> float:
        return max((file.mtime for file in self._files), default=0)

    @property
    def is_of_a_scheduler(self) -> bool:
        """Whether it is empty or named by a job's id, as the output of a script whose workers write elsewhere is."""
        return all(not file.size or job_of(file_name(file.path)) for file in self._files)


class Groups(dict[int, Evidence]):
    """Gives for any run the `Evidence` of its group so far. That is the same object until the group grows."""

    def __init__(self, parts: Parts, cache: AnswerCache) -> None:
        self._parts, self.cache = parts, cache

    def __missing__(self, run: int) -> Evidence:
        members, files = self._parts.members(run), [log.file for log in self._parts.logs_in_group(run)]
        evidence = Evidence(self.cache, members[0], current_ids(files))
        for each in members:
            self[each] = evidence
        return evidence

    def join(self, runs: Iterable[int], name: str | None = None) -> None:
        """As `Parts.join`, which must not be called directly once any evidence has been asked for."""
        for run in self._parts.join(runs, name):
            self.pop(run, None)

    def gather(self, wanted: Iterable[Evidence], *questions: Question) -> None:
        """Finds at once the answers that will be asked of these groups."""
        self.cache.gather(chain.from_iterable(map(_IDS, wanted)), *questions)
