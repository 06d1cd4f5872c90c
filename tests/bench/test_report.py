from bench import report
from bench.results import Results, Row, Section


def results(error=None):
    rows = [
        Row("indexing", seconds=4, size=10**9, stored=25 * 10**7, memory=5 * 10**8),
        Row("indexing", "ClickHouse", seconds=16, size=10**9),
        Row("indexing", "tantivy, a document per line", note="skipped: not installed"),
    ]
    sections = {"index": rows, "size": [Row("one unscaled copy", size=100, stored=12)]}
    return Results(
        "generated logs",
        10**9,
        0,
        {name: Section({"cores": "2"}, rows=rows, error=error) for name, rows in sections.items()},
    )


def test_targets_get_their_verdicts():
    page = report.markdown(results())
    assert "| Indexing: speed over ClickHouse's | ≥ 2× | ≥ 3× | 4× | met, and beyond |" in page
    assert "| Indexing: peak memory | ≤ 2 GB |  | 0.5 GB | met |" in page
    assert "on one unscaled copy | ≤ 7.5% | ≤ 6% | 12% | missed |" in page
    assert "a document per line | ≥ 5× |  |  | not measured |" in page
    assert "| indexing | ClickHouse | 1 GB | 16 s | 4× | 62.5 MB/s |" in page


def test_targets_against_a_baseline_appear_only_with_one():
    measured = results()
    assert "baseline" not in report.markdown(measured)
    sizes = {"logsearch": 60, "baseline": 70, "zstd, level 1": 40, "zstd, default level": 50}
    rows = [
        Row(f"{shape}: indexing", tool, seconds=8 if tool == "baseline" else 2, size=100, stored=stored)
        for shape in ("nearly all numbers", "generated prose")
        for tool, stored in sizes.items()
    ]
    measured.sections["shapes"] = Section({}, rows=rows)
    page = report.markdown(measured)
    assert "| Nearly all numbers: indexing speed over the baseline's | ≥ 1× |  | 4× | met |" in page
    assert "| Generated prose: size over the baseline's | ≤ 1.05× |  | 0.857× | met |" in page
    assert "of two levels | ≤ 1.25× |  | 1.5× | missed |" in page


def test_a_failed_section_meets_no_target():
    page = report.markdown(results("the tools disagree"))
    assert "the tools disagree" in page
    assert "| met" not in page


def test_only_results_on_the_same_data_merge(tmp_path):
    results().save(tmp_path / "results.json")
    same, other = Results("generated logs", 10**9, 0), Results("generated logs", 10**8, 0)
    same.merge(tmp_path / "results.json")
    other.merge(tmp_path / "results.json")
    assert same == results()
    assert other.sections == {}
