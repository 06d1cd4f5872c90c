"""The faults that the nodes' own logs show, by host and time."""

from collections import defaultdict
from typing import NamedTuple

from logsearch.runs.cache.cache import Values
from logsearch.runs.cache.facts import Fact
from logsearch.runs.reader import IndexReader
from logsearch.store.catalog import NODE, Run
from logsearch.tables.rows import Row

NODE_FAULTS = Fact("runs.tools.node_log:faults_of")
OF_THE_PROGRAM, OUT_OF_MEMORY = "cuda_error", "host_oom"
"""The causes of those faults that are not the hardware's."""
LINK_DOWN = "network_error"

MINUTE = 60_000_000  # microseconds
SKEW = 2 * MINUTE  # between the clocks of two machines


class Fault(NamedTuple):
    time: int | None  # in microseconds; None for a stamp that counts from boot
    cause: str
    file: str
    line: int
    text: str

    def order(self) -> int:
        return self.time or 0

    @property
    def is_hardware(self) -> bool:
        return self.cause not in (OF_THE_PROGRAM, OUT_OF_MEMORY)

    @property
    def evidence(self) -> Row:
        return {"file": self.file, "line": self.line, "text": self.text}


def _distinct(faults: list[Fault]) -> list[Fault]:
    """A host's faults in order, less those that another of its logs shows within a minute, or in the same words."""
    distinct = list({fault.text: fault for fault in faults if not fault.time}.values())
    last: dict[str, int] = {}
    for fault in sorted(faults, key=Fault.order):
        if fault.time and fault.time - last.get(fault.cause, 0) > MINUTE:
            distinct.append(fault)
            last[fault.cause] = fault.time
    return distinct


def faults_by_host(reader: IndexReader) -> dict[str, list[Fault]]:
    """In the order of time, with those that have none first. One that several logs of a host show counts once."""

    def gather(some: list[Run]) -> Values:
        return {run.name: own for run, own in reader.facts(some, NODE_FAULTS)}

    runs = reader.runs_with_kind(NODE)
    kept = reader.cache.gathered(runs, gather, "faults", many=100) if runs else {}
    faults: dict[str, list[Fault]] = defaultdict(list)
    for run in runs:
        for host, *rest in kept.get(run.name) or ():
            faults[host].append(Fault(*rest))
    return {host: _distinct(own) for host, own in faults.items()}
