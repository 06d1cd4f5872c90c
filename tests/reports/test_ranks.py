import random

import pytest

from logsearch import LogsearchError
from tests.reports.logs import init, timeout


def paced(seconds, steps=20, noise=0.02, value="step_time: {seconds:.4f}s"):
    """A log in which each rank's steps take about its own number of seconds."""
    draw = random.Random(1)
    return "".join(
        f"[rank{rank}]: step {step} | loss 2.5 | {value.format(seconds=took, rate=1000 / took)}\n"
        for step in range(1, steps + 1)
        for rank, usual in enumerate(seconds)
        for took in [usual * draw.uniform(1 - noise, 1 + noise)]
    )


PACES = {
    "one of eight": (paced([1] * 5 + [1.5, 1, 1]), [5]),
    "one of two": (paced([1.3, 1]), [0]),
    "one node of two": (paced([1] * 4 + [2] * 4), [4, 5, 6, 7]),
    "one long step": (paced([1] * 4) + "[rank2]: step 21 | loss 2.5 | step_time: 900.0s\n", []),
    "barely slower": (paced([1, 1, 1, 1.05], noise=0), []),
    "one is quicker": (paced([1, 1, 1, 0.5]), []),
    "all differ": (paced([1, 1.2, 1.4, 1.6, 1.8, 2]), []),
    "few noisy points": (paced([1] * 3, steps=3, noise=0.5), []),
    "no time at all": (paced([1] * 3, value="step_time: 0s") + "[rank1]: step 21 | step_time: nan\n", []),
}


def test_slow_ranks_stand_out_by_their_medians(archive_of):
    archive = archive_of({f"{name}.log": text for name, (text, _) in PACES.items()})
    found = {name: [] for name in PACES}
    for row in archive.ranks(slow="step_time").to_pylist():
        found[row["run"]].append(row["rank"])
    assert {name: sorted(own) for name, own in found.items()} == {
        name: own for name, (_, own) in PACES.items()
    }


def test_a_slow_rank_has_a_low_rate_and_its_row_points_at_its_median(archive_of):
    started = "".join(init(rank, "COMPLETE") for rank in range(4))
    text = started + paced([1, 1, 1, 2], steps=21, value="tokens_per_sec: {rate:.1f}")
    [row] = archive_of({"a.log": text}).ranks(slow="tokens_per_sec").to_pylist()
    assert (row["rank"], row["host"], row["points"], round(row["ratio"], 1)) == (3, "box1", 21, 2)
    assert text.splitlines()[row["line"] - 1].endswith(f"tokens_per_sec: {row['median']}")


def test_says_why_no_rank_is_slow(archive_of, cli):
    archive = archive_of({"even.log": paced([1, 1]), "alone.log": paced([1])})
    for run, name, message in (
        ("even", "step_time", "found no slow rank"),
        ("alone", "step_time", "no attempt has two ranks"),
        ("even", "step_tim", "the closest: step_time"),
    ):
        done = cli(archive, "ranks", "--slow", name, "--run", run)
        assert (done.returncode, done.stdout) == (1, "") and message in done.stderr
    with pytest.raises(LogsearchError, match="takes the name"):
        archive.ranks(slow="")


def test_ranks_that_are_alike_are_shown_once(archive_of, cli):
    text = paced([1] * 64, steps=2) + "".join(timeout(rank) for rank in range(64) if rank != 9)
    archive = archive_of({"a.log": text})
    _, waiting, hung = cli(archive, "ranks").stdout.splitlines()
    assert "0-8,10-63 (63)" in waiting and "Watchdog" in waiting
    assert hung.split()[2] == "9" and "yes" in hung
    assert [len(cli(archive, "ranks", flag).stdout.splitlines()) for flag in ("--all", "--json")] == [65, 64]
