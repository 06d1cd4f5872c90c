"""Failures that involve several ranks or files: who is blamed, and who is only a witness."""

from collections import defaultdict

import pytest

from tests.reports.logs import (
    DONE,
    OOM,
    RESET,
    TIME_LIMIT,
    TRAINING,
    init,
    slurm,
    status,
    timeout,
    torchrun,
    traceback,
)  # fmt: skip

RUNNING = [(rank, init(rank, phase)) for phase in ("START", "COMPLETE") for rank in range(4)]
RUNNING += [(0, TRAINING)]
STARTING = [(2, "loading\n"), *((rank, init(rank, "START")) for rank in (0, 1, 3))]
STORE = "RuntimeError: Timed out initializing process group in store based barrier on rank: {} (world_size=4)"
STUCK = "[rank1]:[E412 10:38:00.1 ProcessGroupNCCL.cpp:1] [PG ID 0 Rank 1] The watchdog got stuck for 480 seconds\n"
PORT = "box1:503:9 [1] net_ib.cc:9 NCCL WARN NET/IB : mlx5_1:1 Got non-fatal async event: port error(10)\n"
HOROVOD = "[1,0]<stderr>:[2025-04-12 10:00:00.1: W stall_inspector.cc:1] Allreduce_w [missing ranks: 1, 3]\n"


def timeouts(*ranks, **options):
    return [(rank, timeout(rank, **options)) for rank in ranks]


def in_group(rank, within):
    return (
        f"[rank{rank}]:[E412 10:30:00.1 ProcessGroupNCCL.cpp:1] [PG ID 2 PG GUID 5(dp) Rank {within}] failure "
        "detected by watchdog at work sequence id: 8 PG status: last enqueued work: 8, last completed work: 7\n"
    )


def stamped(rank, first, last, clock="10:19"):
    return "".join(
        f"[rank{rank}]: 2025-04-12 {clock}:{n:02} INFO step {n}/900 | loss 1.{n}\n"
        for n in range(first, last + 1)
    )


def tangled(*finals):
    """Tracebacks of (rank, final line), whose lines alternate."""
    columns = [
        [(rank, line) for line in traceback(final, f"[rank{rank}]: ").splitlines(True)]
        for rank, final in finals
    ]
    return [part for row in zip(*columns, strict=True) for part in row]


