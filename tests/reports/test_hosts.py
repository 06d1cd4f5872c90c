"""`hosts`, the blame that a job's own log gives, and how both follow the index as other sources come and go."""

import csv
import json
from pathlib import Path

import pytest

from logsearch.runs.cache import cache
from logsearch.why import report
from tests.reports.clusters import EXITED, XID_79, at, cells, job, journal, ranks_on, sacct, trained
from tests.reports.logs import DONE, OOM, slurm, steps, timeout, traceback

DAY = 1440
ECC = traceback("RuntimeError: CUDA error: uncorrectable ECC error encountered", "[rank1]: ")
WEEK = {
    "slurm-7001.out": trained(0),
    "slurm-7002.out": ranks_on("box1", "box2") + trained(DAY) + traceback(OOM, "[rank0]: "),
    "slurm-7003.out": ranks_on("box0", "box1") + trained(2 * DAY) + ECC,
    "slurm-7004.out": ranks_on("box0", "box2") + trained(3 * DAY) + DONE,
    "sacct.txt": sacct(job(state="NODE_FAIL")),
    "syslog": journal("box1", (11, XID_79)) + journal("box7", (DAY, XID_79)) + journal("box8"),
}
COUNTS = "host", "attempts", "failures", "events"


def test_a_row_for_each_host(cluster_of):
    archive = cluster_of(WEEK)
    rows = archive.hosts()
    assert cells(rows, *COUNTS) == [
        ("box1", 3, 2, 1),
        ("box7", 0, 0, 1),
        ("box0", 3, 0, 0),
        ("box2", 2, 0, 0),
    ]
    assert cells(rows, "causes", "last_failure", "runs", "text")[0] == (
        ["node_failure", "ecc"],
        at(2 * DAY + 10),
        ["slurm-7001", "slurm-7003"],
        ECC.splitlines()[-1],
    )
    assert cells(rows, "causes", "last_failure", "line")[1:3] == [([], None, 4), ([], None, None)]
    assert cells(archive.hosts(host="box[1-2]"), *COUNTS) == [("box1", 3, 2, 1), ("box2", 2, 0, 0)]
    assert cells(archive.hosts(run="slurm-7002"), *COUNTS) == [("box1", 1, 0, 1), ("box2", 1, 0, 0)]
    third_day = archive.hosts(since=at(2 * DAY), until=at(3 * DAY))
    assert cells(third_day, *COUNTS) == [("box1", 1, 1, 0), ("box0", 1, 0, 0)]


def test_two_failures_of_a_run_with_no_times(cluster_of):
    launch = ranks_on("box0", "box1") + steps(1, 20) + ECC + slurm(" DUE TO JOB REQUEUE")
    rows = cluster_of({"job.log": (2 * launch).replace("AT 2025-04-12T11:00:00", "AT noon")}).hosts()
    assert cells(rows, *COUNTS) == [("box1", 2, 2, 0), ("box0", 2, 0, 0)]


def test_each_of_two_blamed_hosts_has_its_own_evidence(cluster_of):
    syslog = journal("box0", (11, XID_79)) + journal("box1", (11, XID_79))
    rows = cluster_of(
        {"slurm-7001.out": trained(0) + EXITED, "sacct.txt": sacct(job()), "syslog": syslog}
    ).hosts()
    assert cells(rows, "host", "failures", "line") == [("box0", 1, 2), ("box1", 1, 4)]


def test_the_command(cluster_of, cli):
    archive = cluster_of(WEEK)
    first = json.loads(cli(archive, "hosts", "--json").stdout.splitlines()[0])
    assert list(first) == archive.hosts().column_names
    assert (first["host"], first["causes"]) == ("box1", ["node_failure", "ecc"])
    rows = csv.DictReader(cli(archive, "hosts", "--csv", "--host", "box2").stdout.splitlines())
    assert [(row["host"], row["attempts"], row["last_failure"]) for row in rows] == [("box2", "2", "")]
    none = cli(archive, "hosts", "--host", "box9")
    assert (none.returncode, none.stdout, none.stderr) == (1, "", "no host passes --host\n")


