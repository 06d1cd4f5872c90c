"""`why` on real logs, against their labels."""

import tarfile

from bench.verdicts import (
    FALSE_ALARMS,
    FALSE_COMFORT,
    FINISHED,
    FOUND,
    judge,
    read_labels,
    run_pattern,
    scores,
)


def test_samples(samples):
    [dpo] = samples.why(run="dpo-8gpu").to_pylist()
    assert dpo["outcome"] == "ok"
    mlperf = samples.why(run="mlperf-transformer")
    assert mlperf["first_line"].to_pylist() == [1, 6, 11, 16, 26, 36, 46, 63, 88]
    assert set(mlperf["outcome"].to_pylist()) == {"unknown"}
    assert len(samples.why(failed=True)) == 0


def _scores(archive, labels):
    return scores(judge(read_labels(labels), archive.why().to_pylist()))


def test_agrees_with_the_corpus_labels(corpus_folder, real_logs, index_of):
    found = _scores(index_of(corpus_folder, run_pattern=run_pattern(corpus_folder)), real_logs / "corpus.tsv")
    assert [found[name] for name in (FOUND, FALSE_ALARMS, FALSE_COMFORT)] == [(52, 52), (0, 313), (0, 52)]
    assert found[FINISHED][0] >= 311


def test_agrees_with_the_labels_of_many_more_kinds(real_logs, index_of, tmp_path):
    with tarfile.open(real_logs / "more-logs.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    folder = tmp_path / "more-logs"
    found = _scores(index_of(folder, run_pattern=run_pattern(folder)), real_logs / "more-logs.tsv")
    share = {name: count / total for name, (count, total) in found.items()}
    assert share[FOUND] >= 0.95 and share[FINISHED] >= 0.85
    assert share[FALSE_COMFORT] == 0 and found[FALSE_ALARMS][0] <= 2
