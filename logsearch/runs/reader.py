"""Opens an index for questions about its runs."""

import contextlib
import importlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from logsearch.store.catalog import File, Run, Snapshot
from logsearch.store.losses import Loss
from logsearch.store.recent import Recent

if TYPE_CHECKING:
    from distributed import Client

    from logsearch.formats.files import FormatFile
    from logsearch.runs.cache.cache import Entries, FactCache
    from logsearch.runs.cache.facts import Fact
    from logsearch.runs.cache.workers import Results, Task, Workers
    from logsearch.runs.run import RunData
    from logsearch.runs.stretch import OpenStretches

Progress = Callable[[int, int], None]
"""Hears the bytes that are done, and those in all."""

BATCH = 8 << 20  # bytes of text in one task
_CLUSTER_BATCH = 32 << 20
_RUN_COST = 20_000  # the bytes of text that take as long as a run with none
_AT_ONCE = 20_000  # runs whose packed facts are in memory together
_UNPACKED_TOGETHER = 32
_TEXT_AT_ONCE = 1 << 30  # or for a large fact, the bytes of their text for each process
_OPEN_FILES = 50_000  # of the runs that `run` keeps, where a run counts as 200 more


class _Order(NamedTuple):
    """Work for another process: facts of some runs, or one fact of a span of one run."""

    facts: Sequence["Fact"]
    runs: list[Run]
    span: tuple[int, bool] | None = None  # its number, and whether the run is read `by_record`
    known: Sequence[tuple["Fact", bytes]] = ()  # facts of that run which this one needs


def _batches(sizes: dict[Run, int], size: int) -> list[tuple[list[Run], int]]:
    """Consecutive runs, which share stretches, in groups of about this many bytes. Each comes with its size."""
    batches: list[tuple[list[Run], int]] = []
    for run, own in sizes.items():
        runs, total = batches.pop() if batches and batches[-1][1] < size else ([], 0)
        runs.append(run)
        batches.append((runs, total + own))
    return batches


def _tasks(sizes: dict[Run, int], facts: Sequence["Fact"], size: int) -> list["Task"]:
    from logsearch.runs.cache.workers import Task

    return [Task(_Order(facts, runs), total) for runs, total in _batches(sizes, size)]


