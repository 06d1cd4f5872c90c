"""Gives an index its pointer and catalog back. The caller holds its lock."""

import contextlib
import os
import sqlite3
from pathlib import Path

from logsearch.errors import DamagedIndexError, LogsearchError
from logsearch.store.catalog import Snapshot, open_catalog
from logsearch.store.durable import replace
from logsearch.store.folder import FORMAT, POINTER, read_pointer
from logsearch.store.ledger import CATALOG, Ledger, commit_number, ledger_path, ledgers, pointer_to
from logsearch.store.segment import SEGMENT

ASIDE = ".unlisted"  # ends the name of what is no part of the index, but may be all that is left of something


def _content(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except PermissionError:
        raise
    except OSError:
        return b""


def _right_ledger(root: str, named: str | None) -> Ledger | None:
    """That of the catalog which the pointer names, if either is there. Else the newest."""
    if named and (os.path.exists(os.path.join(root, named)) or os.path.exists(ledger_path(root, named))):
        return Ledger.read(ledger_path(root, named))
    whole = filter(None, map(Ledger.read, sorted(ledgers(root), key=os.path.getmtime, reverse=True)))
    return max(whole, key=lambda ledger: commit_number(ledger.catalog()), default=None)


def _listed_segments(catalog: str) -> set[str] | None:
    """None unless the catalog agrees with itself."""
    query = """SELECT 1 FROM files f WHERE head AND size != (SELECT total(size) FROM pieces WHERE file = f.id)
        OR run NOT IN (SELECT id FROM runs) UNION ALL SELECT 1 FROM segments WHERE NOT json_valid(manifest)
        UNION ALL SELECT 1 FROM pieces LEFT JOIN segments s ON name = segment
        WHERE NOT coalesce(first_block + pieces.blocks <= s.blocks, 0)"""
    with contextlib.suppress(sqlite3.Error, ValueError), contextlib.closing(open_catalog(catalog)) as db:
        if db.execute("PRAGMA integrity_check").fetchall() == [("ok",)] and not db.execute(query).fetchone():
            return {name for (name,) in db.execute("SELECT name FROM segments")}
    return None


def _adopt_catalog(root: str, named: str | None) -> bool:
    """Without a ledger, as in format 1, the pointer can still be made for the newest catalog, unchecked."""
    paths = [os.path.join(root, name) for name in filter(CATALOG.fullmatch, os.listdir(root))]
    if named and len(paths) > 1:  # the others may be older, and have runs that were removed
        paths = [path for path in paths if os.path.basename(path) == named]
    if not paths or (listed := _listed_segments(path := max(paths, key=os.path.getmtime))) is None:
        return False
    folder = os.path.join(root, "segments")
    names = set(filter(SEGMENT.fullmatch, os.listdir(folder) if os.path.isdir(folder) else ()))
    for other in [*(os.path.join(folder, name) for name in names - listed), *({*paths} - {path})]:
        os.rename(other, other + ASIDE)
    data = _content(path)
    version = FORMAT if commit_number(data) else 1
    replace(os.path.join(root, POINTER), pointer_to(os.path.basename(path), data, version))
    return True


def _is_near(one: bytes, other: bytes) -> bool:
    return len(one) == len(other) and sum(map(int.__ne__, one, other)) <= 1


def recover(root: str) -> tuple[list[str], bool]:
    """Returns the paths that it mended, and whether the catalog is known to be as it was written."""
    pointer, named = os.path.join(root, POINTER), None
    try:
        named = read_pointer(root)[0]
        Snapshot(root).close()
        return [], True
    except DamagedIndexError as damage:
        fault = str(damage).rpartition(";")[0]
        ledger = _right_ledger(root, named)
    except LogsearchError:  # a newer format, unless just that digit is damaged
        ledger = _right_ledger(root, None)
        if not ledger or not _is_near(ledger.pointer, _content(pointer)):
            raise
    if ledger:
        wanted = {pointer: ledger.pointer, os.path.join(root, ledger.name): ledger.catalog()}
        mended = [path for path, data in wanted.items() if _content(path) != data]
        ledger.restore(root)
        return mended, True
    if _adopt_catalog(root, named):
        return [pointer], False
    raise DamagedIndexError(
        f"{fault}, and the index has no whole copy of its catalog, so nothing was changed. Restore {POINTER} and "
        "the catalog from a backup; docs/format.md shows how to read the text of the segments without them"
    )
