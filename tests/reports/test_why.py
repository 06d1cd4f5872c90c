import json
import tracemalloc
from pathlib import Path

import pytest

from logsearch import LogsearchError
from logsearch.why.verdict import rule_tables
from tests.reports.logs import (
    DONE,
    NAN,
    OOM,
    RESET,
    RESULT,
    STARTED,
    TIME_LIMIT,
    TRAINING,
    slurm,
    steps,
    timeout,
    torchrun,
    traceback,
)

BOXED = (
    "╭──── Traceback (most recent call last) ────╮\n│ /w/fit.py:70 in <module>                  │\n"
    + "│    69 │   raise ValueError(why)           │\n" * 40
    + "╰───────────────────────────────────────────╯\n"
)
CHATTER = "".join(f"reading shard {name} of the data set\n" for name in "abcdefghijklmnopqrst")
LAUNCHED = "subprocess.CalledProcessError: Command '['/bin/python', 'fit.py']' "
RAY_DIED = (
    "(raylet) A worker died or was killed while executing a task by an unexpected system error. Some causes: "
    "(1) The process is killed by SIGKILL by OOM killer. (2) The worker is crashed unexpectedly due to SIGSEGV.\n"
) + traceback("ray.exceptions.ActorDiedError: The actor died unexpectedly before finishing this task.")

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
        traceback("RuntimeError: DataLoader worker (pid 5) is killed by signal: Killed. "), "signal", "DataLoader"),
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
    "boxed": (BOXED + "StopIteration\n" + CHATTER * 20, "exception", "StopIteration"),
    "accelerate": (
        BOXED + OOM + "\n" + BOXED + LAUNCHED + "returned non-zero exit status 1.\n", "cuda_oom", "OutOfMemory"),
    "accelerate's worker killed": (traceback(LAUNCHED + "died with <Signals.SIGKILL: 9>."), "signal", "SIGKILL"),
    "accelerate's worker exits": (
        traceback(LAUNCHED + "returned non-zero exit status 1.") + "Training finished.\n", "exit", "non-zero"),
    "hydra": (
        "Error executing job with overrides: ['lr=1']\n" + traceback("KeyError: 'x'", entry="main") + CHATTER * 20,
        "exception", "KeyError"),
    "lightning": (
        "[rank: 1] Child process with PID 52 terminated with code -9. Forcefully terminating all other processes\n",
        "signal", "Child process"),
    "lightning is told to stop": ("[rank: 0] Received SIGTERM: 15\n", "signal", "SIGTERM"),
    "ray's worker died": (RAY_DIED, "exit", "A worker died"),
    "ray's worker crashed": (
        "(Learner pid=7) *** SIGSEGV received at time=1744 on cpu 3 ***\n" + RAY_DIED, "segfault", "*** SIGSEGV"),
    "ray's memory monitor": (
        traceback("ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory."),
        "host_oom", "running low"),
    "ray's nested label": (
        traceback("lib.Stuck", "(Worker(train-1) pid=7, ip=10.0.0.1) ") + RAY_DIED, "exception", "Stuck"),
    "ray's task runs out of memory": (
        traceback("ray.exceptions.RayTaskError(OutOfMemoryError): ray::Trainer.fit() (pid=4, ip=10.0.0.1)")
        + '  File "/w/a.py", line 2, in fit\n    go()\n' * 30 + OOM + "\n", "cuda_oom", "CUDA out"),
    "in a loader's worker": (
        traceback("KeyError: Caught KeyError in DataLoader worker process 0.") + "Original "
        + traceback("KeyError: 'label'", entry="_worker_loop") + torchrun(1), "exception", "'label'"),
    "exception group": (
        "  + Exception Group Traceback (most recent call last):\n"
        '  |   File "/w/fit.py", line 70, in <module>\n  |     fit()\n'
        "  | ExceptionGroup: errors in a TaskGroup (1 sub-exception)\n  +-+-------- 1 --------\n"
        + traceback("lib.Stuck: 3", "    | ", "fetch"), "exception", "Stuck"),
    "in a json record": (
        json.dumps({"level": "error", "exc_info": traceback(OOM)}) + "\n", "cuda_oom", "exc_info"),
    "any exception in a json record": (
        json.dumps({"level": "error", "exc_info": traceback("KeyError: 1")}) + "\n", "exception", "exc_info"),
    "two ranks write at once": (
        "".join(line * 2 + "\n" for line in traceback("").splitlines()) + "KeyErrorKeyError: : 1\n" + torchrun(1),
        "exception", "KeyErrorKeyError"),
    "container stamps": (
        traceback("lib.Stuck", "2025-04-12T10:00:00.123456789Z ") + torchrun(1), "exception", "Stuck"),
    "kubectl's prefix": (traceback("lib.Stuck", "[pod/fit-worker-1/main] ") + torchrun(1), "exception", "Stuck"),
    "compose's prefix": (traceback("lib.Stuck", "trainer-1  | "), "exception", "Stuck"),
    "logger on each line": (
        traceback("lib.Stuck", "2025-04-12 10:00:00,123 - ERROR - stderr - "), "exception", "Stuck"),
    "syntax": (
        '  File "/w/fit.py", line 3\n    def f(\n         ^\nSyntaxError: \'(\' was never closed\n' + torchrun(1),
        "exception", "SyntaxError"),
    "says ignoring": (traceback("ValueError: ignoring the mask is not allowed"), "exception", "ignoring"),
    "a failed import, then the real one": (
        "ModuleNotFoundError: No module named 'fast'\n" + CHATTER + traceback(OOM), "cuda_oom", "OutOfMemory"),
    "a handled one, then the real one": (
        traceback("OSError: no cache", entry="warm") + CHATTER + traceback("KeyError: 1"), "exception", "KeyError"),
    "a handled one, then the limit": (
        traceback("OSError: no cache", entry="warm") + CHATTER + TIME_LIMIT, "time_limit", "TIME LIMIT"),
    "a handled one, then killed": (
        traceback("OSError: no cache", entry="warm") + CHATTER + torchrun(-9), "signal", "exitcode: -9"),
    "an engine's worker": (
        traceback("ValueError: too long", "(Engine pid=7) ", "run") + "(Api pid=3) waiting for the engine\n" * 30
        + traceback("RuntimeError: Engine core initialization failed.", "(Api pid=3) "), "exception", "too long"),
    "kernel's assertion": (
        "Indexing.cu:9: select: block: [4,0,0], thread: [9,0,0] Assertion `i < n` failed.\n" * 70
        + traceback("RuntimeError: CUDA error: device-side assert triggered"), "cuda_error", "Indexing.cu"),
    "ecc": (traceback("RuntimeError: CUDA error: uncorrectable ECC error encountered"), "ecc", "ECC"),
    "cudnn": (traceback("RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED"), "cuda_error", "cuDNN"),
    "driver": (traceback("RuntimeError: CUDA driver error: invalid argument"), "cuda_error", "driver"),
    "triton's oom": (traceback("RuntimeError: Triton Error [CUDA]: out of memory"), "cuda_oom", "Triton"),
    "numpy's oom": (
        traceback("numpy.core._exceptions._ArrayMemoryError: Unable to allocate 9 GiB"), "host_oom", "Unable"),
    "cgroup": (
        "srun: error: box1: task 1: Out Of Memory\n" + slurm() + timeout(0), "host_oom", "Out Of Memory"),
    "shared memory": (
        "box0:5:6 [0] shm.cc:9 NCCL WARN Error: failed to extend /dev/shm/nccl-x to 99 bytes\n"
        + traceback("torch.distributed.DistBackendError: NCCL error in: a.cpp:1, unhandled system error"),
        "nccl_error", "failed to extend"),
    "port in use": (
        traceback("torch.distributed.DistNetworkError: The server socket has failed to listen. EADDRINUSE"),
        "exception", "EADDRINUSE"),
    "store's workers": (
        traceback("torch.distributed.DistStoreError: Timed out after 6 seconds waiting for workers. 1/2 joined."),
        "init_timeout", "1/2"),
    "new infiniband": (
        "[2025-04-12 10:00:00] box1:5:6 [0] p2p.cc:7 NCCL WARN NET/IB: Got CQE with error 12 from peer 10.0.0.2\n"
        + timeout(0), "network_error", "CQE"),
    "infiniband after the timeout": (
        timeout(0) + "box1:5:6 [0] net_ib.cc:12 NCCL WARN NET/IB : Got completion from peer 10.0.0.2 status=12\n",
        "collective_timeout", "Watchdog"),
    "aborted by the timeout": (
        timeout(0) + traceback("RuntimeError: NCCL communicator was aborted on rank 1.", "[rank1]: "),
        "collective_timeout", "Watchdog"),
    "a full disk truncates the save": (
        traceback("RuntimeError: [enforce fail at a.cc:7] . PytorchStreamWriter failed writing file data/3")
        + "\nDuring handling of the above exception, another exception occurred:\n\n"
        + traceback("RuntimeError: [enforce fail at a.cc:6] . unexpected pos 64 vs 0"), "disk_full", "StreamWriter"),
    "megatron's nan": (
        traceback("RuntimeError: Rank 3, node b, iteration 41: Unexpected result nan (message='bad loss')"),
        "divergence", "Unexpected result"),
    "trainer's nan": ("{'loss': 0.0, 'grad_norm': nan, 'epoch': 0.4}\n" * 5 + DONE, "divergence", "grad_norm"),
    "nan, then its crash": (
        NAN + traceback("RuntimeError: probability tensor is invalid"), "divergence", "step 41/"),
    "open mpi's segfault": (
        "[box1:52] *** Process received signal ***\n[box1:52] Signal: Segmentation fault (11)\n"
        "mpirun noticed that process rank 2 with PID 0 on node b exited on signal 11 (Segmentation fault).\n",
        "segfault", "Signal: Seg"),
    "heap": ("free(): invalid pointer\n" + torchrun(-6), "fatal_error", "free()"),
    "pdsh": ("pdsh@box0: box1: ssh exited with exit code 255\n", "exit", "pdsh"),
    "no such program": (
        "/var/spool/job: line 9: torchrun: command not found\nsrun: error: box1: task 1: Exited with exit code 127\n",
        "launch_error", "not found"),
    "container": (
        "slurmstepd: error: pyxis: container start failed with error code: 1\n"
        "srun: error: box1: task 1: Exited with exit code 1\n", "launch_error", "pyxis"),
    "new slurm": (
        "[2025-04-12T11:00:00.123] error: *** STEP 7.0 ON box0 CANCELLED AT 2025-04-12T11:00:00 DUE to SIGNAL "
        "Terminated ***\n" + TIME_LIMIT, "time_limit", "TIME LIMIT"),
    "a loader's worker runs out of shared memory": (
        traceback("RuntimeError: DataLoader worker (pid 5) is killed by signal: Bus error.", entry="get")
        + "\nThe above exception was the direct cause of the following exception:\n\n"
        + traceback("RuntimeError: DataLoader worker (pid(s) 5) exited unexpectedly"), "host_oom", "Bus error"),
    "a compiler fails": (
        traceback("subprocess.CalledProcessError: Command '['gcc', '-I/usr/include/python3.11']' returned non-zero"),
        "exception", "gcc"),
    "a download is cut": (
        traceback("requests.exceptions.ConnectionError: ConnectionResetError(104, 'Connection reset by peer')"),
        "exception", "requests"),
    "labelled, and glued to a bar": (
        "3: \r 4%|#  | 40/900 [00:09<03:00, 4.0it/s]" + traceback("a.Stuck: 1", "3: ")[3:], "exception", "Stuck"),
    "nan in a redrawn bar": (
        "".join(f"\rEpoch 0: 5%|# | {n}/900 [00:09<03:00, loss={'nan.0' if n > 44 else 1.5}]" for n in range(41, 50))
        + "\n", "divergence", "nan.0"),
    "nan in a tensor": (NAN.replace("nan", "tensor(nan, device='cuda:0')"), "divergence", "step 41/"),
    "c's assertion": ("python: a.cpp:8: void go(): Assertion `n > 0' failed.\nAborted\n", "fatal_error", "Assertion"),
    "linker": ("python: symbol lookup error: a.so: undefined symbol: f\n" + torchrun(127), "fatal_error", "lookup"),
    "click": ("Error: No such option: --lrr\n", "usage_error", "--lrr"),
    "docker": ("docker: Error response from daemon: no such image.\n", "launch_error", "daemon"),
    "an unhandled warning signal": ("srun: error: box1: task 0: User defined signal 1\n", "signal", "User"),
    "the tokenizer was trained": ("Tokenizer training complete.\n" + TIME_LIMIT, "time_limit", "TIME LIMIT"),
    "trainer's nan, and a finite mean": (
        "{'loss': 0.0, 'grad_norm': nan, 'epoch': 0.4}\n" * 5 + "{'train_runtime': 9.1, 'train_loss': 0.4}\n",
        "divergence", "grad_norm"),
    "nan, and wandb's summary": (NAN + "wandb:   best_loss 0.25\n", "divergence", "step 41/"),
    "torchscript": (
        traceback("RuntimeError: The following operation failed in the TorchScript interpreter.")
        + 'Traceback of TorchScript (most recent call last):\n  File "/w/a.py", line 2, in gelu\n' + OOM + "\n",
        "cuda_oom", "CUDA out"),
    "a server's engine dies": (
        traceback(OOM, entry="run") + traceback("vllm.EngineDeadError: see above", entry="handle")
        + '"GET /metrics HTTP/1.1" 200 OK\nApplication shutdown complete.\n', "cuda_oom", "CUDA out"),
    "the store's host has gone": (
        traceback("RuntimeError: failed to recv, got 0 bytes", "[rank1]: ") + traceback("KeyError: 1", "[rank0]: "),
        "exception", "KeyError"),
    "no gpu": (traceback("RuntimeError: No CUDA GPUs are available"), "cuda_error", "No CUDA"),
    "pbs": ("=>> PBS: job killed: mem 9000kb exceeded limit 8000kb\n", "host_oom", "PBS"),
    "the step is cancelled after a crash": (
        traceback("KeyError: 1", "3: [rank9]: ") + slurm() + "0: Received 15 death signal, shutting down workers\n",
        "exception", "KeyError"),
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
    "epochs go on": traceback("OSError: no hub", entry="push")
    + "Epoch 3: accuracy 0.91\nEpoch 4: accuracy 0.92\n",
    "a side thread": "Exception in thread Thread-3:\n"
    + traceback(RESET, entry="_bootstrap_inner")
    + steps(41, 42),
    "the bar's own loss": " 5%|# | 41/900 [00:09<03:00, 4.0it/s, loss=nan, reduced_train_loss=3.9]\n" * 5,
    "a missing tool": "job.sh: line 2: module: command not found\n" + steps(41, 42),
    "a missing tool, and no steps": "job.sh: line 2: module: command not found\n" + CHATTER,
    "tensorflow": "2025-04-12 10:00:00.1: E cuda_driver.cc:2] failed call to cuInit: CUDA_ERROR_NO_DEVICE\n"
    "2025-04-12 10:00:00.1: W bfc_allocator.cc:2] Allocator (GPU_0_bfc) ran out of memory trying to allocate\n",
    "a model's answer": '{"prompt": "fix it", "answer": "It says KeyError: 3, or Segmentation fault"}\n',
    "settings": "error_if_nonfinite: False\nstop_on: KeyboardInterrupt, MemoryError\nskip_nan_loss: True\n",
    "nccl's plugin": "box0:5:6 [0] NCCL INFO NET/Plugin: Plugin load error: no libnccl-net.so\n",
    "nccl's teardown": "box0:5:6 [0] proxy.cc:1 NCCL WARN [Service thread] Accept failed Resource unavailable\n",
    "a library's complaint": "AttributeError: 'Factory' object has no attribute 'get'\n" + CHATTER,
    "a temporary folder": traceback("OSError: [Errno 16] Device or resource busy", entry="_run_finalizers"),
    "a refused request": traceback("ValueError: too long", entry="chat")
    + '"POST /v1/chat HTTP/1.1" 400 Bad\n',
    "an unusable adapter": "box0:5:6 [0] ibvwrap.cc:9 NCCL WARN Call to ibv_open_device failed\n",
    "a monitor is ended": "job.sh: line 9: 812 Terminated              nvidia-smi dmon > gpu.log\n",
    "an epoch's last step": "Epoch 1/3\nstep 50/50 | loss 1.5\n",
    "an evaluation's last step": "Evaluating iter 10/10\n",
    "much more output": traceback("KeyError: 1", entry="serve") + "served a request\n" * 400,
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory, index_of):
    logs = {name: TRAINING + text for name, (text, *_) in FAILURES.items()}
    logs |= {f"running {name}": TRAINING + text for name, text in HARMLESS.items()}
    logs |= {f"finished {name}": TRAINING + text + DONE for name, text in HARMLESS.items()}
    logs |= {"noise": TRAINING + DONE + traceback(RESET, entry="close")}
    logs |= {"result": TRAINING + RESULT + traceback("KeyError: 1"), "last step": steps(880, 900)}
    logs |= {"last epoch": "".join(f"0: Epoch {n}/3\n0: 60/60 - 9s - loss: 1.{n}\n" for n in (1, 2, 3))}
    logs |= {"tested": TRAINING + DONE + steps(861, 900, "Test "), "second phase": TRAINING + DONE + TRAINING}
    folder = tmp_path_factory.mktemp("verdicts")
    for name, text in logs.items():
        (folder / f"{name}.log").write_text(text)
    return {row["run"]: row for row in index_of(folder).why().to_pylist()}


