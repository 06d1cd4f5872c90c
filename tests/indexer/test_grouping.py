"""One job is one run, and different jobs never merge."""

import errno
import json
import os
import pickle
import random
import shutil
import time
from datetime import datetime
from pathlib import Path
from unittest import mock

import pytest

from logsearch.grouping import answers, by_text, deciding, joining, opening_rows, parts, scopes, siblings
from logsearch.indexer import rewriting
from logsearch.indexer.build import builder
from logsearch.indexer.schedule.runner import LocalRunner
from logsearch.indexer.sources.job_names import job_of
from logsearch.runs.cache.workers import Workers
from logsearch.store import writer
from logsearch.store.folder import grouped_note
from logsearch.store.format2 import TemplateSegment
from logsearch.store.writer import open_writer
from tests.indexer.conftest import Site
from tests.indexer.job_logs import groups, torchrun_folders, worker, write, write_at
from tests.reports.logs import OOM, steps, traceback


def node(number, minute=0):
    return worker(2 * number, minute) + worker(2 * number + 1, minute)


def pair(out, err):
    return {out: steps(1, 5) + out, err: traceback(OOM) + err}


def pods(*texts):
    folder = "pods/ml_fit-{0}-x7k2b_0a1b2c3d-1111-2222-3333-44445555666{0}/main/0.log"
    return {folder.format(n): text for n, text in enumerate(texts)}


def with_one_working(first, second):
    return [
        {first: steps(1, 5, "2025-04-12 10:00:00,000 ")},
        {second: "2025-04-12 10:00:01,000 " + traceback(OOM)},
    ]


ONE_JOB = {
    "PBS": pair("51234.head.OU", "51234.head.ER"),
    "hosts of any name": {
        f"fit-51234-{host}.out": node(n) for n, host in enumerate(["elm-3-21", "x30c0s1b0n0"])
    },
    "numbered pods": pods(node(0), node(1)),
    "pods of which one states no rank": pods("2025-04-12 10:00:01,000 " + traceback(OOM), node(1)),
    "folders like hosts', of which one states no rank": {
        "c001/fit.log": "2025-04-12 10:00:01,000 " + traceback(OOM),
        "c002/fit.log": node(1),
    },
    "o and e": pair("fit.o51234", "fit.e51234"),
    "letters last": pair("fit.51234.o", "fit.51234.e"),
    "words first": pair("output_51234.txt", "error_51234.txt"),
    "folders of streams": pair("out/51234.log", "err/51234.log"),
    "unlike names": pair("fit-51234.out", "slurm-51234.err"),
    "hosts with an id": {f"fit-51234-gpu-0{n}.out": node(n) for n in range(2)},
    "hosts without one": {f"fit-gpu-0{n}.log": node(n) for n in range(2)},
    "folders of hosts": {f"gpu-0{n}/fit.log": node(n) for n in range(2)},
    "tasks": {f"task-{rank}.out": worker(rank) for rank in range(4)},
    "tasks in a folder like a host's": {f"exp01/task-{rank}.out": worker(rank) for rank in range(4)},
    "tasks in folders of hosts": {f"gpu-0{rank // 2}/task-{rank % 2}.out": worker(rank) for rank in range(4)},
    "tasks numbered across the folders of hosts": {
        f"gpu-0{rank // 2}/task-{rank}.out": worker(rank) for rank in range(4)
    },
    "tasks and their script": {"slurm-51234.out": "begun\n"}
    | {f"slurm-51234-{rank}.out": worker(rank) for rank in range(4)},
    "torchrun on two nodes": torchrun_folders("none"),
    "torchrun and its launcher": torchrun_folders("51234") | {"slurm-51234.out": "begun\n"},
}
APART = {
    "batch sizes": with_one_working("bs128/train.log", "bs256/train.log"),
    "devices": with_one_working("fit_gpu0.log", "fit_gpu1.log"),
    "a test of each node": with_one_working("burn-gpu-01.log", "burn-gpu-02.log"),
    "a sweep of pods": [dict([each]) for each in pods(steps(1, 5), steps(1, 6)).items()],
    "an array and its script": [{f"fit-51234{n}.out": steps(1, 5) + n} for n in ("", "_0", "_1")],
    "another job's torchrun": [{"slurm-51233.out": "begun\n"}, torchrun_folders("51234")],
    "two pairs": [pair("fit.o51234", "fit.e51234"), pair("fit.o51235", "fit.e51235")],
    "an array": [{f"slurm-51234_{n}.out": worker(0, size=1) + str(n)} for n in range(3)],
    "a sweep": [{f"sweep-{n}.log": worker(0, size=1) + str(n)} for n in range(3)],
    "the same job on each host": [
        {f"test-gpu-0{n}.log": worker(0, size=1, host=f"gpu-0{n}")} for n in range(3)
    ],
    "hosts, hours apart": [
        {f"fit-gpu-0{n + 2 * job}.log": node(n, 300 * job) for n in range(2)} for job in range(2)
    ],
    "training and its evaluation": [{"fit-51234.out": steps(1, 5)}, {"eval-51234.out": steps(1, 6)}],
    "seeds that share hosts": [
        {
            f"gpu-0{seed + rank}/seed-{seed}.log": worker(rank, size=2, host=f"gpu-0{seed + rank}")
            for rank in range(2)
        }
        for seed in range(3)
    ],
    "launches with their nodes swapped": [
        {f"gpu-0{n}/train-{launch}.log": node(n ^ launch, 5 * launch) for n in range(2)}
        for launch in range(2)
    ],
    "a job with an unlabelled rank 0, and its neighbour": [
        {"exp01/task-0.out": steps(1, 5)} | {f"exp01/task-{n}.out": f"[rank{n}]: ready\n" for n in (1, 2, 3)},
        {"exp02/task-0.out": steps(1, 6)},
    ],
    "two torchrun jobs": [torchrun_folders("51234"), torchrun_folders("51235", 1)],
}


