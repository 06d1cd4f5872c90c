import gzip
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import logsearch
from logsearch import Archive, LogsearchError
from logsearch.runs.cache.facts import Fact

ROOT = Path(logsearch.__file__).parent.parent


@pytest.fixture
def logs(site, small):
    shutil.copytree(ROOT / "examples/logs", site / "examples")
    site.write("long.log", site.lines("long", 12_000) + b"half a li")
    site.write("packed.log.gz", gzip.compress(site.lines("packed", 6000)))
    site.write("old.tar.gz", gzip.compress(site.tar({f"seed{n}.log": site.lines(n, 900) for n in range(3)})))
    for rank in range(8):
        site.write(f"job/rank{rank}.log", site.lines(f"rank {rank}", 700))
    return site


def answers(archive):
    searches = [list(archive.search(query)) for query in ("NCCL INFO", "step 699", "half", "long 0.0001")]
    assert all(searches)
    tables = archive.runs(), archive.metrics(), archive.metrics("loss")
    return searches, [list(map(repr, table.to_pylist())) for table in tables]  # as text, NaN equals NaN


def assert_as_local(site, index_of):
    assert answers(site.archive) == answers(index_of(site.logs))
    assert dict(site.stored())["long.log"] == (site / "long.log").read_bytes()
    assert site.archive.verify() == []
    assert site.leftovers() == set()


def test_a_worker_killed_midway_loses_and_doubles_nothing(logs, cluster, index_of):
    def die_with_segments_on_the_disk():
        from logsearch.indexer.schedule import worker

        build = worker._build
        worker._build = lambda *arguments: (build(*arguments), os.kill(os.getpid(), signal.SIGKILL))

    victim, armed = min(cluster.workers), []

    def progress(done, total):
        if done and not armed:
            armed.append(cluster.client.run(die_with_segments_on_the_disk, workers=[victim]))

    summary = logs.index(scheduler=cluster.address, progress=progress)
    assert cluster.workers[victim].poll() == -signal.SIGKILL
    cluster.kill(victim)
    assert (summary.engine, summary.problems) == ("cpu", [])
    assert_as_local(logs, index_of)


def test_workers_share_one_large_file_with_one_builder_each(site, small, cluster):
    def watch(dask_worker):
        from logsearch.indexer.schedule import worker

        build, dask_worker.seen = worker._build, []
        dask_worker.restore = lambda: setattr(worker, "_build", build)

        def watched(session, task, builder):
            dask_worker.seen.append((task.size, builder))
            return build(session, task, builder)

        worker._build = watched

    def report(dask_worker):
        dask_worker.restore()
        return [size for size, _ in dask_worker.seen], len({id(builder) for _, builder in dask_worker.seen})

    site.write("long.log", text := site.lines("long", 30_000))
    cluster.client.run(watch)
    site.index(scheduler=cluster.client)
    reports = cluster.client.run(report).values()
    assert [builders for _, builders in reports] == [1, 1]
    assert sum(size for sizes, _ in reports for size in sizes) == len(text)
    assert max(size for sizes, _ in reports for size in sizes) <= 64 << 10
    assert site.stored() == [("long.log", text)]
    assert cluster.client.status == "running"


def test_growth_and_reindex_on_the_cluster(logs, cluster, index_of):
    logs.index()
    logs.append("long.log", tail := b"ne\n" + logs.lines("long", 5000, 12_000))
    assert logs.index(scheduler=cluster.client).bytes == len(tail)
    before = logs.segments()
    assert logs.archive.reindex(scheduler=cluster.client, stale=True).bytes == 0
    assert logs.archive.reindex(scheduler=cluster.client).problems == []
    assert not before & logs.segments()
    assert_as_local(logs, index_of)


def test_a_killed_client_resumes(logs, cluster, index_of):
    script = """if True:
        import os, sys
        from logsearch import Archive
        from logsearch.indexer.build import builder
        from logsearch.store import writer

        def progress(done, total):
            if archive.runs().num_rows:
                os.kill(os.getpid(), 9)

        writer._FIRST_COMMIT = 0
        builder.SIZES = builder.Sizes(4 << 10, 32 << 10, 64 << 10)
        archive = Archive(sys.argv[1])
        archive.index(sys.argv[2], scheduler=sys.argv[3], progress=progress)
    """
    command = [sys.executable, "-c", script, logs.archive.path, logs.logs, cluster.address]
    assert subprocess.run(command, cwd=ROOT).returncode == -signal.SIGKILL
    kept = sum(len(text) for _, text in logs.stored())
    added = logs.index(scheduler=cluster.address).bytes
    assert kept and added and kept + added == sum(len(text) for _, text in logs.stored())
    assert_as_local(logs, index_of)


