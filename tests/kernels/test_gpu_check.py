"""`python -m bench.gpu`, rehearsed on the stand-in for CuPy."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from bench import gpu
from bench.results import Row

ROOT = Path(__file__).parents[2]
ABSENT = "duckdb matplotlib hypothesis chdb dask distributed fsspec".split()
"""The check must do without these."""


@pytest.fixture
def bare(tmp_path):
    """The environment of a machine that has the stand-in, and only the packages that the docs name."""
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(
        f"import sys\nsys.modules.update(dict.fromkeys({[*ABSENT, 'cudf']}))"
    )
    folders = site, ROOT / "tests/kernels/ptx/rehearsal", ROOT
    return {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, folders))}


@pytest.mark.slow
def test_it_runs_through(c_compiler, build, bare, tmp_path):
    command = [sys.executable, "-m", "bench.gpu", "--size", "0.2MB", "--output", tmp_path / "gpu.json"]
    done = subprocess.run([*command, "--seconds", "900"], cwd=ROOT, env=bare, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "these times are not a GPU's" in done.stdout and "Every section passed" in done.stdout
    cases = [row["case"] for row in json.loads((tmp_path / "gpu.json").read_text())["rows"]]
    wanted = (
        "awkward records",
        "upload",
        "downloads",
        "`find_templates`",
        "`match_templates`",
        "tantivy",
        "cuDF",
    )
    places = [next(n for n, case in enumerate(cases) if part in case) for part in wanted]
    assert places == sorted(places)


def test_the_devices_tests_need_no_more_packages(bare):
    command = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "--collect-only", "-p", "no:cacheprovider"]
    bare["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    done = subprocess.run(command, cwd=ROOT, env=bare, capture_output=True, text=True)
    assert done.returncode == 0 and "test_extractors.py" in done.stdout, done.stdout + done.stderr


def test_it_goes_on_after_a_section_that_fails_or_hangs(tmp_path, monkeypatch):
    row = 'print(\'{"case": "a figure"}\', flush=True)'
    scripts = {
        "fails": f"{row}; raise OSError('a fault')",
        "hangs": "import time; time.sleep(60)",
        "works": row,
    }
    monkeypatch.setattr(gpu, "COMPILES", {})
    monkeypatch.setattr(gpu, "python", lambda module, name, *_: [sys.executable, "-S", "-c", scripts[name]])
    figure, fails, hangs, last = gpu.rows(tmp_path, tmp_path, seconds=3, sections=list(scripts))
    assert figure == last == Row("a figure")
    assert (
        fails.tool == hangs.tool == gpu.FAILED and "a fault" in fails.note and "stopped after" in hangs.note
    )
