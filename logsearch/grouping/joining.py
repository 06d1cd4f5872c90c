"""Applies the rules that join runs, and settles the ranks of their files."""

import contextlib
import os
import re
from collections.abc import Collection
from itertools import chain, groupby
from operator import itemgetter
from typing import NamedTuple

from logsearch.errors import DamagedIndexError
from logsearch.grouping import by_name
from logsearch.grouping.by_text import TextRules
from logsearch.grouping.dumps import join_dumps
from logsearch.grouping.evidence import AnswerCache, Groups
from logsearch.grouping.launchers import join_launchers
from logsearch.grouping.nearby import Nearby
from logsearch.grouping.parts import Parts
from logsearch.grouping.ranks import FileRanks
from logsearch.indexer.sources.naming import may_name_a_local_rank
from logsearch.runs.cache.workers import Workers
from logsearch.runs.reader import IndexReader
from logsearch.store.stored_files import StoredFile
from logsearch.store.writer import Writer

_MAY_BE_ONE_OF_MANY = re.compile(r"(?i)worker|node|host|nid|[-_./]\d{1,4}(?:[-_.]log)?(?:\.[a-z]+)*$")


class _Seniority(NamedTuple):
    """Sorts files, older ones first and then by path. Ids within one call depend on which worker ended first."""

    may_be_moved: bool
    may_be_renamed: bool
    path: bytes


def _join(writer: Writer, parts: Parts, last_kept: int, last_named: int) -> dict[int, int]:
    """Makes one run of each group. Returns each run that was dissolved, with the one that has its files now.

    A run with a file up to the id `last_kept` is not dissolved, and one with a file up to `last_named` keeps its name.
    """
    groups = parts.groups()
    firsts: dict[int, _Seniority] = {}
    for run, id, path in writer.files.paths_in(chain.from_iterable(groups)):
        seniority = _Seniority(id > last_kept, id > last_named, path)
        firsts[run] = min(firsts.get(run, seniority), seniority)
    ordered = (sorted(runs, key=firsts.__getitem__) for runs in groups)
    moves, names = dict[int, int](), dict[int, str]()
    for into, *others in sorted(ordered, key=lambda runs: firsts[runs[0]]):
        moves |= {run: into for run in others if firsts[run].may_be_moved}
        if firsts[into].may_be_renamed:
            names[into] = parts.name_of(into, os.fsdecode(firsts[into].path).rpartition("/")[0])
    writer.join_runs(moves)
    for run, name in names.items():
        if name:
            writer.rename_run(run, name)
    return moves


def _runs_to_settle(writer: Writer, files: list[StoredFile], moves: dict[int, int]) -> set[int]:
    """Those in which one of these files may be named by a local rank or by a task."""
    now = [moves.get(file.run, file.run) for file in files]
    several, runs = set(writer.files.runs_with_several(set(now))), set[int]()
    for run, file in zip(now, files, strict=True):
        if run not in runs and (
            may_name_a_local_rank(file.path) or (run in several and _MAY_BE_ONE_OF_MANY.search(file.path))
        ):
            runs.add(run)
    return runs


def _settle_ranks(
    writer: Writer, reader: IndexReader, cache: AnswerCache, runs: set[int], known: list[StoredFile]
) -> None:
    """Gives the files of these runs their global ranks. Those that are `known` need not be looked up again."""
    stored, files = writer.files.ranks_in(runs), {file.id: file for file in known}
    files |= {file.id: file for file in writer.files.with_ids(id for *_, id in stored if id not in files)}
    ranks = [
        FileRanks(reader, cache, [files[id] for *_, id in own]) for _, own in groupby(stored, itemgetter(0))
    ]
    cache.gather(reader, (file for own in ranks for file in own.files_to_read()), "processes", "world_size")
    cache.end_gathering()
    rows, before = [], {row[1:] for row in stored}
    for own in ranks:
        with contextlib.suppress(DamagedIndexError):
            rows += [row for row in own.rows() if row not in before]
    writer.set_ranks(rows)


def group_files(writer: Writer, unsettled: Collection[int], regroup: bool, workers: Workers) -> None:
    """For the files that are new since the last call, and those with these ids. All must have been staged or committed.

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
    with IndexReader(writer.root, jobs=1, writing=False, catalog=writer.snapshot.catalog_path) as reader:
        with contextlib.suppress(DamagedIndexError):
            groups, nearby = Groups(parts, reader, cache), Nearby(parts)
            rules = TextRules(parts, groups)
            rules.join_by_job_id(sharing_an_id)
            rules.join_nodes_and_tasks()
            join_launchers(parts, groups, nearby)
            join_dumps(parts, groups, nearby)
        moves = _join(writer, parts, *((0, 0) if regroup else (old, done))) if parts.groups() else {}
        # The reader does not see those joins. It is asked only about files, whose text they leave as it is.
        _settle_ranks(writer, reader, cache, _runs_to_settle(writer, files, moves), files)
    writer.commit_as_grouped()
