"""Reads small logs in one index, each as a run, both whole and with a stretch for every line."""

import pytest

from logsearch.indexer.build import builder

both_sizes = pytest.mark.parametrize(
    "sizes", [builder.Sizes(), builder.Sizes(1, 1, 2000)], ids=["whole", "cut"]
)


def series_of(archive, run):
    """{name: [(step, value), ...]}, less the series of progress bars."""
    found = {}
    for point in archive.metrics("*", run=run).to_pylist():
        if not point["name"].startswith("bar_"):
            found.setdefault(point["name"], []).append((point["step"], point["value"]))
    return found


def read_all(archive_of, monkeypatch, sizes, logs):
    monkeypatch.setattr(builder, "SIZES", sizes)
    archive = archive_of({f"{name}.log": text for name, text in logs.items()})
    return {name: series_of(archive, name) for name in logs}


def bar(count, total, name="", rate="2.00it/s"):
    return f"\r{name}{100 * count // total:3}%|###   | {count}/{total} [00:10<00:20, {rate}]"
