"""The files that hold facts: in the index, or where that is read-only, in the user's cache.

A file has the key of the rules, the count of its entries, a row for each, their data, and a checksum of all that. It
is replaced whole and never locked. Whatever is wrong with one, it counts as empty.
"""

import contextlib
import os
import stat
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from xxhash import xxh3_64, xxh3_64_digest

from logsearch.runs.cache.keys import name_key
from logsearch.store.catalog import Snapshot

FOLDER = "facts"
ROOM = 1 << 30
"""Bytes that a user's cache may take, for all indexes together, and the least that an index gives to facts with
arguments, such as the points of one metric."""
_SHARE_OF_TEXT = 20  # a larger index gives them one part in so many of its text's size
_HEADER, _ROW = struct.Struct("<8sQ"), struct.Struct("<8sQ8s16s16sQ")
_PRUNED = (
    "pruned-"  # starts the name of an empty file, which ends in the commit that a user's cache was pruned at
)


class Entry(NamedTuple):
    """One fact of one run, or of one part of it. The keys are those of `keys.py`."""

    run: bytes  # the key of its name
    part: int
    commit: bytes  # at which it was derived
    text: bytes  # the run's key then
    content: bytes  # for a part, the key of all that it depends on
    data: bytes


def _cache_root() -> str:
    return os.path.join(
        os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "logsearch", FOLDER
    )


