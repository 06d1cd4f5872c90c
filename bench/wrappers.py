"""Wraps logs as launchers and collectors do, and counts the answers that stay the same: `python -m bench.wrappers`."""

import json
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import click

from bench.options import FOLDER
from bench.scale import text_files
from logsearch import Archive

Wrapper = Callable[[bytes, datetime], list[bytes]]
"""Takes a line without its LF, and the time at which it was collected."""

Answers = dict[str, dict[str, Counter[Any]]]
"""By kind and then by run."""

_PART = 61  # bytes; far shorter than a runtime's, so that most lines are cut


def _prefix(label: str) -> Wrapper:
    return lambda line, time: [time.strftime(label).encode() + line]


def _cri(line: bytes, time: datetime) -> list[bytes]:
    whole = b"\r" in line or not line
    parts = [line] if whole else [line[at : at + _PART] for at in range(0, len(line), _PART)]
    stamp = time.strftime("%Y-%m-%dT%H:%M:%S.%f123Z stdout").encode()
    return [
        b"%b %b %b" % (stamp, b"P" if left else b"F", part)
        for left, part in zip(range(len(parts))[::-1], parts, strict=True)
    ]


def _docker(line: bytes, time: datetime) -> list[bytes]:
    entry = {
        "log": line.decode(errors="replace") + "\n",
        "stream": "stdout",
        "time": f"{time.isoformat()}.1234567Z",
    }
    text = json.dumps(entry, ensure_ascii=False, separators=(",", ":"))
    return [re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", text).encode()]


def _rsyslog(line: bytes, time: datetime) -> list[bytes]:
    coded = re.sub(rb"\x1b(?=\[)|\r", lambda found: b"#%03o" % found[0][0], line)
    return _prefix("%b %e %H:%M:%S gpu07 train.sh[4121]: ")(coded, time)


WRAPPERS: dict[str, Wrapper] = {
    "srun": _prefix(" 3: "),
    "pdsh": _prefix("cn014: "),
    "torchrun": _prefix("[default1]:"),
    "Open MPI": _prefix("[1,9]<stdout>:"),
    "SageMaker": _prefix("[1,mpirank:9,algo-2]<stdout>:"),
    "Ray": _prefix("\x1b[36m(Trainer pid=412, ip=10.0.3.7)\x1b[0m "),
    "vLLM": _prefix("(Worker_TP1 pid=412) "),
    "SGLang": _prefix("[%Y-%m-%d %H:%M:%S TP2] "),
    "docker compose": _prefix("trainer-1  | "),
    "kubectl": _prefix("[pod/llm-worker-3/pytorch] %Y-%m-%dT%H:%M:%S.%f123Z "),
    "journald": _prefix("%Y-%m-%dT%H:%M:%S+0000 gpu07 python[4121]: "),
    "syslog": _rsyslog,
    "CRI": _cri,
    "Docker's json-file": _docker,
    "escaped colours": lambda line, time: [
        b"\\u001b[32m" + line.replace(b"\x1b[", b"\\u001b[") + b"\\u001b[0m"
    ],
}


def wrap(text: bytes, *names: str) -> bytes:
    """The first wrapper is the innermost. Lines are collected a second apart."""
    lines, start = text.removesuffix(b"\n").split(b"\n"), datetime(2025, 3, 2, 8, 15)
    for name in names:
        lines = [
            part
            for n, line in enumerate(lines)
            for part in WRAPPERS[name](line, start + timedelta(seconds=n))
        ]
    return b"".join(line + b"\n" for line in lines)


def answers(archive: Archive, patterns: bool = False) -> Answers:
    """Without what a wrapper rightly changes: lines, times, ranks and hosts."""
    tables = {
        "metrics": archive.sql("SELECT run, name, CAST(value AS TEXT), unit, step FROM metrics"),
        "settings": archive.sql("SELECT run, attempt, key, value FROM config"),
        "verdicts": archive.why().select(["run", "attempt", "outcome", "cause"]),
    }
    found: Answers = defaultdict(lambda: defaultdict(Counter))
    for kind, table in tables.items():
        for run, *row in zip(*(column.to_pylist() for column in table.columns), strict=True):
            found[kind][run][tuple(row)] += 1
    for row in archive.patterns().to_pylist() if patterns else ():
        for run in row["runs"]:
            found["patterns"][run][row["pattern"]] += 1
    return found


def indexed(folder: Path, logs: Mapping[str, bytes]) -> Archive:
    """Each log is a run of its name."""
    (folder / "logs").mkdir(parents=True)
    for name, text in logs.items():
        (folder / "logs" / f"{name}.log").write_bytes(text)
    archive = Archive(folder / "index")
    archive.index(folder / "logs", engine="cpu", run_pattern=r"([^/]*)\.log$")
    return archive


def kept_share(bare: Answers, wrapped: Answers) -> dict[str, float]:
    """For each kind, the share of runs with such answers in which every one of them is the same."""
    runs = {kind: bare[kind].keys() | wrapped[kind].keys() for kind in bare}
    return {
        kind: sum(bare[kind][run] == wrapped[kind][run] for run in own) / len(own)
        for kind, own in runs.items()
    }


@click.command()
@click.argument("logs", type=FOLDER)
@click.option("--most", default=1 << 20, help="Leave out logs of more bytes than this.")
def main(logs: Path, most: int) -> None:
    """For each wrapper, print the share of LOGS whose metrics, settings and verdicts stay exactly the same."""
    texts = {
        f"log{n}": path.read_bytes() for n, path in enumerate(text_files(logs)) if path.stat().st_size <= most
    }
    with tempfile.TemporaryDirectory() as work:
        bare = answers(indexed(Path(work, "bare"), texts))
        for number, name in enumerate(WRAPPERS):
            own = indexed(Path(work, str(number)), {run: wrap(text, name) for run, text in texts.items()})
            shares = kept_share(bare, answers(own))
            click.echo(
                f"{name}, {len(texts)} logs: "
                + ", ".join(f"{kind} {share:.1%}" for kind, share in shares.items())
            )


if __name__ == "__main__":
    main()
