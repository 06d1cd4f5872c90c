"""Applies the rules that join runs, and settles the ranks of their files."""

import contextlib
import re
from collections.abc import Collection
from itertools import chain

from logsearch.errors import DamagedIndexError
from logsearch.grouping import by_name
from logsearch.grouping.by_text import TextRules
from logsearch.grouping.evidence import AnswerCache
from logsearch.grouping.parts import Parts
from logsearch.grouping.ranks import FileRanks
from logsearch.indexer.sources.naming import may_name_a_local_rank
from logsearch.runs.cache.workers import Workers
from logsearch.runs.reader import IndexReader
from logsearch.store.stored_files import StoredFile
from logsearch.store.writer import Writer

_MAY_BE_ONE_OF_MANY = re.compile(r"(?i)worker|node|host|nid|[-_./]\d{1,4}(?:[-_.]log)?(?:\.[a-z]+)*$")


def _join(writer: Writer, parts: Parts, last_kept: int, last_named: int) -> None:
    """Makes one run of each group. The limits are ids of files.

    A run with a file up to `last_kept` is not dissolved, and one with a file up to `last_named` keeps its name.
    """

    def seniority(file: StoredFile) -> tuple[bool, bool, str]:
        """Sorts older files first, and then by path. The ids within one call depend on which worker ended first."""
        return file.id > last_kept, file.id > last_named, file.path

    groups = parts.groups()
    firsts = {
        own[0].run: min(own, key=seniority) for own in writer.files.of_runs(chain.from_iterable(groups))
    }
    ordered = (sorted(runs, key=lambda run: seniority(firsts[run])) for runs in groups)
    moves, names = dict[int, int](), dict[int, str]()
    for into, *others in sorted(ordered, key=lambda runs: seniority(firsts[runs[0]])):
        moves |= {run: into for run in others if firsts[run].id > last_kept}
        if firsts[into].id > last_named:
            names[into] = parts.name_of(into, firsts[into].path.rpartition("/")[0])
    writer.join_runs(moves)
    for run, name in names.items():
        if name:
            writer.rename_run(run, name)


def _last_commit(writer: Writer) -> IndexReader:
    return IndexReader(writer.root, jobs=1, writing=False)


def _settle_ranks(writer: Writer, files: list[StoredFile], cache: AnswerCache) -> None:
    several = set(writer.files.runs_with_several({file.run for file in files}))
    runs = {
        file.run
        for file in files
        if may_name_a_local_rank(file.path) or (file.run in several and _MAY_BE_ONE_OF_MANY.search(file.path))
    }
    with _last_commit(writer) as reader:
        unedited = ([file for file in own if file.head is not None] for own in writer.files.of_runs(runs))
        ranks = [FileRanks(reader, cache, own) for own in unedited]
        cache.gather(
            reader, (file for own in ranks for file in own.files_to_read()), "processes", "world_size"
        )
        rows = set[tuple[int | None, int | None, int]]()
        for own in ranks:
            with contextlib.suppress(DamagedIndexError):
                rows.update(own.rows())
    writer.set_ranks(list(rows - writer.files.ranks_in(runs)))


def group_files(writer: Writer, unsettled: Collection[int], regroup: bool, workers: Workers) -> None:
    """For the files that are new since the last call, and those with these ids. All must have been committed.

    Only with `regroup` can a run lose its name, unless it is of a job that has just begun to write.
    """
    old, done = writer.snapshot.grouped()
    earlier = writer.files.with_ids(id for id in unsettled if id <= done)
    if not (files := writer.files.after(done) + [file for file in earlier if file.head is not None]):
        return
    parts, cache = Parts(writer, files, is_all=not done), AnswerCache(workers)
    by_name.join_streams(parts)
    sharing_an_id = parts.sharing_a_job_id()
    by_name.join_by_job_id(parts, sharing_an_id)
    with _last_commit(writer) as reader, contextlib.suppress(DamagedIndexError):
        rules = TextRules(parts, reader, cache)
        rules.join_by_job_id(sharing_an_id)
        rules.join_nodes_and_tasks()
        rules.join_launchers()
        rules.join_dumps()
    if parts.groups():
        _join(writer, parts, *((0, 0) if regroup else (old, done)))
        writer.commit()
        files = writer.files.with_ids(file.id for file in files)
    _settle_ranks(writer, files, cache)
    writer.commit_as_grouped()
