import json
import os
import random
import re
import signal
import subprocess
import sys
import time
from datetime import timedelta

import pytest

from bench.timing import environment
from logsearch import Archive, LogsearchError
from logsearch.cli import follow
from logsearch.indexer import indexing
from logsearch.indexer.build import builder
from tests.conftest import ROOT
from tests.reports.logs import DONE, NAN, OOM, STARTED, TIME_LIMIT, steps, timeout, torchrun, traceback
from tests.test_docs import first_missing


class Job:
    """A folder of growing logs, followed by a clock that moves only when told to."""

    def __init__(self, folder):
        self.logs, self.archive, self.now = folder / "logs", Archive(folder / "index"), time.time()
        self.logs.mkdir()
        self.heard = []

    def write(self, name, text):
        (self.logs / name).parent.mkdir(exist_ok=True)
        with open(self.logs / name, "ab") as file:
            file.write(text.encode())
        os.utime(self.logs / name, (self.now, self.now))

    def follow(self, *paths, **options):
        self.follower = self.archive._follower(
            paths or [self.logs], clock=lambda: self.now, announce=self.heard.append, **options
        )

    def look(self, after=1):
        self.now += after
        return list(self.follower.look())

    def texts(self):
        return [event["text"] for event in self.look()]

    def alerts(self, *pauses):
        events = [event for pause in pauses or (1, 10, 60) for event in self.look(pause)]
        return [event for event in events if event["event"] != "hit"]

    def train(self, name, first, last):
        for step in range(first, last + 1):
            self.write(name, steps(step, step))
            assert self.alerts(1) == []


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def brief(alerts):
    return [(alert["event"], alert["cause"]) for alert in alerts]


@pytest.mark.parametrize("query", [None, "b"])
def test_each_new_record_comes_once_and_whole(job, monkeypatch, query):
    monkeypatch.setattr(builder, "SIZES", builder.SIZES._replace(block=64))
    draw, ends = random.Random(7), ["\n", "\n", "\r", "\r\n", "\n\n"]
    left = {
        name: "".join(f"{draw.choice('ab')} {n} é{draw.choice(ends)}" for n in range(40)) for name in "xy"
    }
    written = dict.fromkeys(left, "old\nhalf ")
    for name in left:
        job.write(f"{name}.log", written[name])
    job.follow(query=query)
    seen = {name: [] for name in left}
    while any(left.values()):
        for name in left:
            size = draw.choice([0, 1, 7, 40, 150])
            job.write(f"{name}.log", left[name][:size])
            written[name], left[name] = written[name] + left[name][:size], left[name][size:]
        for hit in job.look(0):
            seen[hit["run"]].append((hit["line"], hit["text"]))
        for name, text in written.items():
            ended = re.finditer(r"([^\r\n]+)[\r\n]", text)
            records = [(text.count("\n", 0, each.start()) + 1, each[1]) for each in ended][1:]
            assert seen[name] == [each for each in records if not query or query in each[1].split()]
    assert len(os.listdir(f"{job.archive.path}/segments")) < 12


def test_rotation_truncation_and_new_files(job):
    job.write("train.log", "one\n")
    job.follow(job.logs / "train.log", job.logs / "more")
    job.write("train.log", "two\n")
    (job.logs / "train.log").rename(job.logs / "train.log.1")
    job.write("train.log", "three\n")
    job.write("unnamed.log", "never\n")
    assert job.texts() == ["two", "three"]
    (job.logs / "train.log").write_text("four\n")
    job.write("more/late.log", "five\n")
    assert sorted(job.texts()) == ["five", "four"]
    assert job.texts() == []


def test_filters_know_ranks_from_earlier_looks(job):
    job.write("a.log", "starting\n")
    job.follow(rank=3, query="ring", run="a")
    job.write("a.log", STARTED)
    assert job.texts() == []
    for name in "a.log", "b.log":
        job.write(name, "box1:503:903 [1] NCCL INFO ring up\nbox1:502:902 [0] NCCL INFO ring up\n")
    assert job.texts() == ["box1:503:903 [1] NCCL INFO ring up"]


def test_a_failure_is_told_once_with_its_first_cause(job):
    job.write("a.log", steps(1, 30))
    job.follow()
    job.write("a.log", traceback(OOM)[:70])
    assert job.alerts(1) == []
    job.write("a.log", traceback(OOM)[70:] + torchrun(1))
    [alert] = job.alerts(1, 2)
    assert (alert["event"], alert["cause"], alert["line"], alert["text"]) == ("failed", "cuda_oom", 36, OOM)
    job.write("a.log", TIME_LIMIT)
    assert job.alerts() == []
    job.follow()
    assert job.alerts() == []


