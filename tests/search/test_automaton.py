"""A regular expression gives Python's answers, in linear time or else under a time limit."""

import random
import re
from itertools import compress

import pytest

from logsearch import LogsearchError
from logsearch.search import automaton
from logsearch.search.regex import Regex

LETTERS = "aAbßé É1٣²_ -\u0301\x1c\u00a0я好\udc80"
ATOMS = [
    *map(re.escape, LETTERS[:-1]),
    *r". \w \W \d \s \S \b \B ^ $ \Z [^a] [a-я] [^\W\d] (?a:\w) (?!)".split(),
]
FORMS = "(?:{})* (?:{})+? (?:{})? (?:{}){{2,3}} ({}|{}) {}{} {}{} (?i:{}) (?-i:{})".split()
FORMS += "(?={}){} (?!{}){} (?>{}) (?<!a){}".split()


def pattern(draw, depth):
    return (
        draw.choice(FORMS).format(*(pattern(draw, depth - 1) for _ in "ab")) if depth else draw.choice(ATOMS)
    )


@pytest.mark.parametrize("ignore_case", [False, True])
def test_it_agrees_with_python_on_any_characters(ignore_case):
    draw = random.Random(ignore_case)
    texts = ["".join(draw.choices(LETTERS, k=draw.randint(1, 6))) for _ in range(120)]
    records, slots = [text.encode(errors="surrogateescape") for text in texts], list(range(len(texts)))
    for _ in range(300):
        query = pattern(draw, draw.randint(0, 3)) + pattern(draw, draw.randint(0, 1))
        search = re.compile(query, re.IGNORECASE * ignore_case).search
        assert Regex(query, ignore_case).keep(records, slots) == list(compress(slots, map(search, texts))), (
            query
        )


def test_nested_repeats_need_no_backtracking(archive_of, monkeypatch):
    monkeypatch.setattr(automaton, "TIME_LIMIT", -1)
    archive = archive_of({"a.log": f"{'a' * 5000}!\né{'a' * 5000}é\nbaa\n"})
    assert [hit.line for hit in archive.search(r"(a+)+$", regex=True)] == [3]
    assert archive.count(r"\b(\w+\s?)*!x", regex=True) == 0


def test_what_needs_backtracking_works_under_a_time_limit(archive_of, monkeypatch):
    monkeypatch.setattr(automaton, "TIME_LIMIT", 0.2)
    many = "".join(map(chr, range(0x4E00, 0x4E00 + 300)))
    archive = archive_of({"a.log": f"{'a' * 1200}!\nrank 3 of 3\nrank 3 of 4\n{many}\n"})
    for query, line in (r"(\d) OF \1", 2), (r"(?<=of )4(?!\d)", 3), ("a{1100}", 1), (many, 4):
        assert [hit.line for hit in archive.search(query, regex=True)] == [line]
    for query in r"(a|aa)+\1$", r"(?=a)(a|aa)+$":
        with pytest.raises(LogsearchError, match="time limit"):
            archive.count(query, regex=True)
    with pytest.raises(LogsearchError, match="repeats to more than"):
        archive.count("(a{2000}){2000}", regex=True)
