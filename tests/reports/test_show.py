import pytest

from logsearch.indexer.build import builder
from logsearch.kernels.text.packed import Unpacked
from tests.reports.logs import OOM, STARTED, timeout, traceback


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


def test_the_outlines_do_not_depend_on_the_size_of_a_stretch(archive_of, monkeypatch):
    [whole] = archive_of({"a.log": LOG}).show("a").to_pylist()
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(1, 1, 2000))
    [cut] = archive_of({"a.log": LOG}).show("a").to_pylist()
    assert cut["metrics"] == whole["metrics"] and cut["last_step"] == 40
    assert [each["step"] for each in cut["stalls"]] == [21]


@pytest.mark.parametrize("report", ["plot", "spikes"])
def test_a_long_file_is_rebuilt_once(archive_of, monkeypatch, report):
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(1, 1, 20_000))
    archive = archive_of({"a.log": "".join(step(n, n) for n in range(1, 101))})
    rebuilt, rebuild = [], Unpacked.rebuild
    monkeypatch.setattr(
        Unpacked, "rebuild", lambda self, *to: (rebuilt.append(self.firsts), rebuild(self, *to))
    )
    getattr(archive, report)("loss")
    assert len(rebuilt) - 1 <= len(set(rebuilt)) > 64  # one is read to see if the file has the name


def test_a_bar_that_starts_again_each_epoch(archive_of):
    epoch = "".join(f"\rEpoch 1: 5%|#| {n}/50 [00:{n:02}<00:09, 1.0it/s, loss=1.{n}]" for n in range(51))
    [row] = archive_of({"a.log": epoch * 3}).show("a").to_pylist()
    assert (row["seconds"], [each["name"] for each in row["metrics"]]) == (150, ["loss"])


def test_the_loss_is_that_of_the_stage_which_knows_it(archive_of):
    log = "".join(f"[rank0]: step {n} | loss 2.{n}\n[rank1]: step {n} | loss -1.0\n" for n in range(1, 6))
    [row] = archive_of({"a.log": log}).show("a").to_pylist()
    assert row["metrics"][0]["last"] == 2.5


def test_the_screen_of_a_hang(archive_of, cli):
    log = "".join(f"step {n} | loss 0.81 | tps 12345\n" for n in range(100))
    shown = cli(
        archive_of({"a.log": STARTED + log + timeout(0) + timeout(1) + timeout(2)}), "show", "a"
    ).stdout
    assert shown.startswith("a  failed: collective_timeout\n") and "waiting for rank 3" in shown
    assert "12,345" in shown and shown.count("▁" * 24) == 2


def test_a_run_with_nothing_to_show(archive_of, cli):
    done = cli(archive_of({"a.log": "text\n", "empty.log": ""}), "show", "*")
    assert (done.returncode, done.stderr) == (0, "") and "unknown" in done.stdout


def test_several_runs_get_a_line_each_and_one_tells_its_spikes(archive_of, cli):
    archive = archive_of({"a.log": LOG + traceback(OOM), "b.log": LOG.replace("loss 0.3000", "loss 7.0000")})
    lines = [line.split() for line in cli(archive, "show").stdout.splitlines()]
    assert [line[:2] + line[-3:-1] for line in lines] == [
        ["run", "outcome", "loss", "spikes"],
        ["a", "cuda_oom", "0.225", "-"],
        ["b", "unknown", "0.225", "1"],
    ]
    assert "spikes    loss 7 at step 30, usually 0.3333 (line 38)" in cli(archive, "show", "b").stdout
