"""A launcher's log joins its own torchrun workers, and no other job's."""

import time

import pytest

from logsearch.grouping import parts, reading, reading_text, scopes
from tests.indexer.job_logs import groups, torchrun_folders, worker, write, write_at


def numbered_jobs(site, numbers, id=None):
    """Jobs an hour apart, each with a scheduler's log and the folders of torchrun. Returns each one's files."""
    jobs = []
    for n in numbers:
        folder, stamp = f"runs/{id or 51000 + n}_{n:08x}", f"2025-04-{1 + n // 24:02} {n % 24:02}:00:00,000"
        job = {f"slurm-{51000 + n}.out": f"{stamp} INFO log directory set to: /{folder}\n"}
        job |= {f"{folder}/attempt_0/{r}/stdout.log": f"{stamp} INFO rank {r} of 2\n" for r in range(2)}
        for name, text in job.items():
            write_at(site, name, text, 1743465600 + 3600 * n)
        jobs.append(sorted(job))
    return jobs


@pytest.mark.parametrize("id", [None, "none"])
def test_joining_launchers_takes_work_in_step_with_their_number(site, monkeypatch, id):
    calls, leader = [], parts.Parts.leader
    monkeypatch.setattr(parts.Parts, "leader", lambda self, run: calls.append(run) or leader(self, run))
    jobs = numbered_jobs(site, range(1, 301), id)
    site.index()
    assert groups(site) == sorted(jobs) and len(calls) < 100 * len(jobs)


@pytest.mark.parametrize("id", [None, "none"])
def test_an_update_reads_no_job_that_had_long_been_over(site, monkeypatch, id):
    jobs = numbered_jobs(site, range(1, 201), id)
    site.index()
    read, original = set(), reading.answers
    monkeypatch.setattr(reading, "answers", lambda *asked: read.update(asked[2]) or original(*asked))
    jobs += numbered_jobs(site, [201], id)
    site.index()
    assert groups(site) == sorted(jobs) and 0 < len(read) < 3 * 40


def test_a_log_that_names_a_like_folder_is_not_the_launcher(site):
    write(site, job := {f"t/exp1/attempt_0/{n}/stdout.log": worker(n, size=2) for n in range(2)})
    site.write("t/other.log", worker(0, 300, size=1) + "saved to /t/exp2\n")
    site.write("t/unrelated.log", worker(0, 200, size=1) + "read exp1b and exp 1\n")
    site.index()
    assert sorted(job) in groups(site)


@pytest.mark.parametrize("launches", [1, 2])
def test_a_quiet_folder_among_busy_ones_is_seen_whole(site, monkeypatch, launches):
    """A scheduler's log without stamps is the launcher's only if one launch is near it."""
    monkeypatch.setattr(scopes, "_NEIGHBOURS", 5)
    launch = {f"exp/none_aaaaaaaa/attempt_0/{rank}/stdout.log": worker(rank, size=2) for rank in range(2)}
    if launches == 2:
        write_at(site, "exp/none_bbbbbbbb/attempt_0/0/stdout.log", worker(0, 300, 1), time.time() - 7200)
    write(site, {f"other/{letter}.log": letter for letter in "abcdefgh"})
    site.index()
    write(site, launch | {"exp/slurm-777.out": "begun\n"})
    site.index()
    assert sorted([*launch, "exp/slurm-777.out"] if launches == 1 else launch) in groups(site)


@pytest.mark.parametrize(
    ("text", "is_named"),
    [
        ("to /t/exp1.", True),
        ("目录exp1已建", True),
        (r'"a\nexp1"', True),
        ("/t/exp1_old /t/exp1.5 a-exp1", False),
    ],
)
def test_a_folder_is_named_only_by_its_whole_name(text, is_named):
    assert reading_text._has_name(text.encode(), b"exp1") == is_named


@pytest.mark.parametrize("named", ["none_aaaaaaaa", "none_bbbbbbbb"])
def test_a_launcher_may_name_the_folder_of_any_node(site, named):
    write(site, job := torchrun_folders("none", above="t"))
    site.write("t/launch.log", f"log directory set to: /t/{named}\n")
    site.index()
    assert groups(site) == [sorted([*job, "t/launch.log"])]


def launch_of(node, minute=0):
    return {f"t/{node}/attempt_0/{rank}/stdout.log": worker(rank, minute, 2) + node for rank in range(2)}


LAUNCHER = "2025-04-12 10:00:00,000 INFO Starting elastic_operator with launch configs:\n"


RIVALS = {
    "at once, with a log that echoes": ("none_aaaaaaaa", "none_bbbbbbbb", 0, worker(0, size=2)),
    "at once, with ids": ("51234_aaaaaaaa", "51235_bbbbbbbb", 0, worker(0, size=2)),
    "minutes apart, with ids": ("51234_aaaaaaaa", "51235_bbbbbbbb", 3, LAUNCHER),
}


@pytest.mark.parametrize("known", ["by nothing", "by its folder", "from an earlier call"])
@pytest.mark.parametrize("layout", RIVALS)
def test_a_log_that_may_have_launched_either_of_two_jobs_does_not_merge_them(site, layout, known):
    node, other, minute, text = RIVALS[layout]
    write(site, first := launch_of(node))
    site.write("t/launch.log", text + f"log directory set to: /t/{node}\n" * (known == "by its folder"))
    if known == "from an earlier call":
        site.index()
    write(site, second := launch_of(other, minute))
    site.index()
    jobs = [[*first], ["t/launch.log"]] if known == "by nothing" else [[*first, "t/launch.log"]]
    assert groups(site) == sorted(map(sorted, [*jobs, second]))


@pytest.mark.parametrize("jobs", [(0, 1, 0, 1), (0, 0, 1, 1), (0, 1, 1, 0)])
def test_a_launcher_does_not_merge_two_jobs_of_several_nodes_that_start_together(site, jobs):
    """`jobs` says whose each node is, in the order of their folders."""
    site.write("t/start.log", LAUNCHER)
    for at, job in enumerate(jobs):
        number, folder = jobs[:at].count(job), f"t/none_{'abcd'[at] * 8}"
        write(site, {f"{folder}/attempt_0/{n}/stdout.log": worker(2 * number + n) + folder for n in range(2)})
    site.index()
    assert ["t/start.log"] in groups(site) and max(map(len, groups(site))) <= 4


def test_a_late_launch_is_compared_with_each_launch_that_its_launcher_has(site):
    write(site, job := launch_of("none_aaaaaaaa") | launch_of("none_bbbbbbbb", 3) | {"t/start.log": LAUNCHER})
    site.index()
    write(site, rival := launch_of("none_cccccccc", 3))
    site.index()
    assert groups(site) == [sorted(job), sorted(rival)]


def test_launches_that_follow_each_other_share_their_launcher(site):
    write(site, job := launch_of("none_aaaaaaaa") | launch_of("none_bbbbbbbb", 3) | {"t/start.log": LAUNCHER})
    site.index()
    assert groups(site) == [sorted(job)] and list(site.runs()) == ["t/start"]


@pytest.mark.parametrize("empty", ["error_88123.txt", "output_88123.txt"])
def test_a_launchers_name_does_not_depend_on_the_order_in_which_files_are_stored(site, empty):
    write(site, {"error_88123.txt": "warning\n", "output_88123.txt": "begun\n"} | {empty: ""})
    site.write("none_aaaaaaaa/attempt_0/0/stdout.log", worker(0, size=1))
    site.index()
    assert list(site.runs()) == ["error_88123"]
