"""What the output of `sacct` adds to attempts."""

import os

import pytest

from logsearch.reports.cluster import accounting
from logsearch.runs.cache import cache
from tests.reports.clusters import EXITED, at, cells, evidence, job, ranks_on, sacct, stamp, stopped, trained
from tests.reports.logs import DONE, OOM, steps, timeout, traceback

START, END = stamp(0), stamp(12)
ROW = job(state="NODE_FAIL")


def table(*rows):
    """As `sacct` prints it: a cell that is too wide ends in a plus."""
    widths = [12, 10, 10, 19, 19, 24, 15]
    names = ["JobID", "User", "State", "Start", "End", "AllocTRES", "NodeList"]
    return "".join(
        "".join(
            (cell if len(cell) <= width else cell[: width - 1] + "+").rjust(width) + " "
            for cell, width in zip(row, widths, strict=True)
        )
        + "\n"
        for row in (names, ["-" * width for width in widths], *rows)
    )


TABLE = table(["7001", "vision", "NODE_FAIL", START, END, "cpu=16,gres/gpu=8", "box[0-1]"])
DUMPS = {
    "parsable": sacct(ROW),
    "with a bar at the end": sacct(ROW).replace("\n", "|\n"),
    "no line end": sacct(ROW).rstrip(),
    "CRLF": sacct(ROW).replace("\n", "\r\n"),
    "a byte order mark": "\ufeff" + sacct(ROW),
    "tabs": sacct(ROW).replace("|", "\t"),
    "CSV": "JobID,User,State,Start,End,AllocTRES,NodeList\n"
    f'7001,vision,NODE_FAIL,{START},{END},"cpu=16,gres/gpu=8","box0,box1"\n',
    "the id last": "NodeList|End|AllocTRES|State|User|Start|JobID\n"
    f"box[0-1]|{END}|gres/gpu=8|NODE_FAIL|vision|{START}|7001\n",
    "the raw id second": "JobID|JobIDRaw|User|State|Start|End|AllocTRES|NodeList\n"
    f"6990_11|7001|vision|NODE_FAIL|{START}|{END}|gres/gpu=8|box[0-1]\n",
    "the time taken, and GPUs by type": "JobID|User|State|Start|Elapsed|AllocTRES|NodeList\n"
    f"7001|vision|NODE_FAIL|{START}|00:12:00|gres/gpu:a100=4,gres/gpu:h100-pcie=4|box[0-1]\n",
    "seconds since 1970": "JobID|User|State|End|ElapsedRaw|AllocGRES|NodeList\n"
    f"7001|vision|NODE_FAIL|{at(12).timestamp():.0f}|720|gpu:a100:8|box[0-1]\n",
    "the command on top": "$ sacct -P -S 2025-04-01\n\n" + sacct(ROW),
    "blank and broken rows": sacct("\n", "|||||||\n", "7001|fit\n", ROW, "\n"),
    "steps": sacct(ROW, job("7001.batch", "CANCELLED", hosts="box0"), job("7001.0", "OUT_OF_MEMORY", end=13)),
    "other jobs with the id in them": sacct(ROW, job(17001), job("7001_2"), job(7002, name="7001")),
    "a table": TABLE,
    "a table with CRLF and a title": f"Jobs of April\n{TABLE}\n".replace("\n", "\r\n"),
    "two dumps with other columns": "JobID|User|AllocTRES|State\n7001|vision|gres/gpu=8|RUNNING\n\n"
    f"State|JobID|Start|End|NodeList\nNODE_FAIL|7001|{START}|{END}|box[0-1]\n",
}


@pytest.mark.parametrize("dump", DUMPS.values(), ids=DUMPS)
def test_forms_of_a_dump(cluster_of, monkeypatch, dump):
    archive = cluster_of({"slurm-7001.out": trained(1), "usage.txt": dump})
    names = "cause", "rule", "job_id", "user", "start_time", "end_time", "gpus", "hosts"
    expected = [("node_failure", "accounting", "7001", "vision", at(0), at(12), 8, ["box0", "box1"])]
    searched = archive.why()
    assert cells(searched, *names) == expected
    monkeypatch.setattr(accounting, "_SEARCHED", 0)
    assert archive.why() == searched