def test_infiniband_errors_blame_the_host_that_they_name(verdict_of):
    hosts = [f"box{n}" for n in range(4)]
    log = "".join(
        f"box{n}:50{n}:90{n} [0] NCCL INFO Bootstrap : Using ib0:10.7.0.{n + 1}<0>\n" for n in range(4)
    )
    log += ranks_on(*hosts) + trained(0)
    for n in 0, 1, 3:
        log += (
            f"box{n}:50{n}:90{n} [0] transport/net_ib.cc:1698 NCCL WARN NET/IB : Got completion from peer "
            "10.7.0.3<40112> with error 12, opcode 0, len 0, vendor err 129 (Recv)\n"
        )
    log += traceback("torch.distributed.DistBackendError: NCCL error: remote process exited", "[rank0]: ")
    row = verdict_of({"job.log": log})
    assert (row["blamed_hosts"], row["points_at"], len(row["evidence"])) == (["box2"], "network", 4)


@pytest.mark.parametrize(("silent", "blamed"), [({1, 6, 11}, []), ({4, 5, 6, 7}, ["box1"])])
def test_silent_ranks_blame_only_a_whole_node(verdict_of, silent, blamed):
    """Here and there a launcher kills a rank before it can complain."""
    log = ranks_on(*(f"box{rank // 4}" for rank in range(16))) + trained(0)
    log += "".join(timeout(rank) for rank in range(16) if rank not in silent)
    log += "W412 10:30:09.000000 40 torch/distributed/elastic/multiprocessing/api.py:897] "
    row = verdict_of({"job.log": log + "Sending process 501 closing signal SIGTERM\n"})
    assert (row["cause"], row["blamed_hosts"]) == ("collective_timeout", blamed)


@pytest.mark.parametrize("many", [1, cache.MANY], ids=["with kept summaries", "without"])
def test_other_sources_change_verdicts_and_derive_no_job_again(cluster_of, tmp_path, monkeypatch, many):
    monkeypatch.setattr(cache, "MANY", many)
    judged, judge = [], report.judge
    monkeypatch.setattr(report, "judge", lambda case: judged.append(case.data.run.name) or judge(case))
    archive = cluster_of({"slurm-7001.out": trained(0)})

    def answers():
        causes = cells(archive.why(by="cause"), "cause", "hosts")
        assert causes == [each for each in cells(archive.why(), "cause", "blamed_hosts") if each[0]]
        outcome = archive.runs(run="slurm-7001", columns="outcome")["outcome"].to_pylist()
        assert outcome == ["failed" if causes else "unknown"]
        return causes, cells(archive.hosts(), "host", "failures"), len(archive.why(user="vision"))

    def after(name, text):
        with (tmp_path / name).open("a") as file:
            file.write(text)
        archive.index(tmp_path / name, timezone="UTC")
        return answers()

    unblamed = [("node_failure", [])], [("box0", 0), ("box1", 0)], 1
    assert answers() == ([], [], 0)
    assert after("sacct.txt", sacct(job(state="NODE_FAIL"))) == unblamed
    assert after("syslog", journal("box1")) == unblamed
    blamed = [("node_failure", ["box1"])], [("box1", 1), ("box0", 0)], 1
    assert after("syslog", journal("box1", (11, XID_79))) == blamed
    archive.rm("syslog")
    assert answers() == unblamed
    archive.rm("sacct")
    assert answers() == ([], [], 0)
    assert judged == ["slurm-7001"]


def test_the_example_has_one_bad_node(index_of):
    archive = index_of(Path(__file__).parents[2] / "examples/cluster", timezone="UTC")
    assert [row for row in cells(archive.hosts(), *COUNTS) if row[2:] != (0, 0)] == [("gpu-03", 5, 3, 3)]
