"""Runs jobs with injected faults, one at a time. FOLDER gets their logs in `jobs/`, and `truth.tsv`.

It needs Linux, `unshare` and `ip`, and for MPI a C compiler. A job that does not go as planned is moved to
`discarded/`, since its truth is not known.
"""

import argparse
import csv
import os
import shutil
import sys
from pathlib import Path

from bench.faults.launch import run_job
from bench.faults.plan import Job, draw_jobs


def truth_of(job: Job, logs: Path) -> dict[str, str | int]:
    """The logs may lack the cause, as when torchrun reports a worker that it has itself just stopped."""
    text = "".join(path.read_text(errors="replace") for path in logs.rglob("*") if path.is_file())
    told = any(each in text for each in job.truth.wording.split("|"))
    fault, node = job.truth, job.rank // job.ranks_per_host
    of_node = range(node * job.ranks_per_host, (node + 1) * job.ranks_per_host)
    guilty = {"rank": [job.rank], "node": list(of_node), "": []}[fault.guilty]
    return {
        "job": job.name,
        "fault": job.fault,
        "layout": job.layout,
        "outcome": fault.outcome,
        "rank": ",".join(map(str, guilty)),
        "host": job.hosts[node] if guilty else "",
        "message_holds": fault.wording if told else "",
        "in_logs": "yes" if guilty and told and (job.all_ranks_log or not fault.silent) else "no",
        "launcher": "mpirun" if job.mpirun else "torchrun",
        "world": job.world,
    }


def _program(name: str) -> str:
    if not (path := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"cannot run {name}")
    return os.path.abspath(path)


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.faults", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", type=_program, help="a Python that has PyTorch, for the jobs of torchrun")
    parser.add_argument(
        "--mpirun", type=_program, action="append", default=[], help="Open MPI's or MPICH's; repeatable"
    )
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not options.python and not options.mpirun:
        parser.error("give --python, --mpirun or both")
    if options.count < 1:
        parser.error("--count must be at least 1")
    if options.folder.exists() and (options.folder.is_file() or any(options.folder.iterdir())):
        parser.error(f"{options.folder} must be a new or empty folder")
    if missing := [name for name in ("unshare", "ip") if not shutil.which(name)]:
        parser.error(f"cannot run {missing[0]}")
    jobs, kept = draw_jobs(options.count, options.seed, bool(options.python), options.mpirun), 0
    (options.folder / "jobs").mkdir(parents=True)
    with open(options.folder / "truth.tsv", "w", buffering=1, newline="") as file:
        table = csv.DictWriter(
            file, list(truth_of(jobs[0], options.folder)), delimiter="\t", lineterminator="\n"
        )
        table.writeheader()
        for job in jobs:
            logs = options.folder / "jobs" / job.name
            if not (problem := run_job(job, options.python, logs)):
                table.writerow(truth_of(job, logs))
                kept += 1
            elif logs.exists():
                (options.folder / "discarded").mkdir(exist_ok=True)
                logs.rename(options.folder / "discarded" / job.name)
            print(job.name, job.fault, job.layout, f"discarded: {problem}" if problem else "done", flush=True)
    print(f"{kept} of {len(jobs)} jobs went as planned")
    return 0 if kept else 1


if __name__ == "__main__":
    sys.exit(main())
