"""How a run's last lines decide its outcome, where no single known message does."""

import random

import pytest

from tests.reports.logs import (
    DONE,
    OOM,
    RESET,
    TIME_LIMIT,
    TRAINING,
    slurm,
    steps,
    timeout,
    torchrun,
    traceback,
)


def epochs(first, last, total="/5", after=""):
    return "".join(f"Epoch {n}{total} loss {2 / (n + 1):.3f}\n{after}" for n in range(first, last + 1))


def lsf(verdict, output):
    report = (
        f"Sender: LSF System <lsf@box1>\n\n{verdict}\n\nResource usage summary:\n\n    CPU time : 9 sec.\n\n"
    )
    return f"{report}The output (if any) follows:\n\n{output}"


def thread(final):
    return "Exception in thread Thread-2:\n" + traceback(final, entry="_bootstrap_inner")


RUNTIME = "{'train_runtime': 61.2, 'train_loss': 0.91}\n"
SAVING = TRAINING + RUNTIME + "Writing the merged weights to out/last\n"
SCORE = "Test accuracy: 0.9375\n"
CHATTER = "".join(f"scored the pictures of class {name}\n" for name in "abcdefghijkl")
CAUGHT = traceback("OSError: no font", entry="draw")
SEFF = (
    "Job ID: 7\nCluster: oak\nState: {}\nNodes: 1\nCPU Efficiency: 91.20% of 00:10:00\nRun Time: 00:10:00\n"
)
SERVING = 'INFO:     10.0.0.2:4100 - "POST /v1/chat HTTP/1.1" 200 OK\n' * 3
SHUTDOWN = "INFO:     Shutting down\nINFO:     Application shutdown complete.\n"
NCCL = "box3:5:6 [0] net_ib.cc:9 NCCL WARN "
PORT = NCCL + "NET/IB : mlx5_1:1 Got non-fatal async event: port error(10)\n"
CLOSED = "box0:5:6 [0] socket.cc:5 NCCL WARN socketProgress: Connection closed by remote peer box3<4>\n"
EXITED = "srun: error: box1: task 0: Exited with exit code 1\n"
BOX = (
    "------------\n| time/ |  |\n|    total_timesteps | {} |\n|    learning_rate | 0.0003 |\n"
    + "| a | 1 |\n" * 4
)
ITEMS = "".join(f"[small] picture_{n}.png took {n} tries\n" for n in range(30))
OPENING = "reading the settings\nbuilding the network\n"

