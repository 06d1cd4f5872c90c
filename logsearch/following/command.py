"""Runs the user's command on each alert until it succeeds.

The shell sees only the user's own text, and the alert comes on stdin.
"""

import json
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from logsearch.tables.rows import Row

FIRST_RETRY, LATEST_RETRY = 2, 300  # seconds after a failure; the wait doubles from the one to the other

# The command outlives a Ctrl-C, so it is the shell that notes its success.
_SCRIPT = '/bin/sh -c "$1" && rm -f -- "$2"'


@dataclass
class _Delivery:
    alert: Row
    process: "subprocess.Popen[bytes] | None" = None
    due: float = 0
    wait: float = FIRST_RETRY


class Command:
    """It never waits, so a slow command holds up no other alert. The command prints to stderr."""

    def __init__(self, command: str, announce: Callable[[str], None]) -> None:
        self._command, self._announce = command, announce
        self._deliveries: list[tuple[str, _Delivery]] = []

    def send(self, alert: Row, mark: str, now: float) -> None:
        """The file `mark` is deleted once the command has succeeded."""
        self._deliveries.append((mark, _Delivery(alert)))
        self.tend(now)

    def _start(self, alert: Row, mark: str) -> "subprocess.Popen[bytes]":
        with tempfile.TemporaryFile() as facts:
            facts.write(json.dumps(alert, default=datetime.isoformat).encode() + b"\n")
            facts.seek(0)
            arguments = ["/bin/sh", "-c", _SCRIPT, "sh", self._command, mark]
            return subprocess.Popen(arguments, stdin=facts, stdout=2, start_new_session=True)

    def tend(self, now: float) -> None:
        """Sees which commands have ended, and starts those that are due."""
        for mark, delivery in list(self._deliveries):
            failure = None
            if delivery.process and (status := delivery.process.poll()) is not None:
                if not status:
                    self._deliveries.remove((mark, delivery))
                    continue
                failure = f"ended with status {status}"
            elif not delivery.process and now >= delivery.due:
                try:
                    delivery.process = self._start(delivery.alert, mark)
                except OSError as error:
                    failure = f"could not be started ({error.strerror})"
            if failure:
                run, wait = delivery.alert["run"], delivery.wait
                self._announce(
                    f"logsearch: the command of --on-fail {failure}, for {run}; trying again in {wait:g} s"
                )
                delivery.process, delivery.due, delivery.wait = None, now + wait, min(2 * wait, LATEST_RETRY)
