import csv
import json
import tracemalloc
from collections import defaultdict

import pytest

from logsearch import LogsearchError


def steps(first, last, label=""):
    return "".join(f"{label}step {n}/900 | loss {9 / n:.4f} | lr 0.001\n" for n in range(first, last + 1))


def traceback(final, label="", entry="<module>"):
    lines = ["Traceback (most recent call last):", f'  File "/w/fit.py", line 70, in {entry}', "    fit()"]
    lines += ['  File "/w/fit.py", line 31, in fit', "    out = net(batch)", final]
    return "".join(f"{label}{line}\n" for line in lines)


def timeout(rank, work=77, label=True):
    head = f"[rank{rank}]:" * label + "[E412 10:30:00.000000001 ProcessGroupNCCL.cpp:616] "
    return (
        f"{head}[Rank {rank}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum={work}, "
        "OpType=ALLREDUCE, Timeout(ms)=600000) ran for 600031 milliseconds before timing out.\n"
    )


def status(rank, enqueued, completed):
    return (
        f"[rank{rank}]:[E412 10:30:01.000000001 ProcessGroupNCCL.cpp:1800] [PG ID 0 PG GUID 0(default_pg) "
        f"Rank {rank}] Received a dump signal due to a collective timeout from rank 0. "
        f"Last enqueued NCCL work: {enqueued}, last completed NCCL work: {completed}.\n"
    )


def init(rank, phase, size=4):
    return (
        f"box{rank // 2}:{500 + rank}:{900 + rank} [{rank % 2}] NCCL INFO ncclCommInitRank comm 0xa{rank} "
        f"rank {rank} nranks {size} cudaDev {rank % 2} nvmlDev 0 busId 1000 commId 0xfeed - Init {phase}\n"
    )


def torchrun(code, rank=0):
    head = "412 10:30:09.000000 40 torch/distributed/elastic/multiprocessing/api.py:869] "
    return (
        f"W{head}Sending process 52 closing signal SIGTERM\n"
        f"E{head}failed (exitcode: {code}) local_rank: 1 (pid: 51) of binary: /bin/python\n"
        + traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ")
        + f"Root Cause (first observed failure):\n[0]:\n  host      : box9.lan\n"
        f"  rank      : {rank} (local_rank: 1)\n  exitcode  : {code} (pid: 51)\n"
    )


def slurm(reason=""):
    return f"slurmstepd: error: *** JOB 7 ON box0 CANCELLED AT 2025-04-12T11:00:00{reason} ***\n"


STARTED = "".join(init(rank, phase) for phase in ("START", "COMPLETE") for rank in range(4))
TRAINING = steps(1, 40)
TIME_LIMIT = slurm(" DUE TO TIME LIMIT")
OOM = "torch.OutOfMemoryError: CUDA out of memory. If reserved memory is large try a setting to avoid it."
RESET = "RuntimeError: [gloo/transport/tcp/pair.cc:534] Read error [10.0.0.2]:71: Connection reset by peer"
NAN = "".join(f"step {n}/900 | loss nan | lr 0.001\n" for n in range(41, 200))
DONE = "Training completed.\n"
RESULT = ':::MLLOG {"key": "run_stop", "value": null, "metadata": {"status": "success"}}\n'

