"""The one writer of an index: its lock, its commits, and the removal of what no catalog names.

A commit edits a private copy of the catalog, flushes it and its ledger, and then replaces `index.json`. Until that
rename nothing has changed for any reader, so a fault at any step leaves only leftovers.
"""

import contextlib
import errno
import fcntl
import os
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from logsearch.errors import DamagedIndexError, LogsearchError
from logsearch.store.bookkeeping import Bookkeeping
from logsearch.store.catalog import Snapshot, open_catalog
from logsearch.store.claims import CLAIM, NEXT_POINTER, Claim
from logsearch.store.durable import overwrite, sync
from logsearch.store.folder import GROUPED_NOTE, LOCK, POINTER, grouped_note, has_segments, read_pointer
from logsearch.store.ledger import (
    CATALOG,
    Ledger,
    commit_number,
    ledger_path,
    ledgers,
    new_catalog_name,
    pointer_to,
)
from logsearch.store.privacy import closed_bits
from logsearch.store.schema import ADDED_SCHEMA, ADDED_TABLES, SCHEMA
from logsearch.store.segment import SEGMENT, SegmentInfo, segment_path

_TIGHT = 9  # a level of zstd at which a ledger fits where the last one was
_COMMIT_SHARE = 20  # commits copy the catalog, so they are spaced to take a twentieth of the time at most
_FIRST_COMMIT = 1.0  # seconds. A job whose text is stored sooner commits once.


def _prepare_folder(root: str) -> None:
    """Makes sure that `root` is an index, or a place where one can start without harm."""
    try:
        os.makedirs(root, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise LogsearchError(f"{root} is not a folder, so it cannot hold an index") from None
    names = os.listdir(root)
    ours = (LOCK, "lost+found", "extractors.toml", "extractors.toml.draft", "formats")
    if has_segments(root) or (POINTER in names and (LOCK in names or any(map(CATALOG.fullmatch, names)))):
        read_pointer(root)
    elif not all(
        name in ours or name.startswith(NEXT_POINTER) or CATALOG.fullmatch(name) or CLAIM.fullmatch(name)
        for name in names
    ):
        raise LogsearchError(f"{root} holds other files and is not an index; choose a new or empty folder")


@contextlib.contextmanager
def locked(root: str, announce: Callable[[str], None]) -> Iterator[Claim]:
    """The kernel drops the lock with its process, so there is never a stale one."""
    try:
        descriptor = os.open(os.path.join(root, LOCK), os.O_RDWR | os.O_CREAT, 0o666 & ~closed_bits(root))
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
        with contextlib.closing(Claim(root, announce)) as claim:
            yield claim
    finally:
        os.close(descriptor)


def _is_full(error: BaseException) -> bool:
    """Whether it says that the disk or the quota is."""
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL


@contextlib.contextmanager
def writing(root: str, claim: Claim) -> Iterator["Writer"]:
    """What has not been committed or staged when the block ends is discarded."""
    try:
        with contextlib.closing(Writer(root, claim)) as writer:
            writer.sweep()
            yield writer
    except sqlite3.OperationalError as error:
        claim.check()
        if _is_full(error):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), root) from None
        raise OSError(f"cannot write the catalog in {root}: {error}") from None
    except (OSError, DamagedIndexError) as error:
        claim.check()  # another writer's takeover shows as missing files
        if isinstance(error, OSError) and (_is_full(error) or error.errno == errno.EIO):
            error.filename = root  # a failed write names no file, or one that is gone by now
        raise


@contextlib.contextmanager
def open_writer(root: str, announce: Callable[[str], None], create: bool = False) -> Iterator["Writer"]:
    """Waits for the index's lock."""
    if create:
        _prepare_folder(root)
    else:
        read_pointer(root)
    with locked(root, announce) as claim, writing(root, claim) as writer:
        yield writer


