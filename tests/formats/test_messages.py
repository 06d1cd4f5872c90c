"""The built-in formats, each against the samples of its file."""

import pytest

from logsearch.formats.files import built_in, entries
from logsearch.formats.messages import Role, messages
from logsearch.reports.explain import check_samples, explain
from logsearch.search.query import Query

KNOWN = messages(built_in())
SAMPLES = [sample for sample in entries(built_in(), "sample") if "role" in sample.values]


def place(entry):
    return f"{entry.file.name}:{entry.line()}"


@pytest.mark.parametrize("file", built_in(), ids=lambda file: file.name)
def test_a_format_has_samples_that_give_what_they_say(file):
    count, faults = check_samples(file, built_in())
    assert count and faults == []


@pytest.mark.parametrize("sample", SAMPLES, ids=place)
def test_a_sample_means_no_more_than_it_says(sample):
    [found] = explain(built_in(), sample.values["line"].encode())
    assert found["cause"] == sample.values.get("cause")
    assert found["settings"] == sample.values.get("settings", {})
    assert sample.texts("role") == ["none"] or sample.file.name in found["formats"]


def test_each_message_is_sound_and_has_a_sample_that_search_finds():
    unsampled = {known: place(known.entry) for known in KNOWN.all}
    for sample in SAMPLES:
        line = sample.values["line"]
        [row] = explain(built_in(), line.encode())
        for known, _ in [*KNOWN.matching(line), *KNOWN.matching(line, row["message"])]:
            known.check()
            assert Query(known.find).keep([line.encode()])
            if known.entry.file == sample.file:
                unsampled.pop(known, None)
    assert not list(unsampled.values())


@pytest.mark.parametrize("role", Role)
def test_asking_for_one_role_finds_all_its_messages(role):
    assert messages(built_in(), role).all == [each for each in messages(built_in()).all if role in each.roles]
