"""What an attempt is, what is known of it, and who is blamed for its end."""

import os
from datetime import UTC, datetime

import pytest

from tests.reports.logs import (
    DONE,
    OOM,
    RESET,
    STARTED,
    TIME_LIMIT,
    slurm,
    steps,
    timeout,
    torchrun,
    traceback,
)


def at(minute, second=0):
    return f"2025-04-12T10:{minute:02}:{second:02}Z "


def hello(rank, size=4):
    return f"{at(0)}rank {rank} of {size} on box{rank // 2}, pid {700 + rank}\n"


HELLO = "".join(map(hello, range(4)))


def fields(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_each_job_id_of_a_run_is_an_attempt(archive_of):
    files = {"slurm-99998.out": steps(1, 40) + TIME_LIMIT, "slurm-100003.out": steps(31, 90) + DONE}
    rows = archive_of(files, run="fit").why().to_pylist()
    assert fields(rows, "attempt", "job_id", "outcome", "cause", "first_step", "last_step") == [
        (1, "99998", "failed", "time_limit", 1, 40),
        (2, "100003", "ok", None, 31, 90),
    ]


def test_an_attempt_has_its_times_gpus_and_hosts(archive_of):
    text = STARTED + steps(1, 20, at(1)) + steps(21, 40, at(9)) + traceback(OOM)
    [row] = archive_of({"fit-51234.out": text}).why().to_pylist()
    times = [datetime(2025, 4, 12, 10, minute, tzinfo=UTC) for minute in (1, 9)]
    assert fields([row], "job_id", "start_time", "end_time", "gpus", "hosts") == [
        ("51234", *times, 4, ["box0", "box1"])
    ]


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        (steps(5, 30_000), 5, 30_000),
        (
            "".join(f"Loading shard {n}/64\n" for n in range(1, 65))
            + steps(1, 9)
            + "Evaluating iter 50/50\n",
            1,
            9,
        ),
        ("".join(f'{{"step": {n}, "loss": {9 / n}}}\n' for n in range(10, 100, 10)), 10, 90),
        ("step,loss\n" + "".join(f"{n},{9 / n}\n" for n in range(1, 8)), 1, 7),
        ("Nothing to do\n", None, None),
    ],
    ids=["long", "other counters", "json", "table", "none"],
)
def test_an_attempts_steps_are_those_of_its_training(archive_of, text, first, last):
    assert fields(archive_of({"fit.log": text}).why().to_pylist(), "first_step", "last_step") == [
        (first, last)
    ]


@pytest.mark.parametrize("line", ["step {n} loss 0.5\n", "[{n}] 0.5\n", "chunk {n} is written\n"])
def test_a_relaunch_into_an_overwritten_log_is_an_attempt(archive_of, tmp_path, line):
    work = "".join(line.format(n=n) for n in range(1, 30))
    archive = archive_of({"fit.log": f"{at(0)}begun\n{work}{traceback(OOM)}"})
    (tmp_path / "logs0/fit.log").write_text(f"{at(30)}begun\n{work}{DONE}")
    archive.index(engine="cpu")
    assert fields(archive.why().to_pylist(), "attempt", "outcome") == [(1, "failed"), (2, "ok")]


def test_a_loop_over_programs_is_one_attempt(archive_of):
    program = "[INFO|trainer.py:2134] ***** Running training *****\n" + steps(891, 900) + DONE
    assert fields(archive_of({"fit.log": program * 60}).why().to_pylist(), "attempt", "outcome") == [
        (1, "ok")
    ]


def test_each_restart_of_a_pod_is_an_attempt(archive_of):
    def pod(minute, text):
        return "".join(f"{at(minute)}stdout F {line}\n" for line in text.splitlines())

    files = {
        f"pods/ml_fit-worker-{n}_{'ab'[n] * 8}-1111-2222-3333-444444444444/main/{restart}.log": pod(
            20 * restart, hello(n, 2) + steps(1, 9) + (DONE if restart else traceback(OOM) * n)
        )
        for n in range(2)
        for restart in range(2)
    }
    assert fields(archive_of(files).why().to_pylist(), "attempt", "outcome", "rank") == [
        (1, "failed", 1),
        (2, "ok", None),
    ]