@pytest.mark.parametrize("layout", ONE_JOB)
def test_the_files_of_a_job_are_one_run_with_one_attempt(site, layout):
    write(site, ONE_JOB[layout])
    site.index()
    assert groups(site) == [sorted(ONE_JOB[layout])]
    assert len(site.archive.why().to_pylist()) == 1


@pytest.mark.parametrize("layout", ONE_JOB)
def test_files_that_appear_one_by_one_end_as_one_run(site, layout):
    files = list(ONE_JOB[layout].items())
    random.Random(layout).shuffle(files)
    for name, text in files:
        site.write(name, text)
        site.index()
    assert groups(site) == [sorted(ONE_JOB[layout])]


@pytest.mark.parametrize("layout", APART)
def test_different_jobs_stay_apart(site, layout):
    for job in APART[layout]:
        write(site, job)
    site.index()
    assert groups(site) == sorted(map(sorted, APART[layout]))


def test_workers_find_the_same_jobs_and_ranks(site, monkeypatch):
    def in_a_worker(self, work, tasks):
        yield from ((task, self._worker(0).submit(work, task.order).result()) for task in tasks)

    monkeypatch.setattr(Workers, "share", in_a_worker)
    monkeypatch.setattr(answers, "_read", None)  # so this process can read none
    jobs = [{f"{n}/fit-gpu-0{each}.log": node(each, n) for each in (0, 1)} for n in range(9)]
    jobs.append(torchrun_folders("51234", above="a/b/c/runs"))
    for job in jobs:
        write(site, job)
    site.index()
    assert groups(site) == sorted(map(sorted, jobs))
    assert [hit.file[-31:] for hit in site.archive.search("step 5", run="*51234", rank=3)] == [
        "bbbbbbbb/attempt_0/1/stdout.log"
    ]


def placed(site):
    return sorted((file.path, file.run.name, file.rank, file.attempt) for file, _ in site.files())


