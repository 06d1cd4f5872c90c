from tests.reports.logs import OOM, STARTED, traceback


def step(number, second):
    stamp = f"2025-04-12 10:{second // 60:02}:{second % 60:02}"
    return f"{stamp} INFO step {number} | loss {9 / number:.4f} | batch_size 8 | queue {number % 3}.5\n"


LOG = (
    STARTED + "".join(step(n, 2 * n + 300 * (n > 20)) for n in range(1, 41)) + "WARNING disk 3 is slow\n" * 2
)


def test_a_run_in_one_row(archive_of):
    [row] = archive_of({"a.log": LOG + traceback(OOM, "[rank2]: ")}).show("a").to_pylist()
    assert (row["outcome"], row["cause"], row["rank"], row["host"]) == ("failed", "cuda_oom", 2, "box1")
    assert (row["seconds"], row["last_step"], row["hosts"], row["ranks"]) == (
        378,
        40,
        ["box0", "box1"],
        [0, 1, 2, 3],
    )
    assert [(each["name"], each["count"]) for each in row["metrics"]] == [("loss", 40), ("queue", 40)]
    assert [(each["step"], each["seconds"], each["usual"]) for each in row["stalls"]] == [(21, 302, 2)]
    assert (row["warnings"][0]["pattern"], row["warnings"][0]["count"]) == ("WARNING disk * is slow", 2)


def test_a_run_with_nothing_to_show(archive_of, cli):
    done = cli(archive_of({"a.log": "text\n", "empty.log": ""}), "show", "*")
    assert (done.returncode, done.stderr) == (0, "") and "unknown" in done.stdout
