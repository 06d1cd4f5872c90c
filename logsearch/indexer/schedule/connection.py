"""Connects to a Dask scheduler, or borrows the caller's client."""

import contextlib
import logging
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

from logsearch.errors import LogsearchError

if TYPE_CHECKING:
    from distributed import Client

_PATIENCE = "10s"  # for a scheduler that does not answer, unless Dask's own setting says otherwise


@contextlib.contextmanager
def connected(scheduler: "str | Client") -> Iterator["Client"]:
    try:
        import dask.config
        from distributed import Client
    except ImportError:
        raise LogsearchError(
            'a scheduler needs Dask; install it with `pip install ".[dask]"` in the checkout'
        ) from None
    if isinstance(scheduler, Client):
        if scheduler.status != "running" or scheduler.asynchronous:
            raise LogsearchError("the Dask client must be open, and not asynchronous")
        yield scheduler
        return
    if not isinstance(scheduler, str) or not scheduler.strip():  # Dask would start a cluster of its own
        raise LogsearchError(f"the scheduler is an address or a dask.distributed.Client, not {scheduler!r}")
    timeout = dask.config.get("distributed.comm.timeouts.connect", _PATIENCE, config=dask.config.collect())
    with contextlib.ExitStack() as stack:
        # Dask logs a traceback for each fault that we report in one line.
        logger = logging.getLogger("distributed")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL + 1)
        try:
            with warnings.catch_warnings(action="ignore"):  # of versions of libraries that we do not use
                client = Client(scheduler, timeout=timeout, set_as_default=False)
        except Exception as error:  # each transport has its own
            cause = error.__cause__ or error
            reason = "nothing answers there" if isinstance(error, OSError) else str(cause).partition("\n")[0]
            raise LogsearchError(f"cannot reach a Dask scheduler at {scheduler}: {reason}") from None
        stack.callback(client.close)
        yield client
