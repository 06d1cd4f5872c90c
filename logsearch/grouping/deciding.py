"""Applies the rules to one scope, and says which runs become one, under what name, and what their files' ranks are.

It only reads the index, so any process can do it.
"""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from logsearch.errors import DamagedIndexError
from logsearch.grouping import by_name
from logsearch.grouping.answers import AnswerCache
from logsearch.grouping.by_text import TextRules
from logsearch.grouping.dumps import join_dumps
from logsearch.grouping.evidence import Groups
from logsearch.grouping.launchers import join_launchers
from logsearch.grouping.nearby import Nearby
from logsearch.grouping.parts import Parts, Scope
from logsearch.grouping.ranks import FileRanks, RankRow
from logsearch.indexer.sources.naming import may_name_a_local_rank
from logsearch.runs.cache.workers import Workers
from logsearch.runs.reader import IndexReader
from logsearch.store.stored_files import StoredFile, StoredFiles

_MAY_BE_ONE_OF_MANY = re.compile(r"(?i)worker|node|host|nid|[-_./]\d{1,4}(?:[-_.]log)?(?:\.[a-z]+)*$")


class Settled(NamedTuple):
    """What joining must leave as it is, by the ids of files."""

    last_kept: int  # a run with a file up to this one is not dissolved
    last_named: int  # and one with a file up to this one keeps its name


Seniority = tuple[bool, bool, str]
"""Sorts runs by their first files: whether one may be moved, whether it may be renamed, and its path.

Ids would not do, since within one call they depend on which worker ended first.
"""
_MAY_BE_MOVED = 0  # its place in a `Seniority`


class Decisions(NamedTuple):
    joins: dict[int, list[int]]  # for each run that stays, those that are dissolved in it
    names: list[tuple[Seniority, str, int]]  # each with the run that is to have it
    ranks: list[RankRow]


def _apply_rules(parts: Parts, cache: AnswerCache) -> None:
    by_name.join_streams(parts)
    sharing_an_id = parts.sharing_a_job_id()
    by_name.join_by_job_id(parts, sharing_an_id)
    with contextlib.suppress(DamagedIndexError):
        groups, nearby = Groups(parts, cache), Nearby(parts)
        rules = TextRules(parts, groups)
        rules.join_by_job_id(sharing_an_id)
        rules.join_nodes_and_tasks()
        join_launchers(parts, groups, nearby)
        join_dumps(parts, groups, nearby)


def _files_of(cache: AnswerCache, runs: Iterable[int]) -> dict[int, list[StoredFile]]:
    """All the files of each of these runs. Those from outside the scope are added to the cache's."""
    stored, by_run = StoredFiles(cache.reader.db), defaultdict[int, list[StoredFile]](list)
    ids = stored.ids_in(runs)
    cache.files.update((file.id, file) for file in stored.with_ids(set(ids).difference(cache.files)))
    for file in map(cache.files.__getitem__, ids):
        by_run[file.run].append(file)
    return by_run


def _joins_and_names(parts: Parts, cache: AnswerCache, settled: Settled) -> Decisions:
    """Chooses for each group the run that stays, which is its most senior, and that run's name."""
    decisions, groups, (last_kept, last_named) = Decisions({}, [], []), parts.groups(), settled
    firsts: dict[int, Seniority] = {
        run: min([(file.id > last_kept, file.id > last_named, file.path) for file in files])
        for run, files in _files_of(cache, chain.from_iterable(groups)).items()
    }
    parts.load_names(firsts)
    for runs in groups:
        into, *others = sorted(runs, key=firsts.__getitem__)
        if movable := [run for run in others if firsts[run][_MAY_BE_MOVED]]:
            decisions.joins[into] = movable
        _, may_be_renamed, path = firsts[into]
        if may_be_renamed and (name := parts.name_of(into, path.rpartition("/")[0])):
            decisions.names.append((firsts[into], name, into))
    return decisions


def _runs_to_settle(reader: IndexReader, files: list[StoredFile], joins: dict[int, list[int]]) -> set[int]:
    """Those in which, once they are joined, one of these files may be named by a local rank or by a task."""
    moves = {run: into for into, runs in joins.items() for run in runs}
    now = [moves.get(file.run, file.run) for file in files]
    several, runs = {*joins, *StoredFiles(reader.db).runs_with_several(set(now) - joins.keys())}, set[int]()
    for run, file in zip(now, files, strict=True):
        if run not in runs and (
            may_name_a_local_rank(file.path) or (run in several and _MAY_BE_ONE_OF_MANY.search(file.path))
        ):
            runs.add(run)
    return runs


def _rank_rows(cache: AnswerCache, runs: list[list[int]]) -> list[RankRow]:
    """The rows that give files their global ranks. Each list in `runs` is about to become one run."""
    files_of = _files_of(cache, chain.from_iterable(runs))
    ranks = [
        FileRanks(cache, [file for run in own for file in files_of[run] if file.head is not None])
        for own in runs
    ]
    cache.gather(chain.from_iterable(own.ids_to_read() for own in ranks), "processes", "world_size")
    rows = []
    for own in ranks:
        with contextlib.suppress(DamagedIndexError):
            rows += own.rows()
    return rows


def decide(reader: IndexReader, workers: Workers, scope: Scope, settled: Settled) -> Decisions:
    """The `workers` help to read openings."""
    cache = AnswerCache(reader, workers, {file.id: file for file in scope.unsettled + scope.neighbours})
    _apply_rules(parts := Parts(reader, scope), cache)
    decisions = _joins_and_names(parts, cache, settled)
    runs = sorted(_runs_to_settle(reader, scope.unsettled, joins := decisions.joins))
    return decisions._replace(ranks=_rank_rows(cache, [[run, *joins.get(run, ())] for run in runs]))
