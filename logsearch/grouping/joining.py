"""Has the runs near new files joined, by worker processes where there are many, and writes the result."""

import contextlib
from collections.abc import Collection, Iterator
from functools import partial
from operator import attrgetter

from logsearch.grouping.deciding import Decisions, Settled, decide
from logsearch.grouping.parts import Scope
from logsearch.grouping.scopes import scope_of, split
from logsearch.runs.cache.workers import Task, Workers
from logsearch.runs.reader import IndexReader, worker_reader
from logsearch.store.writer import Writer

_WORTH_SHARING = 2000  # files
_MOST_SHARES = 1.5  # of a worker's share of the work, up to which one worker takes a scope alone


def _serve(root: str, catalog: str, settled: Settled, scope: Scope | None) -> Decisions | None:
    """Runs in a worker process. With no scope, it only loads what it needs."""
    reader = worker_reader(root, catalog)
    return scope and decide(reader, Workers(jobs=1), scope, settled)


def _decisions(reader: IndexReader, workers: Workers, whole: Scope, settled: Settled) -> Iterator[Decisions]:
    """Running workers take whole scopes. Of one that is well over a worker's share, they only read openings."""
    if not workers.started or len(whole.unsettled) < _WORTH_SHARING:
        yield decide(reader, workers, whole, settled)
        return
    tasks = sorted(map(Task._make, split(whole, workers.started)), key=attrgetter("size"))
    most = _MOST_SHARES * sum(task.size for task in tasks) / workers.started
    small = [task for task in tasks if task.size <= most]  # of which workers take the largest first
    serve = partial(_serve, reader.root, reader.catalog_path, settled)
    with contextlib.closing(workers.share(serve, small)) as results:
        for task, decisions in results:
            yield decisions or decide(reader, Workers(jobs=1), task.order, settled)
    yield from (decide(reader, workers, task.order, settled) for task in tasks if task.size > most)


def group_files(writer: Writer, unsettled: Collection[int], regroup: bool, workers: Workers) -> None:
    """For the files that are new since the last call, and those with these ids. All must have been staged or committed.

    Only with `regroup` can a run lose its name, unless it is of a job that has just begun to write.
    """
    old, done = writer.snapshot.grouped()
    earlier = sorted(writer.files.with_ids(id for id in unsettled if id <= done), key=attrgetter("path"))
    if not (files := writer.files.after(done) + [file for file in earlier if file.head is not None]):
        return
    scope, names = scope_of(writer, files, is_all=not done), []
    with IndexReader(writer.root, jobs=1, writing=False, catalog=writer.snapshot.catalog_path) as reader:
        for decisions in _decisions(reader, workers, scope, Settled(0, 0) if regroup else Settled(old, done)):
            writer.join_runs(decisions.joins)
            writer.set_ranks(decisions.ranks)
            names += decisions.names
    workers.dismiss()
    writer.rename_runs([(name, run) for _, name, run in sorted(names)])  # the most senior gets a name first
    writer.commit_as_grouped()
