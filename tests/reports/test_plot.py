import math

import numpy as np
import pytest

from logsearch import LogsearchError
from logsearch.queries import metrics
from logsearch.reports.plot import terminal
from logsearch.reports.plot.curves import panels
from logsearch.runs.metrics.table import PointTable

NAN = math.nan


def points(values, steps=None, ranks=None, run="a"):
    count = len(values)
    fields = {"step": steps or range(1, count + 1), "rank": ranks or [None] * count}
    columns = {name: np.array([-1 if n is None else n for n in own]) for name, own in fields.items()}
    return run, PointTable([("loss", None)], np.zeros(count, int), np.array(values, float), None, columns, [])


def curves(*tables, smooth=0, log=False):
    [panel] = panels(tables, smooth, log)
    return panel.curves


def test_ranks_that_agree_are_one_curve():
    [curve] = curves(points([3, 3, 2, 2, 1], [1, 1, 2, 2, 3], [0, 1, 1, 0, 1]))
    assert (curve.label, curve.y.tolist()) == ("a", [3, 2, 1])


def test_ranks_that_differ_are_told_apart():
    found = curves(points([0, 0, 0, 7], [1] * 4, [0, 1, 2, 3]))
    assert [curve.label for curve in found] == ["a (ranks 0-2)", "a (rank 3)"]


def test_many_ranks_give_their_median():
    [curve] = curves(points([1, 2, 3, 5, 8, 900], [1] * 6, list(range(6))))
    assert (curve.label, curve.y.tolist()) == ("a (median of 6 ranks)", [4])


def test_a_restart_breaks_the_line_and_its_smoothing():
    [curve] = curves(points([4, 2, 9, 7], [1, 2, 1, 2]), smooth=2)
    np.testing.assert_array_equal(curve.y, [4, 3, NAN, 9, 8])


def test_smoothing_is_a_debiased_exponential_average():
    [curve] = curves(points([1, NAN, 4]), smooth=0.5)
    np.testing.assert_allclose(curve.y, [1, NAN, (0.5 * 1 + 4) / 1.5])


def test_points_that_cannot_be_drawn_are_counted():
    [curve] = curves(points([1, 0, NAN, math.inf]), log=True)
    assert curve.remark == "2 NaN or infinite, first at step 3; 1 not above 0"


def test_without_steps_the_points_are_counted():
    [panel] = panels([points([5, 4], [None, None])], 0, False)
    assert (panel.x_label, panel.curves[0].x.tolist()) == ("point", [1, 2])


def test_a_falling_line():
    drawn = terminal.draw(panels([points([3, 0], [0, 60])], 0, False), 40, 4, False, False).splitlines()
    assert [line[:3] for line in drawn[1:5]] == ["3 ┤", "2 ┤", "1 ┤", "0 ┤"]
    starts = [len(line) - len(line[3:].lstrip()) for line in drawn[1:5]]
    assert starts == sorted(set(starts)) and starts[0] == 3 and len(drawn[4]) == 40


@pytest.mark.parametrize(
    "values",
    [[1], [2, 2], [NAN], [0, 0], [-1e299, 1e299], [1e-320, 2e-320], [1, 1 + 2e-16], list(range(5000))],
)
@pytest.mark.parametrize("log", [False, True])
@pytest.mark.filterwarnings("error")
def test_any_values_fit_80_columns(values, log):
    tables = [points(values, run="x" * 200), points(values, run="\x1b[2J")]
    drawn = terminal.draw(panels(tables, 0.5, log), 80, 8, log, False)
    assert max(map(len, drawn.splitlines())) <= 80 and "\x1b" not in drawn


def test_a_picture_takes_names_as_text(cli, archive_of, tmp_path):
    log = "step: 1 loss: 2.0\nstep: 2 loss: nan\nstep: 3 loss: 1.0\n"
    archive = archive_of({"_a$\\bad{$.log": log, "b.log": log})
    result = cli(archive, "plot", "loss", "--log", "--smooth", "0.5", "-o", tmp_path / "loss.png")
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "loss.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(LogsearchError, match=r"must end in \.png"):
        archive.plot("loss", output=tmp_path / "loss.txt")


def test_an_unknown_metric_gets_suggestions(cli, archive_of):
    result = cli(archive_of({"a.log": "step: 1 train_loss: 2.0"}), "plot", "loss")
    assert (result.returncode, result.stdout) == (1, "") and "train_loss" in result.stderr


@pytest.mark.parametrize("steps", [[500] * 6, [1, 500] * 3])
def test_steps_that_start_again_in_each_epoch_are_not_the_axis(steps):
    [panel] = panels([points([6, 5, 4, 3, 2, 1], steps)], 0, False)
    assert (panel.x_label, panel.curves[0].x.tolist()) == ("point", [1, 2, 3, 4, 5, 6])


def along(archive, name, x):
    [panel] = metrics.panels(archive, name, None, None, None, x, 0, False)
    return panel.x_label, [curve.x.tolist() for curve in panel.curves]


def test_another_metric_as_the_axis(archive_of):
    log = (
        "step 1 | loss 5.0 | tokens 100\nstep 2 | val_loss 4.5\nstep 2 | loss 4.0 | tokens 200\nstep 3 | val_loss 4.4\n"
        "step 4 | loss 3.0 | tokens 300\rstep 4 | loss 2.0 | tokens 400\n"
    )
    archive = archive_of({"a.log": log, "b.log": "step 1 | loss 5.0\n"})
    assert along(archive, "val_loss", "tokens") == ("tokens", [[200, 200]])
    with pytest.warns(UserWarning, match="no tokens to go with it: b"):
        assert along(archive, "loss", "tokens") == ("tokens", [[100, 200, 300, 400]])


def test_time_comes_from_stamps_or_else_from_the_bar(archive_of):
    stamped = "".join(
        f"[rank{rank}]: 2025-04-12 10:{n}0:0{rank} INFO step {n} | loss {n}.5\n"
        for n in (1, 2, 4)
        for rank in (0, 1)
    )
    barred = "".join(f"\r 1%|#| {n}/90 [0{n}:00<09:00, 1.0s/it]\r{{'loss': {n}.5}}\n" for n in (1, 2, 3))
    archive = archive_of({"a.log": stamped, "b.log": barred})
    assert along(archive, "loss", "time") == ("minutes", [[0, 10, 30], [1, 2, 3]])


@pytest.mark.parametrize(("name", "best"), [("loss", "r1"), ("accuracy", "r39")])
def test_of_many_runs_the_best_are_named(name, best):
    ends = {f"r{n}": n for n in range(1, 40)} | {"lost": NAN}
    tables = [points([50, end], run=run) for run, end in ends.items()] + [points([0, 0], run="stage")]
    tables.append(points([50, 1e9, 20], run="wild"))
    tables = [(run, table._replace(series=[(name, None)])) for run, table in tables]
    lines = terminal.draw(panels(tables, 0, False), 80, 8, False, False).splitlines()
    assert lines[-6].split()[:2] == ["**", best] and "e+" not in lines[1]
    assert lines[-1].startswith(".. 37 others") and lines[-1].endswith("1 off the scale")
