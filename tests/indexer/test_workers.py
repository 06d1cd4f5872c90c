"""Indexing in worker processes on this machine."""

import contextlib
import gc
import gzip
import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import pytest

from bench.timing import environment
from logsearch import LogsearchError, forking, pool
from logsearch.grouping import answers, joining
from logsearch.indexer.schedule import processes, seating
from logsearch.indexer.schedule.seating import Seat, seats
from logsearch.runs.cache.workers import Task, Workers
from logsearch.store.folder import LOCK

ROOT = Path(__file__).parents[2]
GB = 10**9


@pytest.fixture
def workers(monkeypatch, tiny):
    """Makes any job large enough for workers, and lists those that are started."""
    started, new = [], pool.Worker
    monkeypatch.setattr(seating, "TEXT_PER_WORKER", 1)
    monkeypatch.setattr(pool, "Worker", lambda **how: started.append(new(**how)) or started[-1])
    yield started
    assert not any(worker.is_alive() for worker in started)


def fill(site):
    """Returns what the index should store."""
    plain = {
        "big.log": site.lines("big", 3000),
        **{f"j{n}/a.log": site.lines(f"j{n}", 40) for n in range(20)},
    }
    members = {f"m{n}.log": site.lines(f"m{n}", 2000) for n in range(10)}
    for name, text in {**plain, "all.tar.gz": gzip.compress(site.tar(members))}.items():
        site.write(name, text)
    return sorted([*plain.items(), *((f"all.tar.gz!/{name}", text) for name, text in members.items())])


def kill_at_results(monkeypatch, times):
    """Kills a worker as soon as it has delivered a result of a task that goes on."""
    take, killed = processes.Processes._take, []

    def killing(self, worker, reply):
        results = take(self, worker, reply)
        if (worker.ended or worker.held) and worker in self._workers and len(killed) < times:
            killed.append(worker)
            os.kill(worker.process._process.pid, signal.SIGKILL)
        return results

    monkeypatch.setattr(processes.Processes, "_take", killing)
    return killed


def test_answers_do_not_depend_on_the_number_of_workers(site, workers):
    stored, heard = fill(site), []
    summary = site.index(jobs=1)
    expected = site.answers(), site.runs().keys()
    assert not workers
    site.archive.rm("*")
    again = site.index(jobs=7, force=True, progress=lambda *counts: heard.append(counts))
    assert len(workers) > 1 and heard[-1][0] == heard[-1][1]
    assert again[:3] == summary[:3] and again.engine == "cpu"
    assert (site.stored(), site.answers(), site.runs().keys()) == (stored, *expected)
    workers.clear()
    site.archive.reindex(engine="cpu", jobs=5)
    assert workers and (site.stored(), site.answers(), site.leftovers()) == (stored, expected[0], set())


def test_the_workers_that_indexed_also_read_for_joining(site, workers, monkeypatch):
    def in_a_worker(self, work, tasks):
        return ((task, self._started[0].submit(work, task.order).result()) for task in tasks)

    monkeypatch.setattr(Workers, "share", in_a_worker)
    monkeypatch.setattr(answers, "_read", None)  # so this process can read none
    fill(site)
    for task in range(2):
        site.write(f"fit-{task}.log", b"[rank%d]: 2026-01-05 10:00:00 step 1 loss 2.5\n" % task)
    site.index(jobs=4)
    assert len(workers) == 2
    assert [(hit.run, hit.file[-9:]) for hit in site.archive.search("loss", rank=1)] == [("fit", "fit-1.log")]


@pytest.mark.parametrize("are_killed", [False, True])
def test_the_workers_that_indexed_also_apply_the_rules_of_joining(site, workers, monkeypatch, are_killed):
    def deciding_here(reader, helpers, scope, settled):
        here.append(scope)
        return decide(reader, helpers, scope, settled)

    def splitting(*arguments):
        for worker in workers * are_killed:
            worker.kill()
        return split(*arguments)

    here, decide, split = [], joining.decide, joining.split
    monkeypatch.setattr(joining, "decide", deciding_here)
    monkeypatch.setattr(joining, "split", splitting)
    monkeypatch.setattr(joining, "_WORTH_SHARING", 1)
    monkeypatch.setattr(answers, "_MOST_COST", 1)
    for job, task in itertools.product("abcdefgh", range(2)):
        site.write(
            f"{job}/fit-{task}.log", b"[rank%d]: 2026-01-05 10:00:00 ready\n" % task + site.lines(job, 99)
        )
    site.index(jobs=2)
    assert len(workers) == 2 and len(here) == 8 * are_killed
    assert sorted((file.run.name, file.rank) for file, _ in site.files()) == [
        (f"{job}/fit", task) for job, task in itertools.product("abcdefgh", range(2))
    ]