# What follows forty steps of training, the cause, and a piece of the line that it must point at.
FAILURES = {
    "exception": (traceback("KeyError: 'x'") + torchrun(1), "exception", "KeyError"),
    "own class": (traceback("loader.BadShard: 12"), "exception", "BadShard"),
    "bare class": (traceback("StopIteration"), "exception", "StopIteration"),
    "no traceback": ("ValueError: empty batch\n", "exception", "ValueError"),
    "logged": (traceback("ValueError: too long", "ERROR 04-12 10:00:00 [core.py:9] ", "run"), "exception", "too long"),
    "glued to a bar": (" 4%|#  | 40/900 [00:09<03:00, 4.0it/s]" + traceback("a.Stuck: 1"), "exception", "Stuck"),
    "mpi": (traceback("a.Stuck", "[1,3]<stderr>:") + "MPI_ABORT was invoked on rank 3\n", "exception", "Stuck"),
    "ray": (
        traceback("ray.exceptions.RayTaskError(KeyError): ray::Trainer.fit() (pid=4, ip=10.0.0.1)")
        + '  File "/w/a.py", line 2, in fit\nKeyError: 3\n', "exception", "KeyError: 3"),
    "spawn": (
        traceback("torch.multiprocessing.spawn.ProcessRaisedException: ")
        + "\n-- Process 1 terminated with the following error:\n" + traceback("IndexError: 9", entry="_wrap"),
        "exception", "IndexError"),
    "chain": (
        traceback("KeyError: 1", entry="get")
        + "\nDuring handling of the above exception, another exception occurred:\n\n" + traceback("OSError: gone"),
        "exception", "OSError"),
    "wrapped oom": (
        traceback(OOM, entry="run") + "\nThe above exception was the direct cause of the following exception:\n\n"
        + traceback("RuntimeError: stage 2 failed"), "cuda_oom", "OutOfMemoryError"),
    "jax oom": (
        traceback("jaxlib.xla_extension.XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate"),
        "cuda_oom", "RESOURCE_EXHAUSTED"),
    "tensorflow oom": (
        traceback("tensorflow.errors.ResourceExhaustedError: OOM when allocating tensor"), "cuda_oom", "OOM when"),
    "oom kill": (
        torchrun(-9) + "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0.\n", "host_oom", "oom_kill"),
    "loader killed": (
        traceback("RuntimeError: DataLoader worker (pid 5) is killed by signal: Killed. "), "host_oom", "DataLoader"),
    "cuda": (traceback("RuntimeError: CUDA error: an illegal memory access was encountered"), "cuda_error", "illegal"),
    "cuda in the watchdog": (
        "terminate called after throwing an instance of 'c10::Error'\n  what():  CUDA error: misaligned address\n"
        + torchrun(-6), "cuda_error", "misaligned"),
    "xid": ("[91.2] NVRM: Xid (PCI:0000:1b:00): 79, GPU has fallen off the bus.\n" + timeout(1), "xid", "Xid"),
    "infiniband": (
        "box1:5:6 [0] net_ib.cc:12 NCCL WARN NET/IB : Got completion from peer 10.0.0.2<4> with error 12\n"
        + timeout(0) + torchrun(-6), "network_error", "Got completion"),
    "reset, then its reason": (
        traceback(RESET, "[rank0]: ") + traceback("TypeError: no", "[rank2]: "), "exception", "TypeError"),
    "reset alone": (traceback(RESET) + torchrun(1), "network_error", "reset by peer"),
    "store": (
        traceback("torch.distributed.DistStoreError: Timed out after 901 seconds waiting for clients. 3/4 joined."),
        "init_timeout", "901"),
    "disk": (traceback("OSError: [Errno 122] Disk quota exceeded"), "disk_full", "quota"),
    "nan": (NAN + TIME_LIMIT, "divergence", "step 41/"),
    "nan to the end": (NAN + DONE, "divergence", "step 41/"),
    "nan again": (NAN + steps(200, 230) + NAN.replace("step ", "step 3"), "divergence", "step 341/"),
    "scaler": (traceback("FloatingPointError: Minimum loss scale reached (0.0001)."), "divergence", "Minimum"),
    "segfault": ("fit.sh: line 4: 8811 Segmentation fault      (core dumped) python fit.py\n", "segfault", "8811"),
    "killed": ("Killed\n", "signal", "Killed"),
    "deepspeed": ("[ERROR] [launch.py:3:sigkill_handler] ['py'] exits with return code = -9\n", "signal", "-9"),
    "mpirun": (
        "mpirun noticed that process rank 2 with PID 0 on node b exited on signal 9 (Killed).\n", "signal", "mpirun"),
    "ctrl-c": (traceback("KeyboardInterrupt") + traceback(RESET), "interrupt", "KeyboardInterrupt"),
    "time limit": (
        "W0412 11:00:00.000000 4 api.py:7] Received 15 death signal, shutting down workers\n" + TIME_LIMIT
        + steps(41, 50) + traceback("ValueError: closed file"), "time_limit", "TIME LIMIT"),
    "cancelled": (slurm() + "srun: error: box1: task 1: Killed\n", "cancelled", "CANCELLED"),
    "preempted": (slurm(" DUE TO PREEMPTION"), "preemption", "PREEMPTION"),
    "node": (traceback(RESET) + slurm(" DUE TO NODE FAILURE, SEE SLURMCTLD LOG"), "node_failure", "NODE FAILURE"),
    "hang, then the limit": (
        timeout(0) + "Fatal Python error: Aborted\n" + TIME_LIMIT, "collective_timeout", "Watchdog"),
    "exit, then the step is cancelled": (
        "srun: error: box1: task 1: Exited with exit code 3\n" + slurm(), "exit", "code 3"),
    "usage": ("fit.py: error: unrecognized arguments: --lrr\n" + torchrun(2), "usage_error", "--lrr"),
    "others take more steps": (
        traceback("KeyError: 1", "[rank3]: ") + steps(41, 90) + timeout(0), "exception", "KeyError"),
    "handled, then fatal": (
        traceback("TimeoutError: slow", entry="push") + steps(41, 45) + traceback(OOM), "cuda_oom", "OutOfMemory"),
    "script says done regardless": (traceback("KeyError: 1") + DONE, "exception", "KeyError"),
    "the last save": (DONE + traceback("OSError: [Errno 28] No space left on device"), "disk_full", "No space"),
}  # fmt: skip

