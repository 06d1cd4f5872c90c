from bench.metric_score import Label, judged, summary


def test_a_value_and_its_step_are_judged_apart():
    labels = [
        Label("a", 1, "0.5", 10),
        Label("a", 2, "0.5", 20),
        Label("a", 3, "0.5", 30),
        Label("a", 4, "", None),
    ]
    found = {("a", 1): [("0.5", 10)], ("a", 2): [("0.5", 10)], ("a", 4): [("8000.0", None)]}
    assert list(summary(verdict for _, verdict in judged(labels, found))) == [
        "value found\t2/3\t66.7%",
        "step right\t1/3\t33.3%",
        "step wrong\t1/3\t33.3%",
        "line junk\t1/1\t100.0%",
    ]
