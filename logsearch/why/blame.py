"""Says what a failure points at, and which hosts the logs give evidence against. A wrong host is worse than none."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from logsearch.formats.messages import Role
from logsearch.runs.events.ending import Ending
from logsearch.runs.events.event import Event
from logsearch.runs.statements import Statement
from logsearch.search.host_lists import machine
from logsearch.tables.rows import Row
from logsearch.why.case import Case
from logsearch.why.causes import NETWORK, NODE, OF_THE_PROGRAM, OUTSIDE, PROGRAM, SENT
from logsearch.why.evidence import evidence_of
from logsearch.why.suspects import Suspicion

_WITNESSES = (Role.TIMEOUT, Role.STOP, Role.ECHO)
_WORK_LINES = 5  # that a save or an evaluation may print before it stalls
_SHOWN = 3  # lines of evidence against one host


class Blame(NamedTuple):
    points_at: str | None = None
    hosts: Sequence[str] = ()
    evidence: Sequence[Row] = ()


def _last_words(case: Case, ranks: set[int], cause: Event) -> dict[int, Statement]:
    """What each of these ranks printed last, but for what a launcher says of it after the cause."""
    found: dict[int, Statement] = {}
    for lines in case.lines.values():
        if lines.file.rank is None or lines.file.rank in ranks:
            own = lines.between(lines.start, cause.start) if lines.file == cause.file else lines
            for rank, said in own.last_of_ranks(ranks).items():
                if rank not in found or (said.clock or 0) > (found[rank].clock or 0):
                    found[rank] = said
    return found


def _slow_work(case: Case, ranks: set[int], words: dict[int, Statement], cause: Event) -> Statement | None:
    """The start of a save among a suspect's last words, or of an evaluation that only rank 0 has not come back from.

    Rank 0 often prints without a label.
    """
    last = list(words.values())
    for ending in case.endings if 0 in ranks else ():
        above = ending.lines.between(ending.lines.start, cause.start)
        own = Ending(case.classifier, above) if ending.file == cause.file else ending
        since = own.steps[-1].line if own.steps else 0
        last += [said for said in own.words[:_WORK_LINES] if said.rank is None and said.line >= since]
    roles = (Role.SAVING, Role.EVALUATING) if ranks == {0} else (Role.SAVING,)
    return next((said for said in last for role in roles if case.classifier.has(role, said)), None)


def _of_suspects(case: Case, cause: Event, suspicion: Suspicion) -> Blame:
    ranks, hosts = set(suspicion.ranks), case.roster.hosts
    words = _last_words(case, ranks, cause)
    if begun := _slow_work(case, ranks, words, cause):
        return Blame(PROGRAM, (), [evidence_of(begun)])
    by_host: dict[str, list[Row]] = defaultdict(list)
    for rank in suspicion.ranks:
        if host := hosts.get(rank):
            by_host[machine(host)] += [evidence_of(words[rank])] if rank in words else []
    evidence = [*suspicion.evidence, *(each for own in by_host.values() for each in own[:_SHOWN])]
    return Blame(NODE if by_host else None, sorted(by_host), evidence or [evidence_of(cause.said)])


def _link_errors(case: Case) -> Iterator[tuple[str | None, str | None, Statement]]:
    """The host that reports each, and the address of the other end."""
    for said in chain(case.statements_with(Role.LINK), case.statements_with(Role.CLUE)):
        peers = (groups.get("peer") for groups in case.classifier.culprits_in(said))
        yield said.host and machine(said.host), next(filter(None, peers), None), said


def _of_links(case: Case) -> Blame | None:
    """An address that several hosts report errors from is guilty, as is a host that alone cannot reach several."""
    reporters, peers = defaultdict[str, dict[str, Statement]](dict), defaultdict[str, set[str]](set)
    for host, peer, said in _link_errors(case):
        if host and peer:
            reporters[peer].setdefault(host, said)
            peers[host].add(peer)
    if not reporters:
        return None
    owners = {groups["address"]: said for said, groups in case.told(Role.ADDRESS) if said.host}
    guilty = [peer for peer, own in reporters.items() if len(own) > 1 and 2 * len(own) > len(peers)]
    if len(guilty) == 1:
        owner = owners.get(guilty[0])
        host = machine(owner.host or "" if owner else guilty[0])
        lines = [*list(reporters[guilty[0]].values())[:_SHOWN], *filter(None, [owner])]
        return Blame(NETWORK, [host] * (host in case.roster.machines), list(map(evidence_of, lines)))
    if len(peers) == 1 and len(reporters) > 1:
        lines = [said for own in reporters.values() for said in own.values()]
        return Blame(NETWORK, list(peers), list(map(evidence_of, lines[:_SHOWN])))
    return Blame(NETWORK)


def _is_blameless(case: Case, cause: Event) -> bool:
    rest = [said for said, _ in cause.traceback.rest] if cause.traceback else []
    return any(case.classifier.has(Role.BLAMELESS, said) for said in (cause.said, *rest))


def blame(case: Case, cause: Event, host: str | None, ranks: Sequence[int], suspicion: Suspicion) -> Blame:
    """The cause struck first on `host`, and these `ranks` printed it."""
    name = cause.signature.cause
    of_network = name in ("network_error", "nccl_error")
    if suspicion.is_mismatch:
        return Blame(PROGRAM, (), suspicion.evidence)
    by_links = _of_links(case) if of_network or cause.role is Role.TIMEOUT else None
    if by_links and by_links.hosts:
        return by_links
    if suspicion.ranks:
        return _of_suspects(case, cause, suspicion)
    if by_links:
        return by_links
    if name in OF_THE_PROGRAM or _is_blameless(case, cause):
        return Blame(None if name == "exit" else NETWORK if name == "network_error" else PROGRAM)
    if name in SENT or cause.role is Role.STOP:
        return Blame(OUTSIDE)
    if cause.role in _WITNESSES or (
        cause.vague and cause.role is not Role.CRASH
    ):  # an abort, or an order to stop
        return Blame()
    if len({machine(each) for rank in ranks if (each := case.roster.hosts.get(rank))}) > 1:
        return Blame(NETWORK if of_network else PROGRAM)
    return Blame(NETWORK if of_network else NODE, [machine(host)] if host else [], [evidence_of(cause.said)])
