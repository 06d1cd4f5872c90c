import json
import sys
from types import SimpleNamespace

import pytest


def says(rank, message, thread=1, per_host=4):
    """A line of this global rank. Every host uses the same pids."""
    device = rank % per_host
    return f"h{rank // per_host}:{100 + device}:{thread} [{device}] NCCL INFO {message}\n"


def init(rank, own, size, phase, pointer="0xa0", details=""):
    return f"comm {pointer} rank {own} nranks {size} cudaDev {rank % 4} busId 1a00 {details}- Init {phase}"


def ring_links(rank, own, ring, via="P2P/IPC", word="Channel 00/0", thread=1):
    following = ring[(ring.index(own) + 1) % len(ring)]
    return says(rank, f"{word} : {own}[0] -> {following}[1] via {via}", thread)


def world(size, complete=None, started=None):
    details = "commId 0xbeef "
    lines = [says(rank, init(rank, rank, size, "START", details=details)) for rank in started or range(size)]
    finished = range(size) if complete is None else complete
    return "".join(
        lines + [says(rank, init(rank, rank, size, "COMPLETE", details=details)) for rank in finished]
    )


@pytest.fixture
def rows_of(archive_of):
    return lambda text: archive_of({"job.log": text}).nccl().to_pylist()


def test_tells_ranks_that_never_began_from_those_that_never_finished(rows_of):
    [row] = rows_of(world(8, complete=[0, 1, 2], started=[0, 1, 2, 3, 4, 6, 7]))
    assert (row["comm"], row["nranks"], row["hosts"]) == ("0xbeef", 8, ["h0", "h1"])
    assert (row["complete"], row["missing"], row["absent"]) == ([0, 1, 2], [3, 4, 5, 6, 7], [5])


@pytest.mark.parametrize(
    "wrap",
    [lambda line: json.dumps({"log": line + "\n"}), lambda line: f"{line} [repeated 3x across cluster]"],
)
def test_text_after_a_message(rows_of, wrap):
    log = world(2, complete=[]) + says(0, "Channel 00/01 : 0 1") + ring_links(1, 1, [0, 1])
    [row] = rows_of("".join(wrap(line) + "\n" for line in log.splitlines()))
    assert (row["transports"], row["rings"]) == ([("P2P/IPC", 1)], [[0, 1]])


def test_a_missing_member_has_its_global_rank(archive_of, cli):
    log = world(8) + "".join(says(rank, init(rank, rank - 4, 2, "START", "0xb0")) for rank in (4, 5))
    archive = archive_of({"job.log": log + says(4, init(4, 0, 2, "COMPLETE", "0xb0"))})
    assert "rank 1 (global rank 5) began, and never completed" in cli(archive, "nccl").stdout


def test_a_file_per_rank(archive_of):
    files = {f"job/rank{rank}.log": world(8, [rank], [rank]) for rank in range(7)}
    [row] = archive_of(files).nccl().to_pylist()
    assert (row["complete"], row["missing"]) == (list(range(7)), [7])


