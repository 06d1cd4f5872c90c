"""When a command may fork its workers, and what they then let go of.

A forked worker starts in milliseconds, with all that its parent has imported. Any other takes a sixth of a second.
"""

import gc
import importlib
import os
import signal
import sys
import threading
from collections.abc import Iterable

from logsearch.tuning import is_tuned

HEARTBEAT = "logsearch-claim"
"""The name of the one other thread that a forking process may have. It only sleeps, and touches a file."""

_MOST_MEMORY = 96 << 20
"""Of the parent, since schedulers that add up resident memory count it again in each worker."""


def _resident_bytes() -> int:
    with open("/proc/self/statm", "rb") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def ready_to_fork(modules: Iterable[str]) -> bool:
    """Whether this process can be forked safely. Unless it plainly cannot, it first imports the modules.

    It must be logsearch's own, and small. No thread may hold a lock that a worker would wait for, and that includes
    the threads of native libraries such as CUDA's.
    """
    try:
        if not is_tuned() or sys.platform != "linux" or _resident_bytes() > _MOST_MEMORY:
            return False
        for module in modules:
            importlib.import_module(module)
        harmless = sum(thread.name == HEARTBEAT for thread in threading.enumerate())
        return len(os.listdir("/proc/self/task")) == 1 + harmless
    except OSError:  # there is no /proc
        return False


def open_descriptors() -> list[int]:
    """Those of this process, other than the standard streams."""
    listed = [name for name in os.listdir("/proc/self/fd") if int(name) > 2]
    # The one that the listing used is closed by now.
    return [int(name) for name in listed if os.path.lexists(f"/proc/self/fd/{name}")]


def let_go_of(descriptors: Iterable[int]) -> None:
    """In a forked worker, which must not keep its parent's locks, pipes and signal handlers, nor free its objects.

    The descriptors' numbers stay in use, so that no inherited object can come to mean another file.
    """
    gc.freeze()
    for number in signal.SIGTERM, signal.SIGHUP:
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in descriptors:
        os.dup2(nothing, descriptor, inheritable=False)
    os.close(nothing)
