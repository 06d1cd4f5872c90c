"""After any damage, `repair` gives a clean build's answers, or names exactly the lines that are lost."""

import gzip
import json
import os
import shutil
from pathlib import Path

import pytest

from logsearch import Archive, DamagedIndexError, LogsearchError
from logsearch.indexer.build import builder
from tests.indexer.format1.build import INDEX, LOGS
from tests.indexer.test_damage import HARMS, cut, flip, stored_file

pytestmark = pytest.mark.filterwarnings("ignore:.*is damaged or missing", "ignore:other extractors")
EXTRACTORS = "[tag]\npattern = 'step (?P<own>\\d+)'\n"


@pytest.fixture
def site(site, monkeypatch):
    """One segment of several stretches, which hold a plain log, a packed one and an archive's member."""
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(block=256, stretch=1024))
    site.write("a.log", site.lines("a", 200)[:-1])
    site.write("b.log.gz", gzip.compress(site.lines("b", 60)))
    site.write("c.tar", site.tar({"c.log": site.lines("c", 30), "d.log": site.lines("d", 3)}))
    site.index()
    return site


def state(site):
    return site.stored(), site.runs(), site.answers(), site.archive.verify()


def lose_segment(text):
    shutil.rmtree(text.parent)


@HARMS
def test_damage_to_each_file_in_turn(site, tmp_path, harm):
    (tmp_path / "own.toml").write_text(EXTRACTORS)
    site.write("gone.log", "loss 1\n")
    site.index("gone.log")
    site.index("b.log.gz", run="renamed")
    site.archive.rm("gone")
    site.archive.reindex(engine="cpu", extractors=tmp_path / "own.toml")
    clean, root = state(site), Path(site.archive.path)
    paths = [path for path in root.rglob("*") if path.is_file() and path.stat().st_size]
    paths = [path for path in paths if path.parent.name != "facts" and path.name != "writer.lock"]
    for number, path in enumerate(paths):
        site.archive = Archive(shutil.copytree(root, tmp_path / str(number)))
        harm(damaged := Path(site.archive.path, path.relative_to(root)))
        rows = site.archive.repair()
        assert {(row.path, row.mended) for row in rows} == {(str(damaged), True)}
        assert state(site) == clean, path
    assert len(paths) > 12


def test_a_damaged_byte_anywhere_in_the_pointer(site):
    path, count = Path(site.archive.path, "index.json"), site.archive.count("loss")
    data = path.read_bytes()
    for at in range(1, len(data) - 3, 5):  # the digit of the format among them
        path.write_bytes(data[:at] + bytes([data[at] ^ 1 << at % 2]) + data[at + 1 :])
        assert [row.mended for row in site.archive.repair()] == [True]
        assert (path.read_bytes()[:13], site.archive.verify(), site.archive.count("loss")) == (
            data[:13],
            [],
            count,
        )
        data = path.read_bytes()


def test_the_segments_folder_is_enough_and_a_removed_run_stays_away(site):
    site.write("a.log", "another job: loss 3\n")
    site.index()
    reader = site.archive.search("loss")  # which keeps the older catalog and its segments there
    site.archive.rm("b")
    clean = state(site)
    for path in Path(site.archive.path).iterdir():
        if path.is_file():
            path.unlink()
    with pytest.raises(DamagedIndexError, match="logsearch repair"):
        site.index()
    assert all(row.mended for row in site.archive.repair())
    assert (state(site), site.leftovers()) == (clean, set())
    assert b"".join(site.archive.cat("a.log", version=1)) == site.lines("a", 200)[:-1]
    reader.close()


def test_without_any_whole_catalog_nothing_is_changed(site):
    reader = site.archive.search("loss")
    old = stored_file(site, "catalog-*")
    site.archive.rm("b")
    root = Path(site.archive.path)
    for path in {*root.glob("catalog-*"), *root.glob("segments/ledger-*")} - {old}:
        cut(path)
    before = sorted(root.rglob("*"))
    with pytest.raises(DamagedIndexError, match="nothing was changed"):
        site.archive.repair()
    assert sorted(root.rglob("*")) == before
    reader.close()


def test_it_refuses_a_newer_format_and_a_folder_that_is_no_index(site):
    path = Path(site.archive.path, "index.json")
    path.write_text(json.dumps({**json.loads(path.read_text()), "format": 99}))
    with pytest.raises(LogsearchError, match="newer logsearch"):
        site.archive.repair()
    with pytest.raises(LogsearchError, match="no index at"):
        Archive(site.logs).repair()
    assert not (site / "writer.lock").exists()


