"""Scores `logsearch why` against the jobs and the `truth.tsv` in FOLDER. Each job goes into an index of its own.

A job that was split into runs has failed if the last attempt of any has, and a rank or a host counts as named, rightly
or wrongly, if any run names it.
"""

import argparse
import csv
import json
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from bench.faults.plan import MPI_FAULTS, TORCH_FAULTS

Row = dict[str, Any]
_OF_HOSTS = {name for name, fault in (MPI_FAULTS | TORCH_FAULTS).items() if fault.of_host}
_USUAL_WORLD = 4  # for a table that does not give it
MEASURES = {
    "One run for the job": True,
    "The guilty rank named, where the logs show it": True,
    "An innocent rank blamed": False,
    "An innocent host blamed": False,
    "The guilty host named, where a host is at fault": True,
    "Healthy jobs called failed": False,
    "Causes found": True,
    "Failed jobs called ok": False,
}
"""Each with the answer that is right."""


def _blamed_ranks(row: Row, world: int) -> set[int]:
    """The `rank` of a timeout is only who waited, and that of an error on all ranks only who came first."""
    if row["suspects"]:
        return set(row["suspects"])
    is_witness = row["cause"] == "collective_timeout" or len(row["ranks"]) >= world
    return set() if is_witness else {row["rank"]} - {None}


def judge(truth: Row, attempts: list[Row]) -> dict[str, bool]:
    """The answer to each of MEASURES that applies to a job, given its rows of `why`."""
    outcomes = {row["run"]: row["outcome"] for row in sorted(attempts, key=lambda row: row["attempt"])}
    outcome = next((each for each in ("failed", "ok") if each in outcomes.values()), "unknown")
    failed = [row for row in attempts if row["outcome"] == "failed"]
    guilty, world = (
        {int(each) for each in truth["rank"].split(",") if each},
        int(truth.get("world", _USUAL_WORLD)),
    )
    named = {rank for row in failed for rank in (row["rank"], *row["ranks"], *row["suspects"])}
    hosts = {host for row in failed for host in row["blamed_hosts"]}
    suspected = {host for row in failed for host in row["suspect_hosts"]}
    texts, wordings = [(row["text"] or "").lower() for row in failed], truth["message_holds"].lower()
    answers = (
        len(outcomes) == 1,
        bool(named & guilty) if guilty and truth["in_logs"] == "yes" else None,
        any(_blamed_ranks(row, world) - guilty for row in failed),
        bool((hosts | suspected) - {truth["host"]}),
        truth["host"] in hosts if truth["fault"] in _OF_HOSTS else None,
        outcome == "failed" if truth["outcome"] == "ok" else None,
        any(each in text for text in texts for each in wordings.split("|")) if wordings else None,
        outcome == "ok" if truth["outcome"] == "failed" else None,
    )
    return {name: answer for name, answer in zip(MEASURES, answers, strict=True) if answer is not None}


def _attempts(program: list[str], logs: Path) -> list[Row]:
    with tempfile.TemporaryDirectory() as index:
        for arguments in (["index", str(logs)], ["why", "--json"]):
            done = subprocess.run([*program, *arguments, "--index", index], capture_output=True, text=True)
            if done.returncode > 1 or (done.returncode and "Traceback (most" in done.stderr):
                sys.exit(f"{arguments[0]} failed on {logs}: {done.stderr.strip()}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m bench.faults.score", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--program", type=shlex.split, default=[sys.executable, "-m", "logsearch"], help="another logsearch"
    )
    parser.add_argument("--misses", action="store_true", help="name the jobs with a wrong answer")
    options = parser.parse_args(arguments)
    results: dict[str, dict[str, bool]] = defaultdict(dict)
    try:
        with open(options.folder / "truth.tsv", newline="") as file:
            for truth in csv.DictReader(file, delimiter="\t"):
                attempts = _attempts(options.program, options.folder / "jobs" / truth["job"])
                for name, answer in judge(truth, attempts).items():
                    results[name][f"{truth['job']} ({truth['fault']}, {truth['layout']})"] = answer
    except OSError as error:
        parser.error(str(error))
    for name, right in MEASURES.items():
        if answers := results[name]:
            count = sum(answers.values())
            print(f"{name}: {count} of {len(answers)} ({count / len(answers):.0%})")
            for job in (job for job, answer in answers.items() if options.misses and answer != right):
                print(f"    {job}")


if __name__ == "__main__":
    main()
