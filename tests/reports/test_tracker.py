import json

import pytest

from logsearch import LogsearchError
from logsearch.indexer.build import builder
from tests.metrics.logs import both_sizes
from tests.reports.logs import DONE, OOM, traceback

LOGS = {
    "a.log": "Namespace(lr=0.1, dtype='bf16', files=3, mixed=1, seed=7)\n"
    f"2025-03-01 10:00:00 step: 1 loss: 2.0\n2025-03-01 10:01:30 step: 2 loss: 1.5\n{DONE}",
    "b.log": f"Namespace(lr=1, dtype='bf16', files=4, mixed='x', seed=7)\nstep: 1 loss: 0.5 lr: 0.9\n{traceback(OOM)}",
    "c.log": "Namespace(lr=0.01, dtype='bf16', files=3, mixed=[1, 2])\n",
}


@pytest.fixture(scope="module")
def archive(tmp_path_factory, index_of):
    folder = tmp_path_factory.mktemp("logs")
    for name, text in LOGS.items():
        (folder / name).write_text(text)
    return index_of(folder)


def added(table):
    return table.drop_columns(["run", "files", "lines", "bytes", "modified", "kind"]).to_pydict()


def test_columns_are_settings_last_values_and_outcomes(archive):
    assert added(archive.runs(columns=["lr,last(lr)", "loss", "outcome,cause,duration", "d?ype,mixed"])) == {
        "lr": [0.1, 1.0, 0.01],
        "last(lr)": [None, 0.9, None],
        "loss": [1.5, 0.5, None],
        "outcome": ["ok", "failed", "unknown"],
        "cause": [None, "cuda_oom", None],
        "duration": [90, None, None],
        "dtype": ["bf16"] * 3,
        "mixed": ["1", "x", "[1, 2]"],
    }


def test_varying_goes_by_the_chosen_runs(archive):
    assert list(added(archive.runs(varying=True))) == ["config(files)", "lr", "mixed", "seed"]
    assert list(added(archive.runs(varying=True, where="lr<1"))) == ["lr", "mixed", "seed"]
    assert not added(archive.runs(varying=True, run="a"))


@pytest.mark.parametrize(
    ("sort", "reverse", "order"),
    [("lr", False, "cab"), ("loss", False, "bac"), ("loss", True, "abc"), ("mixed", False, "acb")]
    + [("size", True, "bac"), (None, True, "cba")],
)
def test_unknown_values_sort_last(archive, sort, reverse, order):
    assert "".join(archive.runs(sort=sort, reverse=reverse)["run"].to_pylist()) == order


def test_credentials_are_masked_for_people(archive_of, cli):
    archive = archive_of({"a.log": "Namespace(lr=0.1, hub_token='s3cr3tvalue99', seed=1)\n"})
    shown = (cli(archive, "runs", "--columns", "hub_token", *more).stdout for more in ([], ["--reveal"]))
    assert ["s3cr3tvalue99" in text for text in shown] == [False, True]


def test_json_has_each_value_in_its_own_type(archive, cli):
    done = cli(archive, "runs", "--columns", "mixed,absent", "--json")
    assert [json.loads(line)["mixed"] for line in done.stdout.splitlines()] == [1, "x", [1, 2]]
    assert "no run has a setting or metric named absent" in done.stderr
    with pytest.raises(LogsearchError, match="commas"):
        archive.runs(columns="lr,,loss")


def test_a_glob_gives_a_setting_that_is_named_like_a_column(archive):
    assert added(archive.runs(columns="fil*")) == {"config(files)": [3, 4, 3]}


def test_a_mistyped_column_gets_the_closest_names(archive, cli):
    assert "named dtyp; the closest: dtype" in cli(archive, "runs", "--sort", "dtyp").stderr
    assert "the closest: outcome" in cli(archive, "runs", "--columns", "outcom").stderr


@both_sizes
def test_a_metrics_median_and_extremes(archive_of, monkeypatch, sizes):
    monkeypatch.setattr(builder, "SIZES", sizes)
    logs = {"even": (4, 1, "nan", 9, 2), "odd": (3, 8, 1), "void": ("nan",)}
    archive = archive_of(
        {f"{name}.log": "".join(f"step 1 loss: {each}\n" for each in own) for name, own in logs.items()}
    )
    found = archive.runs(columns="median(loss),min(l*),max(loss)").to_pydict()
    assert [str(found[f"{kind}(loss)"]) for kind in ("median", "min", "max")] == [
        "[3.0, 3.0, nan]",
        "[1.0, 1.0, nan]",
        "[9.0, 8.0, nan]",
    ]
    assert archive.runs(sort="max(loss)")["run"].to_pylist() == ["odd", "even", "void"]


@pytest.mark.parametrize(
    ("where", "passing"),
    [
        ("outcome=failed", "b"),
        ("outcome!=failed", "ac"),
        ("cause=cuda*", "b"),
        ("duration>60", "a"),
        ("duration>2m", ""),
        ("run=[ac]", "ac"),
        ("kind=job", "abc"),
        ("files=1", "abc"),
        ("config(files)=3", "ac"),
        ("lines<=1", "c"),
        ("size<0.1kB", "c"),
        ("bytes<100", "c"),
        ("modified>2001-01-01", "abc"),
        ("modified<=2001-01-01", ""),
        ("modified!=2001-01-01", "abc"),
        ("median(loss)=1.75", "a"),
        ("max(loss)>1.9", "a"),
        ("min(lo*)<1", "b"),
    ],
)
def test_where_takes_every_column(archive, where, passing):
    assert "".join(archive.runs(where=where)["run"].to_pylist()) == passing


@pytest.mark.parametrize("where", ["modified>soon", "duration>long", "size>big", "median(loss)<low"])
def test_where_refuses_a_value_of_another_kind(archive, where):
    with pytest.raises(LogsearchError, match="cannot read --where"):
        archive.runs(where=where)


def test_a_key_stands_for_its_series_if_the_run_has_only_one(archive_of):
    archive = archive_of(
        {
            "one.log": '{"step": 1, "val": {"acc": 0.5}}\n',
            "two.log": '{"step": 1, "val": {"acc": 0.5}, "train": {"acc": 0.75}}\n',
        }
    )
    assert archive.runs(columns="acc")["acc"].to_pylist() == [0.5, None]
