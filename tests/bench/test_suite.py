"""The suite at a tiny size. The figures mean nothing here; what counts is that each exists and answers agree."""

import json
import shutil
import subprocess
import sys

import pytest

from bench.timing import CHECKOUT
from bench.tools import CLP, INDEXERS, SLOW, has_ripgrep

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the suite reads /proc")


def bench(work, *arguments):
    options = ["--size", "2MB", "--repeats", "1", "--work", work, "--output", work / "report"]
    command = [sys.executable, "-m", "bench", *map(str, [*options, *arguments])]
    return subprocess.run(command, capture_output=True, text=True, cwd=CHECKOUT)


@pytest.mark.slow
def test_sections_run_apart_and_make_one_report(tmp_path):
    # Not `compile` or `facts`, which take about as long at any size, nor `web`, which needs a browser.
    for arguments in ["--only", "index"], ["--skip", "index", "--skip", "compile,facts", "--skip", "web"]:
        done = bench(tmp_path, *arguments)
        assert done.returncode == 0, done.stderr
    sections = json.loads((tmp_path / "report/results.json").read_text())["sections"]
    assert {"index", "queries", "catalog"} <= sections.keys()
    for row in (row for section in sections.values() for row in section["rows"]):
        assert row["seconds"] or row["cpu_seconds"] or row["stored"] or row["note"].startswith("skipped: "), (
            row
        )
    timed = {row["tool"]: bool(row["seconds"]) for row in sections["index"]["rows"]}
    assert all(timed[peer.name] == peer.installed for peer in [*INDEXERS, CLP])
    assert (
        any(row["tool"] == "ripgrep" and row["hits"] for row in sections["queries"]["rows"]) == has_ripgrep()
    )
    page = (tmp_path / "report/results.md").read_text(encoding="utf-8")
    assert "% | m" in next(line for line in page.splitlines() if "Index size, original" in line)
    assert (tmp_path / "report/results.png").read_bytes().startswith(b"\x89PNG")


@pytest.fixture
def baseline(tmp_path):
    for package in "logsearch", "bench":
        shutil.copytree(CHECKOUT / package, tmp_path / "baseline" / package)
    return tmp_path / "baseline"


@pytest.mark.slow
def test_a_baseline_runs_its_own_code(tmp_path, baseline):
    (baseline / "bench/instrumented.py").write_text("print('{\"its own stage\": 1}')")
    done = bench(tmp_path, "--baseline", baseline, "--no-slow-peers", "--only", "index,stages,queries")
    assert done.returncode == 0, done.stderr
    sections = json.loads((tmp_path / "report/results.json").read_text())["sections"]
    for section in sections.values():
        tools = {row["tool"] for row in section["rows"]}
        assert "baseline" in tools and not tools & SLOW
    assert [row["tool"] for row in sections["stages"]["rows"] if row["case"] == "its own stage"] == [
        "baseline"
    ]

    def built(tool):
        (version,) = tmp_path.glob(f"*/indexes/{tool}-*.version")
        return version.stat().st_mtime_ns

    ours, theirs = built("logsearch"), built("baseline")
    main = baseline / "logsearch/__main__.py"
    main.write_text(f"import sys\nif 'search' in sys.argv: print('one more')\n{main.read_text()}")
    done = bench(tmp_path, "--baseline", baseline, "--no-slow-peers", "--only", "queries")
    assert done.returncode == 1
    assert "where baseline printed b'one more" in done.stderr
    assert built("logsearch") == ours and built("baseline") > theirs  # only the changed code indexed again


def test_a_baseline_must_hold_logsearch(tmp_path):
    done = bench(tmp_path, "--baseline", tmp_path)
    assert done.returncode == 1
    assert "does not import logsearch from" in done.stderr


@pytest.mark.slow
def test_prepared_data_is_all_that_a_run_needs(tmp_path):
    sections = "--only", "size,growth", "--only", "archives", "--no-slow-peers"
    assert bench(tmp_path, "--prepare", *sections).returncode == 0
    assert not (tmp_path / "report/results.json").exists()
    prepared = {path.name for path in tmp_path.glob("generated-*/*")}
    assert bench(tmp_path, *sections).returncode == 0
    assert {path.name for path in tmp_path.glob("generated-*/*")} == prepared | {"indexes"}


@pytest.mark.skipif(not has_ripgrep(), reason="ripgrep is not installed")
def test_a_disagreement_fails_the_run(tmp_path):
    (tmp_path / "logs").mkdir()
    # Only logsearch sees past the escape.
    (tmp_path / "logs/a.log").write_bytes(b"NCCL Init COM\x1b[0mPLETE\n" + b"step 100 loss 0.512\n" * 50_000)
    done = bench(tmp_path, "--logs", tmp_path / "logs", "--only", "queries")
    assert done.returncode == 1
    assert "only logsearch found copy000/a.log:1" in done.stderr
    assert "**Failed.**" in (tmp_path / "report/results.md").read_text(encoding="utf-8")
