"""The table of attempts: each run's own verdicts, with what other runs add to them."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from logsearch.formats.files import read_file
from logsearch.reports.definitions import WHY
from logsearch.runs.cache import cache
from logsearch.runs.cache.cache import Values
from logsearch.runs.cache.keys import commit_key
from logsearch.runs.reader import IndexReader
from logsearch.store.catalog import ACCOUNTING, NODE, Run
from logsearch.tables.rows import Row

if TYPE_CHECKING:
    from logsearch.reports.cluster.chains import Chain, Link

_NEIGHBOURS = 3  # runs on either side of one, by their jobs' ids, that are tried as its chain's
_FEW_LINKS = (
    50  # attempts, beyond which it is quicker to link all runs than to look for the relatives of each
)


def _has_other_sources(reader: IndexReader) -> bool:
    return bool(reader.runs_with_kind(ACCOUNTING) or reader.runs_with_kind(NODE))


def sources_key(reader: IndexReader) -> str:
    if not _has_other_sources(reader):
        return ""
    from logsearch.reports.cluster import joining

    return joining.sources_key(reader)


def jobs_among(reader: IndexReader, runs: Sequence[Run]) -> Sequence[Run]:
    kinds = reader.kinds_of_runs
    return [run for run in runs if run.name not in kinds] if kinds else runs


def attempts(reader: IndexReader, runs: Sequence[Run], signatures: Sequence[str] = ()) -> list[Row]:
    """The kept rows of WHY, by these further files of messages, joined with the accounting and the nodes' logs.

    Their times are microseconds, and they have more keys than WHY has columns.
    """
    rows = []
    for run, kept in reader.facts(runs, WHY.fact.given(*map(read_file, signatures))):
        for row in kept:
            row["run"] = run.name
        rows += kept
    if rows and _has_other_sources(reader):
        from logsearch.reports.cluster.joining import join

        join(reader, rows)
    return rows


def end_times(reader: IndexReader, runs: Sequence[Run]) -> Callable[[Row], int]:
    """Gives the microsecond at which an attempt ended, or if that is unknown, when its run's files last changed."""
    changed = {row[0]: row[-1] for row in reader.run_totals(runs)}
    return lambda row: row["end_time"] or changed[row["run"]]


def summed_up(
    reader: IndexReader,
    runs: Sequence[Run],
    kind: str,
    summary: Callable[[Row, int], Any],
    signatures: Sequence[str] = (),
) -> list[Any]:
    """A small `summary` of each attempt, given its row and its end. Those of many runs are kept as one."""

    def gather(some: list[Run]) -> Values:
        ended, found = end_times(reader, some := list(jobs_among(reader, some))), defaultdict(list)
        for row in attempts(reader, some, signatures):
            if (own := summary(row, ended(row))) is not None:
                found[row["run"]].append(own)
        return found

    key = partial(sources_key, reader)
    found = gather(list(runs)) if signatures else reader.cache.gathered(list(runs), gather, kind, outside=key)
    return [each for run in runs for each in found.get(run.name) or ()]


def _job_number(name: str) -> int:
    return int(max(re.findall(r"\d{1,12}", name) or ["0"], key=len))


def _relatives(reader: IndexReader, link: "Link") -> Iterator[Run]:
    """The runs that may have come just before or after an attempt: by its job's name, or by its checkpoints."""

    def order(name: str) -> tuple[int, str]:
        return _job_number(name), name

    def nearest(names: Collection[str]) -> list[str]:
        ordered = sorted(names, key=order)
        at = bisect_left(ordered, order(link.run), key=order)
        first = max(at - _NEIGHBOURS, 0) if link.resumed else at
        return ordered[first : at + 1 + _NEIGHBOURS]

    if name := link.name:
        for each in nearest([run.name for run in reader.runs_named(name, partly=True)]):
            yield from reader.runs_named(each)
        if name not in link.run and reader.runs_with_kind(ACCOUNTING):
            from logsearch.reports.cluster.accounting import Accounting

            for id in nearest(Accounting(reader).ids_named(name)):
                yield from reader.runs_named(id, partly=True)
    if folders := list(filter(None, (link.loaded, link.saved))):
        from logsearch.finding.matches import matches
        from logsearch.search.query import Query

        sharing: set[Run] = set()
        for found in matches(reader, Query(folders), done=sharing):
            sharing.add(found.place.file.run)
        names = set(nearest([run.name for run in sharing]))
        yield from (run for run in sharing if run.name in names)


def chains(reader: IndexReader, runs: Sequence[Run], rows: Sequence[Row] | None = None) -> "list[Chain]":
    """The whole of each chain that has any of these runs. `rows` are all their `attempts`, if the caller has those."""
    from logsearch.reports.cluster.chains import Link, chains_of

    def links_of(some: Sequence[Run]) -> list[Link]:
        return list(map(Link._make, summed_up(reader, some, "links", Link.of)))

    if rows is None or len(runs) >= cache.MANY:  # whose links are kept
        links = links_of(runs)
    else:
        ended = end_times(reader, runs)
        links = [link for row in rows if (link := Link.of(row, ended(row)))]
    if len(runs) == reader.run_count():
        return chains_of(links)
    names = {run.name for run in runs}

    def chains_among(links: list[Link]) -> "list[Chain]":
        return [chain for chain in chains_of(links) if not names.isdisjoint(chain.runs)]

    if len(links) > _FEW_LINKS:
        return chains_among(links_of(reader.runs()))
    # The chains grow by the relatives of each link, until all their links have been asked for theirs.
    found, unasked, asked, seen = list["Chain"](), links, set[tuple[str, int]](), set(runs)
    while unasked:
        asked.update((link.run, link.attempt) for link in unasked)
        more = sorted({run for link in unasked for run in _relatives(reader, link)} - seen)
        seen.update(more)
        links = links + links_of(more)
        found = chains_among(links)
        unasked = [link for chain in found for link in chain.links if (link.run, link.attempt) not in asked]
    return found


def chains_summed_up(
    reader: IndexReader, runs: Sequence[Run], kind: str, summary: "Callable[[Chain], Any]"
) -> list[Any]:
    """A small `summary` of each of `chains`. Those of all runs are kept until a commit, which may change any chain."""

    def gather(_: list[Run]) -> Values:
        found = defaultdict(list)
        for chain in chains(reader, runs):
            found[chain.links[0].run].append(summary(chain))
        return found

    if len(runs) == reader.run_count():
        found = reader.cache.gathered(list(runs), gather, kind, outside=commit_key(reader).hex)
    else:
        found = gather(list(runs))
    return [each for own in found.values() for each in own or ()]


def with_chains(reader: IndexReader, runs: Sequence[Run], rows: list[Row], are_all: bool = True) -> list[Row]:
    """Gives rows of `attempts` their `chain`. They may be only some of those of the runs."""
    if any("resumed" in row for row in rows):
        found = chains(reader, runs, rows if are_all else None)
        names = {(link.run, link.attempt): chain.name for chain in found for link in chain.links}
        for row in rows if names else ():
            row["chain"] = names.get((row["run"], row["attempt"]))
    return rows
