"""Puts files into runs: by the user's choice, else by their paths, under names that never collide."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable

from logsearch.errors import LogsearchError
from logsearch.indexer.candidates import HELD_BY_SOURCE, source_range
from logsearch.indexer.naming import Naming, read_path, run_names
from logsearch.indexer.sniffing import has_log_name, has_packed_name
from logsearch.indexer.sources import Source, mark
from logsearch.store.writer import Writer


def _as_text(name: str) -> str:
    """The name with any undecodable byte of a file name spelled out."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _family(naming: Naming) -> int:
    return mark(os.fsencode(naming.family))


def _named(source: Source, path: str) -> str:
    """The path by which the log at `path` in a source was found."""
    return (f"/{source.path.strip('<>')}" if source.size is None else source.named) + path[len(source.path) :]


class Choice:
    """The user's `--run` or `--run-pattern`."""

    def __init__(self, run: str | None, pattern: str | None) -> None:
        if run is not None and pattern is not None:
            raise LogsearchError("give --run or --run-pattern, not both")
        if run is not None and not run.strip():
            raise LogsearchError("the name of a run cannot be empty")
        try:
            self._pattern = None if pattern is None else re.compile(pattern)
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


class Runs:
    def __init__(self, writer: Writer, choice: Choice) -> None:
        self._writer, self.choice = writer, choice
        self._reserved: dict[str, str] = {}  # family: name
        self._taken: set[str] = set()
        self._namings: dict[str, Naming] = {}
        self._unsettled: set[int] = set()

    def _one(self, query: str, argument: object) -> int | None:
        row = self._writer.db.execute(query, [argument]).fetchone()
        return row[0] if row else None

    def _of_family(self, naming: Naming) -> int | None:
        return self._one("SELECT id FROM runs WHERE family = ?", _family(naming))

    def _free_name(self, naming: Naming, depth: int) -> str:
        if naming.family not in self._reserved:
            first = _as_text(next(run_names(naming, depth)))
            numbered = (f"{first}~{number}" for number in itertools.count(2))
            for name in itertools.chain(map(_as_text, run_names(naming, depth)), numbered):
                if name not in self._taken and not self._one("SELECT id FROM runs WHERE name = ?", name):
                    break
            self._reserved[naming.family] = name
            self._taken.add(name)
        return self._reserved[naming.family]

    def reserve(self, sources: Iterable[Source]) -> None:
        """Shares out names beforehand, logs first, so that none depends on which task ends first."""
        if self.choice:
            return
        for source in sorted(sources, key=lambda source: not has_log_name(source.named)):
            if source.size is not None and (has_log_name(source.named) or not has_packed_name(source.named)):
                naming = self._namings[source.named] = read_path(source.named)
                if not self._of_family(naming):
                    self._free_name(naming, source.depth)

    def chosen(self, source: Source, path: str) -> int | None:
        if name := self.choice and self.choice.name(_named(source, path), source.depth):
            return self._one("SELECT id FROM runs WHERE name = ?", name) or self._add(name, None)
        return None

    def _add(self, name: str, family: int | None) -> int:
        cursor = self._writer.edit().execute("INSERT INTO runs (name, family) VALUES (?, ?)", [name, family])
        return cursor.lastrowid or 0

    def place(self, source: Source, path: str, run: int | None = None) -> tuple[int, int | None, int | None]:
        """The run, rank and attempt of the log at `path` in a source. `run` is an earlier choice."""
        named = _named(source, path)
        naming = self._namings.pop(named, None) or read_path(named)
        run = self.chosen(source, path) or run or self._of_family(naming)
        run = run or self._add(self._free_name(naming, source.depth), _family(naming))
        if naming.node or naming.local_rank is not None:
            self._unsettled.add(run)
        return run, naming.rank, naming.attempt

    def family(self, source: Source, path: str) -> int:
        return _family(read_path(_named(source, path)))

    def regroup(self, sources: Iterable[Source]) -> None:
        """Applies the user's choice to what these sources have in the index already."""
        left = []
        query = f"SELECT id, run, path FROM files WHERE {HELD_BY_SOURCE}"
        for source in sources if self.choice else ():
            for file, run, path in self._writer.db.execute(query, source_range(source.path)).fetchall():
                if self.chosen(source, os.fsdecode(path)) not in (None, run):
                    row = [*self.place(source, os.fsdecode(path)), file]
                    self._writer.edit().execute(
                        "UPDATE files SET run = ?, rank = ?, attempt = ? WHERE id = ?", row
                    )
                    left.append(run)
        self.drop_if_empty(left)

    def drop_if_empty(self, runs: Iterable[int]) -> None:
        query = "DELETE FROM runs WHERE id = ? AND NOT EXISTS (SELECT 1 FROM files WHERE run = runs.id)"
        for run in set(runs):
            self._writer.edit().execute(query, [run])

    def settle_ranks(self) -> None:
        """A local rank is the global one on a single node, and a rank that two nodes claim is not global."""
        for run in self._unsettled:
            rows = self._writer.db.execute("SELECT id, path FROM files WHERE run = ?", [run]).fetchall()
            namings = {file: read_path(os.fsdecode(path)) for file, path in rows}
            nodes = defaultdict(set)
            for naming in namings.values():
                if naming.node:
                    nodes[naming.attempt, naming.rank].add(naming.node)
            several = len(set().union(*nodes.values())) > 1
            repeated = any(rank is not None and len(names) > 1 for (_, rank), names in nodes.items())
            for file, naming in namings.items():
                if naming.rank is not None:
                    rank = None if repeated and naming.node else naming.rank
                elif naming.local_rank is not None:
                    rank = None if several else naming.local_rank
                else:
                    continue
                self._writer.edit().execute("UPDATE files SET rank = ? WHERE id = ?", [rank, file])
        self._unsettled.clear()
