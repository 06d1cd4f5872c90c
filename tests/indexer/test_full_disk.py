"""`rm` on a file system that has no room at all: a small one in a mount namespace of the test's own."""

import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from logsearch.indexer.build import builder
from tests.indexer.format1.build import INDEX

ISOLATED = [
    "unshare",
    "--map-root-user",
    "--mount",
    "sh",
    "-c",
    'mount -t tmpfs -o size=8m none "$0" && exec "$@"',
]
SCRIPT = """
import contextlib, json, os, shutil, sys, warnings
from logsearch import Archive

index, disk, run = sys.argv[1:]
archive = Archive(shutil.copytree(index, f"{disk}/index"))
with contextlib.suppress(OSError), open(f"{disk}/filler", "wb", 0) as file:
    while file.write(bytes(4096)):
        pass
with warnings.catch_warnings(record=True) as heard:
    archive.rm(run)
print(json.dumps([shutil.disk_usage(disk).free, archive.count(), ["disk is full" in str(each) for each in heard]]))
shutil.rmtree(index)
shutil.copytree(archive.path, index)
"""


@pytest.fixture
def remove(site, tmp_path):
    if (
        not shutil.which("unshare")
        or subprocess.run([*ISOLATED, tmp_path, "true"], capture_output=True).returncode
    ):
        pytest.skip("cannot mount a file system")
    (disk := tmp_path / "disk").mkdir()

    def run(name):
        command = [*ISOLATED, disk, sys.executable, "-c", SCRIPT, site.archive.path, disk, name]
        done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def noise(name, lines):
    draw = random.Random(name)
    return "".join(f"{name} step {n} loss {draw.random():.15f}\n" for n in range(lines))


@pytest.mark.parametrize("case", ["alone", "most", "half", "little"])
def test_a_run_is_removed_and_its_room_is_freed(site, remove, monkeypatch, case):
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(block=8 << 10, stretch=128 << 10))
    gone, kept = {"alone": (30_000, 9), "most": (30_000, 9), "half": (30_000, 30_000), "little": (9, 30_000)}[
        case
    ]
    site.write("gone.log", noise("gone", gone))
    if case == "alone":
        site.index()
    site.write("kept.log", text := noise("kept", kept))
    site.index()
    free, count, warned = remove("gone")
    assert (count, site.stored(), site.archive.verify()) == (kept, [("kept.log", text.encode())], [])
    assert free > 150_000 or case == "little"
    assert any(warned) == (case in ("half", "little"))
    assert site.archive.repair() == []
    assert (site.holds(b"gone"), site.leftovers()) == (False, set())


@pytest.mark.filterwarnings("ignore:other extractors")
def test_from_an_index_of_format_1(site, remove):
    shutil.copytree(INDEX, site.archive.path, copy_function=shutil.copy)
    kept = [file for file in site.stored() if "tune" not in file[0]]
    remove("old/tune")
    assert all(row.mended for row in site.archive.repair())
    assert (site.stored(), site.holds(b"epoch"), site.archive.verify()) == (kept, False, [])
