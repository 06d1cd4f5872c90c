"""Finds the kept facts of runs, and keeps new ones.

One fact of `_RUNS_IN_A_FILE` runs with neighbouring ids is one file, since opening a file for each run would be most
of what a question about an archive costs. A large entry has a file to itself.
"""

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from logsearch.errors import DamagedIndexError
from logsearch.runs.cache.files import Entry, FactFiles
from logsearch.runs.cache.keys import commit_key, name_key, text_keys
from logsearch.runs.cache.packing import pack, unpack
from logsearch.store.catalog import Run, Snapshot
from logsearch.store.folder import read_pointer
from logsearch.store.recent import Recent

MANY = 1000  # runs, from which on what is gathered from them is kept
_RUNS_IN_A_FILE = 256
_LARGE = 64 << 10  # bytes of an entry
_IN_MEMORY = 32 << 20  # bytes of files that were read, and of entries that wait to be written
_WRITE_EVERY = 5  # seconds, so that little is lost if a long question is killed
_NO_KEY = bytes(16)

Entries = dict[tuple[bytes, int], Entry]
"""By the key of the run's name, and the part."""

Values = dict[str, Any]
"""By the name of a run."""


def _shared_file(label: str, run: Run) -> str:
    return f"{label}.{run.id // _RUNS_IN_A_FILE}"


def _own_file(label: str, run: Run, part: int) -> str:
    return f"{label}.{name_key(run.name).hex()}.{part}"


def _is_live(snapshot: Snapshot, entries: Collection[Entry], runs: Iterable[Run]) -> Callable[[Entry], bool]:
    """Makes a test of whether one of these entries is of the text that one of these runs now has."""
    names, keys = {entry.run for entry in entries}, dict[bytes, bytes]()
    for run in runs:
        if not entries or name_key(run.name) in names:
            with contextlib.suppress(DamagedIndexError):
                keys[name_key(run.name)] = text_keys(snapshot, [run])[run.id]
    return lambda entry: keys.get(entry.run) == entry.text


def sweep(snapshot: Snapshot, doomed: Collection[Run] = ()) -> None:
    """Deletes these runs' facts, any of text that the index no longer has in that run, and all that is gathered."""
    FactFiles(snapshot).prune(_is_live(snapshot, (), set(snapshot.runs()).difference(doomed)))


