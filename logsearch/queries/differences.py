"""The questions about settings that differ: among some runs, and between the attempts of one."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from logsearch.credentials import masked_setting
from logsearch.queries.location import IndexLocation, Names, chosen_runs
from logsearch.runs.settings.kept import Setting, as_text, identity, latest, settings_by_run


class Variant(NamedTuple):
    """The value that one run gives a setting."""

    number: int  # which runs share if their values mean the same, even where masks or cuts hide that
    text: str


class Change(NamedTuple):
    key: str
    before: str
    after: str


def _meaning(settings: Sequence[Setting]) -> frozenset[object]:
    """Of one key in one attempt, where ranks may have given it several values."""
    return frozenset(identity(each.value) for each in settings)


def _text(settings: Sequence[Setting]) -> str:
    value = [each.value for each in settings] if settings[1:] else settings[0].value
    text, _ = as_text(masked_setting(settings[0].key, value))
    return "null" if text is None else text or '""'


def differing_settings(index: IndexLocation, run: Names) -> dict[str, dict[str, Variant]]:
    """What `diff --config` finds for two runs, for any number: each key with the runs that have it.

    The keys that the most runs have come first.
    """
    found: dict[str, dict[str, Variant]] = defaultdict(dict)
    numbers: dict[str, dict[frozenset[object], int]] = defaultdict(dict)
    with index.reader() as reader:
        runs = chosen_runs(reader, run)
        for each, settings in settings_by_run(reader, runs):
            for key, own in latest(settings).items():
                number = numbers[key].setdefault(_meaning(own), len(numbers[key]))
                found[key][each.name] = Variant(number, _text(own))
    keys = [key for key in found if len(numbers[key]) > 1 or len(found[key]) < len(runs)]
    return {key: found[key] for key in sorted(keys, key=lambda key: (-len(found[key]), key))}


def changed_settings(index: IndexLocation, run: str) -> dict[int, list[Change]]:
    """For each attempt, the keys that it gave another value than the last attempt that printed them."""
    printed: dict[tuple[int, str], list[Setting]] = defaultdict(list)
    with index.reader() as reader:
        for _, settings in settings_by_run(reader, chosen_runs(reader, run)):
            for each in settings:
                printed[each.attempt, each.key].append(each)
    last: dict[str, list[Setting]] = {}
    changes: dict[int, list[Change]] = defaultdict(list)
    for (attempt, key), own in sorted(printed.items()):
        if key in last and _meaning(last[key]) != _meaning(own):
            changes[attempt].append(Change(key, _text(last[key]), _text(own)))
        last[key] = own
    return dict(changes)
