"""Runs the user's command on an alert. The shell sees only the user's own text; the alert comes on stdin."""

import json
import subprocess
import tempfile
import threading
from collections.abc import Callable
from datetime import datetime

from logsearch.tables.rows import Row


def pass_on(command: str, alert: Row, announce: Callable[[str], None]) -> None:
    """Does not wait, so a slow command holds up no other alert. It outlives a Ctrl-C, and prints to stderr."""
    with tempfile.TemporaryFile() as facts:
        facts.write(json.dumps(alert, default=datetime.isoformat).encode() + b"\n")
        facts.seek(0)
        process = subprocess.Popen(command, shell=True, stdin=facts, stdout=2, start_new_session=True)

    def wait() -> None:
        if status := process.wait():
            announce(f"logsearch: the command of --on-fail ended with status {status}, for {alert['run']}")

    threading.Thread(target=wait, name="logsearch-on-fail", daemon=True).start()
