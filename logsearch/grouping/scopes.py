"""Finds the files that joining must look at, and cuts them into scopes that can be joined apart from each other."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain, compress, pairwise
from operator import attrgetter

from logsearch.grouping.answers import cost_of, task_cost
from logsearch.grouping.parts import RUN, Log, Scope, job_id, torchrun_folder
from logsearch.indexer.sources.job_names import ERR_WORDS, OUT_WORDS, without_host
from logsearch.indexer.sources.naming import pod_of
from logsearch.store.catalog import DUMP, Snapshot
from logsearch.store.stored_files import StoredFile
from logsearch.store.writer import Writer

_LONGEST_JOB = 30 * 86_400  # seconds between the last changes of two files of one job
_NEIGHBOURS = 1000  # files that are looked at from before or after the time of the new ones
_FEW_JOBS = 8  # whose ids are sought in all paths
_MOST_LEVELS = 5  # by which a folder's surroundings are above it
_STREAM_WORDS = OUT_WORDS | ERR_WORDS


def _surroundings(folder: str, is_dump: bool) -> str:
    """For a file in this folder, the folder below which the other files of its job are. No rule looks further."""
    if torchrun_folder(folder):
        return folder.rsplit("/", _MOST_LEVELS)[0]
    if is_dump or pod_of(folder):
        return folder.rsplit("/", 2)[0]
    above, _, last = folder.rpartition("/")
    return above if last.lower() in _STREAM_WORDS or without_host(last) else folder


def _tops(folders: Iterable[str]) -> Iterator[str]:
    """The folders that are not below another of them."""
    top = None
    for folder in sorted(folder + "/" for folder in folders):
        if top is None or not folder.startswith(top):
            yield (top := folder)[:-1]


def _neighbours(writer: Writer, logs: list[Log]) -> tuple[dict[int, StoredFile], set[str]]:
    """The stored files that may be of one job with these logs, and the folders that are quiet.

    A busy folder gives only the files that are near in time or have one of the logs' job ids, so that the work of an
    update does not grow with the archive. A quiet one gives all its recent files, even from within a busy one.
    """
    tops = {_surroundings(log.folder, writer.snapshot.kind_of(log.file.id) == DUMP) for log in logs}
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
    """These files with their neighbours. They have none if they are all that the index has."""
    scope = Scope(unsettled, [], None, writer.chosen_runs())
    if is_all:
        return scope
    near, quiet = _neighbours(writer, scope.logs(unsettled))
    for file in unsettled:
        near.pop(file.id, None)
    return scope._replace(neighbours=sorted(near.values(), key=attrgetter("path")), quiet=quiet)


def _tops_of(folders: Iterable[str], of_dumps: set[str]) -> list[str]:
    """The `_tops` of these folders' surroundings, each with a `/` after it. Some are the folders `of_dumps`."""
    found = set[str]()
    for folder in folders:
        if folder.rsplit("/", _MOST_LEVELS)[0] not in found:  # it is, for all but the first of torchrun's
            found.add(_surroundings(folder, folder in of_dumps))
    return [top + "/" for top in _tops(found)]


def _starts(runs: Iterable[int], places: list[int], costs: list[int], least: int) -> list[int]:
    """Where scopes start, given each file's run and top, and each top's cost. Tops are known by their places."""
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


def split(snapshot: Snapshot, scope: Scope, workers: int) -> list[tuple[Scope, int]]:
    """Cuts it into scopes that suit so many workers, and gives each with its cost.

    No two share a run or any file's surroundings, so joining them one by one gives what joining the whole would.
    """
    files = scope.unsettled + scope.neighbours
    folders = [file.path.rpartition("/")[0] for file in files]
    is_dump = (snapshot.kind_of(file.id) == DUMP for file in files)
    tops = _tops_of(distinct := dict.fromkeys(folders), set(compress(folders, is_dump)))
    place_of = {folder: bisect_right(tops, folder + "/") - 1 for folder in chain(distinct, scope.quiet or ())}
    places, costs = list(map(place_of.__getitem__, folders)), [0] * len(tops)
    for place, cost in zip(places, map(cost_of, files), strict=True):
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
        if (quiet := scope_at[place_of[folder]].quiet) is not None:
            quiet.add(folder)
    return scopes
