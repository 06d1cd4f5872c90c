"""The section on a cluster's year, at a tiny size."""

import sys

import pytest

from bench.data import Data
from bench.results import BenchError
from bench.sections import hosts
from bench.suite import Suite

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the suite reads /proc")


def test_each_question_is_timed_and_has_its_rows(tmp_path):
    (tmp_path / "scratch").mkdir()
    suite = Suite(Data(tmp_path, None, 300_000, 0), tmp_path / "scratch", repeats=1)
    first, *rows = hosts.run(suite)
    assert first.note == "30 attempts, 4 nodes"
    assert {row.case: row.hits for row in rows} == {
        hosts.BY_CAUSE: 4,
        hosts.HOSTS: 4,
        hosts.GOODPUT: 3,
        hosts.ONE_RUN: 1,
    }


def test_a_wrong_answer_fails_the_section():
    answers = {hosts.BY_CAUSE: [{"cause": "node_failure", "failures": 3}], hosts.HOSTS: [{"failures": 2}]}
    with pytest.raises(BenchError, match="failures blamed on hosts are 2, not 3"):
        hosts._check(answers | {hosts.GOODPUT: [], hosts.ONE_RUN: []}, groups=3)
