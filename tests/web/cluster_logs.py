"""The example cluster's week, with a host and a chain whose names and lines are written to break the page."""

import shutil
from pathlib import Path

from tests.web.logs import EXAMPLES, MARKUP, SECRETS

BAD_HOST, CHAIN = "gpu-03", "jobs/llama-7b-52101"
HOSTILE_HOST, HOSTILE_CHAIN = "gpu-66", "jobs/<b>&chain=a#2 [x]*-61001"
XID = "kernel: NVRM: Xid (PCI:0000:3b:00): 79, pid=7, GPU has fallen off the bus."


def _job(hour: int, steps: range) -> str:
    resumed = f"2025-06-15 {hour:02}:00:00 resuming from checkpoint /ckpt/odd/step_20 at step 20\n"
    return resumed * (steps.start > 10) + "".join(
        f"2025-06-15 {hour:02}:{minute:02}:00 step {step} | loss {hour + 10 / step:.3f}\n"
        for minute, step in enumerate(steps, 1)
    )


def write_cluster_logs(folder: Path) -> Path:
    shutil.copytree(EXAMPLES.parent / "cluster", folder)
    files = {
        f"{HOSTILE_CHAIN}.out": _job(1, range(10, 50, 10)),
        f"{HOSTILE_CHAIN.replace('61001', '61002')}.out": _job(2, range(30, 70, 10)),
        f"nodes/{HOSTILE_HOST}.log": f"2025-06-15T01:00:00+0000 {HOSTILE_HOST} systemd[1]: Started Session 1.\n"
        f"2025-06-15T01:04:30+0000 {HOSTILE_HOST} {XID} {MARKUP} password={SECRETS[1]}\n",
        "more-sacct.txt": "JobID|JobName|User|State|Start|End|NodeList\n"
        f"61001|odd|<i>eve</i>|NODE_FAIL|2025-06-15T01:00:00|2025-06-15T01:05:00|{HOSTILE_HOST}\n"
        "61002|odd|<i>eve</i>|COMPLETED|2025-06-15T02:00:00|2025-06-15T02:05:00|gpu-[67-72]\n",
        "submit.sh": "#!/bin/bash\n#SBATCH --nodes=4\nsrun python train.py\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")
    return folder
