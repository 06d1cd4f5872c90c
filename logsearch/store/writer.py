"""The one writer of an index: its lock, its commits, and the removal of what no catalog names.

A commit edits a private copy of the catalog, flushes it, and then replaces `index.json`. Until that
rename nothing has changed for any reader, so a fault at any step leaves only leftovers.
"""

import contextlib
import errno
import fcntl
import json
import os
import re
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator

from logsearch.errors import LogsearchError
from logsearch.store.bookkeeping import Bookkeeping
from logsearch.store.catalog import FORMAT, LOCK, POINTER, SCHEMA, Snapshot, read_pointer
from logsearch.store.checksum import file_digest
from logsearch.store.durable import sync
from logsearch.store.segment import SegmentInfo, segment_path

NEXT_POINTER = f"{POINTER}.next"
_CATALOG = re.compile(r"catalog-[0-9a-f]{16}\.sqlite")
_SEGMENT = re.compile(r"[0-9a-f]{24}")
_COMMIT_SHARE = 20  # commits copy the catalog, so they are spaced to take a twentieth of the time at most


def _prepare_folder(root: str) -> None:
    """Makes sure that `root` is an index, or a place where one can start without harm."""
    try:
        os.makedirs(root, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise LogsearchError(f"{root} is not a folder, so it cannot hold an index") from None
    names = os.listdir(root)
    ours = (LOCK, NEXT_POINTER, "lost+found", "extractors.toml", "extractors.toml.draft", "formats")
    if {LOCK, "segments"} <= {*names} or (
        POINTER in names and (LOCK in names or any(map(_CATALOG.fullmatch, names)))
    ):
        read_pointer(root)
    elif not all(name in ours or _CATALOG.fullmatch(name) for name in names):
        raise LogsearchError(f"{root} holds other files and is not an index; choose a new or empty folder")


@contextlib.contextmanager
def _locked(root: str, announce: Callable[[str], None]) -> Iterator[None]:
    """The kernel drops the lock with its process, so there is never a stale one."""
    try:
        descriptor = os.open(os.path.join(root, LOCK), os.O_RDWR | os.O_CREAT, 0o666)
    except OSError as error:
        raise OSError(error.errno, error.strerror, f"cannot write to the index at {root}") from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = os.pread(descriptor, 200, 0).decode(errors="replace").strip() or "another process"
            announce(f"waiting for the index at {root}, which is held by {holder}")
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        except OSError as error:
            raise LogsearchError(
                f"cannot lock {root} ({error.strerror}); writing needs a file system mounted with flock"
            ) from None
        holder = f"process {os.getpid()} on {os.uname().nodename} since {time.strftime('%F %T')}"
        with contextlib.suppress(OSError):  # on a full disk, leftovers must still be cleared
            os.pwrite(descriptor, f"{holder:199}\n".encode(), 0)
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def open_writer(root: str, announce: Callable[[str], None], create: bool = False) -> Iterator["Writer"]:
    """Waits for the index's lock. What has not been committed when the block ends is discarded."""
    if create:
        _prepare_folder(root)
    else:
        read_pointer(root)
    with _locked(root, announce):
        try:
            with contextlib.closing(Writer(root)) as writer:
                writer.sweep()
                yield writer
        except sqlite3.OperationalError as error:
            raise OSError(f"cannot write the catalog in {root}: {error}") from None
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO):
                error.filename = root  # a failed write names no file, or one that is gone by now
            raise


