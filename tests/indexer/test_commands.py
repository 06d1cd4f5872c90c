"""`index`, `reindex`, `verify` and `rm` as processes."""

import contextlib
import gzip
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path


@contextlib.contextmanager
def running(site, *arguments):
    command = [sys.executable, "-m", "logsearch", *arguments, "--index", site.archive.path]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(process, text):
    assert any(text in line for line in process.stderr)


def test_index_tells_what_it_did_and_exits_2_for_a_broken_input(site, cli):
    site.write("a.log", "a\n")
    site.write("model.pt", "x")
    site.write("cut\x1b.log.gz", gzip.compress(site.lines("cut", 9000))[:-5000])
    for summary in ("in 2 files", "Nothing to index; 1 file unchanged"):
        done = cli(site.archive, "index", site.logs)
        assert (done.returncode, done.stdout) == (2, "")
        assert f"{site.logs}/cut\\x1b.log.gz: it ends early" in done.stderr
        assert summary in done.stderr and "kipped 1 binary file; 1 file not read whole" in done.stderr


def test_each_stdin_is_a_new_file(site, cli):
    for data, options in ((gzip.compress(b"one\n"), ["--run", "kernel"]), (b"", []), (b"one\n", [])):
        assert cli(site.archive, "index", "-", *options, input=data, text=False).returncode == 0
    assert site.runs() == {"kernel": ["<stdin>"], "stdin-2": ["<stdin-2>"]}
    assert [text for _, text in site.stored()] == [b"one\n"] * 2


def test_ctrl_c_keeps_what_a_pipe_has_sent(site):
    with running(site, "index", "-") as process:
        wait_for(process, "engine")
        print("sent", file=process.stdin, flush=True)
        process.send_signal(signal.SIGINT)
        wait_for(process, "Ctrl-C again")
        process.stdin.close()
        assert process.wait(300) == 0
    assert site.stored() == [("<stdin>", b"sent\n")]


def test_watch_follows_a_job_and_lets_other_writers_in(site):
    site.write("job.log", "step 1 lo")
    with running(site, "index", site.logs, "--watch", "--interval", "0.05") as process:
        wait_for(process, "Watching")
        site.append("job.log", "ss 0.5\n")
        wait_for(process, "added 7 B")
        site.archive.reindex(engine="cpu")
        site.write("next.log", "hello\n")
        wait_for(process, "added 6 B")
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read().strip()) == (130, "")
    assert site.stored() == [("job.log", b"step 1 loss 0.5\n"), ("next.log", b"hello\n")]


def test_watch_outlasts_a_rotation(site):
    site.write("job.log", "old\n")
    with running(site, "index", site / "job.log", "--watch", "--interval", "0.05") as process:
        wait_for(process, "Watching")
        os.unlink(site / "job.log")
        wait_for(process, "no such file or folder; still watching")
        site.write("job.log", "newer\n")
        wait_for(process, "added 6 B")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130


def test_verify_reindex_and_rm(site, cli):
    site.write("a.log", "a\n")
    site.index()
    os.unlink(tables := next(Path(site.archive.path).glob("segments/*/tables")))
    done = cli(site.archive, "verify", "--json")
    row = {"path": str(tables), "run": "a", "file": str(site / "a.log"), "mendable": True}
    assert (done.returncode, json.loads(done.stdout)) == (2, row)
    assert "Reindexed 2 B, 1 line in 1 file" in cli(site.archive, "reindex").stderr
    assert cli(site.archive, "verify").returncode == 0
    assert cli(site.archive, "rm", "--run", "b").returncode == 2
    assert (cli(site.archive, "rm", "--run", "a").stdout, site.stored()) == ("a\n", [])
