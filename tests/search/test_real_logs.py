"""Known answers for the sample logs, and search against a naive scan of the corpus."""

import pytest

from logsearch.indexer.build import builder
from tests import naive


@pytest.mark.parametrize(
    "query, options, count",
    [
        ("NCCL Init COMPLETE", {}, 16),
        ("Init START", {}, 46),
        ("init_start", {}, 30),
        ("Init COMPLETE", {"fixed": True}, 16),
        ("via P2P/IPC", {}, 720),
        ("loss", {}, 1382),
        ("eval_loss", {}, 9),
        ("warning", {}, 12),
        ("*warning", {}, 52),
        ("warning", {"fixed": True}, 84),
        ("240.62.43.96", {}, 8),
        ("240.62.43.9", {}, 0),
        ("Total parameters: 7.83B", {}, 1),
        ("new_qrs_format_cleaned_v4", {}, 1),
        ("NCCL WARN", {}, 0),
        ("NCCL INFO", {"device": 3}, 193),
        ("NCCL", {"rank": 3}, 193),
        ("via", {"channel": 0}, 30),
        ("via", {"channel": 0, "rank": 7, "peer": 0}, 2),
        (None, {"where": "grad_norm>100"}, 103),
    ],
)
def test_counts(samples, query, options, count):
    assert samples.count(query, **options) == len(list(samples.search(query, **options))) == count


def test_metrics(samples):
    def series(name):
        return samples.metrics(name, run="dpo-8gpu").to_pydict()

    loss, evaluated, norm = series("loss"), series("eval_loss"), series("grad_norm")
    assert loss["step"] == list(range(1, 1337))
    assert (loss["value"][0], loss["value"][977], loss["value"][-1]) == (0.6931, min(loss["value"]), 0.6194)
    assert (evaluated["step"], evaluated["value"][-1]) == (list(range(134, 1207, 134)), 0.6151586174964905)
    assert max(zip(norm["value"], norm["step"], norm["line"], strict=True)) == (704.5662703198763, 353, 4018)
    assert series("learning_rate")["value"][::1335] == [1.2195121951219512e-08, 0.0]
    assert series("train_runtime")["value"] == [8077.4671]
    assert [series(name)["value"][0] for name in ("MA", "Max_MA", "used", "percent")] == [
        16.25,
        16.25,
        212.78,
        10.6,
    ]
    assert not [line for line in series("*")["line"] if 1228 <= line <= 1369]
    names = {name for name in series("*")["name"] if not name.startswith("bar_")}
    assert len(names - {"MA", "Max_MA", "CA", "Max_CA", "used", "percent", "Total_parameters"}) == 34


def test_deployment_measurements(samples):
    counts = {(row["run"], row["name"]): row["count"] for row in samples.metrics().to_pylist()}
    assert (counts["deploy-24b", "latency_p50"], counts["deploy-22b", "latency_p50"]) == (5, 6)
    assert counts["deploy-22b", "50th_percentile"] == 1
    assert samples.metrics("quantized_model", run="deploy-24b")["value"].to_pylist() == [309.612]
    assert not {"moe-config", "mlperf-transformer"} & {run for run, _ in counts}


@pytest.mark.slow
def test_search_equals_a_naive_scan_of_the_corpus(corpus, corpus_folder, index_of, monkeypatch):
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(9000, 200_000, 7_000_000, stretch=30_000))
    archives = corpus, index_of(corpus_folder)
    files = {
        str(path): naive.records(path.read_bytes()) for path in corpus_folder.rglob("*") if path.is_file()
    }
    for query, mode in [
        ("Init COMPLETE nccl", {}),
        ("*Error: cuda*", {}),
        ("0.6127804517745972", {}),
        ("OutOfMem", {"fixed": True}),
        (r"exit ?code\W+-?[1-9]", {"regex": True}),
    ]:
        expected = sorted(row[:3] for row in naive.search(files, [query], **mode))
        for archive in archives:
            found = sorted(hit[1:4] for hit in archive.search(query, fields=False, **mode))
            assert found == expected and found, query
