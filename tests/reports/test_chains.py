"""Chains of resumed attempts: which are linked, what their failures cost, and their metrics as one series."""

import csv
import json

import pytest

from logsearch.reports import attempts
from logsearch.runs.cache import cache
from tests.reports.clusters import EXITED, at, cells, job, sacct, stopped, trained
from tests.reports.logs import DONE, steps

FIGURES = "attempts", "failures", "gpu_hours", "lost_gpu_hours", "redone_steps", "goodput"
FOLDER = "/work/fit/checkpoints"
THREE = {
    "fit-7001.out": trained(0, 0, 240) + EXITED,
    "fit-7002.out": trained(60, 200, 330) + EXITED,
    "fit-7003.out": trained(120, 300, 450) + DONE,
    "sacct.txt": sacct(
        job(7001, end=30), job(7002, start=60, end=75), job(7003, "COMPLETED", 120, 135, gpus=16)
    ),
}
"""They take 4, 2 and 4 GPU hours. On 8 GPUs the first loses 10 minutes, from step 200 on, and the second loses 5."""


def test_what_failures_cost(cluster_of):
    archive = cluster_of(THREE)
    rows = archive.goodput()
    assert cells(rows, "chain", "runs") == [("fit-7001", ["fit-7001", "fit-7002", "fit-7003"])]
    assert cells(rows, *FIGURES) == [(3, 2, 10.0, 2.0, 70, 0.8)]
    assert archive.goodput(run="7002") == archive.goodput(since=at(100)) == rows
    assert len(archive.goodput(since=at(200))) == 0
    steps_and_chains = [(10, 240, "fit-7001"), (210, 330, "fit-7001"), (310, 450, "fit-7001")]
    assert cells(archive.why(), "first_step", "last_step", "chain") == steps_and_chains
    assert cells(archive.why(job="7003"), "chain") == [("fit-7001",)]


