"""An index that an earlier version wrote must always open."""

import shutil
from pathlib import Path

import pytest

from logsearch import Archive
from logsearch.store import segment_writer
from logsearch.store.catalog import GROUPED
from logsearch.store.writer import open_writer
from tests.indexer.format1.build import INDEX, LOGS
from tests.indexer.format2 import build as second

pytestmark = pytest.mark.filterwarnings("error:.*damaged", "ignore:other extractors")


@pytest.fixture(params=[1, 2])
def old(site, request):
    index = INDEX if request.param == 1 else second.INDEX
    site.archive = Archive(shutil.copytree(index, site.archive.path, copy_function=shutil.copy))
    site.format = request.param
    return site


def formats(site):
    folders = Path(site.archive.path).glob("segments/*/")
    return sorted(1 + (path / "stretches").exists() + (path / "sets").exists() for path in folders)


def check(archive):
    assert archive.verify() == []
    assert {name: b"".join(archive.cat(f"/logs/{name}")) for name in LOGS} == LOGS
    [hit] = archive.search("warning slow 10.0.0.11 4471203")
    assert (hit.run, hit.line, hit.level, hit.rank) == ("pretrain", 21, "warning", 0)
    assert (archive.count("step loss"), archive.matching_runs("link")) == (20, ["pretrain"])
    [hit] = archive.search("via", channel="2")
    assert (hit.host, hit.device, hit.peer, hit.transport) == ("oak-3", 1, 0, "P2P/CUMEM")
    points = [(point["step"], point["value"]) for point in archive.metrics("loss").to_pylist()]
    assert points == [(1, 2.5), *((step, round(1 / step, 4)) for step in range(1, 21))]


def test_it_answers_takes_new_logs_and_is_converted_without_its_sources(old):
    check(old.archive)
    old.write("new.log", "new\n")
    assert (old.index().files, formats(old)) == (1, [old.format, old.format, 3])
    check(old.archive)
    assert (old.archive.reindex(engine="cpu", stale=True).files, formats(old)) == (2 + old.format, [3, 3, 3])
    check(old.archive)


@pytest.mark.parametrize("old", [2], indirect=True)
def test_words_after_json_escapes_are_found_though_it_has_not_indexed_them(old):
    for query in "KeyError", "keye*", "module", "10.9.8.7", "5550123", "125ms":
        assert old.archive.count(query) == 1, query


def test_every_filter_answers_alike_before_and_after_conversion(old):
    filters = {
        "rank": 0,
        "device": 1,
        "channel": 2,
        "peer": 0,
        "step": "3-5",
        "host": "oak*",
        "transport": "P2P",
    }
    filters |= {
        "level": "warning",
        "since": "2025-03-04T10:00:15",
        "until": "2025-03-04T10:00:02",
        "where": "loss>0.4",
    }

    def answers():
        each = [{name: value} for name, value in filters.items()]
        return [(list(old.archive.search(**one)), old.archive.count(**one)) for one in each]

    before = answers()
    assert all(len(hits) == count > 0 for hits, count in before)
    old.archive.reindex(engine="cpu")
    assert answers() == before


def test_its_small_segments_are_merged_with_new_ones(old):
    for number in range(4):
        old.write(f"{number}.log", "new\n")
        assert old.index().problems == []
    assert set(formats(old)) == {3}
    check(old.archive)


def test_a_run_is_removed_from_it(old):
    kept = [file for file in old.stored() if "tune" not in file[0]]
    assert old.archive.rm("old/tune") == ["old/tune"]
    assert (old.stored(), old.holds(b"epoch"), old.archive.verify()) == (kept, False, [])


def test_a_conversion_that_does_not_read_back_drops_nothing(old, monkeypatch):
    segments, pack = old.segments(), segment_writer.pack
    monkeypatch.setattr(
        segment_writer, "pack", lambda data, *kind: pack(bytes(data).replace(b"loss", b"lost"), *kind)
    )
    assert len(old.archive.reindex(engine="cpu").problems) == 2
    assert (old.segments(), old.leftovers()) == (segments, set())
    check(old.archive)


def test_its_runs_keep_their_names_until_they_are_regrouped(site, monkeypatch):
    site.write("output_51234.txt", "step 1 loss 2.0\n")
    site.write("error_51234.txt", "a warning\n")
    with monkeypatch.context() as as_before:
        as_before.setattr("logsearch.grouping.joining.group_files", lambda *_: None)
        site.index()
    with open_writer(site.archive.path, print) as writer:
        writer.set_setting(GROUPED, b"2 2")
        writer.commit()
    before = site.runs()
    site.append("error_51234.txt", "another\n")
    site.index()
    assert site.runs() == before and len(before) == 2
    site.index(regroup=True)
    assert list(site.runs().values()) == [["error_51234.txt", "output_51234.txt"]]
