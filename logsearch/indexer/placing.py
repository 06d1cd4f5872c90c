"""Puts files into runs: by the user's choice, else by their paths, under names that never collide."""

import itertools
import os
import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from logsearch.errors import LogsearchError
from logsearch.indexer.sources.naming import Naming, read_path, run_names
from logsearch.indexer.sources.sniffing import has_log_name, has_packed_name
from logsearch.indexer.sources.source import Source, mark
from logsearch.store.catalog import PATH_CODEC, PATH_ERRORS
from logsearch.store.writer import Writer

Key = TypeVar("Key", str, int)

_ROWS_PER_LOOKUP = 8  # that take as long to read as one run takes to find

_Placing = tuple[int, int | None, int | None]
"""What a path says: the family, rank and attempt."""


def _as_text(name: str) -> str:
    """The name with any undecodable byte of a file name spelled out."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def _family(naming: Naming) -> int:
    return mark(naming.family.encode(PATH_CODEC, PATH_ERRORS))


def _named(source: Source, path: str) -> str:
    """The path by which the log at `path` in a source was found."""
    return (f"/{source.path.strip('<>')}" if source.size is None else source.named) + path[len(source.path) :]


class Choice:
    """The user's `--run` or `--run-pattern`."""

    def __init__(self, run: str | None, pattern: str | None) -> None:
        if run is not None and pattern:
            raise LogsearchError("give --run or --run-pattern, not both")
        if run is not None and not run.strip():
            raise LogsearchError("the name of a run cannot be empty")
        try:
            self._pattern = re.compile(pattern) if pattern else None
        except re.error as error:
            raise LogsearchError(f"--run-pattern is not a regular expression: {error}") from None
        self._run = run and _as_text(run)

    def __bool__(self) -> bool:
        return bool(self._run or self._pattern)

    def name(self, path: str, depth: int) -> str | None:
        if not self._pattern:
            return self._run
        found = self._pattern.search(path.split("/", depth)[-1]) or self._pattern.search(path)
        if not found:
            return None
        groups = [found["run"]] if "run" in self._pattern.groupindex else found.groups() or [found[0]]
        return _as_text("/".join(filter(None, groups))) or None


class _RunIds(dict[Key, int]):
    """Gives the id of the run with a name or a family, or 0.

    It asks the catalog for one at a time, until that has cost as much as reading all `count` of them would.
    """

    def __init__(self, select: Callable[[Key | None], Iterable[tuple[Key, int]]], count: int) -> None:
        self._select: Callable[[Key | None], Iterable[tuple[Key, int]]] = select
        self._lookups_left = -(count // -_ROWS_PER_LOOKUP)

    def __missing__(self, key: Key) -> int:
        if not self._lookups_left:
            return 0
        self._lookups_left -= 1
        self.update(self._select(key if self._lookups_left else None))
        return self.setdefault(key, 0)


class _Table:
    """The catalog's runs, and those that are about to be written there."""

    def __init__(self, writer: Writer) -> None:
        self._last = writer.last_run()
        self.by_name = _RunIds[str](writer.runs_by_name, self._last)
        self.by_family = _RunIds[int](writer.runs_by_family, self._last)
        self.unwritten: list[tuple[int, str, int | None]] = []

    def add(self, name: str, family: int | None) -> int:
        run = self._last = self.by_name[name] = self._last + 1
        if family is not None:
            self.by_family[family] = run
        self.unwritten.append((run, name, family))
        return run


class Runs:
    """A run that `place` makes is in the catalog after the next `flush`."""

    def __init__(self, writer: Writer, choice_for: Callable[[Source], Choice] | None) -> None:
        """`choice_for` is None if the user has chosen no run."""
        self._writer, self._choice_for = writer, choice_for
        self._reserved: dict[int, str] = {}  # family: name
        self._taken: set[str] = set()
        self._placings: dict[str, _Placing] = {}
        self._table = _Table(writer)

    def flush(self) -> None:
        self._writer.add_runs(self._table.unwritten)
        self._table.unwritten.clear()

    def _reserve_name(self, naming: Naming, family: int, depth: int) -> str:
        stored, taken = self._table.by_name, self._taken
        for name in run_names(naming, depth):
            if (name := _as_text(name)) not in taken and not stored[name]:
                break
        else:
            first = _as_text(next(run_names(naming, depth)))
            numbered = (f"{first}~{number}" for number in itertools.count(2))
            name = next(name for name in numbered if name not in taken and not stored[name])
        self._reserved[family] = name
        taken.add(name)
        return name

    def reserve(self, sources: Iterable[Source]) -> None:
        """Shares out names beforehand, logs first, so that none depends on which task ends first."""
        logs, others = [], []
        for source in sources:
            if source.size is None or (self._choice_for and self._choice_for(source)):
                continue
            if has_log_name(source.named):
                logs.append(source)
            elif not has_packed_name(source.named):
                others.append(source)
        for source in logs + others:
            naming = read_path(source.named)
            family = _family(naming)
            self._placings[source.named] = family, naming.rank, naming.attempt
            if family not in self._reserved and not self._table.by_family[family]:
                self._reserve_name(naming, family, source.depth)

    def chosen(self, source: Source, path: str) -> int | None:
        choice = self._choice_for and self._choice_for(source)
        if choice and (name := choice.name(_named(source, path), source.depth)):
            return self._table.by_name[name] or self._table.add(name, None)
        return None

    def place(self, source: Source, path: str, run: int | None = None) -> tuple[int, int | None, int | None]:
        """The run, rank and attempt of the log at `path` in a source. `run` is an earlier choice."""
        named, table = path if path == source.named else _named(source, path), self._table
        if (placing := self._placings.pop(named, None)) is None:
            naming = read_path(named)
            placing = _family(naming), naming.rank, naming.attempt
        family, rank, attempt = placing
        run = (self._choice_for and self.chosen(source, path)) or run or table.by_family[family]
        if not run:
            name = self._reserved.get(family) or self._reserve_name(read_path(named), family, source.depth)
            run = table.add(name, family)
        return run, rank, attempt

    def family(self, source: Source, path: str) -> int:
        return _family(read_path(_named(source, path)))

    def regroup(self, sources: Iterable[Source]) -> list[int]:
        """Applies the user's choice to what these sources have in the index already. Returns the files that moved."""
        left = {}
        for source in sources:
            for file in self._writer.files.of_source(source.path):
                if self.chosen(source, file.path) not in (None, file.run):
                    self._writer.place_file(file.id, *self.place(source, file.path))
                    left[file.id] = file.run
        self.drop_if_empty(left.values())
        return list(left)

    def drop_if_empty(self, runs: Iterable[int]) -> None:
        self.flush()
        for run in set(runs):
            if self._writer.drop_run_if_empty(run):
                self._table = _Table(self._writer)