HARMLESS = {
    "went on": traceback("ConnectionError: hub is down", entry="push") + steps(41, 42),
    "went on at the top level": traceback("ImportError: no apex") + steps(41, 50),
    "skipped a batch": f"{OOM}\n" + steps(41, 42),
    "one nan": "step 41/900 | loss nan\n" + steps(42, 43),
    "scaler at work": "{'loss': 1.5, 'grad_norm': nan, 'epoch': 0.1}\n",
    "counters": "number of nan iterations: 0 | accuracy=nan | val_loss=nan\n0 failed requests\n",
    "advice": "If you see CUDA out of memory, lower the batch size\nThis may cause a Segmentation fault\n",
    "warning": "fit.py:3: UserWarning: CUDA error: no driver\nWARNING: ImportError: no flash\n",
    "retry": "The client socket has timed out after 60s, retrying\n",
    "destructor": "Exception ignored in: <function Pool.__del__ at 0x7f>\n"
    + traceback("OSError: 9", entry="__del__"),
    "dynamo": traceback(
        "RuntimeError: no", "W0412 10:00:00.000000 4 torch/_dynamo/a.py:1] [0/0] ", "compile"
    ),
    "teardown": "box0:5:6 [0] NCCL INFO comm 0x1 rank 0 nranks 4 cudaDev 0 busId 1 - Abort COMPLETE\n",
    "much more output": traceback("KeyError: 1", entry="serve") + "served a request\n" * 400,
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory, index_of):
    logs = {name: TRAINING + text for name, (text, *_) in FAILURES.items()}
    logs |= {f"running {name}": TRAINING + text for name, text in HARMLESS.items()}
    logs |= {f"finished {name}": TRAINING + text + DONE for name, text in HARMLESS.items()}
    logs |= {"noise": TRAINING + DONE + traceback(RESET) + torchrun(-6) + TIME_LIMIT}
    logs |= {"result": TRAINING + RESULT + traceback("KeyError: 1"), "last step": steps(880, 900)}
    folder = tmp_path_factory.mktemp("verdicts")
    for name, text in logs.items():
        (folder / f"{name}.log").write_text(text)
    return {row["run"]: row for row in index_of(folder).why().to_pylist()}


@pytest.mark.parametrize("name", FAILURES)
def test_names_the_first_cause(verdicts, name):
    text, cause, piece = FAILURES[name]
    row = verdicts[name]
    line = next(number for number, line in enumerate((TRAINING + text).splitlines(), 1) if piece in line)
    assert (row["outcome"], row["cause"], row["line"]) == ("failed", cause, line)
    assert piece in row["text"]


@pytest.mark.parametrize("name", HARMLESS)
def test_harmless_errors_are_no_cause(verdicts, name):
    assert verdicts[f"running {name}"]["outcome"] == "unknown"
    assert verdicts[f"finished {name}"]["outcome"] == "ok"


@pytest.mark.parametrize("name", ["noise", "result", "last step"])
def test_a_finished_run_is_ok(verdicts, name):
    assert (verdicts[name]["outcome"], verdicts[name]["cause"]) == ("ok", None)


@pytest.fixture(params=["interleaved", "file per rank"])
def job(request, archive_of):
    """The one row of a job, given as (rank, text) in the order of printing."""

    def build(parts):
        files = defaultdict(str)
        for rank, text in parts:
            files["job.log" if request.param == "interleaved" else f"job/rank{rank}.log"] += text
        [row] = archive_of(files).why().to_pylist()
        return row

    return build