def test_the_commands_take_an_address(site, cluster, cli):
    site.write("a.log", site.lines("a", 10))
    done = cli(site.archive, "index", site.logs, "--scheduler", cluster.address)
    assert done.returncode == 0 and "using 2 workers" in done.stderr and "10 lines in 1 file" in done.stderr
    done = cli(site.archive, "reindex", "--scheduler", cluster.address.removeprefix("tcp://"))
    assert done.returncode == 0 and "using 2 workers" in done.stderr and "Reindexed" in done.stderr


def test_a_workers_engine_is_its_own(site, cluster):
    if not any(
        cluster.client.run(
            lambda: __import__("logsearch.kernels.runtime.gpu").kernels.runtime.gpu.problem()
        ).values()
    ):
        pytest.skip("the workers have a GPU")
    site.write("a.log", "text\n")
    with pytest.raises(LogsearchError, match="the worker at tcp://127.0.0.1:.*: the GPU engine cannot run"):
        site.index(scheduler=cluster.client, engine="gpu")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_worker_that_has_another_folder_at_the_index_path(site, cluster, monkeypatch):
    site.write("a.log", "text\n")
    Archive(cluster.folder / "mine").index(site.logs)
    monkeypatch.chdir(site.logs.parent)
    with pytest.raises(LogsearchError, match="the worker at tcp://127.0.0.1:.*: it cannot see the index at"):
        Archive("/proc/self/cwd/mine").index(site.logs, scheduler=cluster.client)


def test_workers_with_other_code_or_none(site, cluster, tmp_path):
    site.write("a.log", "text\n")
    shutil.copytree(ROOT / "logsearch", tmp_path / "logsearch")
    with open(tmp_path / "logsearch/indexer/build/builder.py", "a") as file:
        file.write("EXTRACTORS = 'other'\n")
    for package, message in (
        (tmp_path, "has another version of logsearch"),
        (cluster.folder / "absent", "cannot load logsearch"),
    ):
        [odd] = cluster.add(package=package)
        try:
            with pytest.raises(LogsearchError, match=f"the worker at {odd}.*{message}"):
                site.index(scheduler=cluster.client)
        finally:
            cluster.kill(odd)
    assert site.stored() == []


def test_it_waits_for_workers_and_tells_of_a_lost_scheduler(logs, new_cluster, index_of):
    cluster, heard = new_cluster(), []

    def announce(message):
        heard.append(message)
        if "waiting for workers" in message:
            starting.start()

    def progress(done, total):
        if done:
            starting.join()
            cluster.scheduler.kill()

    starting = threading.Thread(target=cluster.add)
    with pytest.raises(
        LogsearchError, match=f"lost the Dask scheduler at {cluster.address}; run the command"
    ):
        logs.index(scheduler=cluster.address, announce=announce, progress=progress)
    cluster.close()
    assert f"using 1 worker of the scheduler at {cluster.address}" in heard
    logs.index()
    assert answers(logs.archive) == answers(index_of(logs.logs))


def test_an_unreachable_scheduler_is_one_line_and_leaves_no_index(site, deaf, cli, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "300ms")
    address = f"tcp://{deaf}"
    done = cli(site.archive, "index", site.logs, "--scheduler", address)
    assert done.stderr == f"logsearch: cannot reach a Dask scheduler at {address}: nothing answers there\n"
    assert done.returncode == 2 and not os.path.exists(site.archive.path)


@pytest.mark.parametrize("scheduler", ["", "tcp://{}x", "pigeon://{}"])
def test_what_is_no_scheduler(site, deaf, scheduler):
    pytest.importorskip("distributed")
    with pytest.raises(LogsearchError, match="scheduler"):
        site.index(scheduler=scheduler.format(deaf))


def test_a_pipe_is_refused(site, deaf):
    with pytest.raises(LogsearchError, match="workers cannot read a pipe"):
        site.archive.index("-", scheduler=deaf)


def test_workers_work_out_the_facts(logs, cluster, index_of, monkeypatch):
    expected = index_of(logs.logs).why()
    monkeypatch.setattr(Fact, "derive", lambda *_: pytest.fail("a fact was worked out here"))
    logs.index(scheduler=cluster.client, facts=True)
    assert logs.archive.why() == expected