class FactCache:
    """The packed facts of one snapshot's runs, as the rules with the key `rules` derive them.

    An entry counts only for the text that it was derived from. With `writing` false, new ones wait for `take_new`.
    """

    def __init__(self, snapshot: Snapshot, rules: bytes, writing: bool = True) -> None:
        self._snapshot, self.rules, self._writing = snapshot, rules, writing
        self._files, self._commit = FactFiles(snapshot), commit_key(snapshot)
        self._files.drop_removed_runs(self._commit)
        self._text_keys: dict[int, bytes] = {}
        self._read: Recent[Entries] = Recent(_IN_MEMORY)
        self._new: dict[str, Entries] = defaultdict(dict)
        self._new_bytes, self._written_at = 0, time.monotonic()

    def _stored(self, name: str) -> Entries:
        return {entry[:2]: entry for entry in self._files.read(name, self.rules)}

    def _entries(self, name: str) -> Entries:
        if (entries := self._read.get(name)) is None:
            entries = self._stored(name) | self._new.get(name, {})
            self._read.put(name, entries, sum(len(entry.data) + 300 for entry in entries.values()) + 300)
        return entries

    def _large_entry(self, label: str, run: Run, part: int) -> Entry | None:
        name = _own_file(label, run, part)
        return next(iter((self._new.get(name) or self._stored(name)).values()), None)

    def load_keys(self, runs: Sequence[Run]) -> None:
        """Works out the text keys of many runs at once, which is quicker than one at a time."""
        if unknown := [run for run in runs if run.id not in self._text_keys]:
            self._text_keys |= text_keys(self._snapshot, unknown)

    def find(self, label: str, runs: Sequence[Run]) -> dict[Run, bytes]:
        """One fact of those of these runs that have it."""
        found: dict[Run, Entry] = {}
        files: dict[int, Entries] = {}
        for run in runs:
            if (entries := files.get(run.id // _RUNS_IN_A_FILE)) is None:
                entries = files[run.id // _RUNS_IN_A_FILE] = self._entries(_shared_file(label, run))
            entry = entries.get((name_key(run.name), 0))
            if entry := self._large_entry(label, run, 0) if entry and not entry.data else entry:
                found[run] = entry
        self.load_keys([run for run, entry in found.items() if entry.commit != self._commit])
        return {
            run: entry.data
            for run, entry in found.items()
            if entry.commit == self._commit or entry.text == self._text_keys[run.id]
        }

    def find_part(self, label: str, run: Run, part: int, content: bytes) -> bytes | None:
        """A fact of a part of a run counts while the key of its `content` is the same, even if the run has grown."""
        entry = self._entries(_shared_file(label, run)).get((name_key(run.name), part))
        entry = self._large_entry(label, run, part) if entry and not entry.data else entry
        return entry.data if entry and entry.content == content else None

    def add(self, label: str, run: Run, data: bytes, part: int = 0, content: bytes = _NO_KEY) -> None:
        self.load_keys([run])
        entry = Entry(name_key(run.name), part, self._commit, self._text_keys[run.id], content, data)
        if len(data) > _LARGE:  # the shared file then has an entry with no data
            self.add_entry(_own_file(label, run, part), entry)
            entry = entry._replace(data=b"")
        self.add_entry(_shared_file(label, run), entry)

    def add_entry(self, name: str, entry: Entry) -> None:
        self._new[name][entry[:2]] = entry
        self._new_bytes += len(entry.data)
        if (read := self._read.get(name)) is not None:
            read[entry[:2]] = entry

    def take_new(self) -> dict[str, Entries]:
        """The entries that have not been written, by the names of their files. The cache is then rid of them."""
        new, self._new, self._new_bytes = self._new, defaultdict(dict), 0
        return new

    def _write(self, name: str, entries: list[Entry], surviving: Callable[[Snapshot], list[Entry]]) -> None:
        """Keeps what is `surviving` in the index as it now is, so that no text comes back that `rm` has deleted."""
        with contextlib.suppress(OSError, DamagedIndexError):
            pointer = read_pointer(self._snapshot.root)
            if pointer[0] != os.path.basename(self._snapshot.catalog_path):
                with Snapshot(self._snapshot.root) as later:
                    entries = surviving(later)
            if entries:
                self._files.write(name, self.rules, entries)
                if (
                    read_pointer(self._snapshot.root) != pointer
                ):  # an `rm` may have swept just before the write
                    self._files.delete(name)

    def _write_new(self, name: str, new: Entries) -> None:
        entries = list((new if name.count(".") > 1 else self._stored(name) | new).values())
        self._write(
            name, entries, lambda later: list(filter(_is_live(later, entries, later.runs()), entries))
        )

    def flush(self, only_if_due: bool = False) -> None:
        """Writes the new entries. None is kept if text was lost while they were derived."""
        due = self._new_bytes > _IN_MEMORY or time.monotonic() > self._written_at + _WRITE_EVERY
        if self._writing and (due or not only_if_due):
            for name, new in self.take_new().items():
                if not self._snapshot.losses:
                    self._write_new(name, new)
            self._written_at = time.monotonic()

    def gathered(
        self,
        runs: list[Run],
        gather: Callable[[list[Run]], Values],
        kind: str,
        *arguments: str,
        many: int | None = None,
        outside: Callable[[], str] = str,
    ) -> Values:
        """A small value of each run, from one entry for all runs. The result may have other runs' values too.

        `gather` makes those of some runs from their facts and the `arguments`, and may leave out what is None.
        After a commit it gets only the runs that changed, or all if the key of what it reads `outside` them has.
        """
        if len(runs) < min(many or MANY, MANY):
            return gather(runs)
        snapshot, name = self._snapshot, f"{kind}+{name_key(ascii(arguments)).hex()}"
        kept = self._stored(name)
        of_values, of_keys = (kept.get((_NO_KEY[:8], part)) for part in range(2))
        values: Values = unpack(of_values.data) if of_values and of_keys else {}
        if current := of_keys is not None and of_keys.commit == self._commit:
            packed_keys = of_keys.data
        else:
            self.load_keys(every := snapshot.runs())
            before = unpack(of_keys.data) if of_keys else {}
            shared = outside()
            keys = {run.name: self._text_keys[run.id].hex() + shared for run in every}
            values = {name: value for name, value in values.items() if keys.get(name) == before[name]}
            packed_keys = pack(keys)
        if (missing := [run for run in runs if run.name not in values]) or not current:
            values |= dict.fromkeys(run.name for run in missing) | (gather(missing) if missing else {})
            entries = [
                Entry(_NO_KEY[:8], part, self._commit, _NO_KEY, _NO_KEY, data)
                for part, data in enumerate((pack(values), packed_keys))
            ]
            if not snapshot.losses:  # a later commit may only have added text
                self._write(
                    name, entries, lambda later: entries * (snapshot.file_marks() <= later.file_marks())
                )
        return values
