import random

import pytest

from logsearch.indexer.sources import naming
from logsearch.indexer.sources.job_names import may_name_a_host_or_task, task_of, without_host
from logsearch.indexer.sources.naming import name_template, read_path, run_names

ONE_RUN = {
    "job": ["job.out", "job.err", "job.log", "job.log.1", "job.log.2.gz", "job.log-20250601.zst"],
    "exp/job": ["exp/job.stdout.txt", "exp/job_stderr.log", "exp/job.err.log", "exp/job.log.2025-06-01"],
    "exp": ["exp/rank0.log", "exp/rank_11.txt", "exp/rank2/stdout", "exp/node1/rank-9.err", "exp/err.log"],
    "train": ["train_rank0.log", "train.log.rank1", "rank2_train.log", "train-node3-rank24.log"],
    "slurm-77_2": ["slurm-77_2.out", "slurm-77_2.err"],
    "fit.4411": ["fit.o4411", "fit.e4411"],
    "4411": ["4411_0_log.out", "4411_1_log.err"],
    "nemo_log": ["nemo_log_globalrank-0_localrank-0.txt", "nemo_log_globalrank-8_localrank-0.txt"],
    "t/none_k2j4h5g6": ["t/none_k2j4h5g6/attempt_0/3/stdout.log", "t/none_k2j4h5g6/attempt_1/0/error.json"],
    "t/88123": ["t/88123_k2j4h5g6/attempt_0/0/stdout.log", "t/88123_p0o9i8u7/attempt_0/0/stderr.log"],
    "wandb/run-20250601_101500-ab12": [
        "wandb/run-20250601_101500-ab12/files/output.log",
        "wandb/run-20250601_101500-ab12/files/config.yaml",
        "wandb/run-20250601_101500-ab12/logs/debug.log",
    ],
    "session_2025-06-01_10-15-00_123456_42": [
        "session_2025-06-01_10-15-00_123456_42/logs/raylet.out",
        "session_2025-06-01_10-15-00_123456_42/logs/worker-9f-01000000-512.err",
    ],
    "jobs": ["rank0.log", "rank1.log"],
    "pack/a": ["pack.tar.gz!/pack/a.out", "pack.tar.gz!/a.err.gz"],
    "llama-3.2-1B_lr0.1": ["llama-3.2-1B_lr0.1.log"],
}


@pytest.mark.parametrize("name", ONE_RUN)
def test_files_of_one_job_share_a_name_and_a_family(name):
    namings = [read_path(f"/data/jobs/{path}") for path in ONE_RUN[name]]
    assert {next(run_names(naming, 3)) for naming in namings} == {name}
    assert len({naming.family for naming in namings}) == 1


@pytest.mark.parametrize(
    "pair",
    [
        "seed1.log seed2.log",
        "seed.1 seed.2",
        "slurm-11.out slurm-12.out",
        "slurm-11_0.out slurm-11_1.out",
        "result_0.txt result_1.txt",
        "fit.out.441100 fit.out.441101",
        "lora_rank8.log lora_rank16.log",
        "sweep_rank8/train.log sweep_rank16/train.log",
        "held_out.log held.log",
        "gpt.small.log gpt.large.log",
        "train.log train.py",
        "a/train.log b/train.log",
        "a/train.log a.tar!/a/train.log",
        "a.zip!/train.log a.tar!/train.log",
        "none_k2j4h5g6/attempt_0/0/stdout.log none_p0o9i8u7/attempt_0/0/stdout.log",
    ],
)
def test_different_jobs_stay_apart(pair):
    one, other = (read_path(f"/jobs/{path}") for path in pair.split())
    assert one.family != other.family


def ranks(site):
    return {file.path: (file.attempt, file.rank) for file, _ in site.files()}


def test_a_local_rank_is_global_only_on_a_single_node(site):
    site.write("88123_k2j4h5g6/attempt_1/3/stdout.log", "up\n")
    site.write("other/rank12.log", "up\n")
    site.index()
    assert list(ranks(site).values()) == [(2, 3), (None, 12)]
    site.write("88123_p0o9i8u7/attempt_1/2/stdout.log", "up too\n")
    site.index()
    assert list(ranks(site).values()) == [(2, None), (2, None), (None, 12)]


def test_a_rank_that_two_nodes_claim_is_not_global(site):
    for name in ("a/node0/rank0.log", "a/node1/rank0.log", "b/node0/rank0.log", "b/node1/rank8.log"):
        site.write(name, name)
    site.index()
    assert [rank for _, rank in ranks(site).values()] == [None, None, 0, 8]


def test_colliding_names_never_merge_and_never_change(site):
    for name in ("a/train.json", "a/train.log", "b/train.log"):
        site.write(name, name)
    site.index("a")
    site.write("b/train.err", "late")
    site.index("b")
    site.write("a/train.err", "later")
    site.index()
    assert site.runs() == {
        "train": ["a/train.err", "a/train.log"],
        "train.json": ["a/train.json"],
        "b/train": ["b/train.err", "b/train.log"],
    }


def test_rotated_parts_read_oldest_first(site):
    names = ["job.err", "job.log.10", "job.log.2", "job.log.1", "job.log"]
    for name in names:
        site.write(name, name)
    site.index()
    assert site.runs() == {"job": names}


def test_the_user_can_name_and_regroup_runs(site):
    for name in ("s1/a.log", "s1/b.log", "s2/a.log", "c.log"):
        site.write(name, name)
    site.index(run="all")
    assert list(site.runs()) == ["all"]
    assert site.index(run_pattern=r"^(s\d)/").bytes == 0
    assert site.runs() == {"all": ["c.log"], "s1": ["s1/a.log", "s1/b.log"], "s2": ["s2/a.log"]}
    (site / "c.log").rename(site / "c.log.1")
    site.index()
    assert site.runs()["all"] == ["c.log.1"]


def test_real_logs_are_a_run_each_but_for_one_pair_of_streams(corpus, samples):
    with corpus.reader() as snapshot:
        sizes = {run.name: len(snapshot.files(run)) for run in snapshot.runs()}
    assert sum(sizes.values()) == 418
    assert [name.rpartition("/")[2] for name, size in sizes.items() if size > 1] == ["train"]
    with samples.reader() as snapshot:
        names = [run.name for run in snapshot.runs()]
    assert names == ["deploy-22b", "deploy-24b", "dpo-8gpu", "mlperf-transformer", "moe-config"]


def test_a_names_template_says_nothing_that_the_name_does_not(monkeypatch):
    draw = random.Random(0)
    words = "slurm job rank node gpu task log out err o e a - _ . . 0 7 12 4411 1046484 \u0663 \xe9".split()
    names = [
        "".join(draw.choices(words, k=draw.randrange(7))) + draw.choice([".out", ".log", "_log.err", ""])
        for _ in range(20_000)
    ]
    plain = [name for name in names if not may_name_a_host_or_task(name_template(name))]
    assert len(plain) > 1000 and not any(without_host(name) or task_of(name) for name in plain)
    by_template = list(map(naming._read_name, names))
    monkeypatch.setattr(naming, "name_template", str)
    assert by_template == list(map(naming._read_name.__wrapped__, names))
