"""The files of facts, one for each run: in the index, or where that is read-only, in the user's cache.

A file is the run's key, a line of JSON with the size of each fact, the facts, and a checksum of all that. It is
replaced whole and never locked. Whatever is wrong with one, it counts as missing.

What is gathered from all runs is in a file of the same kind, whose key is that of a commit.
"""

import contextlib
import json
import os
import stat
from collections.abc import Callable, Collection, Iterator
from functools import cached_property

from xxhash import xxh3_64_digest

from logsearch.errors import DamagedIndexError
from logsearch.runs.facts.keys import TEXT_KEY, commit_key, file_name, text_key
from logsearch.store.catalog import Run, Snapshot, read_pointer

FOLDER = "facts"
CACHE_SIZE = 1 << 30
"""Bytes that a user's cache may take, for all indexes together."""
_GATHERED = 8  # files of each kind

Packed = dict[str, bytes]
"""A run's facts, compressed, by name."""


def _cache_root() -> str:
    return os.path.join(
        os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "logsearch", FOLDER
    )


def _folders(snapshot: Snapshot) -> tuple[str, str]:
    """The index's own, and the one for it in this user's cache."""
    return os.path.join(snapshot.root, FOLDER), os.path.join(
        _cache_root(), file_name(os.path.realpath(snapshot.root))
    )


def _gathered_name(kind: str, key: bytes) -> str:
    """No run has it. Questions of one kind share a few files, so that these take bounded room."""
    return file_name(f"\0{kind} {key[-1] % _GATHERED}")


def _listed(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _delete(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)


def _content(path: str, most: int = -1) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(most)
    except OSError:
        return b""


def _read(path: str, key: bytes) -> Packed:
    data = _content(path)
    if not data.startswith(key) or xxh3_64_digest(memoryview(data)[:-8]) != data[-8:]:
        return {}
    facts, at = {}, data.index(b"\n", len(key)) + 1
    for name, size in json.loads(data[len(key) : at].decode()).items():
        facts[name], at = data[at : at + size], at + size
    return facts


def _replace(path: str, data: bytes, mode: int) -> None:
    draft = f"{path}.{os.urandom(6).hex()}"
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with open(descriptor, "wb") as file:
            with contextlib.suppress(OSError):  # some file systems have no modes
                os.fchmod(descriptor, mode)
            file.write(data)
        os.replace(draft, path)
    except BaseException:
        _delete(draft)
        raise


def _cached_files() -> Iterator[tuple[float, int, str]]:
    root = _cache_root()
    for folder in _listed(root):
        for name in _listed(f"{root}/{folder}"):
            with contextlib.suppress(OSError):
                status = os.stat(path := f"{root}/{folder}/{name}")
                yield status.st_mtime, status.st_size, path


def _make_room(size: int) -> int:
    """Deletes the oldest files of a cache that has no room for `size` more bytes. Returns the room there is then."""
    files = sorted(_cached_files(), reverse=True)
    room = CACHE_SIZE - sum(taken for _, taken, _ in files)
    wanted = size + CACHE_SIZE // 4 if room < size else 0
    while files and room < wanted:
        _, taken, path = files.pop()
        _delete(path)
        room += taken
    return room


class Shelf:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._own, self._cache = _folders(snapshot)
        self._room = 0  # what may go into the cache before it is measured again
        self._later: Snapshot | None = None
        if cached := _listed(self._cache):  # another user may have removed runs
            for name in set(cached).difference(file_name(run.name) for run in snapshot.runs()):
                with contextlib.suppress(OSError):
                    if _content(path := f"{self._cache}/{name}", TEXT_KEY) != commit_key(snapshot):
                        os.unlink(path)
        self._folders = [self._own, self._cache] if cached else [self._own]

    def read(self, run: Run, key: bytes) -> Packed:
        name = file_name(run.name)
        return {fact: data for each in self._folders for fact, data in _read(f"{each}/{name}", key).items()}

    def read_gathered(self, kind: str, key: bytes) -> tuple[bool, Packed]:
        """Whether it is of this commit, and what was last gathered under this key."""
        commit, earlier = commit_key(self._snapshot), Packed()
        for folder in self._folders:
            then = _content(path := f"{folder}/{_gathered_name(kind, key)}", TEXT_KEY)
            if (found := _read(path, then + key)) and then == commit:
                return True, found
            earlier = found or earlier
        return False, earlier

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

    def _write_cached(self, name: str, data: bytes) -> None:
        if len(data) > CACHE_SIZE // 2:
            return
        os.makedirs(_cache_root(), 0o700, exist_ok=True)
        os.makedirs(self._cache, 0o700, exist_ok=True)
        if self._room < len(data):  # other processes fill it too, so it is measured now and then
            self._room = min(_make_room(len(data)), CACHE_SIZE // 16)
        self._room -= len(data)
        _replace(f"{self._cache}/{name}", data, 0o600)
        self._folders = [self._own, self._cache]

    def _is_current(self, holds: Callable[[Snapshot], bool]) -> bool:
        """Whether the index is as it was, or else `holds` is true of it as it is now."""
        root = self._snapshot.root
        if (catalog := read_pointer(root)[0]) == os.path.basename(self._snapshot.catalog_path):
            return True
        if self._later is None or catalog != os.path.basename(self._later.catalog_path):
            self.close()
            self._later = Snapshot(root)
        return holds(self._later)

    def _write(self, name: str, key: bytes, facts: Packed, holds: Callable[[Snapshot], bool]) -> None:
        sizes = json.dumps({label: len(data) for label, data in facts.items()}).encode()
        data = b"".join([key, sizes, b"\n", *facts.values()])
        data += xxh3_64_digest(data)
        with contextlib.suppress(OSError, DamagedIndexError):
            if not self._is_current(holds):
                return
            try:
                _replace(f"{self._own}/{name}", data, self._mode)
            except OSError:
                self._write_cached(name, data)
            if not self._is_current(holds):  # an `rm` may have swept just before the write
                for folder in self._folders:
                    _delete(f"{folder}/{name}")

    def write(self, run: Run, key: bytes, facts: Packed) -> None:
        """Keeps nothing if there is nowhere to write, or if the run has changed or gone meanwhile."""

        def unchanged(later: Snapshot) -> bool:
            return any(key.startswith(text_key(later, same)) for same in later.runs_named(run.name))

        self._write(file_name(run.name), key, facts, unchanged)

    def write_gathered(self, kind: str, key: bytes, facts: Packed) -> None:
        """Keeps nothing if any run has lost a file meanwhile. Runs may have grown."""
        whole_key, marks = commit_key(self._snapshot) + key, self._snapshot.file_marks
        self._write(_gathered_name(kind, key), whole_key, facts, lambda later: marks() <= later.file_marks())

    def close(self) -> None:
        if self._later:
            self._later.close()
            self._later = None


def sweep(snapshot: Snapshot, doomed: Collection[Run] = ()) -> None:
    """Deletes these runs' facts, any of text that the index no longer has in that run, and all that is gathered."""
    runs = {file_name(run.name): run for run in set(snapshot.runs()).difference(doomed)}
    for folder in _folders(snapshot):
        for name in _listed(folder):
            path, key = f"{folder}/{name}", None
            with contextlib.suppress(KeyError, DamagedIndexError):
                key = text_key(snapshot, runs[name])
            if _content(path, TEXT_KEY) != key:
                _delete(path)
