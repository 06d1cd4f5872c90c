import sys

import pytest

from bench.answers import read_answer, read_count
from bench.questions import RARE, count_of, rare_terms, regex, substring, terms
from bench.timing import run_once
from bench.tools import INDEXERS, has_ripgrep, ripgrep

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the suite reads /proc")

LINES = [
    b"complete: init_nccl",
    b"NCCL Init\rCOMPLETE",
    b"bar\rnccl INFO - Init COMPLETE\r",
    b"",
    b"ncclComm Init COMPLETE",
    b"\xff peer 10.0.0.11 torch.OutOfMemoryError",
    b"peer=10.0.0.1",
    b"1.0.0.10 init complete",
]
EXPECTED = [
    (terms("", "NCCL Init COMPLETE"), {1, 3}),
    (terms("", "10.0.0.1"), {7}),
    (substring("", "outofmemory"), {6}),
    (regex("", r"PEER.10\.[0-9]"), {6, 7}),
]


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/nccl.log").write_bytes(b"\n".join(LINES))
    return tmp_path / "logs"


def found(pipeline, logs):
    run_once(pipeline, logs.parent / "output")
    return read_answer(logs.parent / "output", logs)


@pytest.mark.skipif(not has_ripgrep(), reason="ripgrep is not installed")
def test_ripgrep_is_asked_what_logsearch_is(logs):
    for question, lines in EXPECTED:
        assert found(ripgrep(question, logs), logs) == {"nccl.log": lines}


@pytest.mark.skipif(not has_ripgrep(), reason="ripgrep is not installed")
def test_ripgrep_counts_records(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/error.log").write_bytes(
        b"error\rerror\rERROR: error\r\nerrors\nTypeError\n\x1b[31merror\x1b[0m\nan_error_\nfine\nerror"
    )
    run_once(ripgrep(count_of("", "error"), tmp_path / "logs"), tmp_path / "output")
    assert read_count(tmp_path / "output") == 6


@pytest.mark.parametrize("peer", INDEXERS, ids=lambda peer: peer.module)
def test_an_indexing_peer_is_asked_what_logsearch_is(peer, logs, tmp_path):
    if not peer.installed:
        pytest.skip(f"{peer.package} is not installed")
    (tmp_path / "files").write_text(f"{logs}/nccl.log\n")
    (tmp_path / "store").mkdir()
    run_once([peer.build(tmp_path / "store", tmp_path / "files")])
    for question, lines in EXPECTED:
        if question.words or peer.scans:
            assert found([peer.search(tmp_path / "store", question)], logs) == {"nccl.log": lines}


def test_a_word_that_follows_an_escape_is_not_chosen(tmp_path):
    (tmp_path / "a.log").write_bytes(b"an abandoned run\n\x1b[31mAbandoned\n" + b"a checkpoint \n" * 2)
    assert rare_terms(tmp_path) == {RARE: "checkpoint"}
