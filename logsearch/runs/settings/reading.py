"""Works out a run's settings, from the records that the kernels flagged and those that continue them."""

from collections import defaultdict
from itertools import groupby
from operator import itemgetter
from typing import Any

from logsearch.runs.attempts import attempt_of, attempts
from logsearch.runs.formats import formats_of
from logsearch.runs.mentions import find
from logsearch.runs.rows import spelled
from logsearch.runs.run_data import RunData
from logsearch.runs.settings.choosing import feed
from logsearch.runs.settings.found import Found
from logsearch.runs.settings.kept import identity
from logsearch.runs.settings.mentioning import own_sentences
from logsearch.runs.settings.reader import SettingsReader
from logsearch.runs.settings.sentences import stated
from logsearch.store.catalog import File, Run, Snapshot

MOST_VALUES = 8
"""That a key may take in one attempt and still pass for a setting, where the format does not say."""


class _Distinct:
    """Keeps the first place of each key and value in an attempt."""

    def __init__(self) -> None:
        self._values: dict[str, dict[object, tuple[int, Found]]] = defaultdict(dict)
        self._guesses: dict[str, int] = defaultdict(int)
        self.file = 0  # its place in the run

    def add(self, found: Found) -> None:
        if not found.certain and self._guesses[found.key] > MOST_VALUES:
            return
        known = self._values[found.key]
        same = identity(found.value)
        if same not in known:
            self._guesses[found.key] += not found.certain
            known[same] = (self.file, found)
        elif found.certain and not known[same][1].certain:
            known[same] = (known[same][0], known[same][1]._replace(certain=True))

    def kept(self) -> list[tuple[int, Found]]:
        kept = [
            entry
            for key, known in self._values.items()
            for entry in known.values()
            if entry[1].certain or self._guesses[key] <= MOST_VALUES
        ]
        return sorted(kept, key=lambda entry: (entry[0], entry[1].line))


def _stated_anywhere(snapshot: Snapshot, run: Run) -> dict[File, list[Found]]:
    found: dict[File, list[Found]] = defaultdict(list)
    sentences = own_sentences(snapshot)
    for said in find(snapshot, sentences.queries, run) if sentences.all else ():
        found[said.place.file] += stated(sentences, said.line, said.own, said.body.rstrip())
    return found


def settings_of(snapshot: Snapshot, run: Run) -> list[tuple[Any, ...]]:
    """For each attempt and file: its number and path, and lists of the keys, values and lines."""
    data, own, launches = RunData.of(snapshot, run), _stated_anywhere(snapshot, run), attempts(snapshot, run)
    distinct = {attempt.number: _Distinct() for attempt in launches}
    for place, file in enumerate(data.files):
        for attempt in launches:
            if lines := attempt.lines.get(file.id):
                distinct[attempt.number].file = place
                feed(
                    data,
                    file,
                    lines,
                    SettingsReader(lines.start, distinct[attempt.number].add, formats_of(snapshot)),
                )
        for found in own[file]:
            distinct[attempt_of(launches, file, found.line)].add(found)
    parts = []
    for number, known in distinct.items():
        for place, kept in groupby(known.kept(), itemgetter(0)):
            where, keys, values, _ = zip(*(found for _, found in kept), strict=True)
            parts.append((number, spelled(data.files[place].path), keys, values, where))
    return parts
