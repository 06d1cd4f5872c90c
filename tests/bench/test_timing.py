import sys

import pytest

from bench.results import BenchError, Row
from bench.timing import Timer, run_once

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the suite reads /proc")


def script(code):
    return [sys.executable, "-S", "-c", code]


def test_memory_is_the_whole_trees_and_not_the_callers():
    ballast = b"x" * 200_000_000
    assert run_once([["true"]]).memory < len(ballast) / 4
    twins = "import os, time; child = os.fork(); held = b'x' * 60_000_000; time.sleep(1); child and os.wait()"
    assert run_once([script(twins)]).memory > 120_000_000


def test_a_pipeline_writes_its_output(tmp_path):
    run_once([script("print('a'); print('b')"), ["tail", "-n", "1"]], tmp_path / "out")
    assert (tmp_path / "out").read_text() == "b\n"


def test_status_1_is_only_for_a_search_that_found_nothing():
    assert run_once([["false"]], searching=True).runs == 1
    with pytest.raises(BenchError, match=r"exited with \[1\]"):
        run_once([["false"]])
    with pytest.raises(BenchError, match="ZeroDivisionError"):
        run_once([script("1 / 0")], searching=True)


@pytest.mark.parametrize("patience, expected", [(100, (1, 30, 3)), (4, (2, 30, 2))])
def test_best_time_and_worst_memory(patience, expected):
    runs = (Row("", seconds=seconds, memory=10 * seconds) for seconds in (3, 2, 1))
    row = Timer(3).best("case", runs.__next__, patience=patience)
    assert (row.seconds, row.memory, row.runs) == expected


def test_the_middle_round_has_the_median_ratio_or_else_the_median_time():
    def giving(*seconds):
        times = iter(seconds)
        return lambda: Row("", seconds=next(times))

    paired = Timer(1).middle_round([giving(1, 9, 4), giving(2, 6, 1)])
    assert [row.seconds for row in paired] == [9, 6]
    assert [row.seconds for row in Timer(1).middle_round([giving(1, 9, 4)])] == [4]