class IndexReader(Snapshot):
    """One committed state of an index, with the facts of its runs.

    Kept facts are read without NumPy or any rule. Missing ones are derived on `jobs` cores, by default all, while
    `progress` hears how far that has got, and are written to the cache by the time that the reader is closed.
    """

    def __init__(
        self,
        root: str,
        on_loss: Callable[[Sequence[Loss]], None] | None = None,
        progress: Progress | None = None,
        jobs: int | None = None,
        writing: bool = True,
        catalog: str | None = None,
    ) -> None:
        super().__init__(root, on_loss, catalog)
        self._progress, self._jobs, self._writing = progress, jobs, writing
        self._runs: Recent[RunData] = Recent(_OPEN_FILES)
        self._at_close = contextlib.ExitStack()

    def close(self) -> None:
        try:
            self._at_close.close()
        finally:
            self._runs = Recent(_OPEN_FILES)
            super().close()

    @cached_property
    def formats(self) -> tuple["FormatFile", ...]:
        """They are read once, so that all of an answer comes from the same files."""
        from logsearch.formats.files import format_files
        from logsearch.store.kept_files import warn_of_damage

        warn_of_damage(self)
        return format_files(self.root)

    @cached_property
    def cache(self) -> "FactCache":
        from logsearch.runs.cache.cache import FactCache
        from logsearch.runs.cache.keys import rules_key

        cache = FactCache(self, rules_key(self.formats, None in self.zones), self._writing)
        self._at_close.callback(cache.flush)
        return cache

    @cached_property
    def stretches(self) -> "OpenStretches":
        from logsearch.runs.stretch import OpenStretches

        self._at_close.callback((stretches := OpenStretches(self, lambda: self.formats)).close)
        return stretches

    @cached_property
    def _workers(self) -> "Workers":
        from logsearch.runs.cache.workers import Workers

        self._at_close.callback((workers := Workers(self._jobs)).close)
        return workers

    def run(self, run: Run) -> "RunData":
        """The data of a run. The latest are kept, with what has been derived from them."""
        if (data := self._runs.get(run)) is None:
            from logsearch.runs.run import RunData

            data = RunData(self, run)
            self._runs.put(run, data, 200 + len(data.files))
        return data

    def text_of(self, file: File) -> bytes:
        from logsearch.store.versions import text_of

        return b"".join(text_of(self, file.id))

    def _accept(self, result: "tuple[bytes, dict[str, Entries]] | None") -> None:
        """Takes what a worker has derived. If it saw other text, the keys of its entries show that."""
        if result and result[0] == self.cache.rules:
            for name, entries in result[1].items():
                for entry in entries.values():
                    self.cache.add_entry(name, entry)

    def derive_spans(
        self, data: "RunData", fact: "Fact", sizes: dict[int, int], needs: Sequence["Fact"]
    ) -> Iterator[int]:
        """Has workers derive a fact of some spans of a run, given their numbers and sizes.

        Yields each number once that span's fact is in the cache, or is left to the caller.
        """
        from logsearch.runs.cache.workers import Task

        known = [(each, data.packed(each)) for each in needs]
        tasks = [
            Task(_Order([fact], [data.run], (n, data.counts_records), known), size)
            for n, size in sizes.items()
        ]
        with contextlib.closing(self._workers.share(partial(_serve, self.root), tasks)) as results:
            for task, result in results:
                self._accept(result)
                yield task.order.span[0]
                self.cache.flush(only_if_due=True)

    def _shared(self, sizes: dict[Run, int], facts: Sequence["Fact"]) -> "Results":
        """A run that is more than a process's share is left to the caller, who has the workers take its spans."""
        self._workers.prepare(
            partial(_serve, self.root), sum(sizes.values()) * max(fact.effort for fact in facts)
        )
        share = max(sum(sizes.values()) // self._workers.jobs // 2, 8 * BATCH)
        small = {run: size for run, size in sizes.items() if size < share}
        yield from self._workers.share(partial(_serve, self.root), _tasks(small, facts, BATCH))
        large = {run: size for run, size in sizes.items() if size >= share}
        yield from ((task, None) for task in _tasks(large, facts, 0))

    def _sizes(self, runs: Sequence[Run]) -> dict[Run, int]:
        sizes = {name: size for name, _, _, size, _ in self.run_totals(runs)}
        return {run: sizes.get(run.name, 0) + _RUN_COST for run in runs}

    def _completed(
        self, results: "Results", sizes: dict[Run, int], facts: Sequence["Fact"]
    ) -> Iterator[tuple[Run, list[bytes]]]:
        """Each run of some tasks with its packed facts, whoever derives them."""
        done, total, tell = 0, sum(sizes.values()), self._progress or (lambda done, total: None)
        try:
            tell(done, total)
            with contextlib.closing(results):
                for task, result in results:
                    self._accept(result)
                    yield from _packed_facts(self, task.order.runs, facts).items()
                    self.cache.flush(only_if_due=True)
                    if (done := done + task.size) < total:
                        tell(done, total)
        finally:
            tell(total, total)

    def facts(
        self,
        runs: Sequence[Run],
        fact: "Fact",
        worth: Callable[[list[Run]], list[Run]] | None = None,
        large: bool = False,
    ) -> Iterator[tuple[Run, Any]]:
        """Each run in order, with one fact of it.

        Of the runs that lack it, `worth` picks those that the caller needs. The others are left out. A fact is `large`
        if it grows with the text, so that only some runs' may be in memory at a time.
        """
        from logsearch.runs.cache.packing import unpack_all

        rounds = [runs[start : start + _AT_ONCE] for start in range(0, len(runs), _AT_ONCE)]
        if large:
            rounds = [batch for batch, _ in _batches(self._sizes(runs), _TEXT_AT_ONCE * self._workers.jobs)]
        for some in rounds:
            found = self.cache.find(fact.label, some)
            if missing := [run for run in some if run not in found]:
                sizes = self._sizes(worth(missing) if worth else missing)
                found |= {
                    run: each for run, (each,) in self._completed(self._shared(sizes, [fact]), sizes, [fact])
                }
            left = (run for run in some if run in found)
            while few := list(islice(left, 1 if large else _UNPACKED_TOGETHER)):
                yield from zip(few, unpack_all(map(found.pop, few)), strict=True)

    def derive(
        self, runs: list[Run], facts: Sequence["Fact"], scheduler: "str | Client | None" = None
    ) -> None:
        """Derives facts before anybody asks, here or on a Dask cluster."""
        lacking = {run for fact in facts for run in set(runs).difference(self.cache.find(fact.label, runs))}
        if not (sizes := self._sizes([run for run in runs if run in lacking])):
            return
        if scheduler is None:
            results = self._shared(sizes, facts)
        else:
            from logsearch.runs.cache.cluster import over_cluster

            results = over_cluster(
                partial(_serve_once, self.root), _tasks(sizes, facts, _CLUSTER_BATCH), scheduler
            )
        for _ in self._completed(results, sizes, facts):
            pass


def _packed_facts(reader: IndexReader, runs: list[Run], facts: Sequence["Fact"]) -> dict[Run, list[bytes]]:
    """Derives what the cache lacks in this process."""
    kept = [reader.cache.find(fact.label, runs) for fact in facts]
    reader.cache.load_keys([run for run in runs if not all(run in each for each in kept)])
    packed = {}
    for run in runs:
        if all(run in each for each in kept):
            packed[run] = [each[run] for each in kept]
        else:
            from logsearch.runs.run import RunData

            packed[run] = list(map(RunData(reader, run).packed, facts))
    return packed


def _fulfil(reader: IndexReader, order: _Order) -> "tuple[bytes, dict[str, Entries]]":
    runs = [run for each in order.runs for run in reader.runs_named(each.name)]
    if order.span is None:
        _packed_facts(reader, runs, order.facts)
    else:
        from logsearch.runs.spans import packed_span_fact, spans_of

        data = reader.run(runs[0]).by_record if order.span[1] else reader.run(runs[0])
        for fact, packed in order.known:
            data.provide(fact, packed)
        packed_span_fact(
            data, order.facts[0], data.derived(spans_of)[order.span[0]], [fact for fact, _ in order.known]
        )
    return reader.cache.rules, reader.cache.take_new()


@cache
def worker_reader(root: str, catalog: str | None = None) -> IndexReader:
    """In a worker process, the reader that lasts from one order to the next. The worker ends with its caller's call.

    A caller that writes to the index between its orders names its `catalog`, and gets a new reader for each.
    """
    importlib.import_module("logsearch.runs.spans")  # with NumPy, which every order needs
    return IndexReader(root, jobs=1, writing=False, catalog=catalog)


def _serve(root: str, order: _Order | None) -> "tuple[bytes, dict[str, Entries]] | None":
    reader = worker_reader(root)
    return order and _fulfil(reader, order)


def _serve_once(root: str, order: _Order) -> "tuple[bytes, dict[str, Entries]]":
    """For a worker of a cluster, which outlasts the call and must not keep the index open."""
    with IndexReader(root, jobs=1, writing=False) as reader:
        return _fulfil(reader, order)
