"""`why --like`, and the first and the last time of `why --by message`."""

import pytest

from logsearch.errors import LogsearchError
from tests.reports.clusters import at, cells, job, sacct, trained
from tests.reports.logs import DONE, traceback

ALLOCATING = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate "
ENDINGS = {
    "slurm-7001.out": traceback(ALLOCATING + "20.00 MiB (GPU 0; 39.59 GiB total capacity)"),
    "slurm-7002.out": traceback("MemoryError: cannot hold 512 MiB of tokens"),
    "slurm-7003.out": traceback(ALLOCATING + "1.50 GiB. GPU 3 has a total capacity of 79.10 GiB."),
    "slurm-7004.out": traceback("MemoryError: cannot hold 3.5 GiB of tokens"),
    "slurm-7005.out": traceback("KeyError: 'labels'"),
    "slurm-7006.out": "",
    "slurm-7007.out": "",
    "slurm-7008.out": DONE,
}


@pytest.fixture
def archive(cluster_of):
    logs = {name: trained(100 * number) + ending for number, (name, ending) in enumerate(ENDINGS.items())}
    rows = job(7006, "NODE_FAIL", 500, 512), job(7007, "NODE_FAIL", 600, 612, "rack4-a", "decode", "speech")
    return cluster_of({**logs, "sacct.txt": sacct(*rows)})


def test_failures_that_are_alike(archive):
    for ids in ["7001", "7003"], ["7002", "7004"], ["7005"], ["7006", "7007"]:
        assert archive.why(like=ids[-1])["job_id"].to_pylist() == ids
    assert archive.why(like="7003", run="7001")["job_id"].to_pylist() == ["7001"]


def test_when_each_was_first_and_last_seen(archive):
    assert set(cells(archive.why(by="message"), "pattern", "count", "first_seen", "last_seen")) == {
        ("CUDA out of memory", 2, at(10), at(210)),
        ("MemoryError: cannot hold * of tokens", 2, at(110), at(310)),
        ("KeyError: 'labels'", 1, at(410), at(410)),
        ("the job's state is NODE_FAIL", 2, at(512), at(612)),
    }
    assert cells(archive.why(by="message", like="7001", since=at(100)), "count", "first_seen") == [
        (1, at(210))
    ]


@pytest.mark.parametrize(
    ("run", "message"), [("7008", "no failure to compare"), ("slurm-*", "takes one run")]
)
def test_like_needs_one_run_that_failed(archive, run, message):
    with pytest.raises(LogsearchError, match=message):
        archive.why(like=run)