OK = {
    "the last epoch": epochs(1, 5),
    "the last epoch, from zero": epochs(0, 4),
    "the last epoch of a setting": "num_epochs: 5\n" + epochs(1, 5, ""),
    "the last step of a setting": "max_steps = 30\n" + "".join(f"iter {n}: loss 1.5\n" for n in (10, 20, 30)),
    "the last step, and a save": steps(890, 900) + "Writing weights to out/last.pt\n",
    "results after open-ended training": epochs(1, 9, "") + SCORE,
    "an evaluation": "reading 12 classes\n" + CHATTER + SCORE,
    "a table of results": CHATTER + "| task | shots | score |\n|---|---|---|\n| sums | 5 | 0.4125 |\n",
    "a closing sentence": CHATTER + "2025-04-12 10:00:00,000 - INFO - All experiments finished.\n",
    "an early stop": epochs(1, 3) + "Early stopping at epoch 3\n",
    "a long bar": "100%|##########| 800/800 [2:10:00<00:00,  9.75s/it]\n",
    "results, and a script's echoes": CHATTER + SCORE + "Job finished at Sat Apr 12 10:00:00 UTC 2025\n",
    "results, and warnings": CHATTER + SCORE + "a.py:3: UserWarning: 2 leaked objects\n  warnings.warn(why)\n",
    "results, and a destructor": CHATTER + SCORE + ("Exception ignored in: <function A.__del__>\n" + CAUGHT) * 3,
    "a caught traceback, then results": CAUGHT + CHATTER + SCORE,
    "a library's import, then results": (
        traceback("ImportError: no").replace("/w/", "/site-packages/") + CHATTER + SCORE),
    "a thread dies, then results": thread("OSError: slow") + epochs(1, 5),
    "a script's engine exits": (
        CHATTER + SCORE + "ERROR Engine core proc EngineCore_0 died unexpectedly, shutting down client.\n"),
    "a value that no step gave": TRAINING.replace("/900", "") + "held-out margin: 0.4125\n",
    "a banner after a series": ITEMS + "SECOND PASS COMPLETE\n",
    "a file is saved": CHATTER + "Captions saved to out/captions.json\n",
    "wandb's footer": TRAINING.replace("/900", "") + "wandb: Find logs at: wandb/run-1/logs\n",
    "a series goes on past a traceback": ITEMS + traceback("KeyError: 7") + ITEMS * 2 + "SECOND PASS COMPLETE\n",
    "slurm's report": TRAINING + SEFF.format("COMPLETED (exit code 0)"),
    "sacct": TRAINING + "7            fit   gpu  COMPLETED      0:0\n",
    "pbs's report": TRAINING + "Resource Usage on 2025-04-12 10:00:00:\n   Exit Status:        0\n",
    "lsf's report, above the output": lsf("Successfully completed.", TRAINING),
    "a helper is ended": TRAINING + DONE + "job.sh: line 9: 812 Terminated              python serve.py\n",
    "a request's error, then a shutdown": "ERROR:    Exception in ASGI application\n" + CAUGHT + SHUTDOWN,
    "a server is told to stop": SERVING + SHUTDOWN + traceback("KeyboardInterrupt: stop", entry="_bootstrap"),
    "an import at the top, then results": traceback("ImportError: no") + CHATTER + SCORE,
}  # fmt: skip

UNKNOWN = {
    "an earlier epoch": epochs(1, 3),
    "the epoch before the last": epochs(1, 4),
    "the last epoch has only begun": epochs(1, 4) + "Epoch 5/5\n" + steps(1, 9),
    "an earlier epoch's results": epochs(1, 3, after=SCORE),
    "results after every epoch": epochs(1, 9, "", SCORE),
    "boxes": "".join(BOX.format(2048 * n) for n in range(1, 9)),
    "a script signs off in mid-training": TRAINING + "Job finished at Sat Apr 12 10:00:00 UTC 2025\n",
    "a script signs off, and nothing ran": "Job started\nTotal time: 3 s\nDone.\n",
    "settings": "precision: 0.125\n| peak rate | 312.0 |\n",
    "rows go on": CAUGHT + "".join(f"{n},0.4{n},0.9\n" for n in range(6)),
    "a finish straight after a traceback": epochs(1, 9, "") + CAUGHT + DONE,
    "a server kills its own workers": SERVING + SHUTDOWN + "Killed\n",
    "indented rows go on": CAUGHT + "".join(f"    {n}    0.04{n}    640\n" for n in range(6)),
    "a measured error": "Error in prediction: 0.25\n",
    "a loud logger": "2025-04-12 10:00:00,000 CRITICAL using 4 cards\n",
    "the data is ready": "Data preprocessing completed in 12 s\n",
    "another stage begins": CHATTER + SCORE + "Starting the second stage\n",
    "a complaint after the results": CHATTER + SCORE + "2025-04-12 10:00:00,000 ERROR the upload was refused\n",
    "a complaint after the finish": TRAINING + DONE + "Error: cannot write out/last.pt\n",
    "cancelled after the finish": TRAINING + DONE + slurm(),
    "ranks fall out after the finish": TRAINING + DONE + traceback(RESET) + torchrun(1),
    "a worker outlives the results": (
        CHATTER + SCORE + "Process Worker-1:\n" + traceback("EOFError", entry="_bootstrap")),
    "an evaluation breaks off": TRAINING + DONE + steps(1, 9, "Test "),
    "a server's engine goes last": SERVING + SHUTDOWN + traceback("asyncio.exceptions.CancelledError"),
    "a thread dies": TRAINING + thread("OSError: slow"),
    "a port goes down, and training goes on": PORT + TRAINING,
    "an import at the top, then steps": traceback("ModuleNotFoundError: No module named 'fast'") + TRAINING,
    "episodes go on": CAUGHT + "".join(f"Episode {n} reward {n}.5\n" for n in range(4)),
    "boxes go on": traceback("OSError: no display") + "".join(BOX.format(2048 * n) for n in range(1, 9)),
    "each item's error is caught": (CAUGHT + CHATTER) * 5 + CAUGHT + CHATTER[:130],
    "an error in a result": "scores={'why': 'CUDA error: invalid argument'}\n",
    "the report comes before the end": CHATTER + SEFF.format("RUNNING"),
}  # fmt: skip

