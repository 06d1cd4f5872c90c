"""Applies the rules to one scope, and says which runs become one, under what name, and what their files' ranks are.

It only reads the index, so any process can do it.
"""

import contextlib
import re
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


class _RunFiles:
    """The files of some runs. Those from outside the scope are added to the cache's.

    A scope that leaves out no file anywhere needs no query. It lacks only edited versions, which are at the paths of
    their successors and so decide nothing.
    """

    def __init__(self, cache: AnswerCache, scope: Scope) -> None:
        self._cache, self._has_all, self._stored = cache, scope.quiet is None, StoredFiles(cache.reader.db)
        self._by_run: dict[int, list[StoredFile]] = {}
        self._add(cache.files.values() if self._has_all else ())

    def _add(self, files: Iterable[StoredFile]) -> None:
        for file in files:
            self._by_run.setdefault(file.run, []).append(file)

    def of(self, runs: Iterable[int]) -> dict[int, list[StoredFile]]:
        """By run, for at least these."""
        if not self._has_all:
            ids, files = self._stored.ids_in(set(runs).difference(self._by_run)), self._cache.files
            files.update((file.id, file) for file in self._stored.with_ids(set(ids).difference(files)))
            self._add(map(files.__getitem__, ids))
        return self._by_run

    def with_several(self, runs: set[int]) -> list[int]:
        """Those of these runs that have more than one file."""
        if self._has_all:
            return [run for run in runs if len(self._by_run[run]) > 1]
        return self._stored.runs_with_several(runs)


def _joins_and_names(parts: Parts, files: _RunFiles, settled: Settled) -> Decisions:
    """Chooses for each group the run that stays, which is its most senior, and that run's name."""
    decisions, groups, (last_kept, last_named) = Decisions({}, [], []), parts.groups(), settled
    parts.load_names(joined := list(chain.from_iterable(groups)))
    files_of = files.of(joined)
    for runs in groups:
        seniorities = sorted(
            [
                (file.id > last_kept, file.id > last_named, file.path, run)
                for run in runs
                for file in files_of[run]
            ]
        )
        _, may_be_renamed, path, into = first = seniorities[0]
        staying = {into, *[run for may_be_moved, _, _, run in seniorities if not may_be_moved]}
        if movable := [run for run in runs if run not in staying]:
            decisions.joins[into] = movable
        if may_be_renamed and (name := parts.name_of(into, path.rpartition("/")[0])):
            decisions.names.append((first[:3], name, into))
    return decisions


def _runs_to_settle(unsettled: list[StoredFile], files: _RunFiles, joins: dict[int, list[int]]) -> set[int]:
    """Those in which, once they are joined, one of these files may be named by a local rank or by a task."""
    moves = {run: into for into, runs in joins.items() for run in runs}
    now = [moves.get(file.run, file.run) for file in unsettled]
    several, runs = {*joins, *files.with_several(set(now) - joins.keys())}, set[int]()
    for run, file in zip(now, unsettled, strict=True):
        if run not in runs and (
            may_name_a_local_rank(file.path) or (run in several and _MAY_BE_ONE_OF_MANY.search(file.path))
        ):
            runs.add(run)
    return runs


def _rank_rows(cache: AnswerCache, files: _RunFiles, runs: list[list[int]]) -> list[RankRow]:
    """The rows that give files their global ranks. Each list in `runs` is about to become one run."""
    files_of = files.of(chain.from_iterable(runs))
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
    decisions = _joins_and_names(parts, files := _RunFiles(cache, scope), settled)
    runs = sorted(_runs_to_settle(scope.unsettled, files, joins := decisions.joins))
    return decisions._replace(ranks=_rank_rows(cache, files, [[run, *joins.get(run, ())] for run in runs]))
