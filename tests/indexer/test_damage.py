"""Damage to each kind of stored file: `verify` names it, no answer shrinks quietly, `reindex` mends it."""

import contextlib
import os
from pathlib import Path

import pytest

from logsearch import DamagedIndexError, LogsearchError
from logsearch.indexer.build import builder

pytestmark = pytest.mark.filterwarnings("ignore:.*is damaged or missing")
DERIVED = "blocks stretches tables summary words/meta.json words/*.term words/*.idx words/*.fast".split()


def flip(path, share=0.5):
    """As a bad disk would: the size and the time stay."""
    status, data = path.stat(), bytearray(path.read_bytes())
    data[int(len(data) * share)] ^= 0x10
    path.write_bytes(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


HARMS = pytest.mark.parametrize("harm", [flip, cut, os.unlink])


@pytest.fixture
def site(site, monkeypatch):
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(stretch=100))  # one for each file
    site.write("a.log", site.lines("a", 40))
    site.write("b.log", site.lines("b", 10))
    site.index()
    return site


def stored_file(site, glob):
    [path] = Path(site.archive.path).glob(glob)
    return path


@HARMS
@pytest.mark.parametrize("name", DERIVED)
def test_derived_data_is_mended_without_the_sources(site, name, harm):
    stored, answers = site.stored(), site.answers()
    (site / "a.log").unlink()
    harm(path := stored_file(site, f"segments/*/{name}"))
    found = [(damage.path, damage.run, damage.mendable) for damage in site.archive.verify()]
    assert found == [(str(path), "a", True), (str(path), "b", True)]
    assert site.archive.count("loss") == 50
    with contextlib.suppress(DamagedIndexError):
        assert site.answers() == answers
    assert site.archive.reindex(engine="cpu").problems == []
    assert (site.archive.verify(), site.stored(), site.answers()) == ([], stored, answers)


@pytest.mark.parametrize("harm, lost", [(flip, ["a"]), (cut, ["a", "b"]), (os.unlink, ["a", "b"])])
def test_lost_text_is_named_and_can_be_removed(site, harm, lost):
    stored = site.stored()
    harm(path := stored_file(site, "segments/*/text"))
    assert site.archive.verify() == [(str(path), run, str(site / f"{run}.log"), False) for run in lost]
    with pytest.raises(DamagedIndexError, match="a.log: lines 1-40.*verify.*repair"):
        list(site.archive.search("loss"))
    assert len(site.archive.reindex(engine="cpu").problems) == 1
    site.archive.rm("b")
    assert [damage.run for damage in site.archive.verify()] == ["a"]
    site.archive.rm("a")
    site.index(force=True)
    assert (site.archive.verify(), site.stored(), site.leftovers()) == ([], stored, set())


def test_a_log_goes_on_after_its_block_table_was_damaged(site):
    flip(stored_file(site, "segments/*/blocks"))
    site.append("a.log", "more\n")
    assert site.index().bytes == 5


def test_a_damaged_segment_does_not_hold_up_compaction(site):
    for update in range(9):
        before = site.segments()
        site.write(f"new{update}.log", f"update {update}\n")
        problems = site.index().problems
        if not update:
            [damaged] = site.segments() - before
            flip(stored_file(site, f"segments/{damaged}/text"), 0.75)
    assert len(site.segments()) < 6
    assert {os.path.basename(problem.path) for problem in problems} <= {damaged}
    assert [damage.run for damage in site.archive.verify()] == ["new0"]


@HARMS
@pytest.mark.parametrize("name", ["catalog-*", "index.json"])
def test_without_its_catalog_an_index_is_refused_and_left_as_it_is(site, name, harm):
    harm(stored_file(site, name))
    for action in (site.archive.verify, lambda: site.archive.count("loss"), site.index, site.archive.reindex):
        with pytest.raises(
            LogsearchError, match=r"(catalog|index\.json).* (damaged|missing).*logsearch repair"
        ):
            action()
    assert stored_file(site, "segments/*/text")