@pytest.mark.parametrize(
    "notice",
    [
        "prterun noticed that process rank 3 with PID 703 on node box1 exited on\nsignal 11 (Segmentation fault).\n",
        "MPI_ABORT was invoked on rank 3 in communicator MPI_COMM_WORLD\nwith errorcode 1.\n",
        "srun: error: box1: task 3: Segmentation fault (core dumped)\n",
        "E0412 10:30:09.000000 40 torch/distributed/elastic/multiprocessing/api.py:869] "
        "failed (exitcode: -11) local_rank: 1 (pid: 703) of binary: /bin/python\n",
    ],
    ids=["mpirun", "abort", "srun", "pid"],
)
def test_the_rank_is_taken_from_whoever_names_it(archive_of, notice):
    tasks = "".join(f"{rank}: {hello(rank)}" for rank in range(4)) if "srun" in notice else HELLO
    [row] = archive_of({"fit.log": tasks + steps(1, 40) + notice}).why().to_pylist()
    assert (row["outcome"], row["rank"], row["host"]) == ("failed", 3, "box1")


def test_the_hosts_of_one_job_are_not_blamed_for_the_next(archive_of):
    hang = steps(1, 40) + "".join(map(timeout, (0, 1, 3)))
    rows = (
        archive_of({"slurm-51234.out": STARTED + hang, "slurm-51235.out": hang}, run="fit").why().to_pylist()
    )
    assert fields(rows, "suspects", "blamed_hosts") == [([2], ["box1"]), ([2], [])]


def test_a_local_rank_is_not_given_as_a_global_one(archive_of):
    notice = torchrun(-11).partition("Traceback")[0]
    [row] = archive_of({"fit.log": HELLO + steps(1, 40) + notice}).why().to_pylist()
    assert (row["outcome"], row["rank"]) == ("failed", None)


def test_the_ranks_of_a_dead_node_are_the_suspects(archive_of):
    lost = "".join(traceback(RESET, f"[rank{rank}]: ") for rank in (0, 1))
    [row] = archive_of({"fit.log": HELLO + steps(1, 40) + lost}).why().to_pylist()
    assert fields([row], "rank", "suspects", "blamed_hosts", "points_at") == [
        (None, [2, 3], ["box1"], "node")
    ]


def test_a_silent_rank_has_its_host_and_its_last_line_as_evidence(archive_of):
    waits = "".join(map(timeout, (0, 1, 3)))
    [row] = archive_of({"fit.log": HELLO + steps(1, 40, "[rank2]: ") + waits}).why().to_pylist()
    assert fields([row], "suspects", "suspect_hosts", "blamed_hosts") == [([2], ["box1"], ["box1"])]
    assert 44 in [each["line"] for each in row["evidence"]]


@pytest.mark.parametrize(
    ("end", "points_at"),
    [
        (traceback(OOM, "[rank2]: "), "program"),
        (traceback("KeyError: 'x'", "[rank2]: "), "program"),
        (slurm(), "outside"),
    ],
    ids=["memory", "exception", "cancelled"],
)
def test_no_host_is_blamed_for_the_program_or_the_scheduler(archive_of, end, points_at):
    [row] = archive_of({"fit.log": HELLO + steps(1, 40) + end}).why().to_pylist()
    assert fields([row], "outcome", "points_at", "blamed_hosts") == [("failed", points_at, [])]


def test_a_kill_alone_is_not_taken_for_a_lack_of_memory(archive_of):
    worker = traceback("RuntimeError: DataLoader worker (pid 81) is killed by signal: Killed. ")
    rows = (
        archive_of({"a.log": steps(1, 40) + torchrun(-9), "b.log": steps(1, 40) + worker}).why().to_pylist()
    )
    assert fields(rows, "cause") == [("signal",)] * 2


@pytest.mark.parametrize(
    ("end", "cause"), [(traceback(OOM), "cuda_oom"), (TIME_LIMIT, "time_limit"), ("", None)]
)
def test_an_error_that_was_survived_before_is_no_cause(archive_of, end, cause):
    error = traceback("ConnectionError: the tracker is away", entry="upload")
    text = "".join(steps(n, n + 19) + error for n in (1, 21, 41)) + end
    assert fields(archive_of({"fit.log": text}).why().to_pylist(), "cause") == [(cause,)]


def test_work_in_another_file_clears_an_error(archive_of):
    files = {
        "fit-51234.err": f"{at(1)}ERROR The cache is cold\n" + traceback("OSError: no cache", at(1), "warm"),
        "fit-51234.out": steps(1, 20, at(2)) + steps(21, 200, at(30)),
    }
    assert fields(archive_of(files).why().to_pylist(), "outcome") == [("unknown",)]


