"""Lists and opens sources. This is all that the indexer knows of where logs are kept."""

import contextlib
import fcntl
import os
import re
import stat
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from io import FileIO, RawIOBase

from logsearch.errors import LogsearchError
from logsearch.indexer.sources.sniffing import has_binary_name
from logsearch.indexer.sources.source import Excludes, Source, mark
from logsearch.indexer.sources.urls import is_url
from logsearch.indexer.summary import Problem
from logsearch.store.folder import LOCK, POINTER
from logsearch.store.privacy import Limits, limits_of

_PIPE = re.compile(r"-|/dev/stdin|/(?:dev|proc/self)/fd/\d+")
_GET_GENERATION = 0x80087601  # FS_IOC_GETVERSION


def _source(path: str, named: str, depth: int, status: os.stat_result) -> Source:
    size, changed, inode = status.st_size, status.st_ctime_ns, status.st_ino
    stamp = mark(b"%d %d %d %d" % (size, status.st_mtime_ns, changed, inode))
    if changed % 10**9 == 0 and abs(time.time() - status.st_ctime) < 2:
        stamp = 0  # the file system counts whole seconds, and this one may see another write
    return Source(path, named, depth, size, status.st_mtime, stamp, inode)


def look_at(path: str) -> Source | None:
    """The source at a path that was indexed before, or None if it is gone."""
    if is_url(path):
        from logsearch.indexer.sources.objects import look_at_object

        return look_at_object(path)
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return _source(path, path, 0, status) if stat.S_ISREG(status.st_mode) else None


def is_gone(path: str) -> bool:
    """Whether a local file is known to be."""
    try:
        return path.startswith("/") and look_at(path) is None
    except OSError:
        return False


def same_file(one: str, other: str) -> bool:
    try:
        return os.path.samefile(one, other)
    except OSError:
        return False


def is_pipe(path: str) -> bool:
    return bool(_PIPE.fullmatch(path))


def require_any(paths: Sequence[str]) -> None:
    """A mistyped path should not leave a new, empty index behind."""
    if any(is_pipe(path) or os.path.lexists(path) for path in paths):
        return
    from logsearch.indexer.sources.objects import require_object

    message = f"{', '.join(paths)}: no such file or folder"
    for url in filter(is_url, paths):
        try:
            return require_object(url)
        except OSError as error:
            message = f"{url}: {error.strerror}" + "; a URL takes no wildcards" * ("*" in url)
    raise LogsearchError(message)


def read_ahead(sources: Sequence[Source]) -> Iterable[Source]:
    """For sources that will be opened in this order."""
    if not any(is_url(source.path) for source in sources):
        return sources
    from logsearch.indexer.sources.object_file import begun_early

    return begun_early(sources)


def _open_local(source: Source, same_stamp: bool) -> tuple[int, int] | None:
    """As `open_source`, with a descriptor for the caller to close."""
    try:
        # It may have become a FIFO, whose opening would block.
        descriptor = os.open(source.path, os.O_RDONLY | os.O_NONBLOCK)
    except (FileNotFoundError, NotADirectoryError):
        return None
    opened = None
    try:
        status = os.fstat(descriptor)
        changed = same_stamp and (status.st_size, status.st_mtime) != (source.size, source.mtime)
        if status.st_ino == source.inode and status.st_size >= (source.size or 0) and not changed:
            opened = descriptor, mark(b"%d %b" % (source.inode, _generation(descriptor)))
    finally:
        if opened is None:
            os.close(descriptor)
    return opened


def open_source(source: Source, same_stamp: bool) -> tuple[RawIOBase, int | None] | None:
    """The open file, and a number that follows it through renames. None if it is no longer the one listed."""
    if is_url(source.path):
        from logsearch.indexer.sources.object_file import open_object

        return (remote, None) if (remote := open_object(source, same_stamp)) else None
    if (opened := _open_local(source, same_stamp)) is None:
        return None
    try:
        return FileIO(opened[0]), opened[1]
    except OSError:  # a folder has been given the file's inode
        os.close(opened[0])
        raise


def read_sources(sources: Sequence[Source]) -> list[tuple[bytes, int] | None]:
    """For each of a few small local files, its bytes up to its listed size and the number that `open_source` gives.

    It is None for a file that is empty, cannot be read, or is no longer the one listed.
    All are opened and asked for before any is read, so those that are not cached are fetched at the same time.
    """
    opened: dict[int, tuple[int, int]] = {}
    read: list[tuple[bytes, int] | None] = [None] * len(sources)
    try:
        for at, source in enumerate(sources):
            try:
                if source.size and (found := _open_local(source, False)):
                    opened[at] = found
                    if sys.platform == "linux":
                        os.posix_fadvise(found[0], 0, source.size, os.POSIX_FADV_WILLNEED)
            except OSError:
                continue
        for at, (descriptor, inode) in opened.items():
            try:
                text = os.read(descriptor, size := sources[at].size or 0)
            except OSError:
                continue
            read[at] = (text, inode) if len(text) == size else None
    finally:
        for descriptor, _ in opened.values():
            os.close(descriptor)
    return read


