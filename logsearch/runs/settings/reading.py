"""Works out a run's settings, from the records that the kernels flagged and those that continue them."""

from collections import defaultdict
from itertools import groupby
from operator import itemgetter
from typing import Any

from logsearch.credentials import masked_setting
from logsearch.runs.run import RunData
from logsearch.runs.settings.choosing import feed
from logsearch.runs.settings.found import Found
from logsearch.runs.settings.kept import identity
from logsearch.runs.settings.meanings import meanings_for
from logsearch.runs.settings.mentioning import own_sentences
from logsearch.runs.settings.reader import SettingsReader
from logsearch.runs.settings.sentences import stated
from logsearch.store.catalog import File
from logsearch.tables.rows import spelled

MOST_VALUES = 8
"""That a key may take in one attempt and still pass for a setting, where the format does not say."""


class _Distinct:
    """Keeps the first place of each key and value in an attempt."""

    def __init__(self) -> None:
        self._values: dict[str, dict[object, tuple[int, int, str, Any]]] = defaultdict(dict)
        self._guesses: dict[str, int] = defaultdict(int)
        self._unsure: set[tuple[str, object]] = set()
        self.file = 0  # its place in the run

    def add(self, found: list[Found]) -> None:
        for line, key, value, certain in found:
            known, same = self._values[key], identity(value)
            if same in known:
                if certain and self._unsure:
                    self._unsure.discard((key, same))
            elif certain or self._guesses[key] <= MOST_VALUES:
                known[same] = self.file, line, key, value
                if not certain:
                    self._guesses[key] += 1
                    self._unsure.add((key, same))

    def kept(self) -> list[tuple[int, int, str, Any]]:
        """The file, line, key and value of each."""
        changing = {(key, same) for key, same in self._unsure if self._guesses[key] > MOST_VALUES}
        kept = [
            entry
            for key, known in self._values.items()
            for same, entry in known.items()
            if not changing or (key, same) not in changing
        ]
        return sorted(kept, key=itemgetter(0, 1))


def _stated_anywhere(data: RunData) -> dict[File, list[Found]]:
    found: dict[File, list[Found]] = defaultdict(list)
    sentences = own_sentences(data.reader.formats)
    for batch in data.mentions(sentences.queries) if sentences.all else ():
        for said in batch:
            found[said.file] += stated(sentences, said.line, said.own, said.body.rstrip())
    return found


def settings_of(data: RunData) -> list[tuple[Any, ...]]:
    """For each attempt and file: its number and path, and lists of the keys, values, lines and masks.

    A mask is the position of a value that holds a credential, and the text to show in its place.
    """
    own, launches, meanings = _stated_anywhere(data), data.attempts, meanings_for(data.reader.formats)
    distinct = {attempt.number: _Distinct() for attempt in launches}
    for file in data.measured_files:
        for attempt in launches:
            if lines := attempt.lines.get(file.id):
                distinct[attempt.number].file = data.file_places[file.id]
                feed(
                    data.lines(file, lines),
                    SettingsReader(lines.start, distinct[attempt.number].add, meanings),
                )
        for found in own[file]:
            distinct[data.attempt_at(file, found[0])].add([found])
    parts = []
    for number, known in distinct.items():
        for place, kept in groupby(known.kept(), itemgetter(0)):
            _, where, keys, values = zip(*kept, strict=True)
            shown = enumerate(map(masked_setting, keys, values))
            masks = [(at, text) for at, text in shown if isinstance(text, str) and text != values[at]]
            parts.append((number, spelled(data.files[place].path), keys, values, where, masks))
    return parts
