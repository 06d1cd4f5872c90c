"""The records that tell where one launch of a job ends and the next begins."""

import re
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, Flag, auto
from functools import lru_cache
from time import gmtime
from typing import NamedTuple

HEAD = 400
"""Markers are looked for in this many characters of a record."""


class Role(Enum):
    LAUNCHER = auto()  # printed once by each node, before the workers start
    WORKER = auto()  # printed once by one or by every rank, before training starts
    HINT = auto()  # usually like WORKER, but a program may print it again, or flush it late
    RESTART = auto()  # torchrun is about to start its workers again
    CRASH = auto()  # a worker died. At its default log level, torchrun does not say that it restarts them.
    REQUEUE = auto()  # Slurm ended the job, and may run it again into the same file


@dataclass(frozen=True, eq=False)
class Kind:
    role: Role
    queries: tuple[str, ...]  # search terms that find the record
    pattern: re.Pattern[str]  # confirms it; commands with different `detail` groups are unrelated


def _kind(role: Role, phrase: str, pattern: str | None = None) -> Kind:
    return Kind(role, tuple(phrase.split("|")), re.compile(pattern or re.escape(phrase)))


_PROMPT = (
    r"^[^A-Za-z]{0,12}(?i:(?:(?:running|executing|launching)(?: command)?:?|command:) +)?(?:exec |srun .*?)?"
)
COMMAND = _kind(
    Role.LAUNCHER,
    "torchrun|accelerate launch|deepspeed py|python -m|python3 -m|python py|python3 py",
    _PROMPT + r"(?:torchrun|deepspeed|accelerate launch|python[\d.]{0,5})(?= )"
    r"(?:.*? (?P<detail>\S+\.py|-m [\w.]+)(?= |$)| --)",
)
TORCHRUN = _kind(Role.LAUNCHER, "Setting OMP_NUM_THREADS environment variable")
MLPERF = _kind(Role.WORKER, "init_start", r':::MLL.*(?:"key": "init_start"| init_start: )')
RESTART = _kind(Role.RESTART, "will restart worker group")
CRASH = _kind(Role.CRASH, "failed (exitcode:")

KINDS = (
    MLPERF,
    TORCHRUN,
    _kind(Role.LAUNCHER, "Starting elastic_operator with launch configs"),
    _kind(Role.LAUNCHER, "WORLD INFO DICT"),  # DeepSpeed
    _kind(Role.LAUNCHER, "values were not passed to `accelerate launch`"),
    _kind(Role.LAUNCHER, "STARTING TIMING RUN AT"),  # MLPerf's scripts
    _kind(Role.LAUNCHER, "Started a local Ray instance"),
    _kind(Role.LAUNCHER, "vLLM API server version"),
    _kind(Role.WORKER, "Starting job:"),  # torchtitan
    _kind(Role.WORKER, "using world size:"),  # Megatron
    _kind(Role.WORKER, "-- arguments --"),
    _kind(Role.WORKER, "distributed init (rank"),  # fairseq, DeiT, MAE
    _kind(Role.WORKER, "Initializing distributed: GLOBAL_RANK"),  # Lightning
    _kind(Role.WORKER, "System environment:"),  # mmengine
    _kind(Role.WORKER, "Full config saved to"),  # Swin
    _kind(Role.HINT, "Running training", r"\*\* Running training \*\*"),  # Hugging Face
    _kind(Role.HINT, "TrainingArguments(", r"TrainingArguments\((?:$|\w+=)"),
    _kind(Role.HINT, "Namespace(", r"\bNamespace\(\w+="),
    _kind(Role.HINT, "{'_name': 'common':", r"\{'_name': .*'common': "),  # fairseq
    _kind(Role.HINT, "GPU available: used:", r"GPU available: .*used: "),  # Lightning
    _kind(Role.HINT, "wandb: Tracking run with wandb"),
    _kind(
        Role.HINT, "Job start*|JOB START*|job start*", r"(?i)^\W*(?:slurm )?job (?:\d+ )?start(?:ed|ing)\b"
    ),
    RESTART,
    CRASH,
    _kind(
        Role.REQUEUE,
        "JOB CANCELLED DUE TO",
        r"\*\*\* JOB \S+ ON \S+ CANCELLED AT \S+ DUE TO (?:JOB REQUEUE|PREEMPTION|NODE FAILURE|TIME LIMIT)",
    ),
    COMMAND,
)