@pytest.mark.parametrize("word, listing", [("Channel 00", "Channel 00/01"), ("Ring 00", "Channel 00")])
def test_old_versions_have_no_ids_and_cut_their_rings(rows_of, word, listing):
    ring = [0, *range(23, 0, -1)]
    log = "NCCL version 2.7.8+cuda10.2\n" + says(
        0, f"{listing} :" + "".join(f"{rank:4}" for rank in ring[:20])
    )
    for rank in range(24):
        log += ring_links(rank, rank, ring, "direct shared memory", word)
        log += says(rank, f"{word} : {rank}[0] -> {(rank + 7) % 24}[1] [send] via NET/IB/0")  # a tree
    log += "".join(says(rank, init(rank, rank, 24, "COMPLETE")) for rank in range(24))
    for rank in reversed(range(24)):  # twelve pairs, each rank with the one twelve above it
        log += ring_links(rank, rank // 12, [0, 1], "NET/IB/0", word, thread=2)
        log += says(rank, init(rank, rank // 12, 2, "COMPLETE", "0xb0"), thread=2)
    first, *pairs = rows_of(log)
    assert (first["version"], first["channels"], first["rings"]) == ("2.7.8+cuda10.2", 1, [ring])
    assert dict(first["transports"]) == {"SHM": 24, "NET/IB": 24}
    assert sorted(pair["global_ranks"] for pair in pairs) == [[rank, rank + 12] for rank in range(12)]
    assert all(pair["transports"] == [("NET/IB", 2)] and not pair["missing"] for pair in pairs)


def test_new_versions_connect_after_init_and_may_connect_trees_first(rows_of):
    ring = [0, 1, 2, 3, 11, 10, 9, 8, 7, 6, 5, 4]
    start, complete = world(12, complete=[]), world(12).removeprefix(world(12, complete=[]))
    log = start + says(0, "Channel 00/01 : 0 1 2 3 1...") + complete
    for rank in range(12):
        log += ring_links(rank, rank, list(range(12)), thread=2) + says(rank, "Connected all trees", 2)
        log += ring_links(rank, rank, ring, "P2P/CUMEM/read", thread=3)
        log += says(rank, "Connected all rings, use ring PXN 0 GDR 1", 3)
    [row] = rows_of(log)
    assert (row["rings"], dict(row["transports"])) == ([ring], {"P2P/IPC": 12, "P2P/CUMEM": 12})


@pytest.mark.parametrize("extra", ["{color} key {key} commId 0x5{color} ", "{color} key {key}"])
@pytest.mark.parametrize("count", ["", "splitCount {} ", "childCount {} "])
def test_split_communicators(rows_of, count, extra):
    log = world(8)
    for number, place in enumerate([lambda rank: divmod(rank, 4), lambda rank: (rank % 2, rank // 2)], 1):
        for rank in range(8):
            color, key = place(rank)
            details = f"parent 0xa0 {count.format(number)}color {extra.format(color=color, key=key)}"
            for phase in ("START", "COMPLETE")[: 1 if (number, rank) == (2, 5) else 2]:
                log += says(rank, "ncclCommSplit " + init(rank, key, 4, phase, f"0xc{number}", details))
    _, *splits = rows_of(log)
    assert [row["global_ranks"] for row in splits] == [[0, 1, 2, 3], [4, 5, 6, 7], [0, 2, 4, 6], [1, 3, 5, 7]]
    assert [row["missing"] for row in splits] == [[], [], [], [2]]
    assert {row["parent"] for row in splits} == {"0xbeef"}
    assert len({row["comm"] for row in splits}) == 4


def test_lines_glued_together(rows_of):
    [row] = rows_of(world(2).replace("START\n", "START ", 1))
    assert row["complete"] == [0, 1]


def test_flags_sockets_only_between_hosts(archive_of, cli, monkeypatch):
    link = says(3, "Channel 00/0 : 3[3] -> 4[0] [send] via NET/Socket/0")
    archive = archive_of({"two.log": world(8) + link, "one.log": says(0, "Using network Socket") + world(4)})
    one, two = map(json.loads, cli(archive, "nccl", "--json").stdout.splitlines())
    assert (one["sockets"], two["sockets"], two["transports"]) == (False, True, {"NET/Socket": 1})
    assert cli(archive, "nccl").stdout.count("TCP sockets") == 1
    stand_in = SimpleNamespace(DataFrame=SimpleNamespace(from_arrow=lambda table: table))
    monkeypatch.setitem(sys.modules, "cudf", stand_in)  # which has no maps
    assert archive.nccl(cudf=True)["transports"].to_pylist() == [[], [{"key": "NET/Socket", "value": 1}]]


def test_says_when_there_is_none(archive_of, cli):
    done = cli(archive_of({"a.log": "hello\n"}), "nccl")
    assert (done.returncode, done.stdout) == (1, "")
    assert "NCCL_DEBUG=INFO" in done.stderr


def test_sample(samples):
    rows = samples.nccl().to_pylist()
    assert len(rows) == 2
    for row in rows:
        assert (row["run"], row["nranks"], row["complete"], row["missing"]) == (
            "dpo-8gpu",
            8,
            list(range(8)),
            [],
        )
        assert (row["channels"], row["transports"], row["sockets"]) == (24, [("P2P/IPC", 360)], False)
        assert row["rings"] == [list(range(8))] * 24


def test_ranks_whose_log_is_absent_are_not_said_never_to_have_begun(archive_of, cli):
    archive = archive_of({"job.log": world(8, complete=range(4), started=range(4))})
    [row] = archive.nccl().to_pylist()
    assert (row["missing"], row["absent"], row["unlogged"]) == ([4, 5, 6, 7], [], [4, 5, 6, 7])
    assert "ranks 4-7: no log" in cli(archive, "nccl").stdout
