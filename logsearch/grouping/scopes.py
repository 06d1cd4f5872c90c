"""Finds the files that joining must look at, and cuts them into scopes that can be joined apart from each other."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise
from operator import attrgetter

from logsearch.grouping.answers import costs_of, task_cost
from logsearch.grouping.nearby import LEVELS
from logsearch.grouping.parts import RUN, Log, Scope, job_id, torchrun_folder
from logsearch.indexer.sources.job_names import ERR_WORDS, OUT_WORDS, without_host
from logsearch.indexer.sources.naming import pod_of, torchrun_worker
from logsearch.store.catalog import DUMP
from logsearch.store.stored_files import StoredFile
from logsearch.store.writer import Writer

_LONGEST_JOB = 30 * 86_400  # seconds between the last changes of two files of one job
_NEIGHBOURS = 1000  # files that are looked at from before or after the time of the new ones
_FEW_JOBS = 8  # whose ids are sought in all paths
_STREAM_WORDS = OUT_WORDS | ERR_WORDS


def _above_siblings(folder: str) -> str:
    """For a log in this folder, the one below which are those of its job's other streams, nodes and tasks."""
    if torchrun_worker(folder):
        folder = folder.rsplit("/", 3)[0]
    elif pod_of(folder):
        return folder.rsplit("/", 2)[0]
    above, _, last = folder.rpartition("/")
    return above if last.lower() in _STREAM_WORDS or without_host(last) else folder


def _surroundings(log: Log, is_dump: bool) -> str:
    """The folder below which are all other files of its job: its siblings, its launcher's log, or the job of a dump."""
    if torchrun_folder(log.folder):
        return log.folder.rsplit("/", 3 + LEVELS)[0]
    return log.folder.rsplit("/", LEVELS)[0] if is_dump else _above_siblings(log.folder)


def _tops(folders: Iterable[str]) -> Iterator[str]:
    """The top folders among these: those that are not below another of them, sorted."""
    top = None
    for folder in sorted(folder + "/" for folder in folders):
        if top is None or not folder.startswith(top):
            yield (top := folder)[:-1]


def _neighbours(writer: Writer, logs: list[Log]) -> tuple[dict[int, StoredFile], set[str]]:
    """The stored files that may be of one job with these logs, and the folders that are quiet.

    A busy folder gives only the files that are near in time or have one of the logs' job ids, so that the work of an
    update does not grow with the archive. A quiet one gives all its recent files, even from within a busy one.
    """
    tops = {_surroundings(log, writer.snapshot.kind_of(log.file.id) == DUMP) for log in logs}
    times = [log.file.mtime for log in logs]
    first, last = min(times, default=0), max(times, default=0)
    ids = set(filter(None, map(job_id, logs))) if len(logs) <= _NEIGHBOURS else set()
    since, sought = first - _LONGEST_JOB, sorted(ids) if len(ids) <= _FEW_JOBS else []
    files, quiet, done = dict[int, StoredFile](), set[str](), writer.snapshot.grouped()[1]
    pending, theirs = sorted(_tops(tops)), sorted({log.folder + "/" for log in logs})
    while pending:
        count = writer.files.count_changed(folder := pending.pop(), since, done, _NEIGHBOURS + 1)
        if count and (count <= _NEIGHBOURS or folder in tops):
            found = writer.files.changed_around(folder, first, last, since, _NEIGHBOURS, sought)
            files |= {file.id: file for file in found}
        if count <= _NEIGHBOURS:
            quiet.add(folder)
        else:
            below = theirs[bisect_right(theirs, f"{folder}/") : bisect_right(theirs, f"{folder}0")]
            pending += {each[: each.index("/", len(folder) + 1)] for each in below}
    return files, quiet


def scope_of(writer: Writer, unsettled: list[StoredFile], is_all: bool) -> Scope:
    """The scope of these files and their neighbours. If they are all that the index has, none are sought."""
    scope = Scope(unsettled, [], None, writer.chosen_runs())
    if is_all:
        return scope
    near, quiet = _neighbours(writer, scope.logs(unsettled))
    for file in unsettled:
        near.pop(file.id, None)
    return scope._replace(neighbours=sorted(near.values(), key=attrgetter("path")), quiet=quiet)


def _starts(runs: Iterable[int], places: list[int], costs: list[int], least: int) -> list[int]:
    """The places at which scopes start. A place is an index into the sorted `_tops`.

    `runs` and `places` have each file's run and top, and `costs` each top's cost. No run is cut in two, and every
    scope but the last costs at least `least`.
    """
    reaches, first_of = list(range(len(costs))), dict[int, int]()
    for run, place in zip(runs, places, strict=True):
        if (other := first_of.setdefault(run, place)) != place:
            reaches[min(place, other)] = max(reaches[min(place, other)], place, other)
    starts, total, reach = [], least, -1
    for place, cost in enumerate(costs):
        if reach < place and total >= least:
            starts.append(place)
            total = 0
        total, reach = total + cost, max(reach, reaches[place])
    return starts


def split(scope: Scope, workers: int) -> list[tuple[Scope, int]]:
    """Cuts it into scopes that suit so many workers, and gives each with its cost.

    A rule joins a log only with its siblings, or with what is below their folder. Those are in one scope, and so are
    the files of a run. So joining the scopes one by one gives what joining the whole would.
    """
    files = scope.unsettled + scope.neighbours
    folders = [file.path.rpartition("/")[0] for file in files]
    distinct = dict.fromkeys(folders)
    tops = [top + "/" for top in _tops(set(map(_above_siblings, distinct)))]
    place_of = {folder: bisect_right(tops, folder + "/") - 1 for folder in distinct}
    places, costs = list(map(place_of.__getitem__, folders)), [0] * len(tops)
    for place, cost in zip(places, costs_of(files), strict=True):
        costs[place] += cost
    starts = _starts(map(RUN, files), places, costs, task_cost(sum(costs), workers))
    scopes, scope_at = [], []
    for start, stop in pairwise([*starts, len(tops)]):
        own = Scope([], [], None if scope.quiet is None else set(), scope.chosen)
        scopes.append((own, sum(costs[start:stop])))
        scope_at += [own] * (stop - start)
    for file, place in zip(scope.unsettled, places, strict=False):
        scope_at[place].unsettled.append(file)
    for file, place in zip(scope.neighbours, places[len(scope.unsettled) :], strict=True):
        scope_at[place].neighbours.append(file)
    for folder in scope.quiet or ():
        for own in scope_at[max(bisect_right(tops, f"{folder}/") - 1, 0) : bisect_right(tops, f"{folder}0")]:
            assert own.quiet is not None
            own.quiet.add(folder)
    return scopes