@pytest.mark.parametrize("harm", [flip, cut, os.unlink, lose_segment])
def test_all_but_the_named_lines_are_given_until_a_source_restores_them(site, harm):
    clean, heard = state(site), []
    hits, points = clean[2]
    shutil.rmtree(f"{site.archive.path}/facts")  # which would still have the points of the lost lines
    harm(stored_file(site, "segments/*/text"))
    site.logs.rename(away := site.logs.with_name("away"))
    archive = Archive(site.archive.path, on_loss=heard.extend)

    def check(losses):
        def is_kept(file, line):
            return not any(file == loss.file and loss.first_line <= line <= loss.last_line for loss in losses)

        for name, text in clean[0]:
            lines = enumerate(text.splitlines(keepends=True), 1)
            assert b"".join(archive.cat(name)) == b"".join(
                line for n, line in lines if is_kept(str(site / name), n)
            )
        assert {*heard} == {(row.run, row.file, row.first_line, row.last_line) for row in losses}
        kept = [hit for hit in hits if is_kept(hit.file, hit.line)]
        assert [hit for hit in archive.search("loss") if is_kept(hit.file, hit.line)] == kept
        assert archive.metrics("loss").to_pylist() == [p for p in points if is_kept(p["file"], p["line"])]
        assert bool(kept) == (harm in (flip, cut))
        heard.clear()

    archive.verify()
    lost = heard.copy()
    heard.clear()
    if harm is not lose_segment:
        check(lost)
    assert archive.count("loss") <= len(hits)
    heard.clear()
    unmended = [row for row in site.archive.repair() if not row.mended]
    assert [row[2:] for row in unmended] == lost
    check(unmended)
    if harm is flip:
        assert sum(row.last_line - row.first_line + 1 for row in unmended) < 60
    away.rename(site.logs)
    assert all(row.mended for row in site.archive.repair())
    assert (state(site), site.leftovers()) == (clean, set())


def test_a_source_that_has_changed_restores_only_what_it_still_has(site):
    stored_file(site, "segments/*/text").unlink()
    site.write("a.log", site.lines("a", 300).replace(b"a step 100 ", b"A step 100 "))
    [row] = [row for row in site.archive.repair() if not row.mended]
    assert row.run == "a" and 85 < row.first_line <= 101 <= row.last_line < 115
    site.write("a.log", site.lines("a", 300))
    site.archive.rm("b")
    assert site.index("a.log").problems == site.archive.reindex(engine="cpu").problems == []
    assert [row.mended for row in site.archive.repair()] == [True]
    assert site.stored()[0] == ("a.log", site.lines("a", 300))


def test_commands_give_the_rest_and_exit_with_2(site, cli):
    flip(stored_file(site, "segments/*/text"), 0.3)
    Archive(site.archive.path, on_loss=(heard := []).extend).verify()
    [damage] = heard
    named = f"a.log: lines {damage.first_line}-{damage.last_line} are"
    for arguments in ("cat", "a.log"), ("loss", "--json", "-C", 1), ("show", "a"):
        done = cli(site.archive, *arguments)
        assert (done.returncode, named in done.stderr, "logsearch repair" in done.stderr) == (2, True, True)
        assert "199" in done.stdout
    done = cli(site.archive, "repair", "--json")
    assert (done.returncode, json.loads(done.stdout)["first_line"]) == (0, damage.first_line)


def test_every_report_goes_on_without_lost_text(site):
    flip(stored_file(site, "segments/*/text"), 0.3)
    heard = []
    archive = Archive(site.archive.path, on_loss=heard.append)
    assert (archive.why().num_rows, archive.config().num_rows) == (4, 0)
    for report in archive.patterns, archive.metrics:
        heard.clear()
        for _ in range(2):  # a partial answer is not kept as a whole one
            report()
            assert heard.pop()[0].run == "a"


def test_format_1(new_site):
    site = new_site()
    shutil.copytree(INDEX, root := Path(site.archive.path), copy_function=shutil.copy)
    pointer = (root / "index.json").read_bytes()
    assert site.archive.repair() == []
    (root / "index.json").unlink()
    with pytest.warns(UserWarning, match="no copy or checksum"):
        assert [row.mended for row in site.archive.repair()] == [True]
    assert (root / "index.json").read_bytes() == pointer
    for path in root.glob("segments/*/tables"):
        flip(path)
    flip(max(root.glob("segments/*/text"), key=os.path.getsize), 0.1)
    [lost] = [row for row in site.archive.repair() if not row.mended]
    lines = LOGS[lost.file.removeprefix("/logs/")].split(b"\n")
    del lines[lost.first_line - 1 : lost.last_line]
    assert b"".join(Archive(root, on_loss=len).cat(lost.file)) == b"\n".join(lines)