class Writer(Bookkeeping):
    """Changes an index whose lock is held. `db` reads the state so far; `edit()` changes it."""

    snapshot: Snapshot  # the last commit

    def __init__(self, root: str) -> None:
        self.root = root
        self._draft: sqlite3.Connection | None = None
        self._draft_path = ""
        self._dropped: set[str] = set()
        self._next_commit = 0.0
        if not os.path.exists(os.path.join(root, POINTER)):
            with contextlib.closing(self._new_draft(None)) as draft:
                draft.executescript(SCHEMA)
            self._publish()
            sync(os.path.dirname(root))
        self.snapshot = Snapshot(root)

    @property
    def db(self) -> sqlite3.Connection:
        return self._draft or self.snapshot.db

    def _new_draft(self, original: str | None) -> sqlite3.Connection:
        self._draft_path = os.path.join(self.root, f"catalog-{os.urandom(8).hex()}.sqlite")
        if original:
            shutil.copyfile(original, self._draft_path)
        else:
            # SQLite would not give a group the write access of the umask.
            open(self._draft_path, "xb").close()
        draft = sqlite3.connect(self._draft_path)
        draft.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA locking_mode = EXCLUSIVE;"
            "PRAGMA cache_size = -8192; PRAGMA temp_store = MEMORY"
        )
        if original and len(draft.execute("SELECT * FROM segments").description) < len(SegmentInfo._fields):
            for column in "earliest", "latest":  # which format 1 lacks
                draft.execute(f"ALTER TABLE segments ADD {column} INTEGER")
        return draft

    def edit(self) -> sqlite3.Connection:
        self._draft = self._draft or self._new_draft(self.snapshot.catalog_path)
        return self._draft

    def drop_segment(self, name: str) -> None:
        """Takes a segment out of the catalog, with the pieces that are still in it."""
        for table in ("pieces", "remnants", "due"):
            self.edit().execute(f"DELETE FROM {table} WHERE segment = ?", [name])
        self.edit().execute("DELETE FROM segments WHERE name = ?", [name])
        self._dropped.add(name)

    def size_on_disk(self) -> int:
        query = "SELECT total(json_extract(value, '$[0]')) FROM segments, json_each(manifest)"
        return int(self.db.execute(query).fetchone()[0]) + os.path.getsize(self.snapshot.catalog_path)

    def _publish(self) -> None:
        sync(self._draft_path)
        name, checksum = os.path.basename(self._draft_path), file_digest(self._draft_path)
        path = os.path.join(self.root, NEXT_POINTER)
        with open(path, "w") as file:
            json.dump({"format": FORMAT, "catalog": name, "digest": checksum}, file)
        sync(path)
        sync(self.root)
        os.replace(path, os.path.join(self.root, POINTER))
        sync(self.root)

    def commit(self, vacuum: bool = False) -> None:
        """Publishes the edits. `vacuum` leaves no trace of deleted rows in the catalog."""
        if self._draft is None:
            return
        began = time.monotonic()
        self._draft.commit()
        if vacuum:
            self._draft.execute("VACUUM")
        self._draft.close()
        self._draft = None
        self._publish()
        previous, self.snapshot = self.snapshot, Snapshot(self.root)
        previous.close()
        self._collect(self._dropped)
        self._next_commit = began + _COMMIT_SHARE * (time.monotonic() - began)

    def commit_is_due(self) -> bool:
        return time.monotonic() >= self._next_commit

    def _collect(self, segments: set[str]) -> None:
        """Deletes the catalogs that nobody reads, and those of these segments that no other catalog names."""
        current, doomed = read_pointer(self.root)[0], set(segments)
        for name in filter(_CATALOG.fullmatch, os.listdir(self.root)):
            path = os.path.join(self.root, name)
            if (name == current or not _delete_unread(path)) and doomed:
                doomed -= _segments_of(path)
        for name in doomed:
            shutil.rmtree(segment_path(self.root, name), ignore_errors=True)
        self._dropped -= doomed

    def sweep(self) -> None:
        """Clears all leftovers. No segment may be in the making, and no edit pending."""
        folder = os.path.join(self.root, "segments")
        names = os.listdir(folder) if os.path.isdir(folder) else []
        self._collect(set(filter(_SEGMENT.fullmatch, names)))
        with contextlib.suppress(FileNotFoundError):
            os.unlink(os.path.join(self.root, NEXT_POINTER))

    def close(self) -> None:
        if self._draft:
            self._draft.close()
        self.snapshot.close()
        with contextlib.suppress(OSError):  # the next writer tries again
            sync(self.root)  # a commit that failed late must be on the disk before the older state goes
            self.sweep()


def _delete_unread(catalog: str) -> bool:
    try:
        with open(catalog, "r+b") as file:  # NFS grants an exclusive lock only to a writable file
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.unlink(catalog)
    except (BlockingIOError, PermissionError):
        return False
    return True


def _segments_of(catalog: str) -> set[str]:
    uri = "".join(f"%{byte:02x}" for byte in os.fsencode(catalog)[1:])
    with contextlib.closing(sqlite3.connect(f"file:/{uri}?immutable=1", uri=True)) as db:
        return {name for (name,) in db.execute("SELECT name FROM segments")}
