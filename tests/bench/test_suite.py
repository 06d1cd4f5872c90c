"""The suite at a tiny size. The figures mean nothing here; what counts is that each exists and answers agree."""

import json
import subprocess
import sys

import pytest

from bench.timing import CHECKOUT
from bench.tools import INDEXERS, has_ripgrep

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the suite reads /proc")


def bench(work, *arguments):
    options = ["--size", "2MB", "--repeats", "1", "--work", work, "--output", work / "report"]
    command = [sys.executable, "-m", "bench", *map(str, [*options, *arguments])]
    return subprocess.run(command, capture_output=True, text=True, cwd=CHECKOUT)


def test_sections_run_apart_and_make_one_report(tmp_path):
    # Not `compile`, which takes as long at any size.
    for arguments in ["--only", "index"], ["--skip", "index", "--skip", "compile"]:
        done = bench(tmp_path, *arguments)
        assert done.returncode == 0, done.stderr
    sections = json.loads((tmp_path / "report/results.json").read_text())["sections"]
    assert {"index", "queries", "catalog"} <= sections.keys()
    for row in (row for section in sections.values() for row in section["rows"]):
        assert row["seconds"] or row["cpu_seconds"] or row["note"].startswith("skipped: "), row
    timed = {row["tool"]: bool(row["seconds"]) for row in sections["index"]["rows"]}
    assert [timed[peer.name] for peer in INDEXERS] == [peer.installed for peer in INDEXERS]
    assert (
        any(row["tool"] == "ripgrep" and row["hits"] for row in sections["queries"]["rows"]) == has_ripgrep()
    )
    page = (tmp_path / "report/results.md").read_text(encoding="utf-8")
    assert "% | m" in next(line for line in page.splitlines() if "Index size, original" in line)
    assert (tmp_path / "report/results.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(not has_ripgrep(), reason="ripgrep is not installed")
def test_a_disagreement_fails_the_run(tmp_path):
    (tmp_path / "logs").mkdir()
    # Only logsearch sees past the escape.
    (tmp_path / "logs/a.log").write_bytes(b"NCCL Init COM\x1b[0mPLETE\n" + b"step 100 loss 0.512\n" * 50_000)
    done = bench(tmp_path, "--logs", tmp_path / "logs", "--only", "queries")
    assert done.returncode == 1
    assert "only logsearch found copy000/a.log:1" in done.stderr
    assert "**Failed.**" in (tmp_path / "report/results.md").read_text(encoding="utf-8")