@pytest.mark.parametrize("name", FAILURES)
def test_names_the_first_cause(verdicts, name):
    text, cause, piece = FAILURES[name]
    row = verdicts[name]
    line = next(number for number, line in enumerate((TRAINING + text).split("\n"), 1) if piece in line)
    assert (row["outcome"], row["cause"], row["line"]) == ("failed", cause, line)
    assert piece in row["text"]


@pytest.mark.parametrize("name", HARMLESS)
def test_harmless_errors_are_no_cause(verdicts, name):
    assert verdicts[f"running {name}"]["outcome"] == "unknown"
    assert verdicts[f"finished {name}"]["outcome"] == "ok"


@pytest.mark.parametrize("name", ["noise", "result", "last step", "last epoch", "tested"])
def test_a_finished_run_is_ok(verdicts, name):
    assert (verdicts[name]["outcome"], verdicts[name]["cause"]) == ("ok", None)


def test_training_that_goes_on_undoes_a_finish(verdicts):
    assert verdicts["second phase"]["outcome"] == "unknown"


@pytest.mark.parametrize(
    "label",
    [
        "[1,0]<stderr>:",
        "[1,0]<stderr>: ",
        "[10:00:00] ",
        "Apr 12 10:00:00 ",
        "Apr  2 10:00:00 box0 fit.sh[7]: ",
        "head: ",
    ],
)
def test_a_traceback_is_whole_behind_any_prefix(archive_of, label):
    label += "[rank1]: " * (label == "head: " or label[0] == "A")
    [row] = archive_of({"a.log": traceback("AssertionError", label)}).why().to_pylist()
    assert [line.strip() for line in row["traceback"]] == [
        line.strip() for line in traceback("AssertionError").splitlines()
    ]


