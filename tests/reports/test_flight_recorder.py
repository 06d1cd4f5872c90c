"""The ranks that the dumps of PyTorch's flight recorder name, and its analyser's summary."""

import json
import pickle
import shutil

import pytest

from tests.reports.clusters import at, cells, evidence, ranks_on, stopped, trained
from tests.reports.logs import DONE, timeout

RUNNING = ranks_on("box0", "box1", "box2", "box3") + trained(0)
HUNG = RUNNING + stopped(60, "TIME LIMIT")
"""Its log names no rank."""

REDUCE = "all_reduce", 4096


def dump(*calls, waiting=True, group="0", members=(0, 1, 2, 3)):
    """Each call is a collective's name and size."""
    entries = [
        {
            "process_group": [group, "default_pg"],
            "collective_seq_id": number,
            "profiling_name": f"nccl:{name}",
            "input_sizes": [[size]],
            "time_created_ns": int(at(10).timestamp()) * 10**9 + number,
            "state": "scheduled" if waiting and number == len(calls) else "completed",
        }
        for number, (name, size) in enumerate(calls, 1)
    ]
    return json.dumps(
        {"version": "2.4", "pg_config": {group: {"ranks": str(list(members))}}, "entries": entries}
    )


def files(log, *dumps):
    own = {f"job/trace/rank_{rank}.json": text for rank, text in enumerate(dumps) if text}
    return {"job/slurm-7001.out": log, **own}


WAITS, BEHIND = dump(REDUCE, REDUCE), dump(REDUCE, waiting=False)
OTHER = dump(REDUCE, ("broadcast", 4096))
CASES = {  # the four ranks' dumps; then the cause, the suspects and the blamed hosts
    "a rank that is behind": ([WAITS, WAITS, BEHIND, WAITS], ("time_limit", [2], ["box2"])),
    "a rank with no dump": ([WAITS, None, WAITS, WAITS], ("time_limit", [1], ["box1"])),
    "a dump that is cut off": ([WAITS, WAITS[:-40], WAITS, WAITS], ("time_limit", [], [])),
    "most dumps missing": ([WAITS, None, None, None], ("time_limit", [], [])),
    "all waiting alike": ([WAITS] * 4, ("time_limit", [], [])),
    "a rank that waits for one that is behind": (
        [WAITS, WAITS, dump(REDUCE), BEHIND],
        ("time_limit", [3], ["box3"]),
    ),
    "another collective": ([WAITS, WAITS, WAITS, OTHER], ("collective_mismatch", [3], [])),
    "another size": (
        [dump(REDUCE, ("all_reduce", 8)), WAITS, WAITS, WAITS],
        ("collective_mismatch", [0], []),
    ),
    "no majority": ([WAITS, WAITS, OTHER, OTHER], ("collective_mismatch", [], [])),
    "sizes that may differ": ([dump(("all_to_all", size)) for size in (8, 8, 8, 9)], ("time_limit", [], [])),
    "two groups": (
        [WAITS.replace("[0, 1, 2, 3]", "[0, 1]")] * 2
        + [dump(("broadcast", 8), group="1", members=(2, 3))] * 2,
        ("time_limit", [], []),
    ),
}


@pytest.mark.parametrize(("dumps", "expected"), CASES.values(), ids=CASES)
def test_what_dumps_tell(verdict_of, dumps, expected):
    row = verdict_of(files(HUNG, *dumps))
    assert (row["cause"], row["suspects"], row["blamed_hosts"]) == expected


def test_a_mismatch_cites_the_dump_of_the_rank_that_differs(verdict_of):
    row = verdict_of(files(RUNNING + "".join(map(timeout, range(4))), WAITS, OTHER, WAITS, WAITS))
    assert (row["cause"], row["points_at"], evidence(row)) == (
        "collective_mismatch",
        "program",
        [("rank_1.json", 1)],
    )
    expected = "collective 2 of group 0 is broadcast of [[4096]] here, and all_reduce of [[4096]] elsewhere"
    assert row["evidence"][0]["text"] == expected


def test_dumps_do_not_fail_a_job_that_finished(verdict_of):
    row = verdict_of(files(RUNNING + DONE, WAITS, WAITS, BEHIND, WAITS))
    assert (row["outcome"], row["suspects"]) == ("ok", [])


def test_dumps_that_are_indexed_later_change_the_verdict(cluster_of, tmp_path):
    archive = cluster_of(files(HUNG))
    assert cells(archive.why(), "suspects") == [([],)]
    [folder] = tmp_path.glob("*/job")
    for rank, text in enumerate([WAITS, WAITS, BEHIND, WAITS]):
        (folder / f"trace_rank_{rank}.json").write_text(text)
    archive.index()
    assert cells(archive.why(), "suspects") == [([2],)]


def test_a_pickled_dump_is_skipped_with_a_note(cluster_of, cli, tmp_path):
    archive = cluster_of(files(HUNG))
    (tmp_path / "traces").mkdir()
    (tmp_path / "traces/nccl_trace_rank_0").write_bytes(pickle.dumps(json.loads(WAITS), 2))
    done = cli(archive, "index", tmp_path / "traces")
    assert "pickle is never loaded" in done.stderr and "_dump_nccl_trace_json()" in done.stderr
    assert archive.runs()["files"].to_pylist() == [1]


def test_the_summary_of_the_analyser(verdict_of):
    summary = "Not all ranks joining collective, sequence number: 77\ngroup info: 0:default_pg\nmissing ranks: {2}\n"
    row = verdict_of({"job.log": RUNNING + "".join(map(timeout, (0, 1))) + summary})
    assert (row["suspects"], row["blamed_hosts"]) == ([2], ["box2"])


@pytest.mark.parametrize(
    ("job", "suspects", "blamed"),
    [("mismatch-shared", [1], []), ("sleep-shared", [2], ["gpu-02"]), ("stop-node", [3], ["gpu-02"])],
)
def test_real_dumps(real_logs, index_of, tmp_path, job, suspects, blamed):
    shutil.copytree(real_logs / "faults/jobs" / job, tmp_path / job)
    [row] = index_of(tmp_path).why().to_pylist()
    assert (row["suspects"], row["blamed_hosts"]) == (suspects, blamed)
    assert (row["cause"] == "collective_mismatch") == (job == "mismatch-shared")
    assert evidence(row)[0][0].startswith("trace_rank_")
