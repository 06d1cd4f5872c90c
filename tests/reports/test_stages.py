import json

import pytest


def mllog(seconds, key, **metadata):
    record = {
        "time_ms": 1_700_000_000_000 + int(seconds * 1000),
        "key": key,
        "value": None,
        "metadata": metadata,
    }
    return f":::MLLOG {json.dumps(record)}"


def stages_of(archive_of, lines):
    table = archive_of({"job.log": "\n".join(lines)}).stages()
    return [tuple(row.values()) for row in table.select(["name", "seconds", "status", "line"]).to_pylist()]


@pytest.mark.parametrize(
    ("run", "count", "total", "unfinished"),
    [("deploy-22b", 7, 3390.59, []), ("deploy-24b", 10, 4940.52, [("MKMLProfilerDeployer", 394)])],
)
def test_sample_answers(cli, samples, run, count, total, unfinished):
    rows = samples.stages(run=run).to_pylist()
    assert len(rows) == count
    assert sum(row["seconds"] or 0 for row in rows) == pytest.approx(total)
    assert [(row["name"], row["line"]) for row in rows if row["seconds"] is None] == unfinished
    assert (
        f"{count - len(unfinished)} of {count} completed, {total} s"
        in cli(samples, "stages", "--run", run).stdout
    )


def test_sample_has_one_init_per_attempt(samples):
    rows = samples.stages(run="mlperf-transformer").to_pylist()
    assert [row["line"] for row in rows if row["name"] == "init"] == [1, 6, 11, 16, 26, 36, 46, 63, 88]


def test_pipeline_stages(archive_of):
    lines = [
        "run pipeline stage %s",
        "Running pipeline stage Fetch",
        "Pipeline stage Fetch completed in 1.5s",
        "2025-03-01 08:00:00 Starting phase warm-up...",
        "2025-03-01 08:02:00 Phase warm-up finished.",
        "Stage convert took 2 min",
        "Running stage upload",
        "Stage upload failed after 250 ms",
        "Running stage upload",
        "ZeRO stage 3 done with the first pass",
        "Running stage two of the plan",
    ]
    assert stages_of(archive_of, lines) == [
        ("Fetch", 1.5, "completed", 2),
        ("warm-up", 120, "completed", 4),
        ("convert", 120, "completed", 6),
        ("upload", 0.25, "failed", 7),
        ("upload", None, "unfinished", 9),
    ]


@pytest.mark.parametrize(
    ("time", "seconds"),
    [("1h 2m 3s", 3723), ("2m30s", 150), ("0:01:05", 65), ("1,234.5s", 1234.5), ("9e-05s", 9e-5), ("2 mins", 120),
     ("3 fortnights", None)],
)  # fmt: skip
def test_durations(archive_of, time, seconds):
    lines = ["Running stage 'fit':", f"Stage 'fit' completed in {time}"]
    assert stages_of(archive_of, lines) == [("fit", seconds, "completed", 1)]


def test_intervals_that_overlap_or_that_every_rank_prints(archive_of):
    lines = [
        mllog(0, "init_start"),
        mllog(1, "init_start"),
        mllog(10, "init_stop"),
        mllog(10, "run_start"),
        mllog(20, "eval_start", epoch_num=1),
        mllog(20, "eval_start", epoch_num=1),
        mllog(22, "eval_start", epoch_num=2),
        mllog(23.5, "eval_stop", epoch_num=1),
        mllog(23.6, "eval_stop", epoch_num=1),
        mllog(24, "block_start", samples_count=0),
        mllog(30, "block_stop", samples_count=64),
        mllog(40, "run_stop", status="aborted"),
    ]
    assert stages_of(archive_of, lines) == [
        ("init", 10, "completed", 1),
        ("run", 30, "failed", 4),
        ("eval", 3.5, "completed", 5),
        ("eval", None, "unfinished", 7),
        ("block", 6, "completed", 10),
    ]


def test_old_mlperf_records(archive_of):
    lines = [
        f':::MLL {time} run_{edge}: {{"value": null}}' for time, edge in ((100.25, "start"), (160.5, "stop"))
    ]
    assert stages_of(archive_of, lines) == [("run", 60.25, "completed", 1)]


def test_the_table_folds_repeats_and_counts_nested_time_once(cli, archive_of):
    epochs = [
        mllog(2 * n + end, f"epoch_{edge}", epoch_num=n)
        for n in range(5)
        for end, edge in enumerate(("start", "stop"))
    ]
    archive = archive_of({"job.log": "\n".join([mllog(0, "run_start"), *epochs, mllog(12, "run_stop")])})
    shown = cli(archive, "stages").stdout
    assert "6 of 6 completed, 12.00 s in all" in shown and "epoch × 5" in shown


def test_the_table_names_the_file_where_there_are_several(cli, archive_of):
    archive = archive_of({"job.out": "Stage a took 1s\n", "job.err": "\nStage b took 2s\n"})
    shown = cli(archive, "stages").stdout
    assert "job.out:1" in shown and "job.err:2" in shown


def test_no_stages_is_status_1(cli, archive_of):
    assert cli(archive_of({"job.log": "hello"}), "stages").returncode == 1
