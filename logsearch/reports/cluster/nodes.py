"""The faults that the nodes' own logs show, by host and time."""

from collections import defaultdict
from typing import NamedTuple

from logsearch.runs.cache.cache import Values
from logsearch.runs.cache.facts import Fact
from logsearch.runs.reader import IndexReader
from logsearch.search.host_lists import machine
from logsearch.store.catalog import NODE, Run
from logsearch.tables.rows import Row

NODE_FAULTS = Fact("runs.tools.node_log:faults_of")
OF_THE_PROGRAM, OUT_OF_MEMORY = "cuda_error", "host_oom"
"""The causes of those faults that are not the hardware's."""


class Fault(NamedTuple):
    time: int | None  # in microseconds; None for a stamp that counts from boot
    cause: str
    file: str
    line: int
    text: str

    @property
    def is_hardware(self) -> bool:
        return self.cause not in (OF_THE_PROGRAM, OUT_OF_MEMORY)

    @property
    def evidence(self) -> Row:
        return {"file": self.file, "line": self.line, "text": self.text}


def faults_by_host(reader: IndexReader) -> dict[str, list[Fault]]:
    """In the order of time, with those that have none first. One that several logs of a host show counts once."""

    def gather(some: list[Run]) -> Values:
        return {run.name: own for run, own in reader.facts(some, NODE_FAULTS)}

    runs = reader.runs_with_kind(NODE)
    kept = reader.cache.gathered(runs, gather, "faults", many=100) if runs else {}
    faults: dict[str, dict[object, Fault]] = defaultdict(dict)
    for run in runs:
        for host, *rest in kept.get(run.name) or ():
            fault = Fault(*rest)
            key = (fault.time // 2_000_000, fault.cause) if fault.time else (fault.file, fault.line)
            faults[host or machine(run.name)].setdefault(key, fault)
    return {host: sorted(own.values(), key=lambda fault: fault.time or 0) for host, own in faults.items()}
