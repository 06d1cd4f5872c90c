"""Runs one job, with a host name for each of its nodes, and exits with 0 if the job did.

`run_job` starts this module in namespaces of its own. The job then has no network but `lo`, and no process outlives it.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.faults.plan import Job

_HERE = Path(__file__).resolve().parent
_MOST_SECONDS = 400
_GRACE = 45  # seconds for which a node may outlive another. torchrun takes 30 to kill a stopped worker.
_MPI_TIME_LIMIT = 8
_AS_HOST = 'hostname "$0" && mount --bind "$0.hosts" /etc/hosts && exec "$@"'


def _torchrun(job: Job, node: int, python: str, logs: Path) -> list[str]:
    shutil.copy(_HERE / "trainer.py", "train.py")
    options = [f"--nnodes={len(job.hosts)}", f"--nproc-per-node={job.ranks_per_host}"]
    if job.fault == "restart_sigkill":
        options += ["--standalone", "--max-restarts=1"]
    else:
        options += [f"--node-rank={node}", f"--master-addr={job.hosts[0]}"]
    if job.layout == "logdir":
        options += [f"--log-dir={logs / 'torchrun'}", "--tee=3" if job.style else "--redirects=3"]
    return [python, "-m", "torch.distributed.run", *options, "train.py"]


def _mpirun(job: Job, mpirun: str) -> list[str]:
    # A packaged wrapper may name a compiler that only its builders had.
    compilers = {"OMPI_CC": "cc", "MPICH_CC": "cc", **os.environ}
    mpicc, libraries = Path(mpirun).with_name("mpicc"), Path(mpirun).parent.with_name("lib")
    subprocess.run(
        [mpicc, _HERE / "solver.c", f"-Wl,-rpath,{libraries}", "-o", "solver"], env=compilers, check=True
    )
    if "Open" in subprocess.run([mpirun, "--version"], capture_output=True, text=True, check=True).stdout:
        options = [
            "--allow-run-as-root",
            "--oversubscribe",
            "--mca",
            "pml",
            "ob1",
            "--mca",
            "btl",
            "self,vader",
        ]
        options += ["--tag-output"] * (job.layout == "tagged")
    else:
        options = ["-prepend-rank"] * (job.layout == "tagged")
    if job.fault == "time_limit":
        os.environ["MPIEXEC_TIMEOUT"] = str(_MPI_TIME_LIMIT)
    arguments = job.fault, job.rank, job.step, int(job.all_ranks_log)
    return [mpirun, *options, "-n", str(job.world), "./solver", *map(str, arguments)]


def _start(job: Job, node: int, python: str, logs: Path) -> subprocess.Popen[bytes]:
    host = job.hosts[node]
    names = " ".join([host, *(each for each in job.hosts if each != host), "localhost"])
    Path(f"{host}.hosts").write_text(f"::ffff:127.0.0.1 {host}\n127.0.0.1 {names}\n")
    command = _mpirun(job, job.mpirun) if job.mpirun else _torchrun(job, node, python, logs)
    out, err = (logs / name for name in job.streams[node])
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.open("ab") as stdout, err.open("ab") as stderr:
        return subprocess.Popen(
            ["unshare", "--uts", "--mount", "sh", "-c", _AS_HOST, host, *command],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )


def _kill_node(launcher: int) -> None:
    """Its workers have sessions of their own, so they are known by sharing its host name."""
    own = os.readlink(f"/proc/{launcher}/ns/uts")
    for pid in sorted(int(name) for name in os.listdir("/proc") if name.isdecimal()):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/{pid}/ns/uts") == own:
                os.kill(pid, signal.SIGKILL)


def _supervise(job: Job, python: str, logs: Path) -> bool:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    nodes = [_start(job, node, python, logs) for node in range(len(job.hosts))]
    deadline, due = time.monotonic() + _MOST_SECONDS, job.fault in ("node_killed", "sigterm_all")
    while None in (statuses := [node.poll() for node in nodes]) and time.monotonic() < deadline:
        if any(statuses):
            deadline = min(deadline, time.monotonic() + _GRACE)
        if due and os.path.exists(os.environ["FAULT_MARK"]):
            due = False
            if job.fault == "node_killed":
                _kill_node(nodes[job.rank // job.ranks_per_host].pid)
            else:
                for node in nodes:
                    node.terminate()
        time.sleep(0.1)
    return set(statuses) == {0}


def run_job(job: Job, python: str | None, logs: Path) -> str | None:
    """Writes its logs into a folder. Returns what did not go as planned, if anything."""
    with tempfile.TemporaryDirectory(prefix="job-") as folder:
        mark = Path(folder, "struck")
        variables = {
            "FAULT_JOB": json.dumps(job._asdict()),
            "FAULT_MARK": str(mark),
            "PYTHONPATH": str(_HERE.parent.parent),
            "OMP_NUM_THREADS": "1",
            "GLOO_SOCKET_IFNAME": "lo",
            "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
        }
        apart = ["--map-root-user"] * (os.geteuid() != 0) + ["--net", "--pid", "--mount-proc", "--kill-child"]
        done = subprocess.run(
            ["nice", "unshare", *apart, sys.executable, "-m", __name__, python or "", logs.resolve()],
            cwd=folder,
            env=os.environ | variables,
            stderr=subprocess.PIPE,
            text=True,
        )
        struck = mark.exists()
    if not logs.exists() or not any(logs.iterdir()):
        return f"it did not start: {done.stderr.strip().rpartition(chr(10))[2]}"
    if (done.returncode == 0) != (job.truth.outcome == "ok"):
        return f"its exit status was {done.returncode}"
    return "it failed before the fault was due" if job.truth.wording and not struck else None


if __name__ == "__main__":
    sys.exit(not _supervise(Job(**json.loads(os.environ["FAULT_JOB"])), sys.argv[1], Path(sys.argv[2])))