def test_few_workers_on_many_cores_take_scopes_that_are_a_little_over_their_share(monkeypatch):
    def share(work, tasks):
        yield from ((task, f"{task.order}, by a worker") for task in tasks)

    monkeypatch.setattr(joining, "split", lambda whole, workers: [("larger", 101), ("smaller", 99)])
    helpers, whole = mock.Mock(jobs=16, started=2, share=share), mock.Mock(unsettled=range(5000))
    assert list(joining._decisions(mock.Mock(), helpers, whole, None)) == [
        "smaller, by a worker",
        "larger, by a worker",
    ]


def test_a_killed_worker_loses_and_doubles_nothing(site, workers, monkeypatch):
    stored, killed, heard = fill(site), kill_at_results(monkeypatch, 2), []
    summary = site.index(jobs=4, announce=heard.append)
    assert killed and "a worker process was killed; another goes on with its work" in heard
    assert (site.stored(), site.leftovers(), summary.problems) == (stored, set(), [])
    assert summary.bytes == sum(len(text) for _, text in stored)
    assert (summary.files, summary.unchanged) == (len(stored), 0)


def test_nor_does_one_that_was_reindexing(site, workers, monkeypatch):
    def killing(self, tasks, patience):
        report = exchange(self, tasks, patience)
        if report.results and len(workers) == 2:
            with contextlib.suppress(ProcessLookupError):  # the last call has killed it
                os.kill(workers[0]._process.pid, signal.SIGKILL)
        return report

    stored, exchange = fill(site), processes.Processes.exchange
    site.index(jobs=1)
    monkeypatch.setattr(processes.Processes, "exchange", killing)
    assert site.archive.reindex(engine="cpu", jobs=2).problems == []
    assert len(workers) == 3 and (site.stored(), site.leftovers()) == (stored, set())


def test_workers_that_keep_dying_are_an_error(site, workers, monkeypatch):
    def dying(self, forked):
        new(self)
        os.kill(self._process.pid, signal.SIGKILL)

    stored, new = fill(site), type(worker := pool.Worker()).__init__
    worker.stop()
    with monkeypatch.context() as patch, pytest.raises(LogsearchError, match="keep being killed"):
        patch.setattr(type(worker), "__init__", dying)
        site.index(jobs=4)
    site.index(jobs=1)
    assert (site.stored(), site.leftovers()) == (stored, set())


def test_a_process_that_may_have_no_children_works_alone(site, workers, monkeypatch):
    stored, heard = fill(site), []
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    site.index(jobs=4, announce=heard.append)
    assert site.stored() == stored and heard[0].startswith("working in one process")


def test_a_worker_that_is_left_alone_gets_the_cores_of_the_others(site, workers, monkeypatch):
    def noting(self):
        pass_on(self)
        busy = [each.cores for each in self._workers if each.tasks]
        seen.append((sum(busy), len(busy)))

    stored, seen, pass_on = fill(site), [], processes.Processes._pass_on_cores
    monkeypatch.setattr(seating, "_MOST_FED", 1)  # so that the archive starts on one core
    monkeypatch.setattr(processes, "_WORTH_A_CORE", -GB)
    monkeypatch.setattr(processes, "_PATIENCE", 0.001)
    monkeypatch.setattr(processes.Processes, "_pass_on_cores", noting)
    site.index(jobs=3)
    assert {cores for cores, _ in seen} == {3} and min(busy for _, busy in seen) < 3
    assert (site.stored(), site.leftovers()) == (stored, set())


@pytest.mark.parametrize("forks", [True, False])
@pytest.mark.parametrize("flags", [[], ["-E"]])
def test_a_commands_workers_run_neither_its_script_nor_a_file_in_its_folder(site, tmp_path, flags, forks):
    stored, settings = fill(site), _UNGUARDED.partition("def progress")[0] + _ANOTHER_THREAD * (not forks)
    script = f"import sys; sys.path.insert(0, {str(ROOT)!r}){settings}from logsearch.cli import main; main()"
    (tmp_path / "script.py").write_text(script)
    (folder := tmp_path / "folder").mkdir()
    (folder / "random.py").write_text(
        "import sys\nassert 'resource_tracker' in str(sys.orig_argv)\nRandom = object\n"
    )
    command = [sys.executable, *flags, tmp_path / "script.py", "index", site.logs, "--jobs", "3"]
    done = subprocess.run(
        [*command, "--index", site.archive.path], cwd=folder, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "started\n"), done.stderr
    assert site.stored() == stored and "process" not in done.stderr