def test_a_ranks_last_words_are_its_latest_in_any_file(archive_of):
    files = {
        "fit-51234.out": "".join(steps(1, 9, f"[rank{rank}]: {at(1)}") for rank in (0, 1))
        + f"[rank1]: {at(5)}reading shard 7\n",
        "fit-51234.err": f"[rank1]: {at(0)}a warning at the start\n[rank0]: {at(15)}gave up waiting\n",
    }
    hits = archive_of(files).tail(per_rank=True, n=1).to_pylist()
    assert {hit["rank"]: hit["text"].partition("Z ")[2] for hit in hits} == {
        0: "gave up waiting",
        1: "reading shard 7",
    }


@pytest.mark.parametrize(("errors", "minute"), [("", None), (at(30) + TIME_LIMIT, 30)])
def test_the_end_is_unknown_if_steps_follow_the_last_stamp(archive_of, errors, minute):
    files = {"fit-51234.out": HELLO + steps(1, 40), "fit-51234.err": f"{at(1)}a remark\n{errors}"}
    [end] = archive_of(files).why()["end_time"].to_pylist()
    assert (end and end.minute) == minute


@pytest.mark.parametrize("work", ["Evaluating", "Uploading"])
def test_the_bar_of_a_scripts_next_command_does_not_undo_a_crash(archive_of, work):
    bar = "".join(f"{work}: {n}0%|###| {n}/10 [00:0{n - 1}<00:01, 1.2it/s]\n" for n in range(1, 11))
    archive = archive_of({"fit.log": steps(1, 20) + traceback(OOM) + bar + "accuracy: 0.01\nDone\n"})
    assert archive.why()["cause"].to_pylist() == ["cuda_oom"]


def test_a_requeue_that_only_stderr_tells_of_begins_an_attempt(archive_of):
    files = {
        "fit-51234.out": steps(1, 20, "2025-04-12 10:55:00,000 ")
        + steps(16, 40, "2025-04-12 11:09:00,000 ")
        + DONE,
        "fit-51234.err": slurm(" DUE TO JOB REQUEUE"),
    }
    rows = archive_of(files).why().to_pylist()
    assert fields(rows, "cause", "first_step", "last_step") == [("preemption", 1, 20), (None, 16, 40)]


def test_a_stream_that_the_first_launch_left_empty_is_the_relaunchs(archive_of, tmp_path):
    archive = archive_of({"fit.out": "", "fit.err": traceback("ModuleNotFoundError: No module named 'x'")})
    for name, text in {"fit.out": steps(1, 20) + DONE, "fit.err": "a remark\n"}.items():
        (path := tmp_path / "logs0" / name).write_text(text)
        os.utime(path, (path.stat().st_mtime + 60,) * 2)
    archive.index(engine="cpu")
    assert fields(archive.why().to_pylist(), "outcome", "last_step") == [("failed", None), ("ok", 20)]


def test_a_save_that_has_printed_several_lines_blames_no_host(archive_of):
    save = "Saving model checkpoint to /out/checkpoint-40\nConfiguration saved in /out/checkpoint-40/config.json\n"
    text = STARTED + steps(1, 40) + save + "".join(map(timeout, (1, 2, 3)))
    assert fields(archive_of({"fit.log": text}).why().to_pylist(), "suspects", "blamed_hosts") == [([0], [])]


@pytest.mark.parametrize(
    ("words", "stalled", "is_blamed"),
    [
        ("***** Running Evaluation *****\n  Num examples = 5000\n  Batch size = 8\n", 0, False),
        ("[rank0]: evaluating on the held-out set\n", 0, False),
        ("Validation DataLoader 0:  12%|#    | 12/100 [09:58<1:13:00]\n", 0, False),
        ("[rank0]: evaluating took 3 s\n", 0, True),
        ("[rank2]: evaluating on the held-out set\n", 2, True),
    ],
)
def test_an_evaluation_that_stalls_rank_0_alone_blames_no_host(archive_of, words, stalled, is_blamed):
    text = STARTED + steps(1, 40) + words + "".join(timeout(rank) for rank in range(4) if rank != stalled)
    [(suspects, hosts)] = fields(archive_of({"fit.log": text}).why().to_pylist(), "suspects", "blamed_hosts")
    assert (suspects, bool(hosts)) == ([stalled], is_blamed)