def _listed(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _delete(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)


def _read(path: str) -> tuple[bytes, list[Entry]]:
    """The key of a file's rules, and its entries."""
    try:
        with open(path, "rb", buffering=0) as file:
            data = file.read()
    except OSError:
        return b"", []
    if len(data) < _HEADER.size or xxh3_64_digest(memoryview(data)[:-8]) != data[-8:]:
        return b"", []
    rules, count = _HEADER.unpack_from(data)
    entries, position = [], _HEADER.size + count * _ROW.size
    for *keys, size in _ROW.iter_unpack(data[_HEADER.size : position]) if position < len(data) else ():
        entries.append(Entry._make((*keys, data[position : position + size])))
        position += size
    return rules, entries


def _write(path: str, rules: bytes, entries: list[Entry], mode: int) -> None:
    rows = (_ROW.pack(*entry[:-1], len(entry.data)) for entry in entries)
    draft, checksum = f"{path}~{os.urandom(6).hex()}", xxh3_64()
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with open(descriptor, "wb") as file:
            with contextlib.suppress(OSError):  # some file systems have no modes
                os.fchmod(descriptor, mode)
            for data in (
                b"".join([_HEADER.pack(rules, len(entries)), *rows]),
                *(each.data for each in entries),
            ):
                file.write(data)
                checksum.update(data)
            file.write(checksum.digest())
        os.replace(draft, path)
    except BaseException:
        _delete(draft)
        raise


def _prune(folder: str, keeps: Callable[[Entry], bool]) -> None:
    for name in _listed(folder):
        rules, entries = _read(path := f"{folder}/{name}")
        kept = [] if "~" in name else list(filter(keeps, entries))
        if not kept:
            _delete(path)
        elif len(kept) < len(entries):
            try:
                _write(path, rules, kept, os.stat(path).st_mode & 0o666)
            except OSError:
                _delete(path)


class _Budget:
    """Bounds the size of some files. Those of facts with arguments go first, and of those the oldest."""

    def __init__(self, paths: Callable[[], Iterable[str]], limit: int) -> None:
        self._paths, self._limit = paths, limit
        self._room = (
            0  # what may be written before the files are measured again, since other processes add some too
        )

    def _measured(self) -> Iterator[tuple[bool, float, int, str]]:
        for path in self._paths():
            with contextlib.suppress(OSError):
                status = os.stat(path)
                yield "+" not in os.path.basename(path), status.st_mtime, status.st_size, path

    def admits(self, size: int) -> bool:
        """Deletes files until there is room for `size` more bytes, unless that is too much to keep at all."""
        if size > self._limit // 2:
            return False
        if self._room < size:
            files = sorted(self._measured(), reverse=True)
            room = self._limit - sum(taken for *_, taken, _ in files)
            wanted = size + self._limit // 4 if room < size else 0
            while files and room < wanted:
                *_, taken, path = files.pop()
                _delete(path)
                room += taken
            self._room = min(room, self._limit // 16)
        self._room -= size
        return True


class FactFiles:
    """The folders of one index's facts."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._own = snapshot, os.path.join(snapshot.root, FOLDER)
        self._users = os.path.join(_cache_root(), name_key(os.path.realpath(snapshot.root)).hex())
        self._folders = [self._own, self._users] if os.path.isdir(self._users) else [self._own]

    def drop_removed_runs(self, commit: bytes) -> None:
        """From this user's cache, which another user's `rm` cannot reach. It is done once for each commit."""
        if self._users in self._folders and not os.path.exists(
            mark := f"{self._users}/{_PRUNED}{commit.hex()}"
        ):
            names = {name_key(run.name) for run in self._snapshot.runs()}
            with contextlib.suppress(OSError):
                _prune(self._users, lambda entry: entry.run in names or entry.commit == commit)
                os.close(os.open(mark, os.O_WRONLY | os.O_CREAT, 0o600))

    def read(self, name: str, rules: bytes) -> Iterator[Entry]:
        """The entries of the files of this name that these rules made. Those of the user's cache come last."""
        for folder in self._folders:
            key, entries = _read(f"{folder}/{name}")
            yield from entries if key == rules else ()

    @cached_property
    def _mode(self) -> int:
        """Whoever may read or change the stored text may do so to its facts, whatever this user's umask."""
        like = os.stat(os.path.join(self._snapshot.root, "segments"))
        with contextlib.suppress(FileExistsError):
            os.mkdir(self._own, 0o700)
            with contextlib.suppress(OSError):
                os.chown(self._own, like.st_uid if os.geteuid() == 0 else -1, like.st_gid)
            with contextlib.suppress(OSError):
                os.chmod(self._own, stat.S_IMODE(like.st_mode))
        return like.st_mode & 0o666

    @cached_property
    def _own_budget(self) -> _Budget:
        folder, text = self._own, sum(self._snapshot.segment_sizes().values())
        return _Budget(
            lambda: (f"{folder}/{name}" for name in _listed(folder) if "+" in name),
            max(ROOM, text // _SHARE_OF_TEXT),
        )

    @cached_property
    def _users_budget(self) -> _Budget:
        root = _cache_root()
        return _Budget(
            lambda: (f"{root}/{each}/{name}" for each in _listed(root) for name in _listed(f"{root}/{each}")),
            ROOM,
        )

    def write(self, name: str, rules: bytes, entries: list[Entry]) -> None:
        """Raises OSError if there is nowhere to write."""
        size = _HEADER.size + sum(_ROW.size + len(entry.data) for entry in entries) + 8
        try:
            if "+" not in name or self._own_budget.admits(size):
                _write(f"{self._own}/{name}", rules, entries, self._mode)
                if self._users in self._folders:  # or an older copy there would hide this one
                    _delete(f"{self._users}/{name}")
        except OSError:
            os.makedirs(_cache_root(), 0o700, exist_ok=True)
            os.makedirs(self._users, 0o700, exist_ok=True)
            self._folders = [self._own, self._users]
            if self._users_budget.admits(size):
                _write(f"{self._users}/{name}", rules, entries, 0o600)

    def delete(self, name: str) -> None:
        for folder in self._folders:
            _delete(f"{folder}/{name}")

    def prune(self, keeps: Callable[[Entry], bool]) -> None:
        """Deletes all other entries, and whatever else is in the folders."""
        for folder in self._folders:
            _prune(folder, keeps)