_UNGUARDED = """
import sys, time
from logsearch import Archive
from logsearch.indexer.build import builder
from logsearch.indexer.schedule import seating

seating.TEXT_PER_WORKER, builder.SIZES = 1, builder.Sizes(block=128, batch=2048, segment=8192, stretch=512)
print("started", flush=True)

def progress(done, total):
    if done and sys.argv[3:]:
        print("working", flush=True)
        time.sleep(60)

try:
    Archive(sys.argv[1]).index(sys.argv[2], jobs=6, engine="cpu", progress=progress)
except KeyboardInterrupt:
    pass
"""


_ANOTHER_THREAD = "import threading; threading.Thread(target=time.sleep, args=[99], daemon=True).start()\n"
_PAUSING_COMMAND = """
from logsearch.indexer.committer import Committer

def accept(self, built):
    print("working", flush=True)
    time.sleep(60)

Committer.accept = accept
from logsearch.cli import main; main()
"""


def in_session(session):
    """The processes that are alive there."""
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, _, own = path.read_text().rpartition(") ")[2].split()[:4]
            found += [path.parent.name] * (int(own) == session and state != "Z")
    return found


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGKILL])
def test_a_script_needs_no_guard_and_leaves_no_process_however_it_ends(site, tmp_path, ending):
    stored = fill(site)
    (tmp_path / "script.py").write_text(_UNGUARDED)
    (site / "tantivy.py").write_text("raise SystemExit('imported from the working directory')\n")
    stored = sorted([*stored, ("tantivy.py", (site / "tantivy.py").read_bytes())])
    command = [sys.executable, tmp_path / "script.py", site.archive.path, site.logs, *["wait"] * bool(ending)]
    options = {
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
        "text": True,
        "start_new_session": True,
    }
    with subprocess.Popen(command, env=environment(ROOT), cwd=site.logs, **options) as script:
        assert script.stdout.readline() == "started\n"
        if ending:
            assert script.stdout.readline() == "working\n" and len(in_session(script.pid)) > 2
            (os.killpg if ending == signal.SIGINT else os.kill)(script.pid, ending)
        assert script.stdout.read() == ""  # which ends when every process has closed it
    deadline = time.monotonic() + 20
    while in_session(script.pid):
        assert time.monotonic() < deadline
    assert bool(site.index(jobs=1).bytes) == bool(ending)
    assert (site.stored(), site.leftovers()) == (stored, set())


@pytest.mark.parametrize(
    ("setting", "forks", "ending"),
    [
        ("", True, signal.SIGKILL),
        ("", True, signal.SIGINT),
        (_ANOTHER_THREAD, False, signal.SIGKILL),
        ("held = b'x' * (100 << 20)", False, signal.SIGKILL),
    ],
    ids=["killed", "interrupted", "with a thread", "large"],
)
def test_a_small_command_with_no_other_thread_forks_workers_that_keep_nothing_of_it(
    site, setting, forks, ending
):
    def open_files(pid):
        found = set()
        for path in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                found.add(os.readlink(path))
        return found

    stored, script = fill(site), _UNGUARDED.partition("def progress")[0] + setting + _PAUSING_COMMAND
    command = [sys.executable, "-c", script, "index", site.logs, "--jobs", "3", "--index", site.archive.path]
    options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, env=environment(ROOT), **options) as first:
        assert [first.stdout.readline() for _ in range(2)] == ["started\n", "working\n"]
        others = set(in_session(first.pid)) - {str(first.pid)}
        copies = [pid for pid in others if b"Committer" in Path(f"/proc/{pid}/cmdline").read_bytes()]
        assert len(others) > 1 and len(copies) == len(others) * forks
        lock = os.path.realpath(os.path.join(site.archive.path, LOCK))
        assert lock in open_files(first.pid)
        deadline = time.monotonic() + 20
        while any(lock in open_files(pid) for pid in others):  # the last may not have begun yet
            assert time.monotonic() < deadline
        (os.killpg if ending == signal.SIGINT else os.kill)(first.pid, ending)
        assert first.stdout.read() == ""
    while in_session(first.pid):
        assert time.monotonic() < deadline
    site.index(jobs=1)
    assert (site.stored(), site.leftovers()) == (stored, set())


def test_a_forked_worker_drops_its_parents_signal_handlers():
    script = """
import signal
from logsearch import pool
signal.signal(signal.SIGTERM, print), signal.signal(signal.SIGHUP, signal.SIG_IGN)
worker = pool.Worker(forked=True)
print(*(worker.submit(signal.getsignal, each).result().name for each in (signal.SIGTERM, signal.SIGHUP)))
worker.stop()
"""
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment(ROOT), capture_output=True, text=True
    )
    assert done.stdout == "SIG_DFL SIG_IGN\n", done.stderr


