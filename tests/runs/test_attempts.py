import json

import pytest

from logsearch import Archive

BANNER = "Setting OMP_NUM_THREADS environment variable for each process to be 1 in default"
STEPS = [f"step: {step}  loss: {3 - step / 10:.2f}" for step in range(1, 4)]
FAILED = ["ValueError: bad shard", "torch.distributed.elastic.multiprocessing.errors.ChildFailedError:"]
CRASHED = "failed (exitcode: 1) local_rank: 0 (pid: 77) of binary: python"
LIGHTNING = "Initializing distributed: GLOBAL_RANK: 0, MEMBER: 1/2"
REQUEUED = "slurmstepd: error: *** JOB 9 ON n1 CANCELLED AT 2025-03-01T08:30:00 DUE TO JOB REQUEUE ***"


def mllog(seconds, key, value=None):
    return ":::MLLOG " + json.dumps({"time_ms": (1_700_000_000 + seconds) * 1000, "key": key, "value": value})


def at(time, text):
    return f"2025-03-01 {time},000 - INFO - {text}"


def restart(left):
    return f"[default] Worker group FAILED. {left}/3 attempts left; will restart worker group"


def attempt_of(attempts, file, line):
    [number] = [attempt.number for attempt in attempts if line in attempt.lines.get(file.id, ())]
    return number


def only_run(archive):
    with archive.reader() as snapshot:
        [run] = snapshot.runs()
        return snapshot.run(run).attempts, snapshot.files(run)