# The log, its cause, and a piece of the line that it must point at.
FAILED = {
    "killed in the save": (SAVING + "Killed\n", "signal", "Killed"),
    "killed in mid-line": (TRAINING + RUNTIME + "Saving...Killed\n", "signal", "Killed"),
    "a worker is killed in the save": (SAVING + torchrun(-9), "signal", "exitcode: -9"),
    "the limit, in the save": (SAVING + TIME_LIMIT, "time_limit", "TIME LIMIT"),
    "cancelled in the save": (SAVING + slurm(), "cancelled", "CANCELLED"),
    "terminated in the save": (SAVING + "job.sh: line 9: 812 Terminated   python fit.py\n", "signal", "job.sh"),
    "a full disk in the save": (SAVING + "a.SaveError: No space left on device\n", "disk_full", "No space"),
    "a script says done after a logged crash": (TRAINING + CAUGHT + DONE, "exception", "no font"),
    "a program's own error, with hints": ("Error: no data\n" + "--> HINT: fetch it\n" * 3, "fatal_error", "no data"),
    "a hang in the save": (SAVING + timeout(1), "collective_timeout", "Watchdog"),
    "a bad exit after the save": (SAVING + EXITED, "exit", "exit code 1"),
    "the save's error is logged": (SAVING + traceback("OSError: read-only", entry="save"), "exception", "read-only"),
    "killed after the last step": (steps(890, 900) + SCORE + "Killed\n", "signal", "Killed"),
    "slurm's success, after a crash": (TRAINING + traceback(OOM) + SEFF.format("COMPLETED"), "cuda_oom", "OutOfMemory"),
    "slurm's success, after a logged crash": (TRAINING + CAUGHT + SEFF.format("COMPLETED") * 9, "exception", "no font"),
    "slurm's timeout": (TRAINING + SEFF.format("TIMEOUT (exit code 0)"), "time_limit", "TIMEOUT"),
    "slurm's step failed": (
        TRAINING + "slurmstepd: error: *** STEP 7.0 ON box1 FAILED (non-zero exit code or other failure mode) ***\n",
        "exit", "FAILED"),
    "lsf's exit, above the output": (lsf("Exited with exit code 2.", TRAINING), "exit", "exit code 2"),
    "lsf's exit, and its reason": (lsf("Exited with exit code 1.", TRAINING + traceback(OOM)), "cuda_oom", "OutOfMem"),
    "lsf's limit, above the output": (
        lsf("TERM_RUNLIMIT: job killed after reaching LSF run time limit.\nExited with exit code 140.", TRAINING),
        "time_limit", "TERM_RUNLIMIT"),
    "a script says done after a C error": (
        TRAINING + "[CUDA ERROR] at file fit.cu:11:\nmisaligned address\n" + DONE, "cuda_error", "CUDA ERROR"),
    "a script says done, and nothing ran": ("Error: no file data/a.bin\n" + DONE, "fatal_error", "no file"),
    "a program's own error": (TRAINING + "fit: error: the cache is damaged\nDone.\n", "fatal_error", "damaged"),
    "a program's own error, and its exit": ("Error: no file data/a.bin\n" + EXITED, "fatal_error", "no file"),
    "no script, and then another's results": (
        "python: can't open file 'fit.py'\nscoring\nreading\n" + SCORE, "usage_error", "can't open"),
    "the shell's errors": (
        "job.sh: line 3: cd: /w: No such file or directory\njob.sh: line 4: ./fit: Permission denied\n",
        "launch_error", "cd:"),
    "hydra": (
        "Key 'lrr' is not in struct\n    full_key: lrr\n\nSet the environment variable HYDRA_FULL_ERROR=1 to see.\n",
        "usage_error", "not in struct"),
    "the limit explains a kill": (TRAINING + "Killed\n" + TIME_LIMIT, "time_limit", "TIME LIMIT"),
    "a cancellation explains a loader's death": (
        traceback("RuntimeError: DataLoader worker (pid 5) is killed by signal: Terminated.") + slurm(),
        "cancelled", "CANCELLED"),
    "the limit explains no bus error": (TRAINING + "Bus error\n" + TIME_LIMIT, "signal", "Bus error"),
    "the oom killer explains a worker's death": (
        traceback("RuntimeError: reader 3 was ended by SIGKILL") + "slurmstepd: error: Detected 1 oom_kill event\n",
        "host_oom", "oom_kill"),
    "a port goes down": (TRAINING + PORT + timeout(0), "network_error", "port error"),
    "a port went down long before": (PORT + TRAINING + timeout(0), "collective_timeout", "Watchdog"),
    "nccl's earlier warning": (NCCL + "Could not open the topology file\n" + CLOSED, "nccl_error", "topology"),
    "a thread dies, and the rest wait": (TRAINING + thread("KeyError: 7") + timeout(0), "exception", "KeyError"),
    "a thread dies, then ctrl-c": (thread("OSError: 9") + traceback("KeyboardInterrupt"), "interrupt", "KeyboardInt"),
    "a loader's thread dies": (
        thread("KeyError: 'caught:\\nTraceback (most recent call last):\\n'") + traceback("SystemError: no queue"),
        "exception", "KeyError"),
    "ranks write into each other's lines": (
        traceback("")[:-1] * 2 + "KeyErrorTraceback (most recent call last):\n: 7\n" + traceback("KeyError: 7"),
        "exception", "KeyErrorTraceback"),
    "a library's traceback, warnings, and the real one": (
        CAUGHT + "a.py:1: UserWarning: old\n" * 3 + traceback("KeyError: 7"), "exception", "KeyError"),
    "the oom killer explains a pool": (
        traceback("RuntimeError: One of the subprocesses has abruptly died") + "error: Detected 1 oom_kill event\n",
        "host_oom", "oom_kill"),
    "a compiler's error": (
        'add.cu(24): error: identifier "n" is undefined\n' + traceback("RuntimeError: Error building extension 'add'"),
        "fatal_error", "add.cu"),
    "a library's complaint, then the real one": (
        "AttributeError: 'Factory' has no 'get'\n" + traceback("KeyError: 7"), "exception", "KeyError"),
    "many caught, then a fault": (
        (CAUGHT + CHATTER) * 4 + CAUGHT + "Memory access fault by GPU node-2\nAborted\n", "cuda_error", "Memory acc"),
    "a caught one, then cancelled": (CAUGHT + CHATTER + slurm(), "cancelled", "CANCELLED"),
    "a server's engine dies first": (
        SERVING + traceback("ValueError: 97", "ERROR 04-12 10:00:00 [engine.py:9] ", "start")
        + "MQLLMEngine is already dead, terminating server process\n" + SHUTDOWN, "exception", "ValueError"),
    "an actor's own error": (
        traceback("ray.exceptions.RayActorError: died in its creation task, ray::A.__init__() (pid=4, ip=10.0.0.1)")
        + '  File "/w/a.py", line 2, in __init__\nTypeError: no\n', "exception", "TypeError"),
    "off the bus": ("NVRM: The NVIDIA GPU\n   NVRM: fallen off the bus and is not responding\n", "xid", "fallen"),
}  # fmt: skip