def test_a_second_failure_is_told_once_the_first_was_outlived(job):
    job.write("a.log", steps(1, 30) + traceback(OOM))
    job.follow()
    assert brief(job.alerts()) == [("failed", "cuda_oom")]
    job.train("a.log", 31, 33)
    job.write("a.log", steps(34, 80) + traceback("KeyError: 3"))
    assert brief(job.alerts()) == [("failed", "exception")]
    job.archive.rm("a")
    job.follow(job.logs / "a.log")
    assert brief(job.alerts()) == [("failed", "exception")]


def test_an_error_that_training_survives_is_no_failure(job):
    job.write("a.log", steps(1, 30))
    job.follow()
    job.train("a.log", 31, 32)
    job.write("a.log", traceback("TimeoutError: no answer", entry="upload"))
    assert job.alerts(1, 1) == []
    job.train("a.log", 33, 35)
    job.write("a.log", DONE)
    assert brief(job.alerts()) == [("finished", None)]


def test_divergence_is_told_while_steps_go_on(job):
    job.write("a.log", steps(1, 40))
    job.follow()
    alerts = []
    for line in NAN.splitlines(True)[:8]:
        job.write("a.log", line)
        alerts += job.alerts(4)
    assert brief(alerts) == [("failed", "divergence")]


def test_history_is_left_alone_but_not_what_happened_since_the_last_follower(job):
    job.write("old.log", steps(1, 30) + TIME_LIMIT)
    job.now += 7200
    job.write("recent.log", steps(1, 30) + TIME_LIMIT)
    job.follow(stall="1m")
    assert [alert["run"] for alert in job.alerts()] == ["recent"]
    job.write("meanwhile.log", steps(1, 30) + TIME_LIMIT)
    job.now += 7200
    job.follow()
    assert [alert["run"] for alert in job.alerts()] == ["meanwhile"]


def test_a_stall_names_the_ranks_that_are_behind(job):
    for rank in range(4):
        job.write(f"job/rank{rank}.log", steps(1, 29 if rank == 2 else 30))
    job.write("hosts.txt", "box0\nbox1\n")
    job.follow(stall="10m")
    job.write("job/rank0.log", "still here\n")
    assert job.alerts(300, 299) == []
    [alert] = job.alerts(2, 600)
    assert (alert["event"], alert["step"], alert["suspects"], alert["line"]) == ("stall", 30, [2], 29)
    assert alert["file"].endswith("rank2.log")
    job.follow(stall="10m")
    assert job.alerts(1, 700) == []
    for rank in 0, 1, 3:
        job.write(f"job/rank{rank}.log", timeout(rank))
    assert [(alert["event"], alert["suspects"]) for alert in job.alerts(1, 3, 700)] == [("failed", [2])]


def test_the_alerts_that_the_docs_show(job, capsys):
    logs = {
        f"pretrain-4242/{path.name}": path.read_text() for path in ROOT.glob("examples/logs/pretrain-4242/*")
    }
    starts = {name: text.find(":[E603") for name, text in logs.items()}
    ends = {name: None if at < 0 else logs[name].rfind("\n", 0, at) + 1 for name, at in starts.items()}
    for name, text in logs.items():
        job.write(name, text[: ends[name]])
    job.follow(stall="5m")
    alerts = job.alerts(300)
    for name, text in logs.items():
        job.write(name, text[ends[name] or len(text) :])
    for alert in alerts + job.alerts():
        follow._print_alert(alert)
    [shown] = re.findall(r"(?s)```text\n(.*?)```", (ROOT / "docs/debugging.md").read_text("utf-8"))
    printed = capsys.readouterr().out
    assert first_missing(shown.splitlines(), printed) is None, printed


@pytest.mark.parametrize(
    ("head", "line"),
    [
        ("", "\r{n}%|#| {n}/100 [00:0{n}<01:00, 1.0it/s]"),
        ("", "{{'loss': 1.{n}}}\n"),
        ("", "Epoch {n}/500, Step 57/57, loss: 1.5\n"),
        ("train_loss,val_loss,epoch,step\n", "0.{n},,0,{n}0\n"),
        ("| step | loss |\n", "| {n} | 0.5 |\n"),
    ],
)
def test_what_is_progress(job, head, line):
    job.write("a.log", head + line.format(n=1))
    job.follow(stall=timedelta(minutes=1))
    for n in range(2, 5):
        job.write("a.log", line.format(n=n))
        assert job.alerts(40) == []
    job.write("a.log", "\nWARNING: idle since step 77, epoch 9\n| 0 | 35.5 | 80 |\n")
    assert brief(job.alerts(40, 21)) == [("stall", None)]


@pytest.mark.parametrize("options", [{"stall": "soon"}, {"stall": 0}, {"interval": "nan"}, {"on_fail": " "}])
def test_bad_options(job, options):
    with pytest.raises(LogsearchError, match="takes a"):
        job.archive.follow(job.logs, **options)