@pytest.mark.parametrize("seed", range(6))
def test_scopes_that_are_joined_apart_give_what_the_whole_does(site, tmp_path, monkeypatch, seed):
    def one_by_one(reader, workers, whole, settled):
        own = [pickle.loads(pickle.dumps(scope)) for scope, _ in scopes.split(whole, 1)]
        runs = [run for scope in own for run in {file.run for file in scope.unsettled + scope.neighbours}]
        assert len(runs) == len(set(runs))
        counts.append(len(own))
        return [deciding.decide(reader, workers, scope, settled) for scope in reversed(own)]

    draw, counts, files = random.Random(seed), [], {}
    layouts = [*ONE_JOB.values(), *(job for jobs in APART.values() for job in jobs)]
    layouts += [{"fit.log": worker(0, size=1), "dumps/x/trace_0.json": dump_at(0)}] * 3
    layouts += [{f"rank{n}/fit.log": node(n) for n in range(2)}] * 3
    for number, layout in enumerate(layouts):
        above = "/".join(draw.choice(["a", "a-b", "a.b", f"job{number}x"]) for _ in range(draw.randint(3, 6)))
        above = draw.choice([above, f"alone{number}x/a/b"])
        files |= {f"{above}/{name}": text + " " * number for name, text in layout.items()}
    names, other = draw.sample(sorted(files), len(files)), Site(tmp_path / "other")
    other.logs = site.logs
    monkeypatch.setattr(answers, "_MOST_COST", 1)
    for some in names[: len(names) * seed // 8], names[len(names) * seed // 8 :]:
        write(site, {name: files[name] for name in some})
        site.index()
        with monkeypatch.context() as patch:
            patch.setattr(joining, "_decisions", one_by_one)
            other.index()
        assert placed(other) == placed(site)
    assert counts[-1] > 20 and len(site.runs()) < 0.8 * len(files)


@pytest.mark.parametrize("layout", ONE_JOB)
def test_in_a_busy_folder_a_late_file_still_finds_its_job(site, monkeypatch, layout):
    monkeypatch.setattr(scopes, "_NEIGHBOURS", 5)
    for name in (others := [f"{letter}.log" for letter in "abcdefghijklmnop"]):
        write_at(site, name, name, time.time() - 7200)
    for name, text in ONE_JOB[layout].items():
        site.write(name, text)
        site.index()
    assert groups(site) == sorted([sorted(ONE_JOB[layout]), *([name] for name in others)])


def test_in_a_busy_folder_a_job_id_joins_files_that_are_days_apart(site, monkeypatch):
    monkeypatch.setattr(scopes, "_NEIGHBOURS", 2)
    write_at(site, "error_51234.txt", "warning\n", time.time() - 5 * 86_400)
    write(site, {f"{letter}.log": letter for letter in "abcdefgh"})
    site.index()
    site.write("output_51234.txt", steps(1, 5))
    site.index()
    assert ["error_51234.txt", "output_51234.txt"] in groups(site)


def dump_at(minute):
    created = datetime(2025, 4, 12, 10 + minute // 60, minute % 60, 5).timestamp()
    return json.dumps({"pg_config": {}, "entries": [{"time_created_ns": int(created) * 10**9}]})


@pytest.mark.parametrize("order", ["logs and dumps", "logs, dumps", "dumps, logs"])
@pytest.mark.parametrize("logs", [{"a.log": 0}, {"a.log": 0, "b.log": 300}])
def test_several_dumps_join_the_job_that_ran_at_their_time(site, logs, order):
    texts = {name: worker(0, minute, size=1) for name, minute in logs.items()}
    dumps = {f"{folder}/trace_0.json": dump_at(0) + " " * len(folder) for folder in ("one", "other")}
    for step in order.split(", "):
        write(site, (texts if "logs" in step else {}) | (dumps if "dumps" in step else {}))
        site.index()
    assert sorted(["a.log", *dumps]) in groups(site)


def test_a_dump_does_not_join_the_only_job_that_a_busy_folder_shows(site, monkeypatch):
    monkeypatch.setattr(scopes, "_NEIGHBOURS", 3)
    write_at(site, "a.log", worker(0, size=1), time.time() - 7200)
    write(site, {f"later.rank{rank}.log": worker(rank, 300, size=9) for rank in range(9)})
    site.index()
    site.write("trace_0.json", dump_at(0))
    site.index()
    assert not any("trace_0.json" in files and "later.rank0.log" in files for files in groups(site))


@pytest.mark.parametrize("failing", [(deciding, "_rank_rows"), (rewriting, "compact")])
def test_text_is_kept_when_what_follows_its_storing_fails(site, monkeypatch, failing):
    site.write("a.log", "a\n")
    site.index()
    monkeypatch.setattr(*failing, mock.Mock(side_effect=OSError(errno.ENOSPC, "full")))
    site.append("a.log", "more\n")
    write(site, ONE_JOB["o and e"] if failing[0] is deciding else {})
    with pytest.raises(OSError, match="full"):
        site.index()
    assert site.archive.count("more") == 1 and site.leftovers() == set()


def test_a_joined_run_keeps_the_folder_that_its_files_share(site):
    write(site, {f"exp0{n}/task-{rank}.out": worker(rank) + str(n) for n in (1, 2) for rank in range(4)})
    site.index()
    assert sorted(site.runs()) == ["exp01/task", "exp02/task"]


@pytest.mark.parametrize("mtime", [0, 1_900_000_000])
def test_a_stamp_without_a_year_takes_it_from_the_other_stream(site, mtime):
    for n in range(2):
        site.write(f"fit-gpu-0{n}.err", f"W0412 10:00:0{n}.000000 70{n} run.py:1] starting\n")
        site.write(f"fit-gpu-0{n}.out", node(n, 20 * n))
    for log in site.logs.glob("fit-*"):
        os.utime(log, (mtime, mtime))
    site.index()
    assert list(site.runs()) == ["fit"]


def test_names_do_not_depend_on_the_task_that_ends_first(site, tiny, monkeypatch):
    def named_runs(order):
        def one_by_one(self, tasks, quiet=False):
            for task in order(tasks):
                yield from run(self, [task])

        monkeypatch.setattr(LocalRunner, "run", one_by_one)
        shutil.rmtree(site.archive.path, ignore_errors=True)
        site.index()
        return {name: sorted(files) for name, files in site.runs().items()}

    run = LocalRunner.run
    for job in range(3):
        for rank in range(4):
            folder = f"none_{'abcdef'[2 * job + rank // 2] * 8}/attempt_0/{rank % 2}"
            site.write(f"{folder}/stdout.log", worker(rank, 200 * job) + steps(6, 200))
    forwards = named_runs(list)
    assert sorted(forwards) == ["none", "none_cccccccc", "none_eeeeeeee"]
    assert named_runs(reversed) == forwards


@pytest.mark.parametrize("text", [traceback(OOM), steps(1, 5)], ids=["crashes", "trains"])
def test_tasks_are_not_paired_with_those_of_an_experiment_that_states_no_ranks(site, text):
    ranked = {f"bs128/task-{rank}.out": worker(rank) for rank in range(4)}
    others = {f"bs256/task-{rank}.out": f"2025-04-12 10:00:0{rank},000 begun\n{text}" for rank in range(4)}
    write(site, ranked | others)
    site.index()
    assert groups(site) == [sorted(ranked), *([name] for name in others)]


@pytest.mark.parametrize("sweeps", [1, 5])
def test_a_sample_of_the_numbered_files_changes_no_join(site, monkeypatch, sweeps):
    monkeypatch.setattr(by_text, "_WORTH_A_SAMPLE", 5)
    folders = [
        {f"{name}/task-{n}.out": worker(n * (number >= sweeps), 20 * number) + name for n in range(4)}
        for number, name in enumerate("abcdef")
    ]
    for files in folders:
        write(site, files)
    site.index()
    apart = [[name] for files in folders[:sweeps] for name in files]
    assert groups(site) == apart + list(map(sorted, folders[sweeps:]))


def test_only_the_start_of_a_long_log_is_read(site, monkeypatch):
    opened, tables = set(), TemplateSegment.tables
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(block=2000, stretch=4000))
    monkeypatch.setattr(opening_rows, "OPENING_BYTES", 8000)
    monkeypatch.setattr(
        TemplateSegment,
        "tables",
        lambda self, block: opened.add((self.path, self.stretch_of(block))) or tables(self, block),
    )
    write(site, {f"fit-gpu-0{each}.log": node(each) + steps(6, 20_000) for each in (0, 1)})
    site.index()
    assert list(site.runs()) == ["fit"]
    assert 2 <= len(opened) <= 10


def test_a_damaged_log_keeps_no_other_job_apart(site):
    site.write("a/fit-gpu-00.log", node(0))
    site.index()
    for tables in Path(site.archive.path).glob("segments/*/tables"):
        tables.write_bytes(bytes(tables.stat().st_size))
    job = {f"b/fit-gpu-0{each}.log": node(each, 5) for each in (0, 1)}
    write(site, {"a/fit-gpu-01.log": node(1), **job})
    site.index()
    assert sorted(job) in groups(site)


def test_a_file_that_joins_nothing_takes_one_commit(site):
    def commits():
        with site.archive.reader() as reader:
            assert reader.grouped()[1] == max(file.id for file in reader.files())
            return reader.commit_number()

    site.write("a.log", "a\n")
    site.index()
    before = commits()
    site.write("b.log", "b\n")
    site.index()
    assert commits() == before + 1
    site.archive.rm("a")
    commits()


def test_a_small_update_is_committed_once_and_already_joined(site, monkeypatch):
    monkeypatch.setattr(writer, "_FIRST_COMMIT", 1000)
    site.write("a.log", "a\n")
    site.index()
    published, publish = [], writer.Writer._publish
    monkeypatch.setattr(
        writer.Writer, "_publish", lambda self: published.append(publish(self) or groups(site))
    )
    write(site, job := ONE_JOB["torchrun on two nodes"])
    site.index()
    assert published == [[["a.log"], sorted(job)]]
    assert len(list(Path(site.archive.path).glob("catalog-*.sqlite"))) == 1


def test_files_are_looked_at_again_if_the_note_of_that_is_lost(site):
    write(site, {"a.log": "a\n", "b.log": "b\n"})
    site.index()
    with site.archive.reader() as reader:
        os.unlink(note := grouped_note(reader.catalog_path))
        assert reader.grouped() == (0, 0)
    site.index()
    assert os.path.exists(note) and groups(site) == [["a.log"], ["b.log"]]


def test_a_joined_run_keeps_its_name_and_files_as_they_grow(site):
    write(site, ONE_JOB["hosts without one"])
    site.index()
    before = site.runs()
    site.append("fit-gpu-01.log", traceback(OOM))
    site.index()
    site.index(force=True)
    assert site.runs().keys() == before.keys() == {"fit"}
    assert [row["cause"] for row in site.archive.why().to_pylist()] == ["cuda_oom"]


def test_an_old_run_keeps_its_name_when_its_only_log_has_been_edited(site):
    site.write("fit-gpu-01.log", node(1))
    site.index()
    site.write("fit-gpu-01.log", node(1).replace("INFO", "info"))
    site.write("fit-gpu-00.log", node(0))
    site.index()
    assert list(site.runs()) == ["fit-gpu-01"]


def test_runs_that_the_user_has_named_are_not_joined(site):
    write(site, ONE_JOB["words first"])
    site.index("output_51234.txt", run="mine")
    site.index("error_51234.txt")
    site.archive.index(regroup=True, engine="cpu")
    assert site.runs()["mine"] == ["output_51234.txt"]
    assert len(site.runs()) == 2


def test_a_local_rank_becomes_the_global_one_that_its_text_gives(site):
    write(site, torchrun_folders("51234"))
    site.index()
    assert [hit.file[-31:] for hit in site.archive.search("step 5", rank=3)] == [
        "bbbbbbbb/attempt_0/1/stdout.log"
    ]


def test_a_local_rank_that_nothing_places_is_not_given_as_global(site):
    write(site, {name: steps(1, 5) + name for name in torchrun_folders("51234")})
    site.index()
    assert [hit.rank for hit in site.archive.search("step 5")] == [None] * 4


def test_a_joined_run_is_removed_whole(site):
    write(site, ONE_JOB["o and e"] | {"other.log": "kept\n"})
    site.index()
    [name] = site.runs().keys() - {"other"}
    site.archive.rm(name)
    site.index()
    assert groups(site) == [["other.log"]]


@pytest.mark.parametrize(
    ("name", "id"),
    [
        ("slurm.gpu01.81234.out", "81234"),
        ("gpt2.81239.out", "81239"),
        ("fit-82000.out", "82000"),
        ("fit_20260301_81245.out", "81245"),
        ("81234_0_log.out", "81234"),
        ("81234_2_0_log.out", "81234_2"),
        ("fit_20260301_101500.out", None),
        ("fit-82000.log", None),
        ("lr2.12345.log", None),
        ("fit-seed-12345.out", None),
    ],
)
def test_the_job_id_in_a_name(name, id):
    assert (job_of(name) and job_of(name).id) == id


def test_the_shortcuts_over_folders_hide_no_like_names(site):
    draw = random.Random(0)
    words = "fit slurm- job 12 345 51234 51234_1 node01 node02 gpu-03 master worker 0 1 .o .e # é node０１".split()
    for _ in range(400):
        name = "".join(draw.choice(words) + draw.choice(["", "-", "_"]) for _ in range(draw.randint(1, 3)))
        site.write(f"{draw.choice(['a', 'b', 'node01', 'node02', name])}/{name}.out", "text\n")
    write(site, {"gpu-01/fit.out": "text\n", "gpu-02/fit.out": "text\n"})
    site.index()
    with open_writer(site.archive.path, print) as held:
        found = parts.Parts(held.snapshot, scopes.scope_of(held, held.files.after(0), is_all=True))
        every = list(found.logs_in(found.folders))
        for key, shortcut in (
            (siblings.key_by_name, siblings.candidates_by_name),
            (siblings.key_by_folder, siblings.candidates_by_folder),
        ):
            assert dict(found.alike(key, shortcut(found))) == dict(found.alike(key, every)) != {}
        assert found.sharing_a_job_id() == [logs for _, logs in found.alike(parts._job_key, every)] != []


def test_regrouping_does_not_depend_on_the_order_in_which_files_were_stored(site):
    write(site, {"task-1.out": "begun\n", "task-2.out": worker(2), "task-3.out": worker(3)})
    site.write("task-0.out", worker(0).encode("utf-16"))  # which is stored after the plain ones
    site.index()
    first = groups(site)
    site.index(regroup=True)
    assert groups(site) == first
