"""Breaks a change to an index at each of its write steps in turn, and keeps what every trial leaves.

`python -m tests.indexer.faults FAULT CHANGE START LOGS OUT` forks a process per step, which changes a copy of
the index START in OUT/STEP. It prints each step's exit status. Python's audit events find the steps, so a new
kind of write needs no new hook.
"""

import errno
import os
import re
import resource
import shutil
import signal
import sys
import time

from logsearch import Archive
from logsearch.indexer.build import builder
from logsearch.indexer.schedule import runner
from logsearch.store import segment_writer, writer

SIZES = builder.Sizes(block=256, batch=4096, segment=16384)
FAILED, INTERRUPTED = 2, 130
CHANGES = {
    "index": lambda archive, logs: archive.index(logs, engine="cpu", jobs=1),
    "reindex": lambda archive, logs: archive.reindex(engine="cpu", jobs=1),
    "repair": lambda archive, logs: archive.repair(),
    "rm": lambda archive, logs: archive.rm("debug"),
}
_EVENTS = ("os.mkdir", "os.rename", "os.remove", "os.chmod", "shutil.rmtree", "sqlite3.connect")


class Steps:
    """Calls `act` with each step's number. A step that recurs before the next commit counts once."""

    def __init__(self):
        self.root = self.act = None
        self.seen, self.commits = set(), 0
        sys.addaudithook(self._audit)
        os.fsync = lambda descriptor: self.step("fsync", os.readlink(f"/proc/self/fd/{descriptor}"))
        append = segment_writer.SegmentWriter.append
        segment_writer.SegmentWriter.append = lambda *given: self.step("write", self.root) or append(*given)

    def _audit(self, event, arguments):
        if event in _EVENTS or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            self.step(event, str(arguments[0]))

    def step(self, event, path):
        if self.root and path.startswith(self.root):
            key = self.commits, event, re.sub(r"words/.*|writer-.*|[0-9a-f]{12,}", "*", path)
            self.commits += event == "os.rename"
            if key not in self.seen:
                self.seen.add(key)
                self.act(len(self.seen))


def _strike(fault):
    if fault == "error":
        raise OSError(errno.EIO, "Input/output error")
    if fault == "full":  # the kernel refuses all writes from now on, tantivy's and SQLite's too
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    else:
        os.kill(os.getpid(), getattr(signal, fault))
        time.sleep(0.01)


def _trial(steps, fault, number, change):
    """Returns the exit status, or None if the change has fewer steps."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return None if status == 99 else status
    steps.act = lambda reached: reached == number and _strike(fault)
    try:
        change()
        os._exit(0 if len(steps.seen) >= number else 99)
    except OSError:
        os._exit(FAILED)
    except KeyboardInterrupt:
        os._exit(INTERRUPTED)


def main(fault, change, start, logs, out):
    builder.SIZES = SIZES
    runner.LocalRunner.lanes = lambda self: 1
    writer.Writer.commit_is_due = lambda self: True
    steps = Steps()
    CHANGES["index"](Archive(f"{out}/warm"), logs)
    for number in range(1, 1000, 1 if fault in ("error", "SIGKILL") else 4):
        steps.root = None
        archive = Archive(shutil.copytree(start, f"{out}/{number}"))
        steps.root = archive.path
        status = _trial(steps, fault, number, lambda archive=archive: CHANGES[change](archive, logs))
        if status is None:
            break
        print(number, status, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
