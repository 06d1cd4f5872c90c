"""The keys of nested dicts keep their paths, and an exact name gives its series alone."""

import json
import pprint

import pytest

from tests.metrics.logs import both_sizes, read_all

RECORDS = [
    {"step": 10, "train": {"acc": 0.7125}, "val": {"acc": 0.6125, "cats": {"acc": 0.5125}}, "ppl": 3.125},
    {"step": 20, "train": {"acc": 0.8125}, "val": {"acc": 0.6625, "cats": {"acc": 0.5625}}, "ppl": 2.125},
]
NESTED = {
    "train/acc": [(10, 0.7125), (20, 0.8125)],
    "val/acc": [(10, 0.6125), (20, 0.6625)],
    "val/cats/acc": [(10, 0.5125), (20, 0.5625)],
    "ppl": [(10, 3.125), (20, 2.125)],
}
TASKS = {"results": {"sums": {"acc": 0.7125, "f1": 0.6125}, "riddles": {"acc": 0.3125, "f1": 0.2125}}}
BY_TASK = {
    f"results/{task}/{name}": [(None, value)]
    for task, own in TASKS["results"].items()
    for name, value in own.items()
}
LOGS = {
    "json lines": ("".join(json.dumps(each) + "\n" for each in RECORDS), NESTED),
    "python": ("".join(f"[rank0]: INFO metrics: {each}\n" for each in RECORDS), NESTED),
    "indented": ("".join(json.dumps(each, indent=2) + "\n" for each in RECORDS), NESTED),
    "indented array": (json.dumps(RECORDS, indent=4), NESTED),
    "tasks": (json.dumps(TASKS, indent=2), BY_TASK),
    "tasks in a line": (json.dumps(TASKS), BY_TASK),
    "pprint": (
        pprint.pformat(TASKS["results"], width=50),
        {name.removeprefix("results/"): points for name, points in BY_TASK.items()},
    ),
    "named dicts": (
        "step 5 losses={'box': 0.25} val_scores: {'f1': 0.5, 'val_auc': 0.75} stats: {'mae': 1.5} lr=0.01\n",
        {
            "losses/box": [(5, 0.25)],
            "val_scores/f1": [(5, 0.5)],
            "val_auc": [(5, 0.75)],
            "mae": [(5, 1.5)],
            "lr": [(5, 0.01)],
        },
    ),
    "phases": (
        "step 5 train: {'loss': 0.25} val: {'loss': 0.5}\n",
        {"loss": [(5, 0.25)], "val/loss": [(5, 0.5)]},
    ),
    "cut short": (
        '{\n  "val": {\n    "acc": 0.6125,\nstep 5 loss 0.25\n{\n  "acc": 0.7125\n}\n'
        '{"step": 6, "val": {"f1": 0.5\n{"step": 7, "f1": 0.75}\n',
        {
            "val/acc": [(None, 0.6125)],
            "loss": [(5, 0.25)],
            "acc": [(5, 0.7125)],
            "val/f1": [(6, 0.5)],
            "f1": [(7, 0.75)],
        },
    ),
    "round values in an array": (
        json.dumps([{"step": 1, "loss": 2.5, "lr": 0.1, "note": "warm"}, {"step": 2, "loss": 2.0}], indent=2),
        {"loss": [(1, 2.5), (2, 2.0)], "lr": [(1, 0.1)]},
    ),
    "an array in a line": (
        json.dumps([{"step": 1, "loss": 2.5}, {"step": 2, "loss": 2.0}]),
        {"loss": [(None, 2.5), (None, 2.0)]},
    ),
    "settings": (json.dumps({"loss": {"weight": 0.5, "margin": 0.2}, "optim": {"lr": 0.001}}, indent=2), {}),
}


@both_sizes
def test_names_keep_their_paths(archive_of, monkeypatch, sizes):
    found = read_all(archive_of, monkeypatch, sizes, {name: text for name, (text, _) in LOGS.items()})
    assert found == {name: expected for name, (_, expected) in LOGS.items()}


@pytest.mark.parametrize(
    ("run", "names", "expected"),
    [
        ("both", ["loss"], {"loss"}),
        ("both", ["val/loss"], {"val/loss"}),
        ("both", ["loss", "val/loss"], {"loss", "val/loss"}),
        ("both", ["*loss"], {"loss", "val/loss"}),
        ("nested", ["acc"], {"train/acc", "val/acc", "val/cats/acc"}),
        ("nested", ["val/acc"], {"val/acc"}),
    ],
)
def test_an_exact_name_gives_that_series_alone(archive_of, run, names, expected):
    both = "step 1 loss 2.5\nValidation: loss 2.75\nstep 2 loss 2.25\nValidation: loss 2.625\n"
    archive = archive_of({"both.log": both, "nested.log": LOGS["json lines"][0]})
    assert set(archive.metrics(names, run=run)["name"].to_pylist()) == expected