# Launches in one file that no launcher announces, and the outcome of each.
APPENDED = {
    "the first lines again": (OPENING + traceback(OOM) + OPENING + epochs(1, 5), ["failed", "ok"]),
    "the steps again": (TRAINING + traceback("KeyboardInterrupt") + TRAINING, ["failed", "unknown"]),
    "another error of the same script": (
        traceback("NameError: x") + OPENING + traceback("KeyError: 7"), ["failed", "failed"]),
    "a rank that loses its peer": (traceback("NameError: x") + OPENING + traceback(RESET), ["failed"]),
    "after a kill": (OPENING * 2 + "Killed\n" + OPENING * 2 + SCORE, ["failed", "ok"]),
    "steps go on past a helper's death": (TRAINING + "Killed\n" + steps(41, 60), ["unknown"]),
    "nohup": ("nohup: ignoring input\n" + TRAINING + "nohup: ignoring input\n" + epochs(1, 5), ["unknown", "ok"]),
    "ranks that fail one by one": (OPENING * 2 + (traceback(OOM) + OPENING) * 2, ["failed"]),
    "an error that each epoch catches": (
        "".join(steps(1, 9, f"Epoch {n} ") + traceback("OSError: no font") for n in (1, 2)) + steps(1, 9, "Epoch 3 "),
        ["unknown"]),
}  # fmt: skip