@pytest.mark.parametrize("field", ["number of nan iterations:   0", "error: 0.25", "mean_error: 0.25"])
def test_a_step_counts_whatever_its_length_and_fields(archive_of, field):
    def log(width):
        later = "".join(f"iteration {n}/90 | lm loss: 2.5 |{' ' * width}{field} |\n" for n in range(41, 50))
        return TRAINING + traceback("TimeoutError: slow", entry="push") + later + traceback(OOM)

    archive = archive_of({f"width{width}.log": log(width) for width in range(230, 270)})
    assert set(archive.why()["cause"].to_pylist()) == {"cuda_oom"}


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


def test_a_file_with_only_bare_crs_is_one_line(archive_of):
    [row] = archive_of({"a.log": (TRAINING + traceback(OOM)).replace("\n", "\r")}).why().to_pylist()
    assert (row["cause"], row["line"], row["text"]) == ("cuda_oom", 1, OOM)


def test_a_flood_of_one_error_takes_little_memory(archive_of):
    flood = "".join(f"[10:00:00.{n:06}] OSError: [Errno 28] No space left on device\n" for n in range(60_000))
    archive = archive_of({"a.log": "OSError: No space left on device\n" * 40 + TRAINING + flood})
    archive.why()
    tracemalloc.start()
    [row] = archive.why().to_pylist()
    held = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (row["cause"], row["line"]) == ("disk_full", 81)
    assert held < 25e6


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


