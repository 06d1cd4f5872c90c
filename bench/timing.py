"""Times whole processes."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench.results import OURS, BenchError, Row

CHECKOUT = Path(__file__).resolve().parent.parent
Command = list[str]
Pipeline = list[Command]


def python(module: str, *arguments: object) -> Command:
    return [sys.executable, "-m", module, *map(str, arguments)]


def environment(checkout: Path = CHECKOUT) -> dict[str, str]:
    """Children import the checkout, from cached bytecode as an installed package would."""
    inherited = map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join([str(checkout), *inherited])}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    return variables


def disk_size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def run_once(
    pipeline: Pipeline,
    output: str | Path = os.devnull,
    *,
    variables: Mapping[str, str] = {},
    servers: Sequence[int] = (),
    searching: bool = False,
    checkout: Path = CHECKOUT,
) -> Row:
    """The cost of one run, as a row without a case. Only a search may exit with 1, for nothing found."""
    launcher = [sys.executable, "-I", "-S", str(CHECKOUT / "bench/launcher.py")]
    done = subprocess.run(
        [*launcher, json.dumps([pipeline, str(output), list(servers)])],
        capture_output=True,
        text=True,
        errors="replace",
        cwd=checkout,
        env={**environment(checkout), **variables},
    )
    cost = json.loads(done.stdout) if done.returncode == 0 else {"statuses": [done.returncode]}
    statuses = cost.pop("statuses")
    if not set(statuses) <= {0, int(searching)} or "Traceback" in done.stderr:
        shown = " | ".join(map(shlex.join, pipeline))
        raise BenchError(f"`{shown}` exited with {statuses}: {done.stderr.strip()[-1500:]}")
    return Row("", runs=1, **cost)


def best_of(rows: Sequence[Row]) -> Row:
    """The fastest run, with the highest peak memory of any."""
    fastest = min(rows, key=lambda row: row.seconds or 0)
    return replace(fastest, memory=max(row.memory or 0 for row in rows), runs=len(rows))


@dataclass(frozen=True)
class Timer:
    """Repeats runs, to see past the noise of a shared machine. `repeats` is the most that a best time is of."""

    repeats: int

    def in_turns(self, runs: Sequence[Callable[[], Row]], *, patience: float, fewest: int = 2) -> list[Row]:
        """The best of each over equally many rounds, which spread a shared machine's slow spells over all.

        Stops once `patience` seconds for each are spent. The first round may find its files out of the cache.
        """
        rounds: list[list[Row]] = []
        spent = 0.0
        while len(rounds) < self.repeats and (len(rounds) < fewest or spent < patience * len(runs)):
            rounds.append([run() for run in runs])
            spent += sum(row.seconds or 0 for row in rounds[-1])
        return list(map(best_of, zip(*rounds, strict=True)))

    def best(self, case: str, run: Callable[[], Row], *, patience: float, tool: str = OURS) -> Row:
        return replace(self.in_turns([run], patience=patience)[0], case=case, tool=tool)

    def middle_round(self, runs: Sequence[Callable[[], Row]]) -> list[Row]:
        """Of three times as many rounds, the one with the median ratio of the first run's time to the last's.

        That tells a difference of a few percent, which the best of each does not. One run gives its median time.
        """

        def ratio(rows: list[Row]) -> float:
            return (rows[0].seconds or 0) / ((rows[-1].seconds or 1) if rows[1:] else 1)

        rounds = sorted(([run() for run in runs] for _ in range(3 * self.repeats)), key=ratio)
        note = f"the middle of {len(rounds)} rounds"
        return [replace(row, runs=None, note=note) for row in rounds[len(rounds) // 2]]