def test_a_cell_that_is_cut_off_tells_nothing_but_a_state(verdict_of):
    cut = [
        "7001",
        "vision-research",
        "OUT_OF_MEMORY",
        START,
        END,
        "cpu=16,mem=9G,gres/gpu=128",
        "box[10-19,21,23-29]",
    ]
    row = verdict_of({"slurm-7001.out": trained(1), "usage.txt": table(cut)})
    assert (row["cause"], row["user"], row["gpus"], row["hosts"]) == ("host_oom", None, None, [])


def test_the_state_tells_how_a_silent_log_ended(cluster_of):
    states = {
        "COMPLETED": ("ok", None, None),
        "FAILED": ("failed", "exit", None),
        "NODE_FAIL": ("failed", "node_failure", "node"),
        "OUT_OF_MEMORY": ("failed", "host_oom", "program"),
        "TIMEOUT": ("failed", "time_limit", "outside"),
        "PREEMPTED": ("failed", "preemption", "outside"),
        "REQUEUED": ("failed", "preemption", "outside"),
        "CANCELLED by 1001": ("failed", "cancelled", "outside"),
        "RUNNING": ("unknown", None, None),
        "COMPLETING": ("unknown", None, None),
    }
    logs = {f"slurm-{id}.out": trained(1) for id in range(7001, 7001 + len(states))}
    rows = cluster_of({**logs, "sacct.txt": sacct(*(job(*each) for each in enumerate(states, 7001)))}).why()
    assert cells(rows, "outcome", "cause", "points_at") == list(states.values())
    assert not any(rows["blamed_hosts"].to_pylist())


@pytest.mark.parametrize(
    ("ending", "state", "cause", "file"),
    [
        (traceback(OOM), "NODE_FAIL", "cuda_oom", "slurm-7001.out"),
        (traceback(OOM), "COMPLETED", "cuda_oom", "slurm-7001.out"),
        (timeout(0), "TIMEOUT", "collective_timeout", "slurm-7001.out"),
        (timeout(0), "NODE_FAIL", "node_failure", "sacct.txt"),
        (EXITED, "OUT_OF_MEMORY", "host_oom", "sacct.txt"),
    ],
)
def test_the_log_goes_first_unless_it_shows_only_an_effect(verdict_of, ending, state, cause, file):
    row = verdict_of({"slurm-7001.out": trained(1) + ending, "sacct.txt": sacct(job(state=state))})
    assert (row["cause"], os.path.basename(row["file"])) == (cause, file)
    assert {file, *(name for name, _ in evidence(row))} == {"slurm-7001.out", "sacct.txt"}


def test_a_node_failure_blames_only_a_node_that_slurm_names(cluster_of):
    dump = "JobID|State|NodeList|FailedNode\n7001|NODE_FAIL|box[0-3]|\n7002|NODE_FAIL|box[0-3]|box2\n"
    dump += "7003|NODE_FAIL|box5|\n7004|NODE_FAIL|box[0-3]|\n"
    logs = {f"slurm-{id}.out": trained(1) for id in (7001, 7002, 7003)}
    logs["slurm-7004.out"] = trained(1) + stopped(12, "NODE FAILURE", 7004)
    rows = cluster_of({**logs, "sacct.txt": dump}).why()
    assert rows["blamed_hosts"].to_pylist() == [[], ["box2"], ["box5"], []]