class Writer(Bookkeeping):
    """Changes an index whose lock is held. `db` reads the state so far; `edit()` changes it."""

    snapshot: Snapshot  # the last commit, or what has been staged since

    def __init__(self, root: str, claim: Claim) -> None:
        self.root, self._claim, self._in_place = root, claim, False
        self._draft: sqlite3.Connection | None = None
        self._draft_path, self._is_staged = "", False
        self._dropped: set[str] = set()
        self._next_commit = time.monotonic() + _FIRST_COMMIT
        if not os.path.exists(os.path.join(root, POINTER)):
            self._new_draft(None).close()
            self._publish()
            sync(os.path.dirname(root))
        self.snapshot = Snapshot(root)

    @property
    def db(self) -> sqlite3.Connection:
        return self._draft or self.snapshot.db

    def _new_draft(self, original: Snapshot | None) -> sqlite3.Connection:
        self._draft_path = os.path.join(self.root, new_catalog_name())
        if original and self._in_place:
            draft = sqlite3.connect(":memory:")
            draft.deserialize(Path(original.catalog_path).read_bytes())
        else:
            # SQLite would not give a group the write access of the umask.
            os.close(os.open(self._draft_path, os.O_WRONLY | os.O_CREAT, 0o666 & ~closed_bits(self.root)))
            if original:
                shutil.copyfile(original.catalog_path, self._draft_path)
            draft = sqlite3.connect(self._draft_path)
        draft.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA locking_mode = EXCLUSIVE;"
            "PRAGMA cache_size = -8192; PRAGMA temp_store = MEMORY;"
            + (f"PRAGMA user_version = {original.commit_number() + 1};" if original else SCHEMA)
            + ADDED_SCHEMA
        )
        if original and len(draft.execute("SELECT * FROM segments").description) < len(SegmentInfo._fields):
            for column in "earliest", "latest":  # which format 1 lacks
                draft.execute(f"ALTER TABLE segments ADD {column} INTEGER")
        return draft

    def commit_as_grouped(self) -> None:
        """Commits, and notes that all files have been looked at for joining.

        A commit copies the catalog, so none is made for the note alone. If that is lost, they are looked at again.
        """
        if self._draft:
            self.set_grouped(self.snapshot.grouped()[0], self.last_file())
            return self.commit()
        self.commit()
        mode = 0o666 & ~closed_bits(self.root)
        with contextlib.suppress(OSError):
            os.close(os.open(grouped_note(self.snapshot.catalog_path), os.O_RDONLY | os.O_CREAT, mode))

    def edit(self) -> sqlite3.Connection:
        if self._draft is None:
            self._draft = self._new_draft(self.snapshot)
            if os.path.exists(grouped_note(self.snapshot.catalog_path)):  # which holds for that catalog alone
                self.set_grouped(*self.snapshot.grouped())
        return self._draft

    def start_again(self, in_place: bool = False) -> None:
        """Discards what is not committed. `in_place` is for a full disk, and holds from now on."""
        if self._draft:
            self._draft.close()
        self.snapshot.close()
        self._is_staged = False
        self._draft, self._in_place, self.snapshot = None, self._in_place or in_place, Snapshot(self.root)
        self.sweep()

    @contextlib.contextmanager
    def unless_full(self) -> Iterator[None]:
        """A full disk ends the block quietly, and what is not committed is discarded."""
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if not _is_full(error):
                raise
            self.start_again()

    def drop_segment(self, name: str) -> None:
        """Takes a segment out of the catalog, with the pieces that are still in it."""
        for table in ("pieces", "remnants", "due"):
            self.edit().execute(f"DELETE FROM {table} WHERE segment = ?", [name])
        self.edit().execute("DELETE FROM segments WHERE name = ?", [name])
        self._dropped.add(name)

    def size_on_disk(self) -> int:
        query = "SELECT total(json_extract(value, '$[0]')) FROM segments, json_each(manifest)"
        own = self.snapshot.catalog_path, *ledgers(self.root)
        return int(self.db.execute(query).fetchone()[0]) + sum(map(os.path.getsize, own))

    def _publish(self) -> None:
        from concurrent.futures import ThreadPoolExecutor  # which an update that finds nothing does without

        name, catalog = os.path.basename(self._draft_path), Path(self._draft_path).read_bytes()
        with ThreadPoolExecutor(1, "logsearch-ledger") as thread:  # which compresses while the disk works
            ledger = thread.submit(Ledger.of, name, catalog) if commit_number(catalog) else None
            sync(self._draft_path)
        overwrite(self._claim.next_pointer, pointer_to(name, catalog))
        try:
            self._claim.check()
            if ledger:
                ledger.result().write(self.root)
            sync(self.root)
            os.replace(self._claim.next_pointer, os.path.join(self.root, POINTER))
        except FileNotFoundError:  # a writer that took over has deleted the next pointer
            Path(ledger_path(self.root, name)).unlink(missing_ok=True)
            raise
        sync(self.root)

    def _publish_in_place(self, catalog: bytes) -> None:
        """Overwrites the ledger and then the catalog, so one is always whole. After a kill, `repair` finishes it."""
        ledger = Ledger.of(os.path.basename(self._draft_path), catalog, _TIGHT)
        old = self.snapshot.catalog_path
        new_ledger = ledger_path(self.root, ledger.name)
        self.snapshot.close()
        with contextlib.ExitStack() as stack:
            try:
                for name in filter(CATALOG.fullmatch, os.listdir(self.root)):
                    stack.enter_context(_unread(os.path.join(self.root, name)))
            except BlockingIOError:
                raise LogsearchError(
                    f"the disk of {self.root} is full, and a query is reading the index; run this again when it ends"
                ) from None
            self._claim.check()
            if len(catalog) > os.path.getsize(old) + max(shutil.disk_usage(old).free - len(ledger.frame), 0):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            with contextlib.suppress(FileNotFoundError):
                os.rename(ledger_path(self.root, old), new_ledger)
            ledger.write(self.root)
            os.rename(old, self._draft_path)
            ledger.restore(self.root)

    def stage(self) -> None:
        """Puts the edits into `snapshot`, where only this writer and its workers see them until the next commit.

        That takes a fifth of a commit's time, so one call can read what it has stored and still commit only once.
        """
        if self._draft is None:
            return
        assert not self._in_place
        self._draft.commit()
        self._draft.close()
        previous, self.snapshot = self.snapshot, Snapshot(self.root, catalog=self._draft_path)
        previous.close()
        if self._is_staged:
            _delete_unread(previous.catalog_path)
        self._draft, self._is_staged = None, True

    def _end_draft(self, draft: sqlite3.Connection, vacuum: bool) -> bytes | None:
        """Returns the catalog, if that is only in memory."""
        draft.commit()
        # An empty table takes a page, for which a full disk has no room.
        for table in ADDED_TABLES if self._in_place else ():
            if not draft.execute(f"SELECT 1 FROM {table}").fetchone():
                draft.execute(f"DROP TABLE {table}")
        if vacuum:
            draft.execute("VACUUM")
        catalog = draft.serialize() if self._in_place else None
        draft.close()
        return catalog

    def commit(self, vacuum: bool = False) -> None:
        """Publishes the edits, staged ones too. `vacuum` leaves no trace of deleted rows in the catalog."""
        if self._draft is None and not self._is_staged:
            return
        if vacuum:
            self.edit()
        began, catalog = time.monotonic(), self._draft and self._end_draft(self._draft, vacuum)
        self._draft, self._is_staged = None, False
        if catalog:
            self._publish_in_place(catalog)
        else:
            self._publish()
        previous, self.snapshot = self.snapshot, Snapshot(self.root)
        previous.close()
        self._collect(self._dropped)
        self._next_commit = began + _COMMIT_SHARE * (time.monotonic() - began)

    def postpone_commit(self) -> None:
        """Makes the next commit due a second from now at the earliest."""
        self._next_commit = max(self._next_commit, time.monotonic() + _FIRST_COMMIT)

    def commit_is_due(self) -> bool:
        return time.monotonic() >= self._next_commit

    def _collect(self, segments: set[str]) -> None:
        """Deletes old ledgers and unread catalogs, and those of these segments that no other catalog names."""
        current, doomed = read_pointer(self.root)[0], set(segments)
        names, copies = os.listdir(self.root), ledgers(self.root)
        self._claim.check()
        notes = (os.path.join(self.root, name) for name in filter(GROUPED_NOTE.fullmatch, names))
        for path in {*copies, *notes} - {
            ledger_path(self.root, current),
            grouped_note(os.path.join(self.root, current)),
        }:
            Path(path).unlink(missing_ok=True)
        for name in filter(CATALOG.fullmatch, names):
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
        self._collect(set(filter(SEGMENT.fullmatch, names)))

    def close(self) -> None:
        """Discards the edits since the last stage, and commits what is staged."""
        if self._draft:
            self._draft.close()
        if self._is_staged:  # something has failed since, whose error the caller gets
            self._draft, self._draft_path = None, self.snapshot.catalog_path
            with contextlib.suppress(OSError, LogsearchError):
                self.commit()
        self.snapshot.close()
        with contextlib.suppress(OSError, LogsearchError):  # the next writer tries again
            sync(self.root)  # a commit that failed late must be on the disk before the older state goes
            if self._in_place:
                Snapshot(self.root).close()  # if that is damaged now, `repair` needs all there is
            self.sweep()


@contextlib.contextmanager
def _unread(catalog: str) -> Iterator[None]:
    """Keeps readers from it, or raises BlockingIOError if it has one."""
    with open(catalog, "r+b") as file:  # NFS grants an exclusive lock only to a writable file
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def _delete_unread(catalog: str) -> bool:
    try:
        with _unread(catalog):
            os.unlink(catalog)
    except (BlockingIOError, PermissionError):
        return False
    return True


def _segments_of(catalog: str) -> set[str]:
    with contextlib.closing(open_catalog(catalog)) as db:
        return {name for (name,) in db.execute("SELECT name FROM segments")}
