"""The answers agree with `Archive`, are bounded, and hold no credentials."""

import json
import shlex

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from logsearch.queries.charts import thinned
from logsearch.web.questions import QUESTIONS, reply
from logsearch.web.questions.asked import Asked
from tests.reports.logs import DONE, OOM, traceback
from tests.web.logs import HOSTILE_RUN, LONG_LINES, SECRETS, SPIKE


def answer_of(archive, question, **values):
    status, body = reply(archive, question, Asked.of(**values))
    assert status == 200, body
    return json.loads(body)


@pytest.fixture
def ask(served_archive):
    return lambda question, **values: answer_of(served_archive, question, **values)


def names(answer):
    return [row["run"] for row in answer["rows"]]


def test_runs_are_filtered_and_sorted(ask):
    assert names(ask("runs", run="sft", sort="learning_rate", reverse=1)) == ["sft-high-lr", "sft-baseline"]
    assert names(ask("runs", outcome="failed", run="pre*")) == ["pretrain-4217", "pretrain-4242"]
    assert names(ask("runs", host="gpu-07", cause="ecc")) == ["pretrain-4217"]
    assert names(ask("runs", where="eval_loss<1")) == ["sft-high-lr"]
    assert names(ask("runs", run=["long", "sft-baseline"], since="2025-06-01")) == ["sft-baseline"]
    assert "closest: sft" in ask("runs", run="sft-baselime")["hint"]
    [row] = ask("runs", run="sft-high-lr", column=["learning_rate", "eval_loss"])["rows"]
    assert (row["outcome"], row["cells"]) == ("ok", {"learning_rate": 0.0001, "eval_loss": 0.9903})


def test_a_cause_chooses_the_runs_that_were_counted_for_it(archive_of):
    archive = archive_of(
        {
            "t/none_k2j4h5g6/attempt_0/0/stdout.log": traceback(OOM),
            "t/none_k2j4h5g6/attempt_1/0/stdout.log": DONE,
            "b.log": DONE,
        }
    )
    [group] = answer_of(archive, "failures")["messages"]["rows"]
    [row] = answer_of(archive, "runs", cause=group["cause"])["rows"]
    assert (row["run"], row["outcome"]) == (group["run"], "ok")


def test_failures_follow_the_filters_and_each_message_has_its_runs(ask):
    groups = ask("failures")["messages"]["rows"]
    for group in groups:  # one of which has a credential
        assert names(ask("runs", message=group["pattern"])) == [group["run"]]
    for filters, failed in ({}, 3), ({"host": "gpu-07"}, 2), ({"outcome": "ok"}, 0), ({"where": "lr=0.1"}, 1):
        assert ask("failures", **filters)["failed"] == failed


@pytest.mark.parametrize("sort", ["run", "size", "modified", "outcome", "cause", "duration", "eval_loss"])
@pytest.mark.parametrize("reverse", [False, True])
def test_the_order_is_the_command_lines(ask, served_archive, sort, reverse):
    expected = served_archive.runs(sort=sort, reverse=reverse)["run"].to_pylist()
    assert names(ask("runs", sort=sort, reverse=int(reverse), bare=1)) == expected


def test_pages_hold_every_run_once(archive_of):
    archive = archive_of({f"job{number}.log": "x" * (number + 1) + "\n" for number in range(230)})
    pages = [answer_of(archive, "runs", sort="bytes", reverse=1, page=page, bare=1) for page in (1, 2, 99)]
    assert [name for page in pages for name in names(page)] == [f"job{n}" for n in reversed(range(230))]


@pytest.mark.parametrize(
    "values",
    [
        {"q": "NCCL Init COMPLETE", "run": "pretrain", "rank": "0,4-7"},
        {"q": ["--lr", "it's", "ECC"], "exclude": "kernel", "match_case": 1},
        {"q": r"step \d*999 ", "regex": 1, "sort": "time", "reverse": 1, "file": "long*"},
        {
            "q": "-c",
            "fixed": 1,
            "invert": 1,
            "level": "error",
            "run": "pretrain",
            "since": "2025-06-03T01:34",
        },
    ],
)
def test_the_command_shown_finds_the_same_hits(ask, cli, served_archive, values):
    answer = ask("hits", **values)
    done = cli(served_archive, *shlex.split(answer["command"])[1:], "--json")
    printed = [json.loads(line) for line in done.stdout.splitlines()]
    assert printed and not answer["more"]
    assert [(row["file"], row["line"], "".join(row["pieces"])) for row in answer["rows"]] == [
        (hit["file"], hit["line"], hit["text"]) for hit in printed
    ]


def test_a_long_hit_is_cut_around_its_match(ask):
    [row] = ask("hits", q="needle")["rows"]
    assert row["cut"][0] > 140_000 and row["pieces"][1:] == ["needle", " at the far end"]
    assert len(row["pieces"][0]) < 200