def test_signatures_that_an_index_has_stored_still_count(archive_of):
    archive = archive_of({"a.log": TRAINING + traceback("acme.LeaseLostError: gone")})
    (folder := Path(archive.path, "formats")).mkdir()
    (folder / "site.toml").write_text('owner = "ops"\n[[signature]]\ncause = 137\nfind = "LeaseLost"\n')
    assert archive.why()["cause"].to_pylist() == ["137"]
    assert "site" in archive.formats()["name"].to_pylist()


def test_signatures_of_ones_own(archive_of, tmp_path):
    archive = archive_of({"a.log": TRAINING + "lustre: client was EVICTED\n" + timeout(0)})
    path = tmp_path / "site.toml"
    path.write_text('[[message]]\ncause = "lustre"\nfind = ["lustre evicted"]\n')
    assert archive.why(signatures=path).select(["cause", "line"]).to_pylist() == [
        {"cause": "lustre", "line": 41}
    ]
    for text, message in [
        ("[[message]]\ncause = 'a'", "site.toml:1: .* needs `find`"),
        ("[[message]]\ncause = 'a'\nfind = 'a'\nmatch = '('", "unterminated"),
        ("[[message]]\ncause = 'a'\nfind = 'a'\nrole = 'b'", "role 'b'"),
        ("[[message]]\ncause = 'a'\nfinds = 'a'", "site.toml:3: .* no key 'finds'"),
        ("[[signature]]\ncause = 'a'\nfind = 'a'", r"site.toml:1: .*\[\[message\]\].*not this 'signature'"),
        ("= 3", "site.toml:1: "),
    ]:
        path.write_text(text)
        with pytest.raises(LogsearchError, match=message):
            archive.why(signatures=path)


