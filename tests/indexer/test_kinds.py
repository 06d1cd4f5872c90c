"""Every file is searchable, and only a job's log gets a verdict."""

import pytest

from logsearch.indexer.sources.kinds import kind_of
from tests.reports.logs import OOM, TRAINING, traceback

CRASH = TRAINING + traceback(OOM)
SYSLOG = (
    "Apr 12 10:00:01 box3 kernel: [88.100000] NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.\n"
)
SACCT = "JobID|State|NodeList\n51234|NODE_FAIL|box3\n"


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("NOTES.md", CRASH, "other"),
        ("README", CRASH, "other"),
        ("fit.sbatch", 'echo "ERROR: no data"\n', "other"),
        ("launch", "#!/bin/sh\necho ERROR\n", "other"),
        ("fit.YAML", "lr: 0.1\n", "other"),
        ("tokenizer_config.json", '{"error": "<err>"}', "other"),
        ("prompts.jsonl", '{"prompt": "RuntimeError: why?"}\n', "other"),
        ("prices.csv", "name,price\nnut,3\n", "other"),
        ("box3/syslog", SYSLOG, "node"),
        ("box3/messages.1", "anything\n", "node"),
        ("box3.log", SYSLOG, "node"),
        ("box3.txt", "[Sat Apr 12 10:00:01 2025] NVRM: loading the driver\n", "node"),
        ("week.txt", SACCT, "accounting"),
        ("week.txt", "$ sacct -P\n\n" + SACCT.lower().replace("\n", "\r\n"), "accounting"),
        ("week.out", "JobID        State\n------------ ----------\n51234        FAILED\n", "accounting"),
        ("fit-51234.out", SACCT + CRASH, "job"),
        ("fit.log", "[Sat Apr 12 10:00:01 2025] NVRM: loading the driver\n" + CRASH, "job"),
        ("syslog-anomaly.log", CRASH, "job"),
        ("fit_51234.slurm", CRASH, "job"),
        ("fit.sh.log", CRASH, "job"),
        ("fit.sh.o51234", CRASH, "job"),
        ("slurm-51234.out", "#!/bin/bash\n" + CRASH, "job"),
        ("fit.log", "Apr 12 10:00:01 box3 fit[71]: step 1 loss 2.0\n", "job"),
        ("history.jsonl", '{"step": 1, "loss": 2.0}\n', "job"),
        ("history.csv", "step,loss\n1,2.0\n", "job"),
        ("whatever", "some words\n", "job"),
    ],
)
def test_name_and_first_bytes_tell_the_kind(name, text, kind):
    assert kind_of(f"/logs/{name}", text.encode()) == kind


def kinds(archive):
    return {row["run"]: row["kind"] for row in archive.runs().to_pylist()}


def judged(archive):
    return {row["run"]: row["cause"] for row in archive.why().to_pylist()}


def test_only_jobs_are_judged_and_all_are_searched(site):
    for name, text in {"fit.log": CRASH, "NOTES.md": CRASH, "box3.log": SYSLOG, "week.txt": SACCT}.items():
        site.write(name, text)
    site.index()
    assert sorted(kinds(site.archive).values()) == ["accounting", "job", "node", "other"]
    assert judged(site.archive) == {"fit": "cuda_oom"}
    assert site.archive.count("CUDA out of memory") == 2
    assert site.archive.count("Xid") == site.archive.count("NODE_FAIL") == 1


def test_a_script_in_a_jobs_folder_is_no_part_of_its_verdict(site):
    site.write("fit/train.log", TRAINING + "Training completed.\n")
    site.write("fit/run.sh", "echo 'RuntimeError: CUDA error: uncorrectable ECC error encountered'\n")
    site.index(run="fit")
    assert kinds(site.archive) == {"fit": "job"}
    assert [row["outcome"] for row in site.archive.why().to_pylist()] == ["ok"]


def test_a_given_kind_corrects_an_indexed_file_and_is_remembered(site):
    site.write("fit.md", CRASH)
    site.index()
    assert judged(site.archive) == {}
    site.index(kind="job")
    assert list(judged(site.archive).values()) == ["cuda_oom"]
    site.write("next.md", CRASH + "\n")
    site.archive.index(engine="cpu")
    assert list(judged(site.archive).values()) == ["cuda_oom"] * 2


def test_an_unknown_kind_is_refused(site, cli):
    site.write("fit.log", CRASH)
    done = cli(site.archive, "index", site.logs, "--kind", "syslog")
    assert done.returncode == 2
    assert "accounting" in done.stderr
