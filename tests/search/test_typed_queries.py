"""Operators, host lists, words after escapes, and the hints for queries that were meant otherwise."""

import shlex

import pytest

from logsearch import LogsearchError
from logsearch.search.filters import Filters

LOG = """Xid 79 on the bus
Watchdog caught (a) timeout
Xid seen by Watchdog
say "read OR write" twice
{"log":"Traceback\\nKeyError: 1 in \\u003cmodule\\u003e"}
torch.OutOfMemoryError: then a RuntimeError
"""


@pytest.fixture(scope="module")
def archive(index_of, tmp_path_factory):
    (folder := tmp_path_factory.mktemp("logs")).joinpath("a.log").write_text(LOG)
    return index_of(folder)


@pytest.mark.parametrize(
    ("query", "lines"),
    [
        ("Xid OR Watchdog", [1, 2, 3]),
        ("Xid OR Watchdog timeout", [1, 2, 3]),
        ("(Xid OR Watchdog) AND timeout", [2]),
        ("NOT Xid Watchdog", [2]),
        ("NOT(Xid OR Watchdog)NOT *Error", [4]),
        ("read or write", [4]),
        ('"(a) timeout"', [2]),
        ('"say ""read OR"', [4]),
        ('"Xid * on"', [1]),
        ('"Watchdog Xid"', []),
    ],
)
def test_operators(archive, query, lines):
    assert [hit.line for hit in archive.search(query, operators=True)] == lines


@pytest.mark.parametrize(
    ("query", "place", "problem"),
    [
        ("Xid OR", 7, "a term is missing after OR"),
        ("OR Xid", 1, "a term is missing before OR"),
        ("a AND OR b", 7, "a term is missing after AND"),
        ("a (b OR c", 3, "this parenthesis is never closed"),
        ("a b) c", 4, "this parenthesis was never opened"),
        ("a ()", 4, r"a term is missing after \("),
        ('a "b c', 3, "this quote is never closed"),
        ('a " "', 3, "this phrase is empty"),
        ("(" * 5000, 52, "it is nested more than 50 deep"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_mistake_is_pointed_at(archive, query, place, problem):
    with pytest.raises(LogsearchError, match=f"at character {place}: {problem}") as raised:
        archive.count(query, operators=True)
    assert "<-- here" in str(raised.value)


def test_the_command_points_in_one_line(archive, cli):
    done = cli(archive, "-Q", "Xid (a OR b")
    assert done.returncode == 2 and done.stderr.endswith("never closed: Xid ( <-- here a OR b\n")


def test_only_what_makes_a_record_match_is_shown(archive):
    def parts(query, **options):
        return [hit.text for hit in archive.search(query, only_matching=True, **options)]

    assert parts('(Xid bus) OR "by watchdog" NOT 79', operators=True) == ["Xid", "bus", "by Watchdog"]
    assert parts("*Error") == ["KeyError", "OutOfMemoryError", "RuntimeError"]
    assert parts("Watch*") == ["Watchdog"] * 2


def test_a_word_starts_after_a_json_escape(archive):
    assert [archive.count(word) for word in ("KeyError", "nKeyError", "module", "eyError")] == [1, 1, 1, 0]


@pytest.mark.parametrize(
    "typed",
    [
        ["Xid OR Watchdog"],
        ["Xid", "OR", "Watchdog"],
        ["Xid|Watchdog"],
        ["X.*d|Watchdog"],
        ["--", "Xid", "or", "Watchdog"],
        ["-Q", "Xid|Watchdog"],
        ["-eXid|Watchdog"],
        ["Xid|Watchdog", "*"],
    ],
)
def test_a_hint_names_the_command_that_works(archive, cli, typed):
    done = cli(archive, "-c", *typed)
    assert (done.returncode, done.stdout) == (1, "0\n")
    _, *arguments = shlex.split(done.stderr.splitlines()[0].partition("Try: ")[2])
    assert cli(archive, *arguments).stdout == "3\n"


@pytest.mark.parametrize("typed", ["XID NOT FOUND", "Xid: 9 | lr: 1 | Watchdog", "^zzz", "zzz OR yyy"])
def test_a_pasted_line_or_a_hopeless_query_gets_no_such_hint(archive, cli, typed):
    assert "just text" not in cli(archive, typed).stderr


@pytest.mark.parametrize(
    ("hosts", "admitted", "refused"),
    [
        ("gpu-[01-03,07]", "gpu-01 GPU-03 gpu-07.cluster", "gpu-04 gpu-1 gpu-010 gpu-"),
        ("n[8-11],login", "n8 n11 login", "n08 n12"),
        ("r[1-2]n[001-999999999]x", "r2n005x r1n1000x", "r3n005x r1n05x r1n005"),
        ("gpu-[0-3],cpu*", "gpu-2 cpu9", "gpu-4"),
    ],
)
def test_host_lists(hosts, admitted, refused):
    filters = Filters(host=hosts)
    assert [
        host for host in f"{admitted} {refused}".split() if filters.admits("host", host)
    ] == admitted.split()
