"""Finds the last collective that each rank has issued."""

import re

import numpy as np

from logsearch.runs.run import RunData
from logsearch.runs.stretch import Lines
from logsearch.tables.distinct import last_rows

# PyTorch's watchdog counts a group's collectives in decimal, and NCCL a communicator's in hex.
_COLLECTIVES = ("last enqueued work", "WorkNCCL SeqNum", "NCCL INFO opCount")
_COLLECTIVE = re.compile(
    rb"[Ll]ast enqueued (?:NCCL )?work: (\d{1,18})|SeqNum=(\d{1,18})|\bopCount (?P<hex>[0-9a-f]{1,15})\b"
)


def last_collectives(data: RunData, lines: Lines) -> dict[int, int]:
    """By rank."""
    last = {}
    for batch in data.mentions(_COLLECTIVES, lines):
        ranks, (firsts, which) = batch.field("rank"), batch.templates
        counted = np.array([bool(_COLLECTIVE.search(text)) for text in batch.only(firsts).texts()], bool)
        rows = np.flatnonzero(counted[which] & (ranks >= 0))
        rows = rows[last_rows(ranks[rows])]
        for rank, said in zip(
            ranks[rows].tolist(), map(_COLLECTIVE.search, batch.only(rows).texts()), strict=True
        ):
            if said:
                last[rank] = int(said["hex"], 16) if said["hex"] else int(said[1] or said[2])
    return last