def test_a_later_dump_supersedes_an_earlier_one(cluster_of, tmp_path):
    archive = cluster_of({"slurm-7001.out": trained(1)})

    def after(name, time, row):
        (tmp_path / name).write_text(sacct(row))
        os.utime(tmp_path / name, (time, time))
        archive.index(tmp_path / name, timezone="UTC")
        return cells(archive.why(), "cause", "end_time")

    assert after("monday.txt", 1000, job(state="RUNNING", end=None)) == [(None, at(11))]
    assert after("tuesday.txt", 3000, job(state="TIMEOUT")) == [("time_limit", at(12))]
    assert after("older.txt", 2000, job(state="PREEMPTED")) == [("time_limit", at(12))]
    assert after("copied.txt", 4000, job(state="RUNNING", end=None)) == [("time_limit", at(12))]
    assert after("newer.txt", 5000, job(state="NODE_FAIL", end=13)) == [("node_failure", at(13))]


@pytest.mark.parametrize("searched", [0, accounting._SEARCHED])
def test_a_dump_that_is_written_over_still_counts(cluster_of, tmp_path, monkeypatch, searched):
    monkeypatch.setattr(accounting, "_SEARCHED", searched)
    archive = cluster_of({"slurm-7001.out": trained(1), "slurm-7002.out": trained(1)})
    for dump in "JobID|User|State\n7001|vision|TIMEOUT\n", "JobID|State|User\n7002|NODE_FAIL|speech\n":
        (tmp_path / "sacct.txt").write_text(dump)
        archive.index(tmp_path / "sacct.txt")
    assert cells(archive.why(), "cause", "user") == [("time_limit", "vision"), ("node_failure", "speech")]


@pytest.mark.parametrize("searched", [0, 100])
def test_a_job_that_has_left_a_dumps_window_keeps_its_state(cluster_of, tmp_path, monkeypatch, searched):
    monkeypatch.setattr(accounting, "_SEARCHED", searched)
    archive = cluster_of({"slurm-7001.out": trained(1), "slurm-7030.out": trained(1)})
    for first in 7001, 7002, 7003:
        (tmp_path / "sacct.txt").write_text(
            sacct(*(job(str(id), "TIMEOUT") for id in range(first, first + 40)))
        )
        archive.index(tmp_path / "sacct.txt", timezone="UTC")
    assert cells(archive.why(), "cause") == [("time_limit",)] * 2
    assert archive.config().num_rows == 0


@pytest.mark.parametrize("name", ["81234_{}_0_log.out", "fit-81234-{}.out"])
def test_an_arrays_tasks_do_not_take_the_row_with_its_bare_id(cluster_of, name):
    dump = "JobID|JobIDRaw|State\n81234_0|81235|COMPLETED\n81234_1|81234|NODE_FAIL\n"
    archive = cluster_of({**{name.format(n): trained(n) for n in range(2)}, "sacct.txt": dump})
    assert cells(archive.why(), "job_id", "outcome") == [("81234_0", "ok"), ("81234_1", "failed")]


def test_each_task_of_an_array_has_its_own_row(cluster_of):
    dump = sacct(job("7001_1", "TIMEOUT"), job("7001_11", "COMPLETED"), job("7001_[12-20]", "CANCELLED"))
    archive = cluster_of({"slurm-7001_1.out": trained(1), "slurm-7001_11.out": trained(1), "sacct.txt": dump})
    assert cells(archive.why(job="7001"), "job_id", "outcome") == [("7001_1", "failed"), ("7001_11", "ok")]
    assert cells(archive.why(job="7001_11"), "job_id") == [("7001_11",)]


REQUEUED = trained(1) + stopped(12, "JOB REQUEUE") + trained(61, 50, 150)


def test_each_start_of_a_requeued_job_has_its_own_row(cluster_of):
    dump = sacct(job(state="REQUEUED"), job(state="TIMEOUT", start=60, end=75, hosts="box[2-3]"))
    rows = cluster_of({"slurm-7001.out": REQUEUED, "sacct.txt": dump}).why()
    assert cells(rows, "cause", "hosts", "start_time", "end_time") == [
        ("preemption", ["box0", "box1"], at(0), at(12)),
        ("time_limit", ["box2", "box3"], at(60), at(75)),
    ]


