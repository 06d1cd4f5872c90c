"""Gives the facts of runs: those that are kept, and the others once they have been worked out and kept."""

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from xxhash import xxh3_64_digest

from logsearch.runs.facts import spreading
from logsearch.runs.facts.batches import Batch, Kept, Spread
from logsearch.runs.facts.keys import rules_key, text_key
from logsearch.runs.facts.kinds import Fact
from logsearch.runs.facts.shelf import Packed, Shelf
from logsearch.runs.formats import formats_of
from logsearch.store.catalog import Run, Snapshot
from logsearch.store.frames import pack, unpack

_AT_ONCE = 20_000  # runs whose packed facts are in memory together
MANY = 1000  # runs, from which on what is gathered from them is kept
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

Values = dict[str, Any]
"""By the name of a run."""


class Keeper:
    """A snapshot's one. With `writing` false, new facts are only returned."""

    def __init__(self, snapshot: Snapshot, writing: bool = True) -> None:
        self._snapshot, self._writing = snapshot, writing
        self._shelf, self._rules = Shelf(snapshot), rules_key(formats_of(snapshot))
        self._last: tuple[Run, Kept] | None = None
        self._working: set[Run] = set()
        snapshot.cache["keeper"] = self

    def __del__(self) -> None:
        with contextlib.suppress(AttributeError):
            self._shelf.close()

    @staticmethod
    def of(snapshot: Snapshot) -> "Keeper":
        return snapshot.cache.get("keeper") or Keeper(snapshot)

    def kept(self, run: Run) -> Kept:
        if self._last is None or self._last[0] != run:
            key = text_key(self._snapshot, run) + self._rules
            self._last = run, Kept(key, self._shelf.read(run, key))
        return self._last[1]

    def complete(self, run: Run, facts: Sequence[Fact], given: Kept | None = None) -> Kept:
        """With these facts, and those that they were made from. The run's file is written once."""
        kept = self.kept(run)
        before, outermost = set(kept.facts), run not in self._working
        if given and given.key == kept.key:  # else the worker saw other text, or has other rules
            kept.facts.update(given.facts)
        self._working.add(run)
        try:
            for fact in facts:
                if fact.label not in kept.facts:
                    value = fact.work_out(self._snapshot, run)
                    kept.facts[fact.label] = _packed(value)
        finally:
            if outermost:
                self._working.remove(run)
        if outermost and self._writing and not self._snapshot.losses and kept.facts.keys() != before:
            for label in before.difference(fact.label for fact in facts):
                if "+" in label and any(fact.arguments for fact in facts):  # only the latest arguments' stay
                    del kept.facts[label]
            self._shelf.write(run, *kept)
        return kept

    def gathered(
        self, runs: list[Run], gather: Callable[[list[Run]], Values], kind: str, *arguments: str
    ) -> Values:
        """A small value of each run, read from one file instead of from a file for each. It may have other runs' too.

        `gather` makes those of some runs from their facts and the `arguments`, and may leave out what is None.
        After a commit it gets only the runs that changed.
        """
        if len(runs) < MANY:
            return gather(runs)
        snapshot, key = self._snapshot, self._rules + xxh3_64_digest(ascii(arguments).encode())
        current, kept = self._shelf.read_gathered(kind, key)
        values: Values = _unpacked(kept["values"]) if kept else {}
        if not current:
            before = _unpacked(kept["keys"]) if kept else {}
            keys = {run.name: text_key(snapshot, run).hex() for run in snapshot.runs()}
            values = {name: value for name, value in values.items() if keys.get(name) == before[name]}
            kept["keys"] = _packed(keys)
        if (missing := [run for run in runs if run.name not in values]) or not current:
            values |= dict.fromkeys(run.name for run in missing) | (gather(missing) if missing else {})
            if not snapshot.losses:
                self._shelf.write_gathered(kind, key, kept | {"values": _packed(values)})
        return values


def _packed(value: Any) -> bytes:
    return pack(_encode(value).encode())


def _unpacked(data: bytes) -> Any:
    return json.loads(unpack(data).decode())


def fact_of(snapshot: Snapshot, run: Run, fact: Fact) -> Any:
    return _unpacked(Keeper.of(snapshot).complete(run, [fact]).facts[fact.label])


def _in_worker(root: str, facts: Sequence[Fact], names: list[str]) -> dict[str, Kept]:
    """Reads the index as it is by then, and the keys tell if that differs. The caller writes the results."""
    with Snapshot(root) as snapshot:
        keeper = Keeper(snapshot, writing=False)
        return {run.name: keeper.complete(run, facts) for name in names for run in snapshot.runs_named(name)}


def _batches(snapshot: Snapshot, runs: list[Run], size: int) -> list[Batch]:
    sizes = {name: size for name, _, _, size, _ in snapshot.run_totals(runs)}
    batches: list[Batch] = []
    for run in runs:
        last = batches.pop() if batches and batches[-1].size < size else Batch([], 0)
        last.runs.append(run)
        batches.append(Batch(last.runs, last.size + sizes.get(run.name, 0) + 1))
    return batches


def completed(
    snapshot: Snapshot, runs: list[Run], facts: Sequence[Fact], spread: Spread, batch_size: int
) -> Iterator[tuple[Run, Packed]]:
    """Works out the facts of runs that lack some, in any order."""
    keeper, batches = Keeper.of(snapshot), _batches(snapshot, runs, batch_size)
    progress = snapshot.cache.get("progress") or (lambda done, total: None)
    done, total = 0, sum(batch.size for batch in batches)
    try:
        progress(done, total)
        with contextlib.closing(spread(partial(_in_worker, snapshot.root, facts), batches)) as results:
            for batch, given in results:
                for run in batch.runs:
                    yield run, keeper.complete(run, facts, given.get(run.name)).facts
                if (done := done + batch.size) < total:
                    progress(done, total)
    finally:
        progress(total, total)


def lacking(snapshot: Snapshot, runs: list[Run], facts: Sequence[Fact]) -> list[Run]:
    keeper, labels = Keeper.of(snapshot), {fact.label for fact in facts}
    return [run for run in runs if not labels <= keeper.kept(run).facts.keys()]


def facts_of(
    snapshot: Snapshot,
    runs: Sequence[Run],
    *facts: Fact,
    worth: Callable[[list[Run]], list[Run]] | None = None,
) -> Iterator[tuple[Any, ...]]:
    """Each run in order, followed by these facts of it. Missing ones are worked out on all cores.

    Of the runs that lack some, `worth` picks those that the caller needs. The others are left out.
    """
    keeper, labels = Keeper.of(snapshot), [fact.label for fact in facts]
    for at in range(0, len(runs), _AT_ONCE):
        found, missing = {}, []
        for run in runs[at : at + _AT_ONCE]:
            try:
                found[run] = list(map(keeper.kept(run).facts.__getitem__, labels))
            except KeyError:
                missing.append(run)
        if missing := worth(missing) if worth and missing else missing:
            for run, packed in completed(snapshot, missing, facts, spreading.over_cores, spreading.BATCH):
                found[run] = [packed[label] for label in labels]
        for run in runs[at : at + _AT_ONCE]:
            if run in found:
                yield run, *map(_unpacked, found.pop(run))
