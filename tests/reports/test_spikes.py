import json
import math

import numpy as np
import pytest

from logsearch.reports.spikes.rule import jumps

STEPS = np.arange(400)
COURSE = 1.5 + 9 / np.sqrt(1 + STEPS / 20)
NOISES = {
    "normal": lambda draw: COURSE + draw.normal(0, 0.3, 400),
    "skewed": lambda draw: COURSE * draw.lognormal(0, 0.5, 400),
    "near zero": lambda draw: draw.exponential(1, 400),
    "around zero": lambda draw: draw.normal(0, 1, 400),
    "rounded": lambda draw: draw.normal(0.002, 0.0003, 400).round(3),
    "constant": lambda draw: np.full(400, 2.5),
}


def log(changes, steps=range(1, 201), label=""):
    draw = np.random.default_rng(1)
    lines = []
    for step in steps:
        values = {"loss": COURSE[step] + draw.normal(0, 0.05), "grad_norm": draw.lognormal(0, 0.2)}
        values |= {"tflops": draw.normal(400, 5), "loss_scale": 2.0 ** (step // 50), **changes.get(step, {})}
        lines.append(f"{label}step {step} | " + " | ".join(f"{k} {v:.4f}" for k, v in values.items()) + "\n")
    return "".join(lines)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("length", [15, 40, 400])
def test_an_ordinary_curve_has_none(noise, length):
    for seed in range(10):
        assert not len(jumps(NOISES[noise](np.random.default_rng(seed))[:length], False)[0])


@pytest.mark.parametrize("places", [[15], [399], [200, 201, 202, 203, 204, 205], [50, 120, 300]])
def test_a_doubled_loss_is_one(places):
    values = COURSE + np.random.default_rng(0).normal(0, 0.05, 400)
    values[places] *= 2
    found, usual = jumps(values, False)
    assert found.tolist() == places
    assert usual == pytest.approx(COURSE[places], rel=0.1)


def test_spikes_nans_and_drops(archive_of, cli):
    changes = {80: {"loss": 15}, 81: {"loss": 19, "grad_norm": 90}, 120: {"tflops": 0}}
    changes |= {step: {"loss": math.nan} for step in (198, 199, 200)}
    archive = archive_of({"bad.log": log(changes), "calm.log": log({})})
    rows = [json.loads(line) for line in cli(archive, "spikes", "--json").stdout.splitlines()]
    assert [(row["name"], row["step"], row["line"], row["value"], row["episode"]) for row in rows] == [
        ("loss", 80, 80, 15, 1),
        ("loss", 81, 81, 19, 1),
        ("grad_norm", 81, 81, 90, 2),
        *(("loss", step, step, "NaN", 3) for step in (198, 199, 200)),
    ]
    assert archive.spikes("tflops").select(["step", "kind"]).to_pylist() == [{"step": 120, "kind": "drop"}]
    assert archive.spikes(step="81")["value"].to_pylist() == [19, 90]
    lines = [line.split()[:3] for line in cli(archive, "spikes").stdout.splitlines()]
    assert lines[2:] == [["loss", "80-81", "19"], ["grad_norm", "81", "90"], ["loss", "198-200", "nan"]]
    calm = cli(archive, "spikes", "--run", "calm")
    assert (calm.returncode, calm.stdout, calm.stderr) == (1, "", "no spikes\n")


def test_ranks_are_series_of_their_own_and_a_restart_is_no_spike(archive_of):
    files = {f"job/rank{rank}.log": log({60: {"loss": 30}} if rank else {}) * 2 for rank in range(3)}
    rows = archive_of(files).spikes().to_pylist()
    assert [(row["rank"], row["line"], row["episode"]) for row in rows] == [
        (1, 60, 1),
        (2, 60, 1),
        (1, 260, 2),
        (2, 260, 2),
    ]