def test_a_finished_run_shows_its_proof(archive_of, cli):
    archive = archive_of({"a.log": TRAINING + DONE})
    assert cli(archive, "why").stdout.endswith(f"a.log:41\n    {DONE}")
    done = cli(archive, "why", "--failed")
    assert (done.returncode, done.stdout) == (1, "") and "no attempt failed" in done.stderr


def test_log_text_cannot_drive_the_terminal(archive_of, cli):
    done = cli(archive_of({"a.log": traceback("KeyError: '\x07\x08[bold]'")}), "why")
    assert done.returncode == 0
    assert "KeyError: '\\x07\\x08[bold]'" in done.stdout


def test_a_loss_that_turns_to_nan_in_a_table(archive_of):
    def table(late):
        rows = (f"1,{n},{late if n > 8 else f'{4 / n:.4f}'},0.1\n" for n in range(1, 15))
        return "epoch,step,loss,lr\n" + "".join(rows)

    archive = archive_of({"a.log": table("nan"), "b.log": table("0.4")})
    assert archive.why().select(["cause", "line", "rule"]).to_pylist() == [
        {"cause": "divergence", "line": 10, "rule": "loss-stayed-nan"},
        {"cause": None, "line": None, "rule": "no-evidence"},
    ]
    assert archive.spikes()["line"].to_pylist()[0] == 10


def test_the_manual_has_the_rules_of_the_code():
    manual = (Path(__file__).parents[2] / "docs/verdicts.md").read_text()
    assert all(table in manual for table in rule_tables()), "\n\n".join(rule_tables())


def test_results_in_one_file_do_not_finish_a_job_whose_other_file_breaks_off(archive_of):
    results = "loading the test set\nTest accuracy: 0.93\n"
    archive = archive_of({"a/rank0.log": results, "a/rank1.log": TRAINING, "b.log": results})
    assert archive.why()["rule"].to_pylist() == ["another-file-breaks-off", "final-results"]
