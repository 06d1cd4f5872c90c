import random

import pytest

from logsearch.runs.by_template import ByTemplate
from logsearch.runs.lines import last_of_each, read_backwards, read_lines, read_only, read_shown

FORMS = ["step {} done", "[rank{}]: saved", "code {}", "[rank{}]:", "", "bar {}\rbar 7", "x" * 900 + " {}"]


def meaning(said):
    return said.own if said.own.startswith("code") else said.own[:3] * (said.own[0] != "x")


@pytest.fixture
def log(archive_of):
    rng = random.Random(0)
    lines = [rng.choice(FORMS).format(rng.randrange(120)) for _ in range(3000)]
    with archive_of({"a.log": "\n".join(lines)})._snapshot() as snapshot:
        [file] = snapshot.files()
        assert sum(piece.blocks for piece in snapshot.pieces(file)) > 1
        yield snapshot, file


def places(statements):
    return [(said.line, said.text) for said in statements]


def test_readers_agree_with_a_look_at_every_statement(log):
    rng, rule = random.Random(1), ByTemplate(meaning, lambda said: said.own.startswith("code"))
    for _ in range(30):
        first = rng.randrange(1, 3000)
        last = first + rng.choice([-1, 0, 5, 200, 3000])
        every = list(read_lines(*log, first, last))
        assert list(map(rule, every)) == list(map(meaning, every))
        assert places(read_only(*log, rule, first, last)) == places(filter(meaning, every))
        assert places(read_backwards(*log, first, last)) == places(every[::-1])
        assert places(read_shown(*log, first, last)) == places({said.line: said for said in every}.values())
        lasts = {meaning(said): at for at, said in enumerate(every) if meaning(said)}
        found = last_of_each(*log, rule, first, last)
        assert list(found) == sorted(lasts, key=lasts.get)
        assert places(said() for said in found.values()) == places(every[at] for at in sorted(lasts.values()))


def test_a_rule_is_asked_once_for_each_template(log):
    asked = []
    assert not list(read_only(*log, ByTemplate(asked.append), 1, 3000))
    assert len(asked) == 3 + 1 + 3 + 3 + 3
