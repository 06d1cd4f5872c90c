import csv

from bench.faults import score
from bench.faults.__main__ import truth_of
from bench.faults.plan import MPI_FAULTS, TORCH_FAULTS, TORCH_LAYOUTS, draw_jobs
from tests.reports.logs import OOM, TRAINING, traceback

JOBS = draw_jobs(40, 1, True, ["mpirun"])
HUNG = {"fault": "hang_sleep", "outcome": "failed", "rank": "2", "host": "n2", "in_logs": "yes"}
HUNG |= {"message_holds": "Timed out"}


def attempt(**fields):
    empty = {name: [] for name in ("ranks", "suspects", "suspect_hosts", "blamed_hosts")}
    return {
        "run": "a",
        "attempt": 1,
        "outcome": "failed",
        "rank": None,
        "text": "timed out",
        **empty,
    } | fields


def wrong(*attempts):
    return {name for name, answer in score.judge(HUNG, attempts).items() if answer != score.MEASURES[name]}


def test_a_seed_gives_the_same_jobs_with_every_fault_and_layout():
    assert JOBS == draw_jobs(40, 1, True, ["mpirun"]) != draw_jobs(40, 2, True, ["mpirun"])
    assert {job.fault for job in JOBS if job.mpirun} == set(MPI_FAULTS)
    assert {job.fault for job in JOBS if not job.mpirun} == set(TORCH_FAULTS)
    assert {job.layout for job in JOBS if not job.mpirun} == set(TORCH_LAYOUTS)


def test_a_lost_node_makes_all_its_ranks_guilty_if_the_logs_tell_of_it(tmp_path):
    job = JOBS[0]._replace(
        fault="node_killed", hosts=["n1", "n2"], ranks_per_host=2, rank=3, all_ranks_log=True
    )
    assert truth_of(job, tmp_path)["in_logs"] == "no"
    (tmp_path / "n1.log").write_text("Connection closed by peer")
    assert [truth_of(job, tmp_path)[name] for name in ("rank", "host", "in_logs")] == ["2,3", "n2", "yes"]


def test_a_witness_is_not_blamed_but_a_second_run_or_a_wrong_suspect_counts():
    right = attempt(cause="collective_timeout", rank=0, suspects=[2], blamed_hosts=["n2"])
    assert wrong(right) == set()
    assert wrong(right, attempt(run="b", cause="collective_timeout", rank=1)) == {"One run for the job"}
    assert wrong(right | {"suspects": [1, 2], "suspect_hosts": ["n1", "n2"]}) == {
        "An innocent rank blamed",
        "An innocent host blamed",
    }


def test_scores_a_folder(tmp_path, capsys):
    (tmp_path / "jobs/oom").mkdir(parents=True)
    (tmp_path / "jobs/oom/train.log").write_text(TRAINING + traceback(OOM, "[rank1]: "))
    truth = HUNG | {"job": "oom", "fault": "exception", "layout": "shared", "message_holds": "out of memory"}
    with open(tmp_path / "truth.tsv", "w") as file:
        csv.writer(file, delimiter="\t").writerows([truth, truth.values()])
    score.main([str(tmp_path), "--misses"])
    printed = capsys.readouterr().out
    assert "An innocent rank blamed: 1 of 1 (100%)\n    oom (exception, shared)\n" in printed
    assert "Causes found: 1 of 1 (100%)\n" in printed