RUNNING = [(rank, init(rank, phase)) for phase in ("START", "COMPLETE") for rank in range(4)] + [
    (0, TRAINING)
]


@pytest.mark.parametrize("label", [True, False])
def test_a_hang_suspects_the_silent_rank(job, label):
    row = job(RUNNING + [(rank, timeout(rank, label=label)) for rank in (1, 0, 2)])
    assert (row["cause"], row["suspects"], row["suspect_hosts"]) == ("collective_timeout", [3], ["box1"])


def test_a_hang_suspects_the_rank_that_is_behind(job):
    row = job(RUNNING + [(rank, timeout(rank, 76 if rank == 2 else 77)) for rank in range(4)])
    assert row["suspects"] == [2]


def test_a_rank_that_is_only_told_of_the_timeout_is_a_suspect(job):
    waiting = [(rank, timeout(rank) + status(rank, 77, 76)) for rank in (0, 2, 3)]
    assert job([*RUNNING, *waiting, (1, status(1, 76, 76))])["suspects"] == [1]


@pytest.mark.parametrize("ranks", [[0, 1, 2, 3], [2]])
def test_no_suspects_without_evidence(job, ranks):
    assert job(RUNNING + [(rank, timeout(rank)) for rank in ranks])["suspects"] == []


@pytest.mark.parametrize("ending", ["", TIME_LIMIT, timeout(0, 1)])
def test_a_rank_that_never_reached_init(job, ending):
    row = job([(2, "loading\n"), *((rank, init(rank, "START")) for rank in (0, 1, 3)), (0, ending)])
    assert (row["outcome"], row["suspects"]) == ("failed" if ending else "unknown", [2])


def test_a_rank_that_never_left_init(job):
    parts = [part for part in RUNNING[:-1] if part[1] != init(1, "COMPLETE")]
    assert job([*parts, (0, TIME_LIMIT)])["suspects"] == [1]


def test_timeouts_never_displace_an_exception(job):
    ours = traceback("ValueError: bad shard", "[rank2]: ").splitlines(keepends=True)
    theirs = traceback(RESET, "[rank1]: ").splitlines(keepends=True)
    tangled = [part for pair in zip(theirs, ours, strict=True) for part in zip((1, 2), pair, strict=True)]
    row = job([*RUNNING, *tangled, (0, timeout(0)), (3, timeout(3)), (0, torchrun(-6))])
    assert (row["cause"], row["rank"], row["host"], row["suspects"]) == ("exception", 2, "box1", [])
    assert row["traceback"] == traceback("ValueError: bad shard").splitlines()


def test_one_error_on_many_ranks_is_one_incident(job):
    row = job([(0, TRAINING), *((rank, traceback(OOM, f"[rank{rank}]: ")) for rank in range(64))])
    assert (row["cause"], row["rank"], row["ranks"]) == ("cuda_oom", 0, list(range(64)))


def test_a_killed_worker_is_named_from_the_launchers_summary(archive_of):
    [row] = archive_of({"a.log": TRAINING + torchrun(-9, rank=9)}).why().to_pylist()
    assert (row["cause"], row["rank"], row["host"]) == ("signal", 9, "box9.lan")


@pytest.mark.parametrize(
    "out, err, cause",
    [
        (TRAINING, traceback("TimeoutError: slow", entry="push") + TIME_LIMIT, "time_limit"),
        (TRAINING + DONE, traceback("TimeoutError: slow", entry="push") + TIME_LIMIT, None),
        (TRAINING + DONE, traceback(OOM), "cuda_oom"),
    ],
)
def test_stdout_and_stderr_apart(archive_of, out, err, cause):
    assert archive_of({"job.out": out, "job.err": err}).why()["cause"].to_pylist() == [cause]


def test_each_attempt_has_its_own_outcome(archive_of):
    launch = "Setting OMP_NUM_THREADS environment variable for each process to be 1\n"
    log = launch + TRAINING + traceback(OOM) + torchrun(1) + launch + TRAINING + DONE
    archive = archive_of({"a.log": log})
    assert archive.why()["outcome"].to_pylist() == ["failed", "ok"]
    assert archive.why(failed=True)["attempt"].to_pylist() == [1]


