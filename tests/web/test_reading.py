"""A log is read by position and by version, in the answers of the page and in `view`."""

import json

import pytest

from logsearch import Archive, LogsearchError
from logsearch.indexer.build import builder
from logsearch.queries.log import add_versions
from tests.reports.logs import traceback
from tests.web.test_questions import answer_of


def bar(count):
    return f" 50%|#####     | {count}/900 [00:01<00:01,  9.00it/s]"


@pytest.fixture(params=[60, 500, 100_000])
def redrawn(request, archive_of, monkeypatch):
    """Its lines span many blocks, a few or none."""
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(block=request.param))
    lines = ["\r".join([*map(bar, range(n, n + 25)), "", f"note {n}", bar(n + 25)]) for n in (100, 200, 300)]
    text = "first\r\n" + "\n\n".join(lines) + f"\n{bar(400)}\nlast"
    return archive_of({"a.log": text}), text


def test_each_hit_opens_at_its_own_record(redrawn):
    archive, text = redrawn
    lines = [line.split("\r") for line in text.split("\n")]
    hits = answer_of(archive, "hits", q="*")["rows"]
    assert [lines[hit["line"] - 1][hit["record"]] for hit in hits] == [
        hit.text for hit in archive.search("*")
    ]
    for hit in hits[::7]:
        place = {name: hit[name] for name in ("file", "line", "record")}
        rows = answer_of(archive, "log", **place)["rows"]
        assert [row["pieces"] for row in rows if not row["context"]] == [["".join(hit["pieces"])]]
        assert sum(1 + row["redraws"] for row in rows) == len(hits)


def test_batches_of_one_row_join_to_the_whole(redrawn):
    archive, _ = redrawn

    def read(position, **sides):
        at = ".".join(map(str, position))
        return answer_of(archive, "log", file="a.log", to=at, **{"from": at}, **sides)

    whole = read([1, 0], before=0)["rows"]
    for number, row in enumerate(whole):
        above = read(row["first"], before=1, after=0)
        below = read([row["line"], row["record"] + 1], before=0, after=1)
        assert (above["rows"], above["above"]) == (whole[:number][-1:], number > 1)
        assert (below["rows"], below["below"]) == (whole[number + 1 :][:1], number + 2 < len(whole))


def test_view_says_what_it_folds_and_unfolds_it(archive_of, cli):
    archive = archive_of({"a.log": "first\n" + "\r".join(map(bar, range(30))) + "\n"})
    assert cli(archive, "view", "a.log:1").stderr == "29 redraws left out; --unfold shows all\n"
    assert archive.view("a.log:1", after=3, unfold=True)["text"].to_pylist() == ["first", *map(bar, range(3))]


def test_view_opens_the_version_of_a_hit_or_of_an_attempt(tmp_path, cli):
    log, archive = tmp_path / "job.log", Archive(tmp_path / "index")
    for word in "old", "new":
        log.write_text(
            "Namespace(lr=0.1)\n"
            + "".join(f"{word} step {n} | loss 1.{n}\n" for n in range(20))
            + traceback(f"ValueError: {word}")
        )
        archive.index(log, force=True)
    hits = [json.loads(line) for line in cli(archive, "ValueError", "--json").stdout.splitlines()]
    assert [hit["version"] for hit in hits] == archive.records("ValueError")["version"].to_pylist() == [1, 2]
    for row, name in [
        *((hit, "version") for hit in hits),
        *((row, "attempt") for row in archive.why().to_pylist()),
    ]:
        opened = archive.view(f"{row['file']}:{row['line']}", context=0, **{name: row[name]})
        assert opened["text"].to_pylist() == [row["text"]]
    assert cli(archive, "view", "job.log:3").stderr.startswith("this is version 2 of 2")
    assert cli(archive, "view", "job.log:3", "--version", 1).stderr == ""
    with pytest.raises(LogsearchError, match="has lines of attempt 3"):
        archive.view("job.log:3", attempt=3)


def test_links_tell_apart_two_versions_within_one_attempt(tmp_path):
    log, archive = tmp_path / "job.log", Archive(tmp_path / "index")
    for start, ending in (0, "saved a checkpoint"), (20, "cleaning up"):
        log.write_text("".join(f"step {n} | loss 1.{n}\n" for n in range(start, start + 20)) + f"{ending}\n")
        archive.index(log, force=True)
    [line] = answer_of(archive, "curve", run="job", name="loss")["rows"]
    assert [line["files"][file]["version"] for file in line["points"]["file"]] == [1] * 20 + [2] * 20
    rows = [
        {"run": "job", "attempt": 1, "file": str(log), "line": 21, "text": text}
        for text in ("saved", "up", "a", "x")
    ]
    add_versions(archive, rows)
    assert [row.get("version") for row in rows] == [1, 2, None, None]
