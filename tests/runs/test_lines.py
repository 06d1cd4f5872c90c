import random

import pytest

from logsearch.runs.statements import ByTemplate

FORMS = ["step {} done", "[rank{}]: saved", "code {}", "[rank{}]:", "", "bar {}\rbar 7", "x" * 900 + " {}"]


def meaning(said):
    return said.own if said.own.startswith("code") else said.own[:3] * (said.own[0] != "x")


@pytest.fixture
def log(archive_of):
    rng = random.Random(0)
    lines = [rng.choice(FORMS).format(rng.randrange(120)) for _ in range(3000)]
    with archive_of({"a.log": "\n".join(lines)}).reader() as snapshot:
        [file] = snapshot.files()
        assert sum(piece.blocks for piece in snapshot.pieces(file)) > 1
        yield snapshot.run(file.run).lines(file)


def places(statements):
    return [(said.line, said.text) for said in statements]


def test_readers_agree_with_a_look_at_every_statement(log):
    rng, rule = random.Random(1), ByTemplate(meaning, lambda said: said.own.startswith("code"))
    for _ in range(30):
        first = rng.randrange(1, 3000)
        last = first + rng.choice([-1, 0, 5, 200, 3000])
        every = list(log.read(first, last))
        assert list(map(rule, every)) == list(map(meaning, every))
        assert places(log.backwards(first, last)) == places(every[::-1])
        assert places(log.shown(first, last)) == places({said.line: said for said in every}.values())
        own = [said for said in every if said.speaker == "[rank7]:"]
        assert places(log.spoken_by("[rank7]:", first, last)) == places(own)
        for batch in map(log.between(first, last + 1).batch_in, log.stretches(first, last)):
            answers, which = batch.answers(rule, lambda said: None)
            assert [answers[n] for n in which] == list(map(meaning, batch))


def test_a_rule_is_asked_once_for_each_template(log):
    asked = []
    assert not any(map(ByTemplate(asked.append), log.read()))
    assert len(asked) == 3 + 1 + 3 + 3 + 3
