import json
import sys

import pytest

from bench.timing import CHECKOUT, run_once

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the suite reads /proc")

WORK = """
import hashlib, threading, time

def free():
    text = bytes(1 << 22)
    while time.thread_time() < 1.2:
        hashlib.sha256(text)

thread = threading.Thread(target=free)
thread.start()
start = time.thread_time()
while time.thread_time() < start + 0.4:
    sum(range(10_000))
thread.join()
"""


def test_only_the_time_of_the_thread_that_holds_the_gil_counts(tmp_path):
    (tmp_path / "work.py").write_text(WORK)
    command = [sys.executable, "-P", str(CHECKOUT / "bench/gil.py"), str(tmp_path / "report"), "work"]
    run_once([command], checkout=tmp_path)
    report = json.loads((tmp_path / "report").read_text())
    assert report["total"] - report["held"] == pytest.approx(1.2, abs=0.25)