def test_the_command_gets_json_and_no_shell_sees_the_log(job, tmp_path):
    hostile = "ValueError: $(touch owned) `touch owned`; touch owned \x1b[2J"
    job.now -= 60
    job.write("$(touch owned).log", steps(1, 30) + traceback(hostile))
    arguments = ["follow", job.logs, "--json", "--interval", "0.05", "--on-fail", "cat; exit 3"]
    with subprocess.Popen(
        [sys.executable, "-m", "logsearch", *arguments, "--index", job.archive.path],
        cwd=tmp_path,
        env=environment(ROOT),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            alert = json.loads(process.stdout.readline())
            assert json.loads(next(line for line in process.stderr if line.startswith("{"))) == alert
            assert "status 3" in process.stderr.readline()
            job.write("new.log", "hello\n")
            assert json.loads(process.stdout.readline())["text"] == "hello"
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(30)
    assert (alert["event"], process.returncode) == ("failed", 130)
    assert not list(tmp_path.rglob("owned"))


def test_a_rewritten_last_line_is_all_that_is_new(job):
    job.write("job.log", "one\ntwo\nthree\nstatus 1\n")
    job.follow()
    (job.logs / "job.log").write_text("one\ntwo\nthree\nstatus 22\n")
    assert job.texts() == ["status 22"]


@pytest.mark.parametrize(("rotated", "restarted"), [(False, False), (False, True), (True, False)])
def test_a_relaunch_over_an_old_failure_tells_only_its_own(job, rotated, restarted):
    launch = "Setting OMP_NUM_THREADS environment variable for each process to be 1 in default\n"
    job.write("a.log", launch + steps(1, 40) + traceback(OOM) + torchrun(1))
    job.now += 7200
    job.follow()
    (job.logs / "a.log").rename(job.logs / "a.log.1") if rotated else (job.logs / "a.log").write_text("")
    job.write("a.log", "again\n" + launch + steps(1, 10))
    if restarted:
        job.follow()
    assert job.alerts() == []
    job.write("a.log", TIME_LIMIT)
    assert brief(job.alerts()) == [("failed", "time_limit")]
    job.write("a.log", launch + steps(1, 9) + traceback(OOM) + torchrun(1) + launch + steps(1, 9))
    assert brief(job.alerts()) == [("failed", "cuda_oom")]


def wait_for_commands(job):
    for _, delivery in job.follower._command._deliveries:
        if delivery.process:
            delivery.process.wait(60)


@pytest.mark.parametrize("restart", [False, True])
def test_a_command_that_failed_is_run_again(job, tmp_path, restart):
    command = f"test -e {tmp_path}/up && cat >> {tmp_path}/sent"
    job.write("a.log", steps(1, 5))
    job.follow(on_fail=command)
    job.write("a.log", traceback("OSError: bad password=opensesame"))
    assert brief(job.alerts()) == [("failed", "exception")]
    wait_for_commands(job)
    (tmp_path / "up").touch()
    for _ in range(2):
        if restart:
            job.look(0)
            job.now += 86400
            job.follow(on_fail=command)
        for _ in range(3):
            job.look(400)
            wait_for_commands(job)
    [sent] = map(json.loads, (tmp_path / "sent").read_text().splitlines())
    assert sent["text"] == "OSError: bad password=**********"


@pytest.mark.parametrize("stamp", ["", "2025-01-01 10:0{}:00 starting\n"])
def test_a_relaunch_that_crashes_alike_is_a_new_alert(job, stamp):
    job.write("a.log", "")
    job.follow()
    for launch in 1, 2:
        os.truncate(job.logs / "a.log", 0)
        job.write("a.log", stamp.format(launch) + steps(1, 30))
        if not stamp:  # the same text is known for a relaunch only if it is seen to start again
            assert job.alerts(1) == []
        job.write("a.log", traceback(OOM))
        assert [(alert["event"], alert["attempt"]) for alert in job.alerts()] == [("failed", launch)]


def test_commits_of_a_large_catalog_are_spaced(job, monkeypatch):
    job.write("a.log", "old\n")
    job.follow()
    monkeypatch.setattr(indexing, "_CATALOG_RATE", 10_000)
    looks = []
    for number in range(40):
        job.write("a.log", f"{number}\n")
        looks.append(job.texts())
    looks.append([event["text"] for event in job.look(100)])
    assert sum(looks, []) == list(map(str, range(40))) and sum(map(bool, looks)) <= 6


def test_one_costly_commit_holds_no_line_back(job, monkeypatch):
    job.write("a.log", "old\n")
    job.follow()
    for number, rate in enumerate([10**9, 1000, 10**9, 1000, 10**9]):
        monkeypatch.setattr(indexing, "_CATALOG_RATE", rate)
        job.write("a.log", f"{number}\n")
        assert job.texts() == [str(number)]