def test_the_hosts_of_a_later_start_are_not_those_of_an_earlier_one(cluster_of):
    dump = sacct(job(state="TIMEOUT", start=60, end=75, hosts="box[2-3]"))
    first, second = cluster_of({"slurm-7001.out": REQUEUED, "sacct.txt": dump}).why().to_pylist()
    assert (first["user"], first["end_time"], second["hosts"]) == ("vision", at(12), ["box2", "box3"])
    assert {"box2", "box3"}.isdisjoint(first["hosts"])


def test_a_requeued_job_that_runs_again_has_not_failed(cluster_of):
    dump = sacct(job(state="NODE_FAIL", hosts="box0"), job(state="RUNNING", start=60, end=None, hosts="box2"))
    rows = cluster_of({"slurm-7001.out": REQUEUED, "sacct.txt": dump}).why()
    assert cells(rows, "outcome", "hosts") == [("failed", ["box0"]), ("unknown", ["box2"])]


def test_an_id_that_was_used_again_is_another_job(cluster_of):
    year = 365 * 1440
    old, new = (
        job(id, "NODE_FAIL", start, start + 12, user="speech") for id, start in ((7002, -year), (7001, year))
    )
    logs = {"slurm-7001.out": trained(1), "slurm-7002.out": trained(1)}
    rows = cluster_of({**logs, "sacct.txt": sacct(old, job(state="COMPLETED"), new)}).why()
    assert cells(rows, "outcome", "user") == [("ok", "vision"), ("unknown", None)]


def test_a_dump_is_read_in_its_own_time_zone(cluster_of, tmp_path):
    archive = cluster_of({"slurm-7001.out": trained(1)})
    (tmp_path / "sacct.txt").write_text(sacct(job(start=120, end=132)))
    archive.index(tmp_path / "sacct.txt", timezone="Europe/Berlin")
    assert cells(archive.why(), "start_time", "end_time") == [(at(0), at(12))]


def test_more_jobs_than_are_searched_for(cluster_of):
    states = {id: "TIMEOUT" if id % 3 else "COMPLETED" for id in range(7001, 7001 + accounting._SEARCHED + 5)}
    logs = {f"slurm-{id}.out": steps(1, 2) for id in states}
    rows = cluster_of({**logs, "sacct.txt": sacct(*(job(*each) for each in states.items()))}).why()
    expected = [(str(id), "failed" if id % 3 else "ok", id - 6999) for id in states]
    assert cells(rows, "job_id", "outcome", "line") == expected


@pytest.mark.parametrize("many", [1, cache.MANY], ids=["with kept summaries", "without"])
def test_choosing_attempts_by_job_user_and_host(cluster_of, monkeypatch, many):
    monkeypatch.setattr(cache, "MANY", many)
    logs = {
        "slurm-7001.out": trained(1),
        "slurm-7002.out": trained(1),
        "mine.log": ranks_on("box3", "box4") + DONE,
    }
    archive = cluster_of({**logs, "sacct.txt": sacct(job(), job(7002, hosts="box[1-3]", user="speech"))})

    def runs(**options):
        return archive.why(**options)["run"].to_pylist()

    assert runs(job="7002") == runs(user="speech") == runs(host="box1", user="speech") == ["slurm-7002"]
    assert runs(job="7001,7002") == runs(host="box1") == ["slurm-7001", "slurm-7002"]
    assert runs(host="box[3-9]") == ["mine", "slurm-7002"]
    assert runs(job="700") == runs(user="nobody") == []
    assert cells(archive.why(user="vision", by="cause"), "cause", "failures") == [("exit", 1)]


def test_real_accounting(real_logs, tmp_path, index_of):
    """The logs are cut short, so that only the accounting tells how each job ended."""
    for id in range(7001, 7005):
        (tmp_path / f"slurm-{id}.out").write_text(steps(1, 5))
    (tmp_path / "sacct.txt").write_bytes((real_logs / "faults/sacct.txt").read_bytes())
    causes = ["exit", "exit", "cancelled", "time_limit"]
    assert cells(index_of(tmp_path).why(), "cause", "hosts") == [(cause, ["gpu-01"]) for cause in causes]