def test_another_program_is_never_forked():
    assert not forking.ready_to_fork([])


def test_a_forked_worker_that_is_killed_is_replaced(site):
    killing = """
import os
from logsearch.indexer.schedule import processes
start = processes._start

def _start(setup):
    if os.path.exists(marker := sys.argv[-1] + ".killed"):
        return start(setup)
    open(marker, "w").close()
    os.kill(os.getpid(), 9)

_start.__module__ = processes.__name__
processes._start = _start
from logsearch.cli import main; main()
"""
    stored, script = fill(site), _UNGUARDED.partition("def progress")[0] + killing
    command = [sys.executable, "-c", script, "index", site.logs, "--jobs", "3", "--index", site.archive.path]
    done = subprocess.run(command, env=environment(ROOT), capture_output=True, text=True)
    assert done.returncode == 0 and "a worker process was killed" in done.stderr
    assert (site.stored(), site.leftovers()) == (stored, set())


@pytest.mark.parametrize(
    ("jobs", "weights", "gpus", "gpus_only", "expected"),
    [
        (64, [GB // 100] * 10, {}, False, [Seat(64)]),
        (2, [GB] * 10, {}, False, [Seat(1)] * 2),
        (2, [10 * GB, GB], {}, False, [Seat(2)]),
        (2, [11 * GB, 9 * GB], {}, False, [Seat(1)] * 2),
        (200, [GB] * 999, {}, False, [Seat(2)] * 100),
        (64, [100 * GB], {}, False, [Seat(64)]),
        (5, [GB] * 10, {}, False, [Seat(1)] * 5),
        (12, [100 * GB, *[GB] * 10], {}, False, [Seat(8), *[Seat(1)] * 4]),
        (8, [GB] * 10, {0: 4}, False, [Seat(4, 0), Seat(4, 0)]),
        (2, [GB] * 10, {0: 4, 1: 4, 2: 4}, True, [Seat(1, 0), Seat(1, 1)]),
        (10, [GB] * 10, {3: 1}, False, [Seat(4, 3), *[Seat(1)] * 6]),
        (10, [GB] * 10, {3: 1}, True, [Seat(10, 3)]),
    ],
)
def test_seats(jobs, weights, gpus, gpus_only, expected):
    assert seats(jobs, weights, gpus, gpus_only) == expected


def test_seats_always_add_up_to_the_jobs():
    for jobs in (*range(1, 20), 64, 200):
        for large in range(6):
            for gpus in {}, {0: 4}, dict.fromkeys(range(8), 4):
                found = seats(jobs, [50 * GB] * large + [GB // 5] * 300, gpus, False)
                assert sum(seat.threads for seat in found) == jobs and all(seat.threads for seat in found)


def test_many_small_files_get_a_process_for_each_core():
    assert seats(3, [GB // 20] * 4, {}, False, 50_000) == [Seat(1)] * 3
    assert seats(16, [GB // 20] * 4, {}, False, 50_000) == [Seat(4)] * 4
    assert seats(2, [GB // 100] * 2, {}, False, 5_000) == [Seat(2)]


def test_forked_workers_are_repaid_by_smaller_jobs():
    for weights, files in ([GB // 20] * 2, 10), ([GB // 100] * 2, 3_000):
        assert seats(2, weights, {}, False, files) == [Seat(2)]
        assert seats(2, weights, {}, False, files, forked=True) == [Seat(1)] * 2
    assert seats(2, [GB // 100] * 2, {}, False, 2_999, forked=True) == [Seat(2)]


@pytest.mark.parametrize("killed", [0, 1, 2])
def test_a_caller_with_a_worker_on_each_core_takes_tasks_only_if_one_fails(killed):
    started = [pool.Worker(), pool.Worker()]
    pool.stop_all(started[:killed])
    with contextlib.closing(Workers(2, started)) as sharing:
        results = {task.order: result for task, result in sharing.share(repr, [Task(n, 1) for n in range(9)])}
    assert sorted(results) == list(range(9))
    assert all(result in (None, repr(order)) for order, result in results.items())
    assert killed or None not in results.values()


def test_a_call_leaves_the_collector_of_its_program_as_it_was(site):
    site.write("a.log", "a\n")
    before, during = gc.get_threshold(), []
    site.index(progress=lambda done, total: during.append(gc.get_threshold()))
    assert gc.get_threshold() == before and during[0][1] == before[1]
