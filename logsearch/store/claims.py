"""Keeps writers apart where `flock` does not, as when it is local to a node.

A writer's *claim* is an empty file whose name says who it is, and whose time it keeps fresh. A writer that finds a
living one's claim stops. It deletes a dead one's, and then that one's next pointer. Each writer looks for its own claim
before it publishes or deletes anything, so one that was wrongly taken for dead can do no harm.
"""

import contextlib
import os
import re
import threading
import time
from collections.abc import Callable, Iterable

from logsearch.errors import LogsearchError
from logsearch.forking import HEARTBEAT
from logsearch.store.checksum import digest

NEXT_POINTER = "index.json.next"  # and then the writer's token
BEAT = 1.0  # seconds between a writer's signs of life
SILENCE = 30.0  # seconds without one, after which a writer on another machine counts as dead
CLAIM = re.compile(r"writer-(?P<system>\w+)-(?P<pid>\d+)-(?P<born>\d+)-(?P<folder>\d+)-\w+@(?P<host>.*)")
_TRIES = 4  # for writers that start together, and so each see the other
_held: set[str] = set()


def _system() -> str:
    """The same for processes that know one another by pid. "none" where that cannot be told."""
    try:
        with open("/proc/sys/kernel/random/boot_id") as file:
            names = file.read(), os.readlink("/proc/self/ns/pid"), os.uname().nodename
    except OSError:
        return "none"
    return f"{digest(ascii(names).encode()):x}"


def _born(pid: int) -> int:
    """Tells a process from an earlier one with its pid. 0 if it has ended, or is hidden."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
    except OSError:
        return 0
    return 0 if fields[0] == b"Z" else int(fields[19])


def _is_hidden(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError) and not os.path.exists(f"/proc/{pid}")
    return False


def _modified(path: str) -> float | None:
    try:
        with open(path, "rb") as file:  # NFS asks its server at an open, but not at every stat
            return os.fstat(file.fileno()).st_mtime
    except FileNotFoundError:
        return None
    except PermissionError:
        return os.stat(path).st_mtime


class Claim:
    def __init__(self, root: str, announce: Callable[[str], None]) -> None:
        self._root, self._announce = root, announce
        self._system, self._folder, token = _system(), os.stat(root).st_ino, os.urandom(6).hex()
        pid, host = os.getpid(), os.uname().nodename.replace("/", "_")
        self._name = f"writer-{self._system}-{pid}-{_born(pid)}-{self._folder}-{token}@{host}"
        self._path = os.path.join(root, self._name)
        self.next_pointer = os.path.join(root, f"{NEXT_POINTER}-{token}")
        self._ended = threading.Event()
        _held.add(self._name)
        try:
            self._take()
        except BaseException:
            self.close()
            raise
        threading.Thread(target=self._beat, name=HEARTBEAT, daemon=True).start()

    def _take(self) -> None:
        for attempt in range(_TRIES):
            time.sleep(attempt and os.urandom(1)[0] / 2000)
            os.close(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o666))
            others = [found for found in map(CLAIM.fullmatch, os.listdir(self._root)) if found]
            others = [other for other in others if other[0] != self._name]
            if not (living := next(filter(self._is_alive, others), None)):
                self._delete(other[0] for other in others)
                return self._delete(name for name in os.listdir(self._root) if name.startswith(NEXT_POINTER))
            self._delete([self._name])
        assert living
        raise LogsearchError(
            f"process {living['pid']} on {living['host']} is writing to the index at {self._root}, and flock did not "
            "keep us apart, so nothing was done. Run this again when it has ended; on Lustre, mount with flock"
        )

    def _delete(self, names: Iterable[str]) -> None:
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(os.path.join(self._root, name))

    def _is_alive(self, other: re.Match[str]) -> bool:
        pid = int(other["pid"])
        if other["system"] != self._system or self._system == "none" or _is_hidden(pid):
            return self._beats(other)
        if int(other["folder"]) != self._folder:  # it writes to the index that this is a copy of
            return False
        return other[0] in _held if pid == os.getpid() else _born(pid) == int(other["born"])

    def _beats(self, other: re.Match[str]) -> bool:
        """Watches its time until that changes or is too old. The age goes by the file system's clock."""
        path, began = os.path.join(self._root, other[0]), time.monotonic()
        if (seen := _modified(path)) is None:
            return False
        left, told = SILENCE - max((_modified(self._path) or seen) - seen, 0), False
        while (waited := time.monotonic() - began) < left:
            if waited > 2 * BEAT and not told:
                who, told = f"process {other['pid']} on {other['host']}", True
                self._announce(f"waiting up to {left - waited:.0f} s to see whether {who} is still writing")
            time.sleep(BEAT / 10)
            if (now := _modified(path)) != seen:
                return now is not None
        return False

    def _beat(self) -> None:
        while not self._ended.wait(BEAT):
            with contextlib.suppress(OSError):
                os.utime(self._path)

    def check(self) -> None:
        """What was seen in the index before this returns is no other writer's work."""
        if _modified(self._path) is None:
            raise LogsearchError(
                f"another writer took this one for dead, and has taken over the index at {self._root}. "
                "All that was committed is safe; run this again to add the rest"
            )

    def close(self) -> None:
        self._ended.set()
        _held.discard(self._name)
        with contextlib.suppress(OSError):  # the next writer does it
            self._delete([os.path.basename(self.next_pointer), self._name])