def _generation(descriptor: int) -> bytes:
    """Tells a file from an earlier one whose inode it has been given."""
    try:
        return fcntl.ioctl(descriptor, _GET_GENERATION, bytes(8)) if sys.platform == "linux" else b""
    except OSError:
        return b""


class Listing:
    """The regular files under some paths, each once, in a fixed order. Links to folders are not followed."""

    def __init__(self, paths: Sequence[str], excludes: Excludes) -> None:
        from logsearch.indexer.sources.objects import Objects

        self.problems: list[Problem] = []
        self.skipped: Counter[str] = Counter()
        self.objects = Objects(excludes, self.skipped)
        self._excludes = excludes
        self._tops = [os.path.realpath(path) for path in paths if os.path.isdir(path)]
        self._links: list[tuple[str, int, bool]] = []
        self._seen: set[str | tuple[int, int]] = set()
        self.sources: list[Source] = []
        self.private: dict[str, Limits] = {}  # those whose own mode keeps others from reading them
        self.named: set[str] = set()  # the files that were named themselves
        for path in paths:
            with self._noting(path):
                self._add_argument(path)
        for link in self._links:  # last, so that a file goes by its own name where it can
            with self._noting(link[0]):
                self._add_link(*link)

    @contextlib.contextmanager
    def _noting(self, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._report(path, error)

    def _report(self, path: str, error: OSError) -> None:
        self.problems.append(Problem(path, error.strerror or str(error)))

    def _add_argument(self, path: str) -> None:
        if is_url(path):
            self.named.add(path)
            return self.sources.extend(self.objects.list(path))
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            return self._walk(os.path.realpath(path))
        folder, name = os.path.split(path)
        named = os.path.join(os.path.realpath(folder), name)
        if not stat.S_ISREG(status.st_mode):
            self.problems.append(
                Problem(path, "not a regular file; to read it, use `logsearch index - < FILE`")
            )
        elif self._excludes.match_file(named, len(named) - len(name)):
            self.skipped["excluded"] += 1
        else:
            self._links.append((named, named.count("/"), True))

    def _add_link(self, named: str, depth: int, asked: bool) -> None:
        path = os.path.realpath(named)
        if not os.path.exists(path):
            self.skipped["special"] += 1
        elif os.path.isdir(path):
            if not any(f"{path}/".startswith(f"{top.rstrip('/')}/") for top in self._tops):
                self.skipped["linked folder"] += 1
        elif not asked and has_binary_name(named):
            self.skipped["binary"] += 1
        else:
            self._add(path, named, depth, os.stat(path))
            self.named.update([path] * asked)

    def _add(self, path: str, named: str, depth: int, status: os.stat_result) -> None:
        identity = (status.st_dev, status.st_ino) if status.st_nlink > 1 else path
        if not stat.S_ISREG(status.st_mode):
            self.skipped["special"] += 1
        elif identity not in self._seen:
            self._seen.add(identity)
            self.sources.append(_source(path, named, depth, status))
            if not status.st_mode & stat.S_IROTH:
                self.private[path] = limits_of(path, status, stat.S_IROTH)

    def _walk(self, top: str) -> None:
        start = top.rstrip("/") + "/"
        below, depth, folders = len(start), start.count("/"), [top]
        while folders:
            folder = folders.pop()
            try:
                with os.scandir(folder) as scan:
                    entries = {entry.name: entry for entry in scan}
            except OSError as error:
                self._report_unless_gone(folder, error)
                continue
            if not (LOCK in entries and POINTER in entries):  # an index, ours or another
                inner = [self._visit(entries[name], below, depth) for name in sorted(entries)]
                folders += filter(None, reversed(inner))

    def _visit(self, entry: os.DirEntry[str], below: int, depth: int) -> str | None:
        """Returns a folder to go into."""
        path = entry.path
        try:
            is_folder, excludes = entry.is_dir(follow_symlinks=False), self._excludes
            if excludes.has_globs and (excludes.match if is_folder else excludes.match_file)(path, below):
                self.skipped["excluded"] += 1
            elif entry.is_symlink():
                self._links.append((path, depth, False))
            elif is_folder:
                return None if entry.name == ".git" else path
            elif has_binary_name(entry.name):
                self.skipped["binary"] += 1
            else:
                self._add(path, path, depth, entry.stat())
        except OSError as error:
            self._report_unless_gone(path, error)
        return None

    def _report_unless_gone(self, path: str, error: OSError) -> None:
        """Reports a file or folder that cannot be read, unless it has gone since its folder was listed."""
        if not isinstance(error, FileNotFoundError):
            self._report(path, error)
