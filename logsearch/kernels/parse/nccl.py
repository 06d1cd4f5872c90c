"""NCCL's records: `host:pid:tid [device] NCCL INFO message`."""

from __future__ import annotations

from logsearch.columns import (
    CHANNEL,
    DEVICE,
    GROUP_RANK,
    GROUP_SIZE,
    HOST,
    LEVEL,
    PEER,
    PID,
    SETTING,
    SPLIT,
    TRANSPORT,
)  # fmt: skip
from logsearch.kernels.parse.guards import (
    numeral,
)
from logsearch.kernels.parse.keywords import LEVEL_WORD, keyword
from logsearch.kernels.parse.row import Row, flag, put, put_first, span
from logsearch.kernels.runtime.bits import LOWER, begins, literal, look
from logsearch.kernels.runtime.source import Bytes, large, shared
from logsearch.kernels.text.chars import (  # fmt: skip
    ALNUM,
    CLOSE_SQUARE,
    COLON,
    DIGIT,
    NAME,
    SLASH,
    SPACE,
    UPPER,
    WHITE,
    find,
    had,
    has,
    is_a,
    peek,
    skip,
    skip_back,
    skip_to,
)

_DEVICE, _NCCL, _ARROW, _VIA = literal(b" ["), literal(b"NCCL "), literal(b" -> "), literal(b"via ")
_CHANNEL, _RING, _TREE = literal(b"Channel "), literal(b"Ring "), literal(b"Tree ")
_COLLNET, _RECEIVE, _COMM = literal(b"CollNet "), literal(b"[receive"), literal(b"comm ")
_NET, _DIRECT, _SHARED = literal(b"NET/"), literal(b"direct"), literal(b" shared")
_RANK, _NRANKS, _PARENT = literal(b"rank "), literal(b"nranks "), literal(b"parent ")
_LOCAL_RANK, _BY, _PEER, _SET_BY = (
    literal(b"localRan"),
    literal(b"by "),
    literal(b"peer "),
    literal(b"set by e"),
)


@shared
def is_nccl_prefix(text: Bytes, colon: int, end: int) -> bool:
    """Whether `:pid:tid [device]` starts here."""
    i = skip(text, colon + 1, end, DIGIT)
    if i == colon + 1 or peek(text, i, end) != COLON:
        return False
    j = skip(text, i + 1, end, DIGIT)
    if j == i + 1 or not has(text, j, end, _DEVICE):
        return False
    i = skip(text, j + 2, end, DIGIT)
    if i == j + 2 or peek(text, i, end) != CLOSE_SQUARE:
        return False
    return _marker(text, i + 2, end) < end


@shared
def _marker(text: Bytes, i: int, end: int) -> int:
    """Where `NCCL ` stands, after up to three words of source position; else `end`."""
    for _ in range(4):
        if has(text, i, end, _NCCL):
            return i
        i = find(text, i, min(i + 200, end), SPACE) + 1
    return end


@shared
def _transport_end(text: Bytes, start: int, end: int) -> int:
    """A plugin's name may have spaces up to its slash, and so do `direct pointer` and `direct shared memory`.

    Some builds print the communicator next.
    """
    stop = find(text, start, end, SPACE)
    if has(text, start, end, _NET) and find(text, start + 4, stop, SLASH) == stop:
        slash = skip(text, stop, end, NAME | WHITE)
        stop = slash if peek(text, slash, end) == SLASH else stop
    while (had(text, stop, start, _DIRECT) or had(text, stop, start, _SHARED)) and stop < end:
        if has(text, stop + 1, end, _COMM) or not is_a(peek(text, stop + 1, end), ALNUM):
            break
        stop = skip(text, stop + 1, end, ALNUM)
    return skip_to(text, stop, end, WHITE) if peek(text, stop, end) == SLASH else stop


@shared
def _link(text: Bytes, i: int, end: int, row: Row) -> None:
    """What follows `Channel `: `00/0 : 1[1] -> 2[2] [send] via NET/IB/0`, or a ring's listing."""
    channel, i = numeral(text, i, end, row)
    put(row, CHANNEL, channel)
    source, i = numeral(text, skip(text, find(text, i, end, COLON) + 1, end, WHITE), end, row)
    i = find(text, i, end, SPACE)
    if not has(text, i, end, _ARROW):
        return
    target, i = numeral(text, i + 4, end, row)
    i = find(text, i, end, SPACE) + 1
    receives = has(text, i, end, _RECEIVE)
    if not has(text, i, end, _VIA):
        i = find(text, i, end, SPACE) + 1
    if not has(text, i, end, _VIA):
        return
    put(row, GROUP_RANK, target if receives else source)
    put(row, PEER, source if receives else target)
    put(row, TRANSPORT, span(i + 4, _transport_end(text, i + 4, end), row))


@shared
def _message(text: Bytes, i: int, end: int, row: Row) -> None:
    rank = -1
    while i < end:
        eight = look(text, i, end)
        stop = find(text, i, end, SPACE)
        if begins(eight, _RANK):
            rank = numeral(text, i + 5, end, row)[0]
            if rank >= 0 and begins(look(text, find(text, i + 5, end, SPACE) + 1, end) | LOWER, _NRANKS):
                put_first(row, GROUP_RANK, rank)
                put_first(row, GROUP_SIZE, numeral(text, find(text, i + 5, end, SPACE) + 8, end, row)[0])
        elif begins(eight, _PARENT):
            flag(row, SPLIT)
        elif begins(eight, _SET_BY):
            flag(row, SETTING)
        elif begins(eight, _BY) and has(text, i + 3, end, _LOCAL_RANK):
            put_first(row, PEER, numeral(text, i + 13, end, row)[0])
        elif begins(eight, _PEER):
            peer, after = numeral(text, i + 5, end, row)
            if not is_a(peek(text, after, end), NAME):
                put_first(row, PEER, peer)
        i = stop + 1


@large
def read_nccl(text: Bytes, start: int, colon: int, end: int, row: Row) -> None:
    """Reads a record for which `is_nccl_prefix` holds. The host's name begins no earlier than `start`."""
    host = skip_back(text, colon, start, NAME)
    if host < colon:
        put(row, HOST, span(host, colon, row))
    pid, i = numeral(text, colon + 1, end, row)
    put(row, PID, pid)
    device, i = numeral(text, skip(text, i + 1, end, DIGIT) + 2, end, row)
    put(row, DEVICE, device)
    i = _marker(text, i + 2, end) + 5
    stop = skip(text, i, end, UPPER)
    meaning = keyword(text, i, stop)
    if meaning & LEVEL_WORD:
        put(row, LEVEL, meaning & 255)
    i = stop + 1
    eight = look(text, i, end)
    if begins(eight, _CHANNEL) or begins(eight, _COLLNET):
        _link(text, i + 8, end, row)
    elif begins(eight, _RING) or begins(eight, _TREE):
        _link(text, i + 5, end, row)
    else:
        _message(text, i, end, row)
