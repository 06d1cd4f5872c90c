"""The built-in messages, each against the samples of its file."""

import pytest

from logsearch.formats.files import built_in, entries
from logsearch.formats.messages import messages
from logsearch.reports.meaning import meaning
from logsearch.reports.prefixes import split_prefix
from logsearch.search.query import Query

KNOWN = messages(built_in())
SAMPLES = [sample for sample in entries(built_in(), "sample") if "role" in sample.values]


def place(entry):
    return f"{entry.file.name}:{entry.line()}"


@pytest.mark.parametrize("sample", SAMPLES, ids=place)
def test_a_sample_means_what_it_says(sample):
    line, roles = sample.values["line"], sample.texts("role")
    found = meaning(built_in(), line, split_prefix(line)[1])
    assert found["roles"] == [] if roles == ["none"] else set(roles) <= set(found["roles"])
    assert found["cause"] == sample.values.get("cause")
    assert found["settings"] == sample.values.get("settings", {})
    assert roles == ["none"] or sample.file.name in found["formats"]


def test_each_message_is_sound_and_has_a_sample_that_search_finds():
    unsampled = {known: place(known.entry) for known in KNOWN.all}
    for sample in SAMPLES:
        line = sample.values["line"]
        for known, _ in KNOWN.matching(line, split_prefix(line)[1]):
            known.check()
            assert Query(known.find).keep([line.encode()])
            if known.entry.file == sample.file:
                unsampled.pop(known, None)
    assert not list(unsampled.values())