@pytest.mark.parametrize(
    "change",
    [lambda text: text.replace("\n", "\r\n"), lambda text: text.replace("Error", "\x1b[31mError\x1b[0m")],
)
def test_line_ends_and_colour_change_nothing(archive_of, change):
    [row] = archive_of({"a.log": change(TRAINING + traceback(OOM))}).why().to_pylist()
    assert (row["cause"], row["line"], row["text"]) == ("cuda_oom", 46, OOM)


def test_a_flood_of_one_error_takes_little_memory(archive_of):
    flood = "".join(f"[10:00:00.{n:06}] OSError: [Errno 28] No space left on device\n" for n in range(60_000))
    archive = archive_of({"a.log": "OSError: No space left on device\n" * 40 + TRAINING + flood})
    archive.why()
    tracemalloc.start()
    [row] = archive.why().to_pylist()
    held = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (row["cause"], row["line"]) == ("disk_full", 81)
    assert held < 20e6


def test_a_bad_host_stands_out(archive_of, cli):
    archive = archive_of(
        {
            "a.log": STARTED + traceback("RuntimeError: CUDA error: unspecified launch failure", "[rank2]: "),
            "b.log": STARTED + timeout(0) + timeout(1) + timeout(2),
            "c.log": STARTED + TRAINING + TIME_LIMIT,
        }
    )
    [row] = map(json.loads, cli(archive, "why", "--by", "host", "--json").stdout.splitlines())
    assert (row["host"], row["failures"], row["runs"]) == ("box1", 2, ["a", "b"])
    assert archive.why(by="cause")["cause"].to_pylist() == ["collective_timeout", "cuda_error", "time_limit"]


def test_signatures_of_ones_own(archive_of, tmp_path):
    archive = archive_of({"a.log": TRAINING + "lustre: client was EVICTED\n" + timeout(0)})
    path = tmp_path / "site.toml"
    path.write_text('[[signature]]\ncause = "lustre"\nfind = ["lustre evicted"]\n')
    assert archive.why(signatures=path).select(["cause", "line"]).to_pylist() == [
        {"cause": "lustre", "line": 41}
    ]
    for text, message in [
        ("[[signature]]\ncause = 'a'", "'find' is missing"),
        ("[[signature]]\ncause = 'a'\nfind = 'a'\nmatch = '('", "unterminated"),
        ("[[signature]]\ncause = 'a'\nfind = 'a'\nrole = 'b'", "role 'b'"),
        ("[[signature]]\ncause = 'a'\nfinds = 'a'", "unknown key 'finds'"),
        ("signature = 3", "not a file of signatures"),
        ("= 3", "not a file of signatures"),
    ]:
        path.write_text(text)
        with pytest.raises(LogsearchError, match=message):
            archive.why(signatures=path)


def test_log_text_cannot_drive_the_terminal(archive_of, cli):
    done = cli(archive_of({"a.log": traceback("KeyError: '\x07\x08[bold]'")}), "why")
    assert done.returncode == 0
    assert "KeyError: '\\x07\\x08[bold]'" in done.stdout


def test_samples(samples):
    [dpo] = samples.why(run="dpo-8gpu").to_pylist()
    assert dpo["outcome"] == "ok"
    mlperf = samples.why(run="mlperf-transformer")
    assert mlperf["first_line"].to_pylist() == [1, 6, 11, 16, 26, 36, 46, 63, 88]
    assert set(mlperf["outcome"].to_pylist()) == {"unknown"}
    assert len(samples.why(failed=True)) == 0


def test_agrees_with_the_corpus_labels(corpus, corpus_folder, real_logs):
    lines = defaultdict(list)
    for row in corpus.why(failed=True).to_pylist():
        lines[row["file"]].append(row["line"])
    with open(real_logs / "corpus.tsv", encoding="utf-8") as file:
        labels = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    found, false_alarms = [], []
    for label in labels:
        ours = lines[str(corpus_folder / label["file"])]
        if label["outcome"].startswith("failed"):
            found.append(bool(ours) and abs(ours[0] - int(label["first_cause_line"])) <= 3)
        elif label["outcome"] == "ok":
            false_alarms.append(bool(ours))
    assert sum(found) >= 0.9 * len(found) > 0
    assert sum(false_alarms) <= 0.02 * len(false_alarms)
