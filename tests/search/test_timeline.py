"""`--sort time` gives the order that sorting every hit by its moment gives."""

import random
from datetime import UTC, datetime, timedelta
from itertools import groupby

import pytest

from logsearch import LogsearchError
from logsearch.finding import timeline
from logsearch.indexer.build import builder
from logsearch.search import scan

START = datetime(2025, 3, 2, tzinfo=UTC)
NEVER = datetime.min.replace(tzinfo=UTC)


def random_log(rng):
    clock, lines = START + timedelta(minutes=rng.randrange(300)), []
    stamped, spelling = (
        rng.choice([0, 0.05, 0.5, 1]),
        rng.choice(["%Y-%m-%d %T"] * 3 + ["INFO %m-%d %T a.py:1]"]),
    )
    for step in range(rng.randrange(1, 120)):
        clock += timedelta(seconds=rng.choice([0, 0, 1, 70, 600, -200]))
        stamp = f"{clock:{spelling}} " if rng.random() < stamped else ""
        lines.append(f"[rank{rng.randrange(3)}]: {stamp}{rng.choice(['apple', 'pear'])} {step} and pear")
    return "".join(line + rng.choice(["\n", "\n", "\r", "\n\n"]) for line in lines)


def by_moment(archive):
    """Every record, in order of time."""
    keyed = []
    for _, hits in groupby(archive.search(), lambda hit: hit.file):
        hits = list(hits)
        moment = next((hit.time for hit in hits if hit.time), NEVER)
        for hit in hits:
            moment = hit.time or moment
            keyed.append((moment, hit))
    return [hit for _, hit in sorted(keyed, key=lambda pair: pair[0])]


@pytest.mark.parametrize("seed", range(6))
def test_against_a_plain_sort(archive_of, monkeypatch, seed):
    rng = random.Random(seed)
    if seed:
        monkeypatch.setattr(builder, "SIZES", builder.Sizes(200, 2000, 9000, stretch=rng.choice([200, 700])))
    monkeypatch.setattr(timeline, "_WAITING", rng.choice([0, 3000]) if seed else 1 << 20)
    archive = archive_of({f"job{n % 3}/{'abcdefgh'[n]}.log": random_log(rng) for n in range(8)})
    every = by_moment(archive)
    assert list(archive.search(sort="time")) == every
    assert list(archive.search(reverse=True)) == every[::-1]
    some = [hit for hit in every if "apple" in hit.text and hit.rank == 1]
    assert some and list(archive.search("apple", rank=1, sort="time")) == some
    assert list(archive.search("apple", rank=1, sort="time", reverse=True, limit=5)) == some[::-1][:5]
    parts = [hit._replace(text="pear") for hit in every[:9] for _ in range(hit.text.count("pear"))]
    assert list(archive.search("pear", sort="time", only_matching=True, limit=9)) == parts


@pytest.mark.parametrize("reverse", [False, True])
def test_the_first_hits_are_found_without_reading_the_rest(archive_of, monkeypatch, reverse):
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(500, 4000, stretch=1000))
    lines = [f"{START + timedelta(minutes=n):%F %T} tick {n}" for n in range(3000)]
    archive, sifted, sift = archive_of({"a.log": "\n".join(lines)}), [], scan.sift
    monkeypatch.setattr(scan, "sift", lambda *arguments: sifted.append(1) or sift(*arguments))
    found = [hit.text for hit in archive.search("tick", sort="time", reverse=reverse, limit=3)]
    assert found == (lines[::-1] if reverse else lines)[:3] and len(sifted) <= 3


def test_a_file_with_no_year_takes_its_runs(archive_of):
    logs = {
        "job/rank0.log": "2019-06-03 08:00:02 b\n",
        "job/rank1.log": "I0603 08:00:01.000000 7 a.py:1] a\n",
    }
    hits = archive_of(logs).search(sort="time")
    assert [(hit.rank, hit.time.year) for hit in hits] == [(1, 2019), (0, 2019)]


def test_a_cancellation_has_its_time(archive_of):
    line = "slurmstepd: error: *** STEP 81.0 ON n1 CANCELLED AT 2025-06-01T10:00:07 DUE TO TIME LIMIT ***"
    [hit] = archive_of({"a.log": f"step 1\n{line}\n"}).search("STEP 81", since="2025-06-01")
    assert (hit.time, hit.level) == (datetime(2025, 6, 1, 10, 0, 7, tzinfo=UTC), "error")


@pytest.mark.parametrize(
    "options", [{"sort": "rank"}, {"reverse": True, "after": 1}, {"only_matching": True, "invert": True}]
)
def test_what_makes_no_sense_is_refused(archive_of, options):
    with pytest.raises(LogsearchError):
        archive_of({"a.log": "x\n"}).search("x", **options)
