"""Multi-node logs in which rank, device, group rank, local rank and task all differ."""

import pytest

from logsearch.indexer.build import builder

HOSTS, PER_HOST = ("gpu-a", "gpu-b", "gpu-c"), 2


def nccl(rank, message):
    """Every host uses the same pids, and devices 4 and 5."""
    host, local = divmod(rank, PER_HOST)
    return f"{HOSTS[host]}:{700 + local}:{900 + rank} [{4 + local}] NCCL INFO {message} is{rank}\n"


def init(rank, within, size, split=""):
    return nccl(
        rank, f"comm 0x{size}a0 rank {within} nranks {size} cudaDev 0 busId 1a000 {split}- Init COMPLETE"
    )


def job(prefix=lambda rank: "", split=""):
    ranks = range(6)
    return "".join(
        [
            *(prefix(rank) + nccl(rank, "Bootstrap early") for rank in ranks),
            *(prefix(rank) + init(rank, 2 - rank // 2, 3, split) for rank in ranks),
            *(prefix(rank) + init(rank, rank, 6) for rank in ranks),
            *(prefix(r) + nccl(r, f"Channel 00/0 : {2 - r // 2}[0] -> 7[0] via SHM/direct") for r in ranks),
        ]
    )


def stated(hit):
    return int(hit.text.rpartition("is")[2])


@pytest.mark.parametrize("sizes", [builder.Sizes(), builder.Sizes(1, 1, 500)])
@pytest.mark.parametrize("split", ["", "parent 0x6a0 color 1 key 0 "])
def test_the_world_communicator_ranks_earlier_lines_too(archive_of, monkeypatch, sizes, split):
    monkeypatch.setattr(builder, "SIZES", sizes)
    archive = archive_of({"job.log": job(split=split) + "a line of nobody's\n"})
    hits = list(archive.search("NCCL"))
    assert len(hits) == 24 and [hit.rank for hit in hits] == list(map(stated, hits))
    assert [hit.rank for hit in archive.search("nobody")] == [None]
    (link,) = archive.search("via", rank=3)
    assert (link.host, link.device, link.group_rank, link.peer) == ("gpu-b", 5, 1, 7)


@pytest.mark.parametrize("role", ["default", "rank"])
def test_a_launchers_prefix_is_local(archive_of, role):
    def prefix(rank):
        return f"{rank // 2}: [{role}{rank % 2}]:"

    log = job(prefix) + "".join(f"{prefix(rank)}loss: 0.5 said is{rank}\n" for rank in range(6))
    archive = archive_of({"job.log": log})
    found = [(hit.rank, hit.task, hit.local_rank, hit.host) for hit in archive.search("said")]
    assert found == [(rank, rank // 2, rank % 2, HOSTS[rank // 2]) for rank in range(6)]
    assert archive.metrics("loss", rank="3-4")["rank"].to_pylist() == [3, 4]


@pytest.mark.parametrize(
    "record, rank",
    [
        ("[rank9]: text", 9),
        ("[rank1]:[rank9]: text", 9),
        ("gpu7: [rank9]: text", 9),
        ("[1,9]<stdout>:text", 9),
        ("[2025-03-02 08:15:07,126] [INFO] [Rank 9] text", 9),
        ("[rank9]:[E302 08:15:07.1 ProcessGroupNCCL.cpp:632] [Rank 1] Watchdog caught text", 9),
        ("[E ProcessGroupNCCL.cpp:632] [PG 2 Rank 1] text", None),
        ("[rank9] text", 9),
        ("[Rank 9/16] text", 9),
        ("(rank 9) text", 9),
        ("Rank 9: text", 9),
        ("rank 9 | text", 9),
        ("rank 9 step 40 text", 9),
        ("2025-03-02 08:15:07,126 - rank 9 - INFO - text", 9),
        ("2025-03-02 08:15:07,126 - INFO - [rank9] text", 9),
        ("2025-03-02 08:15:07,126: rank9[412][MainThread]: INFO: text", 9),
        ("Rank 9 did not send its text", None),
        ("[Rank 1] Watchdog caught text", None),
        (" 9: text", None),
        ("[default1]:text", None),
        ("gpu7:1:2 [3] NCCL INFO text", None),
    ],
)
def test_one_records_evidence(archive_of, record, rank):
    assert [hit.rank for hit in archive_of({"a.log": record}).search("text")] == [rank]


def test_a_setting_named_rank_is_no_rank(archive_of):
    assert [hit.rank for hit in archive_of({"a.log": "lora:\n  rank: 16\n"}).search("rank")] == [None]


def test_a_files_name_is_the_last_resort(archive_of):
    archive = archive_of({"job/rank2.log": "text\n[rank5]: text\n", "job/rank10.log": "text\n"})
    assert sorted(hit.rank for hit in archive.search("text")) == [2, 5, 10]


def test_runs_do_not_share_processes(archive_of):
    archive = archive_of({"one.log": job(), "two.log": nccl(3, "alone")})
    assert [hit.rank for hit in archive.search("alone")] == [None]


def test_missing_lists_the_silent_ranks(archive_of):
    archive = archive_of({"job.log": job() + "".join(nccl(rank, "saved") for rank in (0, 1, 3, 5))})
    assert archive.missing("rank", "saved")["rank"].to_pylist() == [2, 4]
