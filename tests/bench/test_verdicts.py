from bench.verdicts import FALSE_ALARMS, FALSE_COMFORT, FINISHED, FOUND, judge, read_labels, scores


def row(run, first_line, outcome, line=None):
    return {"run": run, "first_line": first_line, "outcome": outcome, "line": line}


def test_scores_each_file_by_the_attempt_that_its_label_is_about(tmp_path):
    table = tmp_path / "labels.tsv"
    labels = [
        "near\tfailed: oom\t50",
        "far\tfailed\t50",
        "hidden\tfailed\t5",
        "done\tok\t",
        "alarm\tok\t",
        "no job\tok\t",
    ]
    table.write_text("\n".join(["file\toutcome\tfirst_cause_line", *labels]))
    rows = [
        row("near", 1, "ok"),
        row("near", 30, "failed", 53),
        row("far", 1, "failed", 54),
        row("hidden", 1, "ok"),
    ]
    rows += [row("done", 1, "ok"), row("alarm", 1, "failed", 2), row("alarm", 9, "unknown")]
    found = scores(judge(read_labels(table), rows))
    assert [found[name] for name in (FOUND, FALSE_COMFORT, FINISHED, FALSE_ALARMS)] == [
        (1, 3),
        (1, 3),
        (1, 2),
        (1, 2),
    ]
