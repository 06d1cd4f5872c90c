"""Keeps what a growing run says of its processes from one look to the next, so that a filter reads only new text."""

from typing import Any

from logsearch.following.growth import Growth
from logsearch.runs.processes import provide_processes, sightings_in
from logsearch.runs.run import RunData
from logsearch.runs.sightings import Sightings
from logsearch.runs.spans import Span


class KnownRanks:
    def __init__(self) -> None:
        self._members: dict[tuple[Any, ...], None] = {}
        self._prefixes: dict[tuple[Any, ...], None] = {}  # with files by their ids, since their places change
        self._started = False

    def provide(self, data: RunData, growths: list[Growth]) -> None:
        """Gives a run its table of processes. It must see each growth of the run."""
        grown = (
            part for each in growths for part in data.lines(each.file).stretches(each.pieces[0].first_line)
        )
        members, prefixes = sightings_in(data, Span(list(grown) if self._started else data.parts))
        self._members |= dict.fromkeys(members)
        self._prefixes |= {(host, data.files[place].id, *rest): None for host, place, *rest in prefixes}
        self._started, places = True, data.file_places
        placed = [(host, places[id], *rest) for host, id, *rest in self._prefixes if id in places]
        provide_processes(data, Sightings(list(self._members), placed))
