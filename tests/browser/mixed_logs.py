"""Many runs of mixed kinds, each with something that a page can get wrong."""

import shutil
from pathlib import Path

from tests.reports.logs import DONE, OOM, traceback
from tests.web.logs import EXAMPLES

COLUMNS = ["loss", "warmup"]
LONG_KEY = "optimizer_configuration.parameter_groups.transformer_encoder_layers.attention"
RELAUNCHED, ATTEMPTS = "team/project/relaunched/none_k2j4h5g6", 25
UNLABELLED_FAILURE = """\
W0301 10:00:09.000000 7 torch/distributed/elastic/multiprocessing/api.py:897] Sending process 70 closing signal SIGTERM
E0301 10:00:10.000000 7 torch/distributed/elastic/multiprocessing/api.py:869] failed (exitcode: 1) \
local_rank: 1 (pid: 71) of binary: /usr/bin/python
Root Cause (first observed failure):
[0]:
  time      : 2025-03-01_10:00:09
  host      : node-1
  rank      : 1 (local_rank: 1)
  exitcode  : 1 (pid: 71)
"""


def namespace(**settings: object) -> str:
    return f"Namespace({', '.join(f'{key}={value!r}' for key, value in settings.items())})\n"


def steps(name: str, values: list[object], prefix: str = "") -> str:
    return "".join(f"{prefix}step {step} | {name} {value}\n" for step, value in enumerate(values, 1))


def sweep() -> dict[str, str]:
    """Together they have thousands of settings. One column has NaN, and another numbers, texts and gaps."""
    logs = {}
    for number in range(1, 13):
        warmup = {"warmup": [100, "auto", 20, 3.5, "Cosine"][number % 5]} if number % 6 else {}
        own = {f"a{number}_option_{each}": each for each in range(200)}
        losses = [3.0, 2.5, "nan" if number % 4 == 0 else number * 7 % 11 + 0.5]
        ending = [DONE, traceback(OOM), traceback("KeyError: 'label'")][number % 3]
        logs[f"sweep-{number}"] = namespace(seed=1, **warmup, **own) + steps("loss", losses) + ending
    return logs


def relaunched() -> dict[str, str]:
    """The learning rate is halved for the last attempt, and each fails with pages of advice after its error."""
    logs = {}
    for attempt in range(ATTEMPTS):
        settings = namespace(
            lr=0.1 if attempt < ATTEMPTS - 1 else 0.05, **{f"option_{n}": n for n in range(215)}
        )
        progress = "".join(
            f"2025-03-01 {attempt % 24:02}:{attempt // 24 * 30 + n:02}:00 step {10 * attempt + n} | loss {1 / n:.3f}\n"
            for n in range(1, 11)
        ).replace("03-01", f"03-{1 + attempt // 24:02}")
        frames = "".join(f'  File "train.py", line {n}, in layer\n    forward()\n' for n in range(30))
        error = f"Traceback (most recent call last):\n{frames}ValueError: bad batch {attempt + 1}\n"
        logs[f"{RELAUNCHED}/attempt_{attempt}/0/stdout"] = settings + progress + error + "Some advice.\n" * 9
    return logs


def curves() -> dict[str, str]:
    ranks = "".join(
        f"[rank{rank}]: step {step} | loss {50 if (rank, step) == (5, 12) else 1 + rank / 100 + 1 / step:.4f}\n"
        for step in range(1, 21)
        for rank in range(8)
    )
    return {
        "validated-first": "step 0 | val/loss 9.0\n"
        + steps("loss", [3.0, 2.0, 1.0])
        + "step 3 | val/loss 8.0\n",
        "stepless": "".join(f"loss: {value}\n" for value in (0.9, 0.8, 0.7, 0.6)),
        "constant": steps("lr", ["1e-05"] * 5),
        "only-constants": steps("queue_depth", [4.5] * 5),
        "signed": steps("reward", [-5.0, -2.0, 0.0, 70.0, 300.0, 700.0]),
        "one-rank-spikes": ranks,
    }


def write_mixed_logs(folder: Path) -> Path:
    shutil.copytree(EXAMPLES, folder)
    logs = sweep() | relaunched() | curves()
    for rate in "1e-3", "1e-4":
        keys = {f"{LONG_KEY}.{end}": float(rate) for end in ("query_rate", "value_rate")}
        logs[f"exp/lr{rate}/train"] = f"config: {keys!r}\n" + steps("loss", [2.0, float(rate)])
    logs["unlabelled"] = (
        steps("loss", [2.0, 1.0], "[rank0]: ") + traceback("KeyError: 'x'") + UNLABELLED_FAILURE
    )
    for name, text in logs.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.log").write_text(text, "utf-8")
    return folder
