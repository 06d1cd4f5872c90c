"""Builds the kept index of format 1: `python -m tests.indexer.format1.build`.

It only runs at commit a4cf460, the last that wrote format 1, and from that commit's own copy of this file.

That index stands for those that users have. A change that it cannot follow needs a new format number and a
new folder beside this one, not a rebuild.
"""

import io
import os
import shutil
import tarfile
import tempfile
from pathlib import Path

from logsearch import Archive
from logsearch.indexer.build import builder
from logsearch.store import catalog
from logsearch.store.writer import open_writer

INDEX = Path(__file__).parent / "index"
STEPS = "".join(
    f"2025-03-04 10:00:{step:02} INFO step {step} | loss: {1 / step:.4f}\n" for step in range(1, 21)
)
LOGS = {
    "pretrain/rank0.log": f"{STEPS}\x1b[33mWARNING\x1b[0m slow link to 10.0.0.11, job 4471203\n".encode(),
    "pretrain/rank1.log": b"oak-3:77:91 [1] NCCL INFO Channel 02/0 : 1[1] -> 0[0] via P2P/CUMEM\r\n\xff\xfe tail",
    "old.tar!/tune.log": b"\r 50%|#    | 1/2 [00:01<00:01,  1.00it/s]\r{'loss': 2.5, 'epoch': 0.5}\n",
}


def build(logs):
    archive = Archive(INDEX)
    (logs / "pretrain").mkdir()
    with tarfile.open(logs / "old.tar", "w") as file:
        member = tarfile.TarInfo("tune.log")
        member.size = len(LOGS["old.tar!/tune.log"])
        file.addfile(member, io.BytesIO(LOGS["old.tar!/tune.log"]))
    (logs / "pretrain/rank1.log").write_bytes(LOGS["pretrain/rank1.log"])
    for size in (500, None):  # in two segments, and first cut within a line
        (logs / "pretrain/rank0.log").write_bytes(LOGS["pretrain/rank0.log"][:size])
        archive.index(logs, engine="cpu")
    with open_writer(archive.path, print) as writer:  # takes out all that tells of this machine
        writer.edit().execute(
            "UPDATE files SET path = CAST('/logs' || substr(path, :cut + 1) AS BLOB), "
            "archive = archive - :cut + 5, inode = NULL, mtime = 1741082400",
            {"cut": len(os.fsencode(logs))},
        )
        writer.edit().execute("DELETE FROM sources")
        writer.commit(vacuum=True)
    (INDEX / catalog.LOCK).write_text("")


if __name__ == "__main__":
    if getattr(catalog, "FORMAT", None) != 1:
        raise SystemExit("this only runs at commit a4cf460")
    builder.SIZES = builder.Sizes(block=256)
    shutil.rmtree(INDEX, ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder:
        build(Path(folder).resolve())
