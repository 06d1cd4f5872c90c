"""An index that an earlier version wrote must always open."""

import shutil

import pytest

from logsearch import Archive
from tests.indexer.format1.build import INDEX, LOGS


def check(archive):
    assert archive.verify() == []
    assert {name: b"".join(archive.cat(f"/logs/{name}")) for name in LOGS} == LOGS
    [hit] = archive.search("warning slow 10.0.0.11 4471203")
    assert (hit.run, hit.line, hit.level, hit.rank) == ("pretrain", 21, "warning", 0)
    [hit] = archive.search("via", channel="2")
    assert (hit.host, hit.device, hit.peer, hit.transport) == ("oak-3", 1, 0, "P2P/CUMEM")
    points = [(point["step"], point["value"]) for point in archive.metrics("loss").to_pylist()]
    assert points == [(1, 2.5), *((step, round(1 / step, 4)) for step in range(1, 21))]


@pytest.mark.filterwarnings("error:.*damaged", "ignore:other extractors")
def test_the_kept_index_answers_and_can_be_changed(site):
    site.archive = Archive(shutil.copytree(INDEX, site.archive.path, copy_function=shutil.copy))
    check(site.archive)
    site.write("new.log", "new\n")
    assert site.index().files == 1
    assert site.archive.reindex(engine="cpu").files == 4
    check(site.archive)
    assert site.archive.rm("old/tune") == ["old/tune"]
