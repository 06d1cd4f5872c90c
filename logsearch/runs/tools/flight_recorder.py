"""Reads the JSON dumps of PyTorch's flight recorder, which list the last collectives that each rank called."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from logsearch.indexer.sources.job_names import file_name
from logsearch.runs.run import RunData
from logsearch.runs.tools.nccl.waits import minority
from logsearch.store.catalog import DUMP, File

_LARGEST = 256 << 20  # bytes of a dump
_KEPT = 100  # collectives of each group
_RANK = re.compile(r"(\d{1,7})\D*$")
_CREATED = "time_created_ns"  # the key of the time at which a collective was called
_FIRST_CREATED = re.compile(rb'"%b" ?: ?(\d{19})' % _CREATED.encode())
_OF_ONE_SIZE = ("all_reduce", "broadcast")  # every rank gives these the same tensor


class Dump(NamedTuple):
    file: File
    rank: int
    time: int  # of its last collective, in microseconds
    calls: dict[str, dict[int, str]]  # by process group and sequence number
    members: dict[str, list[int]]  # of each group that lists them
    is_waiting: bool  # whether its last collective is unfinished


class Finding(NamedTuple):
    ranks: set[int]
    is_mismatch: bool
    dump: Dump
    text: str


def first_call_time(start: bytes) -> float | None:
    """When the first collective in this start of a dump was called, in seconds since 1970. None if it lists none."""
    return int(found[1]) / 1e9 if (found := _FIRST_CREATED.search(start)) else None


def _parsed(file: File, rank: int, content: Any) -> Dump:
    calls: dict[str, dict[int, str]] = defaultdict(dict)
    entries = [entry for entry in content["entries"] if not entry.get("is_p2p")]
    for entry in entries:
        name = entry["profiling_name"].rpartition(":")[2]
        sizes = f" of {entry.get('input_sizes')}" if name in _OF_ONE_SIZE else ""
        calls[str(entry["process_group"][0])][int(entry["collective_seq_id"])] = name + sizes
    # gloo lists its one group under an empty name.
    members = {
        name or "0": list(map(int, re.findall(r"\d+", str(own["ranks"]))))
        for name, own in content.get("pg_config", {}).items()
    }
    last = entries[-1]
    waiting = not last.get("retired") and last.get("state") != "completed"
    kept = {group: dict(sorted(own.items())[-_KEPT:]) for group, own in calls.items()}
    return Dump(file, rank, int(last[_CREATED]) // 1000, kept, members, waiting)


def _read(data: RunData, file: File, rank: int) -> Dump | None:
    """A dump that is cut off or too large lists no calls. But its rank lived to write it, so it counts as waiting."""
    unreadable = Dump(file, rank, int(file.mtime * 1e6), {}, {}, True)
    if file.size > _LARGEST:
        return unreadable
    try:
        content = json.loads(data.reader.text_of(file))
    except (ValueError, RecursionError):
        return unreadable
    try:
        return _parsed(file, rank, content)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        return None


def dumps_of(data: RunData) -> list[Dump]:
    """The rank is only in a dump's name. One that has another layout, or no collectives, is left out."""
    ranks = ((file, _RANK.search(file_name(file.path))) for file in data.files_of_kind(DUMP))
    return [dump for file, rank in ranks if rank and (dump := _read(data, file, int(rank[1])))]


def _by_group(dumps: Sequence[Dump]) -> Iterator[tuple[str, dict[int, Dump]]]:
    for group in sorted({group for dump in dumps for group in dump.calls}):
        yield group, {dump.rank: dump for dump in dumps if group in dump.calls}


def _mismatch(dumps: Sequence[Dump]) -> Finding | None:
    for group, own in _by_group(dumps):
        for number in sorted({number for dump in own.values() for number in dump.calls[group]}):
            calls = {
                rank: dump.calls[group][number] for rank, dump in own.items() if number in dump.calls[group]
            }
            if (ranks := minority(calls)) is not None:
                first = min(ranks or calls)
                other = next(call for call in calls.values() if call != calls[first])
                text = f"collective {number} of group {group} is {calls[first]} here, and {other} elsewhere"
                return Finding(ranks, True, own[first], text)
    return None


def _hang(dumps: Sequence[Dump]) -> Finding | None:
    """A rank that is behind in one group may be waiting in another. One that hangs often leaves no dump."""
    dumped, waiting = {dump.rank for dump in dumps}, {dump.rank for dump in dumps if dump.is_waiting}
    for group, own in _by_group(dumps):
        ahead = max(own.values(), key=lambda dump: max(dump.calls[group]))
        number, absent = max(ahead.calls[group]), set(ahead.members.get(group, ())) - dumped
        behind = {rank for rank, dump in own.items() if max(dump.calls[group]) < number} - waiting
        if ranks := behind or (absent if len(absent) <= len(own) else set()):
            text = f"collective {number} of group {group} is {ahead.calls[group][number]}, and was not joined by all"
            return Finding(ranks, False, ahead, text)
    return None


def finding_in(dumps: Sequence[Dump]) -> Finding | None:
    """The ranks that called another collective than the rest, or else those that never called the last one."""
    return _mismatch(dumps) or _hang(dumps)