HANG = {"cause": "collective_timeout"}
# Each job as (rank, text) in the order of printing, and what its row must say.
JOBS = {
    "silent": (RUNNING + timeouts(1, 0, 2), {**HANG, "suspects": [3], "suspect_hosts": ["box1"]}),
    "silent, no labels": (RUNNING + timeouts(1, 0, 2, label=False), {**HANG, "suspects": [3]}),
    "silent from the start": (
        [(0, "world_size: 4\n"), (3, "loading\n"), *timeouts(1, 0, 2)], {**HANG, "suspects": [3]}),
    "silent, and killed by the launcher": (
        [*RUNNING, *timeouts(1, 0, 2), (3, traceback("SignalException: Process 5 got signal: 15", "[rank3]: ")),
         (0, torchrun(-6))], {**HANG, "suspects": [3]}),
    "an earlier collective": (RUNNING + timeouts(0, 1) + timeouts(2, work=76) + timeouts(3), {"suspects": [2]}),
    "only told": (
        [*RUNNING, *((rank, timeout(rank) + status(rank, 77, 76)) for rank in (0, 2, 3)), (1, status(1, 76, 76))],
        {**HANG, "suspects": [1]}),
    "queued more, but waits like the rest": (
        RUNNING + [(rank, timeout(rank) + status(rank, 90 if rank == 1 else 77, 76)) for rank in range(4)],
        {"suspects": []}),
    "its watchdog is stuck": ([*RUNNING, *timeouts(0, 2, 3), (1, STUCK)], {**HANG, "suspects": [1]}),
    "fewer steps": (
        [(rank, stamped(rank, 1, 8 if rank == 2 else 9)) for rank in range(4)] + timeouts(0), {"suspects": [2]}),
    "named by a barrier": (
        [*RUNNING, (0, traceback("RuntimeError: [Rank 0]: Ranks 2, 3 failed to pass monitoredBarrier in 9 ms"))],
        {**HANG, "suspects": [2, 3]}),
    "named by horovod": ([(0, TRAINING + HOROVOD + TIME_LIMIT)], {"cause": "time_limit", "suspects": [1, 3]}),
    "a stall that passed": ([(0, HOROVOD + TRAINING + TIME_LIMIT)], {"cause": "time_limit", "suspects": []}),
    "all wait": (RUNNING + timeouts(0, 1, 2, 3), {**HANG, "suspects": []}),
    "one complains": (RUNNING + timeouts(2), {**HANG, "suspects": []}),
    "vanished": (
        RUNNING + tangled((0, RESET), (1, RESET), (3, RESET)), {"cause": "network_error", "suspects": [2]}),
    "never reached init": (STARTING, {"outcome": "unknown", "suspects": [2]}),
    "never reached init, to the limit": ([*STARTING, (0, TIME_LIMIT)], {"cause": "time_limit", "suspects": [2]}),
    "never reached init, to a timeout": (STARTING + timeouts(0, work=1), {"outcome": "failed", "suspects": [2]}),
    "never left init": (
        [*(part for part in RUNNING[:-1] if part[1] != init(1, "COMPLETE")), (0, TIME_LIMIT)], {"suspects": [1]}),
    "never left init, old nccl": (
        [(1, "loading\n"), *((rank, init(rank, "COMPLETE")) for rank in (0, 2, 3)), (0, TIME_LIMIT)],
        {"suspects": [1]}),
    "an init line was lost": (
        [*(part for part in RUNNING if part[1] != init(1, "COMPLETE")), (0, TIME_LIMIT)], {"suspects": []}),
    "never reached the store": (
        [(2, "loading\n"), *((rank, traceback(STORE.format(rank))) for rank in (0, 1, 3))],
        {"cause": "init_timeout", "suspects": [2]}),
    "an exception, then timeouts": (
        [*RUNNING, *tangled((1, RESET), (2, "ValueError: bad shard")), *timeouts(0, 3), (0, torchrun(-6))],
        {"cause": "exception", "rank": 2, "host": "box1", "suspects": [],
         "traceback": traceback("ValueError: bad shard").splitlines()}),
    "an exception, and its own timeout": (
        [*RUNNING, (2, traceback(OOM, "[rank2]: ")), *timeouts(0, 1, 2, 3)], {"cause": "cuda_oom", "rank": 2}),
    "a logged exception, then timeouts": (
        [*RUNNING, (2, traceback("KeyError: 1", "[rank2]:", "step")), *timeouts(0, 1, 3)],
        {"cause": "exception", "rank": 2}),
    "an exception, and a hang to the limit": (
        [*RUNNING, (2, traceback(OOM, "[rank2]: ")), (2, "2025-04-12 11:00:01 INFO stopping\n"), (0, TIME_LIMIT)],
        {"cause": "cuda_oom", "rank": 2}),
    "a handled exception, and a later hang": (
        [(2, "[rank2]:2025-04-12 10:00:00 ERROR upload failed\n" + traceback("OSError: slow", "[rank2]:", "push")),
         (0, stamped(0, 1, 40)), *timeouts(0, 1, 2)], HANG),
    "the limit, and its fallout": (
        [*((rank, stamped(rank, 50, 59, "10:59")) for rank in range(4)), (0, TIME_LIMIT),
         (2, traceback("ValueError: closed file", "[rank2]: "))], {"cause": "time_limit"}),
    "the earlier of two exceptions": (
        [(3, "[rank3]:2025-04-12 10:00:00 ERROR failed\n" + traceback("KeyError: 1", "[rank3]: ")),
         (1, "[rank1]:2025-04-12 10:05:00 ERROR failed\n" + traceback("OSError: no file", "[rank1]: "))],
        {"rank": 3, "ranks": [3]}),
    "one error on 64 ranks": (
        [(0, TRAINING), *((rank, traceback(OOM, f"[rank{rank}]: ")) for rank in range(64))],
        {"cause": "cuda_oom", "rank": 0, "ranks": list(range(64))}),
    "two errors of one class": (
        RUNNING + tangled((0, "RuntimeError: size 3 is odd"), (1, "RuntimeError: size 15 is odd"),
                          (2, "RuntimeError: the pool is closed")), {"ranks": [0, 1]}),
    "a killed worker": ([(0, TRAINING + torchrun(-9, rank=9))], {"cause": "signal", "rank": 9, "host": "box9.lan"}),
    "a crash without a label": (
        [(9, TRAINING + "Fatal Python error: Segmentation fault\n" + torchrun(-11, rank=9))],
        {"cause": "segfault", "rank": 9, "host": "box9.lan"}),
    "a crash that names its process": (
        [(11, "[box9:53   :0:53] Caught signal 11 (Segmentation fault: address not mapped)\n" + torchrun(-11, rank=9)
          + "[1]:\n  host      : box9.lan\n  rank      : 11 (local_rank: 3)\n  exitcode  : -11 (pid: 53)\n")],
        {"cause": "segfault", "rank": 11}),
    "its own socket breaks": (
        [*RUNNING, (2, traceback("ConnectionResetError: [Errno 104] Connection reset by peer", "[rank2]: ")),
         *timeouts(0, 1)], {"cause": "exception", "rank": 2, "suspects": []}),
    "silent in a smaller group": (
        [(0, "world_size: 16\n"), (9, "[rank9]: loading\n"),
         *((1 + 4 * at, in_group(1 + 4 * at, at)) for at in (0, 1, 3))],
        {**HANG, "suspects": [9]}),
    "came after the others gave up": (
        [*RUNNING, *timeouts(1, 2, 3), (0, traceback(RESET, "[rank0]: "))], {**HANG, "suspects": [0]}),
    "far behind": (timeouts(0, 1, 3, work=9000) + timeouts(2, work=31), {**HANG, "suspects": [2]}),
    "another group's count": (timeouts(0, 1, work=9000) + timeouts(2, 3, work=31), {**HANG, "suspects": []}),
    "queued less, but waits like the rest": (
        [(rank, timeout(rank) + status(rank, 77 if rank == 1 else 90, 76)) for rank in range(4)], {"suspects": []}),
    "garbage counters": (
        [(rank, timeout(rank, 1) + status(rank, 1, 2**47 * rank)) for rank in range(4)], {**HANG, "suspects": []}),
    "an unset counter": ([*RUNNING, *timeouts(0, 2, 3), (1, status(1, -1, -1))], {**HANG, "suspects": []}),
    "a node's log is absent": ([(0, "world_size: 8\n"), *timeouts(0, 1, 2, 3)], {**HANG, "suspects": []}),
    "a rank's log is absent": (
        [*(part for part in RUNNING if part[0] != 2), (0, TIME_LIMIT)], {"cause": "time_limit", "suspects": []}),
    "a port goes down elsewhere": (
        [*RUNNING, (3, PORT), *timeouts(0, 1, 2, 3)], {"cause": "network_error", "blamed_hosts": ["box1"]}),
    "a witness is not blamed": (RUNNING + tangled((0, RESET)), {"host": "box0", "blamed_hosts": []}),
    "the program's fault": (RUNNING + tangled((0, OOM)), {"host": "box0", "blamed_hosts": []}),
    "a kernel's assertion": (
        RUNNING + tangled((0, "RuntimeError: CUDA error: device-side assert triggered")), {"blamed_hosts": []}),
    "a host in any spelling": (
        [(0, "srun: error: GPU-7.lan: task 2: Segmentation fault\n")],
        {"host": "GPU-7.lan", "blamed_hosts": ["gpu-7"]}),
    "a host in the line": ([(0, "box7: Test NCCL failure common.cu:11 'internal error'\n")], {"host": "box7"}),
    "a host on the next line": (
        [(0, "=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES\n=   PID 4 RUNNING AT box7\n")],
        {"host": "box7"}),
    "a worker without a label": (
        [(9, TRAINING + traceback(OOM) + torchrun(1, rank=9))], {"cause": "cuda_oom", "rank": 9}),
}  # fmt: skip

