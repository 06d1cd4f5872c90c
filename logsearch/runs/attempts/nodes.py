"""Lines up the folders in which torchrun or kubelet keep each node's launches.

Their numbers count a node's own restarts, and a node that joins again starts at 0. So stamps decide,
where there are any.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from logsearch.indexer.sources.naming import read_path
from logsearch.runs.attempts.launches import SILENCE
from logsearch.runs.run import RunData
from logsearch.runs.start_messages import START
from logsearch.store.catalog import File

_SECOND = 1_000_000
_AT_ONCE = 5 * _SECOND  # pods of one name that start within this are parallel


def _starts_of_attempts(launches: list[tuple[int, int, str]]) -> list[int]:
    """Takes the start, end and node of each. Another attempt begins when a node starts again, or after a silence."""
    starts, nodes, over = list[int](), dict[str, int](), 0
    for start, end, node in sorted(launches):
        if not starts or start - nodes.get(node, start) > _AT_ONCE or start > over + SILENCE * _SECOND:
            starts.append(start)
            nodes = {}
        nodes[node], over = start, max(over, end)
    return starts


def places_of(data: RunData, chains: Sequence[Sequence[File]]) -> dict[int, int]:
    """By a file's id, the place of its attempt among the run's. Each chain has the versions of one log."""
    launches: dict[tuple[str, str, int, int], list[File]] = defaultdict(list)
    for chain in chains:
        versions = Counter[str]()
        for file in chain:
            node = read_path(file.path).node
            pod = file.path.rsplit("/", 2)[0] * ("/attempt_" not in file.path)
            launches[node, pod, file.attempt or 1, versions[file.path]].append(file)
            versions[file.path] += 1
    by_number = {file.id: key[2] - 1 + key[3] for key, files in launches.items() for file in files}
    if len({key[:2] for key in launches}) < 2:
        return by_number
    spans = {}
    for key, files in launches.items():
        if firsts := list(filter(None, (data.lines(file).first_time(START) for file in files))):
            spans[key] = min(firsts), max(data.lines(file).last_time() or 0 for file in files), key[0]
    starts = _starts_of_attempts(list(spans.values()))
    if len(spans) < len(launches) and len(starts) <= max(by_number.values()):
        return by_number
    places, following = dict[int, int](), dict[tuple[str, str], int]()
    for key in sorted(spans, key=lambda key: (spans[key], key), reverse=True):
        nearest = min(range(len(starts)), key=lambda place: abs(starts[place] - spans[key][0]))
        following[key[:2]] = max(min(nearest, following.get(key[:2], len(starts)) - 1), 0)
        places |= dict.fromkeys((file.id for file in launches[key]), following[key[:2]])
    return by_number | places