@pytest.fixture(scope="module")
def rows(tmp_path_factory, index_of):
    folder = tmp_path_factory.mktemp("endings")
    for name, text in (OK | UNKNOWN | {name: log for name, (log, *_) in (FAILED | APPENDED).items()}).items():
        (folder / f"{name}.log").write_text(text)
    found = {}
    for row in index_of(folder).why().to_pylist():
        found.setdefault(row["run"], []).append(row)
    return found


@pytest.mark.parametrize("name", OK)
def test_general_evidence_shows_a_finish(rows, name):
    [row] = rows[name]
    assert row["outcome"] == "ok" and row["text"]


@pytest.mark.parametrize("name", UNKNOWN)
def test_doubt_is_left_unknown(rows, name):
    assert [row["outcome"] for row in rows[name]] == ["unknown"]


@pytest.mark.parametrize("name", FAILED)
def test_names_what_ended_it(rows, name):
    text, cause, piece = FAILED[name]
    [row] = rows[name]
    line = next(number for number, line in enumerate(text.split("\n"), 1) if piece in line)
    assert (row["outcome"], row["cause"], row["line"]) == ("failed", cause, line)
    assert piece in row["text"]


@pytest.mark.parametrize("name", APPENDED)
def test_appended_launches_are_attempts(rows, name):
    assert [row["outcome"] for row in rows[name]] == APPENDED[name][1]


def test_any_mix_of_these_has_a_sound_answer(tmp_path, index_of):
    pieces = [*OK.values(), *UNKNOWN.values(), *(log for log, *_ in (FAILED | APPENDED).values())]
    chance = random.Random(0)
    for number in range(100):
        (tmp_path / f"job{number}").mkdir()
        for rank in range(chance.randint(1, 2)):
            lines = "".join(chance.sample(pieces, 3)).splitlines(True)
            (tmp_path / f"job{number}/rank{rank}.log").write_text("".join(lines[chance.randrange(9) :]))
    for row in index_of(tmp_path).why().to_pylist():
        assert (row["outcome"] == "failed") == bool(row["cause"])
        assert (row["outcome"] != "unknown") == bool(row["text"])