HANDLED = traceback("TimeoutError: slow", entry="push")
SIGTERM = "W0412 10:30:05.000000 4 api.py:7] Received 15 death signal, shutting down workers\n"
# Jobs whose files are streams or nodes, and their causes.
FILES = {
    "limit": ({"job.out": TRAINING, "job.err": HANDLED + TIME_LIMIT}, "time_limit"),
    "finished": ({"job.out": TRAINING + DONE, "job.err": HANDLED}, None),
    "finished, and then stopped": (
        {"job.out": TRAINING + DONE, "job.err": HANDLED + TIME_LIMIT},
        "time_limit",
    ),
    "last save": ({"job.out": TRAINING + DONE, "job.err": traceback(OOM)}, "cuda_oom"),
    "siblings": ({"node0.log": TRAINING + SIGTERM, "node1.log": traceback(OOM) + torchrun(1)}, "cuda_oom"),
    "killed": ({"node0.log": TRAINING + timeout(0) + torchrun(-6), "node1.log": torchrun(-9)}, "signal"),
    "closed": (
        {"node0.log": traceback("a.RendezvousClosedError"), "node1.log": timeout(4)},
        "collective_timeout",
    ),
    "cancelled": ({"node0.log": TRAINING + SIGTERM + slurm(), "node1.log": traceback(RESET)}, "cancelled"),
}