def test_a_bar_narrows_to_its_own_count(ask):
    answer = ask("counts", q="even", by="minute,rank")
    assert answer["total"] == sum(count for *_, count in answer["minute"]["rows"]) == LONG_LINES // 2
    assert answer["rank"]["rows"] == [[0, LONG_LINES // 2]]
    start, end, count = answer["minute"]["rows"][3]
    since, until = (str(np.datetime64(minute, "m")) for minute in (start, end - 1))
    assert ask("counts", q="even", by="run", since=since, until=until)["total"] == count


def test_a_thinned_curve_keeps_its_spike_and_each_points_line(ask):
    line = ask("curve", run="long", name="loss", buckets=50, smooth=0.9)["rows"][0]["points"]
    assert len(line["x"]) <= 102 and line["x"] == line["line"]
    assert line["y"][line["x"].index(SPIKE)] == 99 > max(line["smoothed"])
    [line] = ask("curve", run="long", name="loss", axis="step", to=110, **{"from": 100})["rows"]
    assert line["points"]["x"] == [99, 101, 103, 105, 107, 109, 111]


@given(st.lists(st.floats(-1e9, 1e9) | st.just(np.nan), min_size=1, max_size=200), st.integers(1, 20))
def test_thinning_keeps_the_extremes_the_ends_and_a_gap(values, buckets):
    y = np.array(values)
    picks = thinned(np.arange(len(y), dtype=float), y, -np.inf, np.inf, buckets)
    assert len(picks) <= 3 * buckets + 2 and (picks[0], picks[-1]) == (0, len(y) - 1)
    for summary in np.fmin.reduce, np.fmax.reduce, lambda each: np.isnan(each).any():
        np.testing.assert_equal(summary(y[picks]), summary(y))


def test_a_log_says_where_it_ends(ask):
    answer = ask("log", file="long.log", line=10**15, before=4)
    assert [row["line"] for row in answer["rows"]] == list(range(LONG_LINES - 3, LONG_LINES + 1))
    assert (answer["above"], answer["below"]) == (True, False)


def test_a_file_whose_name_is_not_utf8_opens_from_any_link(archive_of):
    archive = archive_of({"a\udcff.log": "ValueError: bad\n"})
    [row] = answer_of(archive, "attempts", run=archive.runs()["run"][0].as_py())["rows"]
    [hit] = answer_of(archive, "hits", q="bad")["rows"]
    for file in row["file"], hit["file"].replace("\udcff", "\ufffd"):  # as a browser puts it into a URL
        assert answer_of(archive, "log", run=row["run"], file=file)["rows"][0]["pieces"] == [
            "ValueError: bad"
        ]


def test_a_line_of_very_many_records_opens_at_its_end(archive_of):
    archive = archive_of({"a.log": "first\n" + "tick\rtock\r" * 1500 + "end\nlast\n"})
    answer = answer_of(archive, "log", file="a.log", line=2)
    assert [row["record"] for row in answer["rows"]] == [*range(2701, 3001), 0]
    assert (answer["above"], answer["below"]) == (True, False)


def test_no_answer_holds_a_credential(served_archive):
    values = {"run": HOSTILE_RUN, "q": "*", "by": "run", "name": "loss", "column": ["hf_token", "password"]}
    others = {"log", "host", "visits", "chain", "chain_metrics"}  # see test_cluster.py
    bodies = [reply(served_archive, "log", Asked.of(run=HOSTILE_RUN, file=".log"))]
    bodies += [reply(served_archive, "varying", Asked.of(run=[HOSTILE_RUN, "long"]))]
    bodies += [reply(served_archive, question, Asked.of(**values)) for question in QUESTIONS.keys() - others]
    assert {status for status, _ in bodies} == {200}
    text = b"".join(body for _, body in bodies).decode()
    assert "hf_token" in text and "db.example" in text
    assert [secret for secret in SECRETS if secret in text] == []


@pytest.mark.parametrize(
    ("question", "values", "message"),
    [
        ("hits", {"q": "(", "regex": 1}, "("),
        ("hits", {"q": "a", "rank": "x"}, "--rank takes"),
        ("hits", {"q": "a", "start": 10**6}, "from 0 to 10,000"),
        ("counts", {"q": "a", "by": "text"}, "counted by"),
        ("log", {"file": "long.log", "before": 10**6}, "from 0 to 500"),
        ("log", {"file": "long.log", "line": "-1"}, "a whole number, not"),
        ("log", {}, "gives no file"),
        ("curve", {"run": "long", "name": "loss", "smooth": "nan"}, "takes a number"),
        ("attempts", {"run": "sft"}, "no run is named 'sft'"),
        ("runs", {"where": "<"}, "cannot read --where"),
    ],
)
def test_bad_parameters_are_explained(served_archive, question, values, message):
    status, body = reply(served_archive, question, Asked.of(**values))
    assert status == 400 and message in json.loads(body)["error"]
