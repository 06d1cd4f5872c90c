"""Logs for the tests of the web page: the examples, and some written to break it."""

import shutil
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent.parent / "examples/logs"

MARKUP = '</script></pre></noscript><img src=x onerror="window.hacked=1"><script>window.hacked=1</script><!-- {x} \\1'
HOSTILE_RUN = "<img src=x onerror=window.hacked=1>&run=a#b %41 [x]*'\"é"
SECRETS = ("hf_" + "Zq7" * 11, "hunter2hunter2", "s3cr3tPassw0rd")
LONG_LINES = 20_000
SPIKE = 12_345


def hostile_log() -> str:
    return "\n".join(
        [
            f"Namespace(lr=0.1, note='<b onclick=x>bold</b>', __proto__='x', "
            f"hf_token='{SECRETS[0]}', password='{SECRETS[1]}')",
            f"hostile {MARKUP}",
            "hostile \u202ereversed\x07 javascript:window.hacked=1",
            *(f"step {step} | loss {2 / step:.4f}" for step in range(1, 30)),
            "step 30 | loss nan",
            "hostile " + "wide " * 30_000 + "needle at the far end",
            "Traceback (most recent call last):",
            f'  File "{MARKUP}", line 1, in <module>',
            f"ValueError: hostile {MARKUP} at https://user:{SECRETS[2]}@db.example/x",
            "",
        ]
    )


def long_log() -> str:
    """Line N is step N, printed by two ranks in turns. One step has a spike."""
    return "".join(
        f"[rank{step % 2}]: 2025-03-01 {step // 3600:02}:{step // 60 % 60:02}:{step % 60:02} step {step}"
        + (
            f" | loss {99 if step == SPIKE else 1 + 1 / step + step % 7 / 100:.5f}\n"
            if step % 2
            else " is even\n"
        )
        for step in range(1, LONG_LINES + 1)
    )


def write_logs(folder: Path) -> Path:
    shutil.copytree(EXAMPLES, folder)
    bar = "".join(f"\r{n:3}%|#| {n}/100 [00:01<00:01,  9.00it/s]" for n in range(1, 101))
    files = {HOSTILE_RUN: hostile_log(), "long": long_log(), "bars": f"before\n{bar}\nafter\n"}
    for name, text in files.items():
        (folder / f"{name}.log").write_text(text, "utf-8")
    return folder
