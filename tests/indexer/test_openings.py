"""What joining reads from the start of each log agrees with what the reports read from all of it."""

import json
import random

import numpy as np
import pytest

from logsearch.columns import ABSENT, YEARLESS, ZONELESS
from logsearch.grouping import opening, opening_rows, reading
from logsearch.indexer.build import builder
from logsearch.runs import times
from logsearch.runs.reader import IndexReader
from logsearch.runs.roster import Roster
from logsearch.store import parses
from logsearch.store.stored_files import StoredFiles


def mixed_line(rng, rank):
    """One of the ways in which a line tells its writer or its time, or neither."""
    host, second = f"gpu-0{rank // 2}", rng.randrange(60)
    nccl = f"{host}:{700 + rank}:9 [{rank % 2}] NCCL INFO"
    return rng.choice(
        [
            "",
            "plain words",
            f"2025-04-12 10:00:{second:02},000 INFO dated",
            f"2025-13-45 10:00:{second:02},000 INFO no date",
            f"W0412 09:00:{second:02}.000000 {700 + rank} a.py:1] yearless",
            f"[rank{rank}]: labelled",
            f"rank {rank} of 8 on {host}",
            "world size: 16",
            f"[default{rank % 2}]:{nccl} Connected all rings",
            f"{rank}: [Rank {rank}] said",
            f"{nccl} comm 0x5a0 rank {rank} nranks 8 cudaDev {rank % 2} busId 2a000 - Init COMPLETE",
            json.dumps(
                {"log": f"[rank{rank}]: wrapped\n", "stream": "stdout", "time": "2025-04-12T08:00:00Z"}
            ),
        ][: rng.choice([2, 5, 11, 11, 11, 11, 12])]
    )


@pytest.mark.parametrize("seed", range(6))
def test_openings_tell_what_the_runs_of_their_files_do(site, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(block=300, stretch=1200))
    monkeypatch.setattr(opening_rows, "START", 12)
    monkeypatch.setattr(reading, "_MANY_CHANGES", seed)
    monkeypatch.setattr(reading, "_FEW_STAMPS", 1 + seed % 3)
    monkeypatch.setattr(reading, "_ROWS_PER_STAMP", 1 + seed)
    monkeypatch.setattr(parses, "_FEW", seed % 2)
    for file in range(45):
        ranks = rng.sample(range(8), rng.choice([1, 1, 3]))
        lines = (mixed_line(rng, rng.choice(ranks)) + "\n" for _ in range(rng.randrange(15)))
        name = rng.choice(["log", "log", f"rank{ranks[0]}"])
        site.write(f"job{file // 3}/{'abc'[file % 3]}-{name}.txt", "".join(2 * line for line in lines))
    site.index(run_pattern=r"job\d+")
    with IndexReader(site.archive.path) as reader:
        files = list(StoredFiles(reader.db).all())
        answers = reading.answers(reader, ["first_stamp", "processes", "world_size"], files)
        starts, found, sizes = (dict(zip((file.id for file in files), own, strict=True)) for own in answers)
        assert (
            any(start for start, *_ in starts.values())
            and any(sizes.values())
            and all(map(any, zip(*found.values(), strict=True)))
        )
        for data in map(reader.run, reader.runs_with_ids({file.run.id for file in reader.files()})):
            own = [found[file.id] for file in data.files]
            first_lines = {file.id: range(1, file.lines + 1)[:12] for file in data.files}
            rosters = [Roster(data, {id: lines}) for id, lines in first_lines.items()]
            assert opening.ranks_of(own) == [set(roster.hosts) for roster in rosters]
            assert (
                opening.world_size_of(own, [sizes[id] for id in first_lines])
                == Roster(data, first_lines).stated_size
            )
            alone = opening.sizes_alone(own, [sizes[id] for id in first_lines])
            assert alone == [opening.world_size_of([found[id]], [sizes[id]]) for id in first_lines]
            for file in data.files:
                start, time = starts[file.id][0], data.lines(file).first_time(11)
                assert (start and start % 86_400) == (
                    time and time / 1e6 % 86_400
                )  # the year may be the run's


@pytest.mark.parametrize("seed", range(4))
def test_an_excerpt_has_what_the_whole_columns_have_in_its_rows(site, monkeypatch, seed):
    def spelled(columns, name, rows):
        values, strings = columns[name][rows].tolist(), columns.strings(name)
        return [[*strings, None][value] for value in values] if name == "host" else values

    rng, names, excerpts = random.Random(seed), [*opening.PROCESS_COLUMNS, "minute", "micros"], 0
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(block=1000, stretch=6000))
    lines = (mixed_line(rng, rng.randrange(8)) for _ in range(3000))
    shapes = ["{}\n", "{}\n", "{}\r", "\x1b[32m{}\x1b[0m\r\n"]
    site.write("a.log", "".join(rng.choice(shapes).format(line) for line in lines if "wrapped" not in line))
    site.index()
    with IndexReader(site.archive.path) as reader:
        for stretch in reader.run(reader.runs()[0]).stretches:
            tables, count = stretch.opened.tables, len(stretch)
            rows = np.array(sorted(rng.sample(range(count), rng.randrange(count // 4))), int)
            excerpt, places = tables.excerpt(rows)
            excerpts += excerpt is not tables
            for name in names:
                assert spelled(excerpt, name, places) == spelled(tables, name, rows)
                assert tables.may_state([name])[tables[name] != -1].all()
    assert excerpts > 10


def test_files_have_one_pattern_only_if_they_have_the_same_ranks(site):
    def job(name, host, pid, other_host, other_pid):
        init = "comm 0x5a0 rank 3 nranks 8 cudaDev 3 busId 2a000 - Init COMPLETE"
        site.write(f"{name}/a.txt", f"{host}:{pid}:9 [3] NCCL INFO {init}\n")
        site.write(f"{name}/b.txt", f"{other_host}:{other_pid}:9 [3] NCCL INFO Connected all rings\n")

    job("job0", "gpu-01", 700, "gpu-01", 700)
    job("job1", "gpu-07", 912, "gpu-07", 912)
    job("job2", "gpu-01", 700, "gpu-01", 701)
    job("job3", "gpu-01", 700, "gpu-02", 700)
    site.index()
    with IndexReader(site.archive.path) as reader:
        files = list(StoredFiles(reader.db).all())
        [found] = reading.answers(reader, ["processes"], files)
    by_path = [own for _, own in sorted(zip((file.path for file in files), found, strict=True))]
    jobs = [by_path[at : at + 2] for at in range(0, 8, 2)]
    patterns = list(map(opening.pattern_of, jobs))
    assert list(map(patterns.index, patterns)) == [0, 0, 2, 3]
    assert list(map(opening.ranks_of, jobs)) == 2 * [[{3}, {3}]] + 2 * [[{3}, set()]]


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin"])
@pytest.mark.parametrize("zoneless", [0, ZONELESS])
def test_a_single_stamp_has_the_time_that_it_has_in_a_column(zone, zoneless):
    days = (
        np.array(["2025-03-30", "2025-10-26"], "datetime64[m]").astype(int).tolist()
    )  # Berlin's clocks change
    dated = [day + minute for day in days for minute in range(0, 240, 15)]
    for minute in [*dated, YEARLESS, YEARLESS - 300 * 1440]:
        [time] = times.microseconds(np.array([minute]), np.array([zoneless]), days[1], zone)
        assert times.minute_in_utc(minute, bool(zoneless), days[1], zone) * 60_000_000 == time
    assert times.minute_in_utc(ABSENT, bool(zoneless), days[1], zone) < 0
