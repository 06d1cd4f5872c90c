import json

import pytest

from logsearch import LogsearchError

LOGS = {
    "run-a.log": "Namespace(lr=0.1, size=8, tag=None, old=1)\nstep: 1 loss: 2.0\nstep: 2 loss: 1.0\nsaved shard 1\n",
    "run-b.log": "Namespace(lr=0.2, size=8.0, tag='x')\nstep: 1 loss: 3.0\n"
    "disk 1 is slow\ndisk 2 is slow\nsaved shard 2\n",
}


@pytest.fixture
def archive(archive_of):
    return archive_of(LOGS)


def rows_of(cli, archive, *arguments):
    rows = map(json.loads, cli(archive, "diff", "--json", *arguments).stdout.splitlines())
    return [(row["key"], row["a"], row["b"], row["only_in"]) for row in rows]


def test_config(cli, archive):
    assert rows_of(cli, archive, "run-a", "run-b", "--config") == [
        ("lr", 0.1, 0.2, None),
        ("tag", None, "x", None),
        ("old", 1, None, "a"),
    ]


def test_metrics(cli, archive):
    assert ("loss", 1.0, 3.0, None) in rows_of(cli, archive, "run-a", "run-b", "--metrics")


def test_messages(cli, archive):
    rows = rows_of(cli, archive, "run-a", "run-b", "--messages")
    assert ("disk * is slow", None, 2, "b") in rows
    assert not any("saved" in key or "loss" in key for key, *_ in rows)


def test_a_runs_own_name_is_no_difference(archive_of):
    archive = archive_of({f"{name}.log": f"saved to out/{name}/last\n" for name in ("red", "blue")})
    assert archive.diff("red", "blue", messages=True).num_rows == 0


def test_the_last_attempt_counts(archive_of):
    archive = archive_of(
        {"x.log": "Namespace(lr=1)\nloss: 2.0\nNamespace(lr=2)\nloss: 2.0", "y.log": "Namespace(lr=2)"}
    )
    assert archive.diff("x", "y", config=True).num_rows == 0


def test_the_overview_has_all_parts(cli, archive):
    shown = cli(archive, "diff", "run-a", "run-b").stdout
    assert all(text in shown for text in ("a: run-a", "Settings that differ", "+200.0%", "disk * is slow"))
    assert "Namespace" not in shown


def test_no_difference_is_status_1(cli, archive):
    assert cli(archive, "diff", "run-a", "run-a", "--config").returncode == 1


def test_a_name_must_pick_one_run(archive):
    with pytest.raises(LogsearchError, match="matches 2 runs"):
        archive.diff("run", "run-b")


def test_samples(cli, samples):
    rows = rows_of(cli, samples, "deploy-24b", "deploy-22b", "--config")
    assert {("best_of", 8, 4, None), ("generation_params.top_k", 80, 100, None)} <= {
        row for row in rows if isinstance(row[1], int)
    }
    assert "max_output_tokens" not in [key for key, *_ in rows]


@pytest.mark.parametrize(
    "stamps",
    [("Mar 31 23:00:00", "Apr  1 01:00:00"), ("Mon, 31 Mar 2025 11:00:00 PM", "Tue, 01 Apr 2025 01:00:00 AM"),
     ("[31/Mar/2025:23:00:00]", "[01/Apr/2025:01:00:00]")],
)  # fmt: skip
def test_the_date_is_no_difference(archive_of, stamps):
    archive = archive_of({"a.log": f"{stamps[0]} saved\n", "b.log": f"{stamps[1]} saved\n"})
    assert len(archive.diff("a", "b", messages=True)) == 0


def test_messages_name_their_file_where_there_are_several(archive_of, cli):
    archive = archive_of({"a.out": "saved\n", "a.err": "\nslow\n", "b.log": "begun\n"})
    shown = cli(archive, "diff", "a", "b").stdout
    assert "a.out:1" in shown and "a.err:2" in shown


def test_a_rate_and_a_duration_are_compared_by_their_medians(archive_of, cli):
    def log(seconds):
        return "".join(
            f"step {n} loss: {9 - n} time: {each}s speed: {13 / each} it/s elapsed: {sum(seconds[:n])}s\n"
            for n, each in enumerate(seconds, 1)
        )

    archive = archive_of({"a.log": log([1, 1, 1, 1, 1]), "b.log": log([1.3, 1.3, 1.3, 1.3, 1])})
    rows = {row["key"]: row for row in archive.diff("a", "b", metrics=True).to_pylist()}
    assert [rows["time"][name] for name in ("a", "b", "a_median", "b_median")] == ["1.0", "1.0", 1, 1.3]
    shown = {
        words[0]: words[1:]
        for words in map(str.split, cli(archive, "diff", "a", "b").stdout.splitlines())
        if words
    }
    assert shown["time"] == ["median", "1", "1.3", "+30.0%"]
    assert shown["speed"] == ["median", "13", "10", "-23.1%"]
    assert shown["elapsed"] == ["last", "5", "6.2", "+24.0%"]
    assert shown["loss"] == ["last", "4", "4"]