# No rank can print these until every rank has started.
_PROGRESS = re.compile(
    r"(?i:(?<![a-z])(?:loss|ppl|train_time)['\"]?(?: ?[:=] *| +)['\"]?(?:-?\d+\.\d|nan))"
    r"|(?i:\b(?:step|iter|iteration)[ :=]+\[?\d+ ?(?:/ *\d+|\|))"
    r'|"key": "(?:run_start|run_stop|epoch_start|epoch_stop|block_start|eval_accuracy)"|:::MLL \S+ run_start'
)
_ENDED = re.compile(
    r"ChildFailedError|failed \(exitcode: |Root Cause \(first observed|Killing subprocess \d|SignalException"
    r"|closing signal SIG| CANCELLED AT |srun: (?:error|Job step aborted|Force Terminated)"
    r"|ENDING TIMING RUN|exits successfully|exits with return code|wandb: Find logs at"
    r"|^ *(?:exitcode|error_file|traceback) *: "
)
_EXCEPTION = re.compile(r"(?:^|[ :.])(?:[A-Z]\w{0,60}(?:Error|Exception): |KeyboardInterrupt$)")
_HYPERPARAMETER = re.compile(r':::MLL.*(?:"key": "| )(?:global_batch_size|opt_\w+)[":]')

ZEROED = bytes.maketrans(b"123456789", b"0" * 9)
"""Logs repeat a few messages with other numbers, so what is worked out for one is kept under its zeroed text."""

_LABEL = re.compile(r" *(\d+): ")
_EPOCH_TIME = re.compile(r'"time_ms": (\d+)\d{3}\b|:::MLL (\d+)')
_STAMP = re.compile(r"(\d\d?)[-/]?(\d\d)[ T_](\d\d):(\d\d):(\d\d)")


class Sign(Flag):
    """What a record shows of the launch that printed it."""

    PROGRESS = auto()
    ENDED = auto()
    EXCEPTION = auto()
    HYPERPARAMETER = auto()
    AFTERMATH = PROGRESS | ENDED | EXCEPTION  # of a launch that is under way or over


@lru_cache(maxsize=4096)
def _signs(zeroed: bytes) -> Sign:
    text, found = zeroed.decode(), Sign(0)
    for sign, pattern in zip(Sign, (_PROGRESS, _ENDED, _EXCEPTION, _HYPERPARAMETER), strict=True):
        if pattern.search(text):
            found |= sign
    return found


def signs(text: str) -> Sign:
    return _signs(text.encode().translate(ZEROED))


class Marker(NamedTuple):
    line: int
    text: str
    kind: Kind
    detail: str | None
    time: float | None
    task: str | None  # the `srun --label` prefix

    @property
    def starts(self) -> bool:
        """Whether it is printed only as a launch begins."""
        return self.kind.role in (Role.LAUNCHER, Role.WORKER)


@lru_cache(maxsize=256)
def _since_new_year(month: int, day: int, hour: int, minute: int, second: int) -> float:
    return (datetime(2000, month, day, hour, minute, second) - datetime(2000, 1, 1)).total_seconds()


def clock(text: str) -> float | None:
    """A record's time in seconds, less its year and zone: enough to tell how far apart two records are."""
    try:
        if found := _EPOCH_TIME.search(text, 0, 120):
            return _since_new_year(*gmtime(int(found[1] or found[2]))[1:6])
        found = _STAMP.search(text, 0, 120)
        return _since_new_year(*map(int, found.groups())) if found else None
    except (ValueError, OverflowError, OSError):
        return None


@lru_cache(maxsize=4096)
def _kind_of(zeroed: bytes) -> Kind | None:
    text = zeroed.decode()
    return next((kind for kind in KINDS if kind.pattern.search(text)), None)


def marker(line: int, text: str) -> Marker | None:
    text = text[:HEAD]
    if not (kind := _kind_of(text.encode().translate(ZEROED))):
        return None
    named, label = COMMAND.pattern.search(text) if kind is COMMAND else None, _LABEL.match(text)
    return Marker(
        line, text, kind, named["detail"] if named else None, clock(text), label[1] if label else None
    )