def test_kept_chains_follow_the_index(cluster_of, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MANY", 1)
    archive = cluster_of({name: text for name, text in THREE.items() if name != "fit-7003.out"})

    def figures():
        assert (first := archive.goodput()) == archive.goodput()
        return cells(first, "chain", "attempts", "gpu_hours")

    assert figures() == [("fit-7001", 2, 6.0)]
    (tmp_path / "fit-7003.out").write_text(THREE["fit-7003.out"])
    archive.index(tmp_path / "fit-7003.out", timezone="UTC")
    assert figures() == [("fit-7001", 3, 10.0)]
    archive.rm("sacct")
    assert figures() == [("fit-7001", 3, None)]
    archive.rm("fit-7001")
    assert figures() == [("fit-7002", 2, None)]


def test_going_back_to_an_older_checkpoint_loses_a_whole_attempt(cluster_of):
    archive = cluster_of(THREE | {"fit-7003.out": trained(120, 150, 300) + DONE})
    assert cells(archive.goodput(), *FIGURES) == [(3, 2, 10.0, 4.0, 220, 0.6)]
    assert archive.metrics("loss", chain=True)["step"].to_pylist() == list(range(10, 301, 10))


def test_an_attempt_that_dies_before_its_first_step_is_all_lost(cluster_of):
    files = {"fit-7002.out": trained(60, 200, 200) + EXITED, "fit-7003.out": trained(120, 200, 350) + DONE}
    assert cells(cluster_of(THREE | files).goodput(), *FIGURES) == [(3, 2, 10.0, 3.3333, 40, 0.6667)]


def test_what_the_logs_cannot_give_is_null(cluster_of):
    files = {"fit-7001.out": steps(1, 30) + EXITED, "fit-7002.out": steps(21, 50) + DONE}
    assert cells(cluster_of(files).goodput(), *FIGURES) == [(2, 1, None, None, 10, None)]


def test_the_attempts_of_a_requeued_job(cluster_of):
    log = trained(0, 0, 240) + stopped(30, "JOB REQUEUE") + trained(60, 200, 500) + DONE
    dump = sacct(job(state="REQUEUED", end=30), job(state="COMPLETED", start=60, end=90))
    rows = cluster_of({"slurm-7001.out": log, "sacct.txt": dump}).goodput()
    assert cells(rows, "runs", *FIGURES) == [(["slurm-7001"], 2, 1, 8.0, 1.3333, 40, 0.8333)]


FIRST, SECOND = trained(0, 0, 240), trained(60, 200, 300)
SAVED, LOADED = trained(0, 0, 240, FOLDER), trained(60, 200, 300, FOLDER)
LINKED = {
    "a name in their files'": {"fit-7001.out": FIRST, "fit-7002.out": SECOND},
    "a name in the accounting": {
        "slurm-7001.out": FIRST,
        "slurm-7002.out": SECOND,
        "sacct.txt": sacct(job(7001, name="fit (v2) -lr"), job(7002, start=60, end=72, name="fit (v2) -lr")),
    },
    "a name, before the last job is accounted for": {
        "fit-7001.out": FIRST,
        "fit-7002.out": SECOND,
        "sacct.txt": sacct(job(7001)),
    },
    "a folder": {"fit-7001.out": SAVED, "again-7002.out": LOADED},
    "a folder that both save to": {
        "fit-7001.out": SAVED,
        "again-7002.out": LOADED.replace(f"from checkpoint {FOLDER}/step_200", "from checkpoint"),
    },
}
APART = {
    "nothing shared": {"slurm-7001.out": FIRST, "slurm-7002.out": SECOND},
    "both from the start": {"fit-7001.out": FIRST, "fit-7002.out": trained(60, 0, 300)},
    "a step that was never reached": {"fit-7001.out": FIRST, "fit-7002.out": trained(60, 800, 900)},
    "other checkpoints": {"fit-7001.out": SAVED, "fit-7002.out": trained(60, 200, 300, "/work/other/ckpt")},
    "two users": {
        "fit-7001.out": FIRST,
        "fit-7002.out": SECOND,
        "sacct.txt": sacct(job(7001), job(7002, start=60, end=72, user="speech")),
    },
    "a sweep that runs side by side": {
        f"fit-7001_{task}.out": trained(task, 200, 400, loaded=FOLDER) for task in (1, 2)
    },
    "two branches from one checkpoint": {
        f"fit-700{n}.out": trained(60 * n, 200, 400, f"/work/branch{n}x/ckpt", FOLDER) for n in (1, 2)
    },
}


@pytest.mark.parametrize("files", LINKED.values(), ids=LINKED)
def test_attempts_that_are_linked(cluster_of, files):
    archive = cluster_of(files | {"other.log": steps(1, 5)})
    assert cells(archive.goodput(), "attempts", "redone_steps") == [(2, 40)]
    assert archive.goodput(run="7001") == archive.goodput(run="7002") == archive.goodput()


@pytest.mark.parametrize("files", APART.values(), ids=APART)
def test_attempts_that_stay_apart(cluster_of, files):
    assert cluster_of(files).goodput().to_pylist() == []


@pytest.mark.parametrize("few", [0, attempts._FEW_LINKS], ids=["by linking all runs", "by relatives"])
def test_one_run_brings_the_whole_of_a_long_chain(cluster_of, monkeypatch, few):
    monkeypatch.setattr(attempts, "_FEW_LINKS", few)
    files = {f"fit-{7001 + n}.out": trained(10 * n, 20 * n, 20 * n + 30) for n in range(12)}
    rows = cluster_of(files).goodput(run="7009")
    assert cells(rows, "chain", "attempts", "redone_steps") == [("fit-7001", 12, 110)]


def test_a_chain_is_one_series_without_the_steps_that_were_redone(cluster_of):
    archive = cluster_of(THREE | {"alone.log": steps(1, 3)})
    points = archive.metrics("loss", chain=True).to_pylist()
    assert [point["step"] for point in points if point["run"] == "alone"] == [1, 2, 3]
    chained = [(each["step"], each["file"][-8:-4]) for each in points if each["run"] == "fit-7001"]
    assert chained == [
        (n, "7001" if n <= 200 else "7002" if n <= 300 else "7003") for n in range(10, 451, 10)
    ]
    assert archive.metrics("loss", run="7002", step="200-210", chain=True)["value"].to_pylist() == [
        0.45,
        0.4886,
    ]


def test_a_step_that_is_printed_again_on_resuming_counts_once(cluster_of):
    files = {
        "fit-7001.out": steps(1, 30),
        "fit-7002.out": "resuming from checkpoint at step 20\n" + steps(20, 40),
    }
    assert cluster_of(files).metrics("loss", chain=True)["step"].to_pylist() == list(range(1, 41))


def test_the_commands(cluster_of, cli):
    archive = cluster_of(THREE)
    assert [json.loads(cli(archive, "goodput", "--json").stdout)] == archive.goodput().to_pylist()
    [row] = csv.DictReader(cli(archive, "goodput", "--csv").stdout.splitlines())
    assert (row["chain"], row["goodput"]) == ("fit-7001", "0.8")
    plotted = cli(archive, "plot", "loss", "--chain").stdout
    assert "fit-7001  last 0.32" in plotted and "fit-7002" not in plotted
