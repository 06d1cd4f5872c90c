"""The CUDA engine in Numba's simulator, which runs the kernels' source as Python on several threads.

Its arrays check their bounds, which neither compiled build does. Numba reads its switch on import, so each
test has a process of its own.
"""

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from bench.agreement import AWKWARD
from bench.generate import generate

ROOT = Path(__file__).parents[2]
AGREE = """
import sys
from bench.agreement import differences, output
from logsearch import extract
from logsearch.kernels.runtime.choosing import choose_engine

text = sys.stdin.buffer.read()
cpu, gpu = (output(choose_engine(name, 0), text, 2000, 4) for name in ("cpu", "gpu"))
assert len(cpu["key"]) > 100 and differences(cpu, gpu) == [], differences(cpu, gpu)
lines = text.splitlines()[::7]
assert str(extract(lines, engine="cpu")) == str(extract(lines, engine="gpu"))
"""


def simulate(*arguments, text=b""):
    environment = {**os.environ, "NUMBA_ENABLE_CUDASIM": "1", "PYTHONPATH": str(ROOT)}
    return subprocess.run([sys.executable, *arguments], input=text, capture_output=True, env=environment)


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    """Some of every shape that the generator, the examples and the metric tests have."""
    from tests.metrics.formats import FORMATS

    generate(folder := tmp_path_factory.mktemp("logs"), 200_000)
    shapes = {}
    for path in sorted([*folder.rglob("*.out"), *(ROOT / "examples/logs").rglob("*.*")]):
        for line in path.read_bytes().splitlines():
            shapes.setdefault(line.translate(None, b"0123456789abcdef ")[:60], line)
    return [*shapes.values(), *(line.encode() for line in FORMATS)]


def test_output_is_identical_to_the_cpu_engines(lines):
    done = simulate("-c", AGREE, text=AWKWARD + b"\n".join(lines) + b"\n")
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.slow
def test_so_it_is_on_records_cut_and_glued_at_random(lines):
    draw = random.Random(0)
    cut = [line[: draw.randrange(len(line) + 1)] for line in draw.choices(lines, k=400)]
    glued = [
        a + b[draw.randrange(len(b) + 1) :] for a, b in zip(cut, draw.choices(lines, k=200), strict=False)
    ]
    done = simulate("-c", AGREE, text=b"\n".join(cut + glued) + b"\n")
    assert done.returncode == 0, done.stderr.decode()


def test_the_gpu_check_takes_no_simulator_for_a_gpu():
    done = simulate("-m", "bench.gpu")
    assert (done.returncode, done.stdout) == (1, b"")
    assert b"a simulator is no GPU" in done.stderr
