from pathlib import Path

import pytest

from bench import answers
from bench.results import BenchError


def test_reads_each_line_once_whatever_its_text(tmp_path):
    output = tmp_path / "output"
    output.write_bytes(b"/logs/a.log.zst:3:at 10:20:30\r4:5:\n/logs/a.log.zst:3:\xff\n/logs/b:c.log.zst:7:x")
    assert answers.read_answer(output, Path("/logs"), ".zst") == {"a.log": {3}, "b:c.log": {7}}


@pytest.mark.parametrize(
    "theirs, message",
    [
        ({"a": {1}}, "only logsearch found a:2"),
        ({"a": {1, 2}, "b": {9}}, "only peer found b:9"),
        ({"a": {1, 3}}, "found 2 lines and peer 2"),
    ],
)
def test_a_disagreement_names_a_line(theirs, message):
    answers.check("case", {"a": {1, 2}}, "peer", {"a": {2, 1}})
    with pytest.raises(BenchError, match=message):
        answers.check("case", {"a": {1, 2}}, "peer", theirs)