# A line that starts with ">" is the first of a later attempt.
LOGS = {
    "no markers": STEPS,
    "a banner from each node": [BANNER, "loading", BANNER, "loading", BANNER, *STEPS],
    "a node that starts after another failed": [f"0: {BANNER}", f"0: {FAILED[1]}", f"1: {BANNER}"],
    "launched again on other nodes too": [f"0: {BANNER}", f"1: {BANNER}", *STEPS, f">2: {BANNER}", f"1: {BANNER}"],
    "a crowd of ranks, twice": [*[mllog(n // 300, "init_start") for n in range(3000)], *STEPS,
                                ">" + mllog(600, "init_start"), *[mllog(601, "init_start")] * 3000],
    "ranks that start slowly": [mllog(0, "init_start"), "loading", mllog(200, "init_start"),
                                mllog(300, "run_start")],
    "arguments flushed at exit": ["Namespace(lr=1)", *STEPS, "Namespace(lr=1)", "done"],
    "a banner flushed late": [at("08:00:00", "Starting job: a"), at("08:05:00", STEPS[0]),
                              at("08:00:09", "Starting job: a")],
    "arguments printed twice": [mllog(0, "init_start"), "Namespace(a=1)", mllog(9, "run_start"),
                                "Namespace(a=1)", *STEPS],
    "a second trainer that evaluates": [mllog(0, "init_start"), LIGHTNING, *STEPS, LIGHTNING, *STEPS],
    "several programs": ["+ python prepare.py --all", "+ torchrun --nnodes 1 fit.py", *STEPS, "+ python score.py -v"],
    "cancelled for good": ["job on n1", *STEPS, REQUEUED, "srun: error: n1: task 0: Terminated"],
    "launched again after a failure": [BANNER, BANNER, *FAILED, f">{BANNER}", BANNER, *STEPS],
    "launched again after a kill": [BANNER, *STEPS, f">{BANNER}", *STEPS, f">{BANNER}"],
    "a script's own preamble": ["node n1", "date 1", BANNER, *STEPS, "bye", ">node n2", "date 2", BANNER],
    "a framed preamble": ["####", "node 1", "+ torchrun --standalone a.py", "####", BANNER, "quiet",
                          ">####", "node 2", "+ torchrun --standalone a.py", "####", BANNER],
    "arguments of a second run": ["Namespace(lr=1)", *STEPS, ">Namespace(lr=2)", *STEPS],
    "died while starting": [mllog(0, "init_start"), mllog(0, "global_batch_size", 8), ">" + mllog(90, "init_start")],
    "torchrun restarts": [*STEPS, FAILED[0], restart(3), FAILED[0], f">{restart(3)}", FAILED[0],
                          f">{restart(2)}", *STEPS],
    "torchrun restarts quietly": [*STEPS, CRASHED, FAILED[0], CRASHED, ">loading", *STEPS, CRASHED, FAILED[1]],
    "torchrun restarts twice": [*STEPS, CRASHED, f">{STEPS[1]}", CRASHED, f">{restart(2)}", *STEPS],
    "steps flushed after a crash": [STEPS[0], CRASHED, *STEPS[1:], FAILED[1], STEPS[2]],
    "requeued": ["job on n1", *STEPS, REQUEUED, "srun: error: n1: task 0: Terminated", ">job on n2", *STEPS],
    "requeued with no preamble": [*STEPS, REQUEUED, f">{STEPS[2]}"],
}  # fmt: skip


@pytest.mark.parametrize("name", LOGS)
def test_launches_in_one_file(archive_of, name):
    lines = LOGS[name]
    found, [file] = only_run(archive_of({"job.log": "\n".join(line.lstrip(">") for line in lines)}))
    starts = [1] + [number for number, line in enumerate(lines, 1) if line.startswith(">")]
    assert [(attempt.number, attempt.first_line) for attempt in found] == list(enumerate(starts, 1))
    assert [line for attempt in found for line in attempt.lines[file.id]] == list(range(1, len(lines) + 1))


def test_out_and_err_describe_the_same_launches(archive_of):
    out = ["Namespace(lr=1)", *STEPS, "Namespace(lr=2)", *STEPS]
    found, [err_file, out_file] = only_run(
        archive_of({"job.out": "\n".join(out), "job.err": "\n".join([BANNER, *FAILED, BANNER])})
    )
    assert [attempt.lines for attempt in found] == [
        {err_file.id: range(1, 4), out_file.id: range(1, 5)},
        {err_file.id: range(4, 5), out_file.id: range(5, 9)},
    ]


def test_a_file_without_markers_is_cut_at_the_times_of_the_others(archive_of):
    first = [at("08:00:00", "Starting job: a"), at("08:01:00", STEPS[0]), at("08:10:00", "Starting job: a")]
    second = [at("08:01:00", STEPS[0]), "ValueError: bad shard", at("08:11:00", STEPS[0])]
    found, files = only_run(
        archive_of({"job/rank0.log": "\n".join(first), "job/rank1.log": "\n".join(second)})
    )
    assert [attempt_of(found, files[1], line) for line in (1, 2, 3)] == [1, 1, 2]


def test_torchrun_folders(archive_of):
    logs = {f"job/attempt_{attempt}/{rank}/stdout.log": STEPS[0] for attempt in (0, 1) for rank in (0, 1)}
    found, files = only_run(archive_of(logs))
    assert [attempt_of(found, file, 1) for file in files] == [1, 1, 2, 2]
    assert [attempt.file for attempt in found] == files[::2]


def test_rotation_continues_a_launch(archive_of):
    logs = {"job.log.2": [BANNER, *STEPS], "job.log.1": STEPS, "job.log": [BANNER, *STEPS]}
    found, files = only_run(archive_of({name: "\n".join(lines) + "\n" for name, lines in logs.items()}))
    assert [attempt_of(found, file, 1) for file in files] == [1, 1, 2]


def died(error):
    return ["Traceback (most recent call last):", '  File "fit.py", line 3, in <module>', "    fit()", error]


MORE_STEPS = [f"step: {step}  loss: 1.5{step}" for step in range(4, 7)]
OTHER_STEPS = [line.replace("2.", "4.") for line in STEPS]
SUCCESSIONS = {  # the attempts when it is rotated, and when it is overwritten
    "died and trained again": ([*STEPS, *died("ValueError: a")], [*OTHER_STEPS, *died("KeyError: 1")], 2, 2),
    "died and resumed": ([*STEPS, *died("ValueError: a")], MORE_STEPS, 2, 2),
    "another exception": ([*STEPS, *died("ValueError: a")], ["seed 2", *died("KeyError: 1")], 1, 2),
    "counts from the start": (STEPS, OTHER_STEPS, 1, 2),
    "goes on": (STEPS, MORE_STEPS, 1, 1),
}


@pytest.mark.parametrize("name", SUCCESSIONS)
def test_a_log_that_takes_the_place_of_another(archive_of, tmp_path, name):
    *logs, rotated, overwritten = SUCCESSIONS[name]
    texts = ["\n".join(lines) + "\n" for lines in logs]
    assert len(archive_of(dict(zip(["job.log.1", "job.log"], texts, strict=True))).why()) == rotated
    archive, path = Archive(tmp_path / "overwritten"), tmp_path / "job.log"
    for text in texts:
        path.write_text(text)
        archive.index(path)
    assert len(archive.why()) == overwritten


def test_samples(samples):
    with samples.reader() as snapshot:
        starts = {
            run.name: [attempt.first_line for attempt in snapshot.run(run).attempts]
            for run in snapshot.runs()
        }
    assert starts.pop("mlperf-transformer") == [1, 6, 11, 16, 26, 36, 46, 63, 88]
    assert list(starts.values()) == [[1]] * 4


def test_no_mlperf_submission_is_split(corpus):
    with corpus.reader() as snapshot:
        runs = [run for run in snapshot.runs() if run.name.startswith("mlcommons")]
        assert {len(snapshot.run(run).attempts) for run in runs} == {1}
