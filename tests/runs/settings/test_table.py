import json

import pytest

from logsearch.indexer.build import builder
from logsearch.runs.settings import meanings


def rows_of(cli, archive, *arguments):
    return [json.loads(line) for line in cli(archive, "config", "--json", *arguments).stdout.splitlines()]


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (
            "moe-config",
            {"optim.lr": 0.0002, "batch_size": 2, "valid.batch_size": 32, "slurm.world_size": 256}
            | {"model.head_dim": None, "dtype": "bf16", "z_loss_multiplier": 0.0},
        ),
        (
            "dpo-8gpu",
            {"train_batch_size": 32, "world_size": 8, "bfloat16_enabled": True, "NCCL_PROTO": "SIMPLE"}
            | {"zero_config.reduce_bucket_size": 500_000_000, "NCCL_BUFFSIZE": 8_388_608},
        ),
        (
            "deploy-24b",
            {"best_of": 8, "celo_rating": 1292.19, "generation_params.top_k": 80, "max_output_tokens": 64},
        ),
        (
            "deploy-22b",
            {"best_of": 4, "celo_rating": 1264.2, "generation_params.top_k": 100, "max_output_tokens": 64},
        ),
    ],
)
def test_sample_answers(cli, samples, run, expected):
    rows = rows_of(cli, samples, "--run", run, *expected)
    assert sorted((row["key"], repr(row["value"])) for row in rows) == sorted(
        (key, repr(value)) for key, value in expected.items()
    )


def test_sample_json_has_every_key(samples):
    assert len({key.split(".")[0] for key in samples.config(run="moe-config")["key"].to_pylist()}) == 118


def test_sample_values_by_attempt(samples):
    table = samples.config("global_batch_size", run="mlperf-transformer")
    assert table["attempt"].to_pylist() == list(range(1, 10))
    assert table["number"].to_pylist() == [6000, 6000, 4096, 6000, 6000, 6000, 81920, 81920, 81920]


def test_sample_metrics_are_not_settings(samples):
    assert samples.config(["loss", "eval_*", "grad_norm", "train_runtime"], run="dpo-8gpu").num_rows == 0


def test_one_row_per_attempt_key_and_value(archive_of):
    launch = "Namespace(lr={0}, local_rank=0)\nNamespace(lr={0}, local_rank=1)\nstep: 1 loss: 2.5\n"
    table = archive_of({"a.log": launch.format(0.1) + launch.format(0.2)}).config()
    assert [tuple(row.values()) for row in table.select(["attempt", "key", "value", "line"]).to_pylist()] == [
        (1, "lr", "0.1", 1),
        (1, "local_rank", "0", 1),
        (1, "local_rank", "1", 2),
        (2, "lr", "0.2", 4),
        (2, "local_rank", "0", 4),
        (2, "local_rank", "1", 5),
    ]


def test_a_key_that_keeps_changing_is_no_setting(archive_of):
    log = "".join(f"shard: {n}\nkind: text\nsplit: train\nowner: ada\nopened it\n" for n in range(20))
    assert archive_of({"a.log": log}).config()["key"].to_pylist() == ["kind", "split", "owner"]


def test_a_dump_deep_in_a_log_is_found_whatever_the_block_size(archive_of, monkeypatch):
    filler = "waiting for the data to arrive\n" * 3000
    dump = json.dumps({"sizes": list(range(40)), "optim": {"name": "adam"}}, indent=1)
    log = f"{filler}Model config {dump}\n{filler}Run config:\nmodel:\n  width: 8\nseed: 1\n{filler}"
    for sizes in (builder.SIZES, builder.Sizes(block=1024, batch=32_768, segment=100_000)):
        monkeypatch.setattr(builder, "SIZES", sizes)
        table = archive_of({"a.log": log}).config()
        assert table["key"].to_pylist() == ["sizes", "optim.name", "model.width", "seed"]
        assert table["line"].to_pylist() == [3002, 3045, 6050, 6051]


@pytest.mark.parametrize("room", [1, 1 << 20])
def test_records_of_one_template_are_told_apart_by_their_digits(archive_of, monkeypatch, room):
    monkeypatch.setattr(meanings, "_ROOM", room)
    lines = [
        "{'f1': 0.5, 'net': 'a', 'set': 'b', 'n': 4}",
        "{'f2': 0.5, 'net': 'a', 'set': 'b', 'n': 4}",
        "python2 -m fit --lr 0.1",
        "python3 -m fit --lr 0.2",
    ]
    table = archive_of({"a.log": "waiting\n" * 10 + "\n".join(lines)}).config()
    assert table["key"].to_pylist() == ["f2", "net", "set", "n", "lr"]
    assert table["line"].to_pylist() == [12, 12, 12, 12, 14]


def test_a_title_of_results_counts_each_time(archive_of):
    results = "***** eval metrics *****\n  a = 1\n  b = 2\n  c = 3\n  d = 4\n" + "going on\n" * 8
    assert not archive_of({"a.log": results * 2}).config()


def test_json_has_a_line_for_each_row_though_values_look_like_rows(cli, archive_of):
    value = [{"run": 1}, {"run": "}, {"}]
    archive = archive_of({"a.log": f"Namespace(a=1, b={value}, c=2)"})
    assert [row["value"] for row in rows_of(cli, archive)] == [1, value, 2]


def test_keys_take_globs_and_sections(archive_of):
    archive = archive_of({"a.log": "config: {'optim': {'lr': 1, 'eps': 2}, 'lr': 3}"})
    found = {key: archive.config(key)["key"].to_pylist() for key in ("lr", "*lr", "optim")}
    assert found == {"lr": ["lr"], "*lr": ["optim.lr", "lr"], "optim": ["optim.lr", "optim.eps"]}


def test_json_has_types_and_csv_has_no_formulas(cli, archive_of):
    archive = archive_of({"a.log": "Namespace(a='1', b=1, c=None, d=[1.5], e=inf, f='=SUM(A1)', g=-2, h={})"})
    values = [row["value"] for row in rows_of(cli, archive)]
    assert values == ["1", 1, None, [1.5], "Infinity", "=SUM(A1)", -2, {}]
    csv = cli(archive, "config", "f", "g", "--csv").stdout
    assert ",'=SUM(A1)," in csv and ",-2," in csv


def test_an_unknown_key_gets_suggestions(cli, archive_of):
    result = cli(archive_of({"a.log": "config: {'optim': {'lr': 1, 'eps': 2}}"}), "config", "lr")
    assert (result.returncode, result.stdout) == (1, "")
    assert "optim.lr" in result.stderr