@pytest.fixture(scope="module")
def rows(tmp_path_factory, index_of):
    files = defaultdict(str)
    for name, (parts, _) in JOBS.items():
        for rank, text in parts:
            files[f"interleaved {name}.log"] += text
            files[f"apart {name}/rank{rank}.log"] += text
    for name, (texts, _) in FILES.items():
        files.update({f"files {name}/{file}": text for file, text in texts.items()})
    folder = tmp_path_factory.mktemp("jobs")
    for path, text in files.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text)
    found = defaultdict(list)
    for row in index_of(folder).why().to_pylist():
        found[row["run"].split("/")[0]].append(row)
    return found


@pytest.mark.parametrize("layout", ["interleaved", "apart"])
@pytest.mark.parametrize("name", JOBS)
def test_blames_the_right_rank(rows, name, layout):
    [row] = rows[f"{layout} {name}"]
    expected = JOBS[name][1]
    assert {key: row[key] for key in expected} == expected


@pytest.mark.parametrize("name", FILES)
def test_streams_and_nodes_apart(rows, name):
    assert [row["cause"] for row in rows[f"files {name}"]] == [FILES[name][1]]


NOTICES = {
    "open mpi": (
        "prterun noticed that process rank 5 with PID 41 on node box2 exited on\nsignal 11 (Segmentation fault).\n",
        {"cause": "segfault", "rank": 5, "host": "box2"},
    ),
    "hydra": (
        "=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES\n=   PID 41 RUNNING AT box2\n=   EXIT CODE: 139\n"
        "YOUR APPLICATION TERMINATED WITH THE EXIT STRING: Segmentation fault (signal 11)\n",
        {"cause": "segfault", "rank": None, "host": "box2"},
    ),
    "hydra's labels": (traceback(OOM, "[3] "), {"cause": "cuda_oom", "rank": 3, "host": None}),
}


@pytest.mark.parametrize("name", NOTICES)
def test_a_launcher_names_the_culprit_on_another_line_than_the_signal(archive_of, name):
    text, expected = NOTICES[name]
    [row] = archive_of({"job.log": TRAINING + text}).why().to_pylist()
    assert {key: row[key] for key in expected} == expected
