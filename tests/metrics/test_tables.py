from logsearch import extract
from tests.metrics.logs import bar, both_sizes, read_all

YOLO = "".join(
    f"      Epoch    GPU_mem   box_loss  Instances       Size\n"
    f"{bar(8, 8, f'        {n}/9      6.5G      {loss}         87        640: ')}\n"
    f"{bar(3, 3, '       Class     Images      Box(P      mAP50)     Mask(P      mAP50): ')}\n"
    f"         all        280        0.6        0.{n}5        0.5       0.25\n"
    f"traffic light         28        0.4        0.1        0.3       0.05\n\n"
    for n, loss in ((1, 1.5), (2, 1.25))
)
BOX = """\
-------------------------------
| rollout/           |        |
|    ep_rew_mean     | {}     |
| time/              |        |
|    iterations      | 2      |
|    total_timesteps | {}     |
| train/             |        |
|    clip_range      | 0.2    |
-------------------------------
"""
TABLES = {
    "csv": (
        "epoch,step,loss,host,accuracy\n0,100,2.5,n1,\n1,200,1.5,n1,0.5\n",
        {"epoch": [(100, 0), (200, 1)], "loss": [(100, 2.5), (200, 1.5)], "accuracy": [(200, 0.5)]},
    ),
    "tsv": ("step\tloss\tval loss\tlr\n10\t2.5\t\t1e-3\n", {"loss": [(10, 2.5)], "lr": [(10, 0.001)]}),
    "spaces": (
        "Step  Training Loss  Time (s)\n10  2.5  3.5\nsaving to disk\n20  nan1  x\n30  1.5  3.25\n",
        {"Training_Loss": [(10, 2.5), (30, 1.5)], "Time": [(10, 3.5), (30, 3.25)]},
    ),
    "phases": (
        "epoch,phase,loss\n1,train,2.5\n1,val,2.75\n2,train,1.5\n",
        {"epoch": [(1, 1), (1, 1), (2, 2)], "train/loss": [(1, 2.5), (2, 1.5)], "val/loss": [(1, 2.75)]},
    ),
    "lm-eval": (
        "|Tasks|Version|Filter|n-shot|Metric|   |Value|   |Stderr|\n|---|--:|---|--:|---|---|--:|---|--:|\n"
        "|quiz |      1|none  |     0|acc   |↑  |0.75 |±  |0.01  |\n"
        "|     |       |strict|     0|f1    |↑  |1    |±  |N/A   |\n",
        {"quiz/acc": [(None, 0.75)], "quiz/acc_stderr": [(None, 0.01)], "quiz/strict/f1": [(None, 1)]},
    ),
    "unheaded-labels": (
        "         precision    recall   support\n\n   cat       0.50      1.00        20\n"
        "     7       0.25      0.75        20\n",
        {
            "precision/cat": [(None, 0.5)],
            "recall/cat": [(None, 1)],
            "precision/7": [(None, 0.25)],
            "recall/7": [(None, 0.75)],
        },
    ),
    "side-by-side": (
        "| category | AP | category | AP |\n| cat | 40.5 | dog | 30.5 |\n",
        {"AP/cat": [(None, 40.5)], "AP/dog": [(None, 30.5)]},
    ),
    "another-table": (
        "| model | loss | acc |\n| all | 0.5 | 0.75 |\n\n| layer | width | scale |\n| stem | 1.5 | 2.5 |\n",
        {"loss": [(None, 0.5)], "acc": [(None, 0.75)]},
    ),
    "no-header": ("1,2.5,3.5\n10  2.5  3.5\n", {}),
    "boxes": (
        BOX.format(27, 4096) + BOX.format(38.5, 8192),
        {
            "ep_rew_mean": [(4096, 27), (8192, 38.5)],
            "iterations": [(4096, 2), (8192, 2)],
            "total_timesteps": [(4096, 4096), (8192, 8192)],
            "clip_range": [(4096, 0.2), (8192, 0.2)],
        },
    ),
    "dict": (
        "{'f1': 88.64,\n 'quiz': 0.5,\n 'step': 30,\n 'tone': 0.25}\n",
        {"f1": [(30, 88.64)], "quiz": [(30, 0.5)], "tone": [(30, 0.25)]},
    ),
    "yaml": (
        "".join(f"Result:\n  reward: {n}.25\n  info:\n    kl: 0.5\n  step: {n}0\n" for n in (1, 2)),
        {"reward": [(10, 1.25), (20, 2.25)], "kl": [(10, 0.5), (20, 0.5)]},
    ),
    "ruled-bar": (
        "  Epoch  box_loss   Size\n    1/9       1.5    640: 100% ━━━━━━ 8/8 2.4it/s 3.5s\n"
        "  Class    Images  mAP50: 100% ━━━━━━ 3/3 2.1it/s 1.5s\n    all       280   0.25\n",
        {"Epoch": [(8, 1)], "box_loss": [(8, 1.5)], "mAP50": [(8, 0.25)]},
    ),
    "settings": (
        '{\n  "dropout": 0.1,\n  "latitude": 35.1875321,\n  "name": "x",\n  "step": 30,\n  "loss": 1.0,\n'
        '  "rank": 16,\n  "weight_decay": 0.01\n}\n',
        {},
    ),
}


@both_sizes
def test_tables_and_stanzas(archive_of, monkeypatch, sizes):
    logs = {name: text for name, (text, _) in TABLES.items()} | {"yolo": YOLO}
    found = read_all(archive_of, monkeypatch, sizes, logs)
    yolo = found.pop("yolo")
    assert found == {name: series for name, (_, series) in TABLES.items()}
    assert yolo["box_loss"] == [(8, 1.5), (16, 1.25)]
    assert yolo["mAP50"] == [(8, 0.15), (16, 0.25)]
    assert yolo["Mask/mAP50/traffic_light"] == [(8, 0.05), (16, 0.05)]
    assert not {"Size", "Images"} & set(yolo)


def test_a_table_needs_no_index():
    found = extract(["step,loss", "100,2.5"]).metrics
    assert found.select(["row", "name", "value", "step"]).to_pylist() == [
        {"row": 1, "name": "loss", "value": 2.5, "step": 100}
    ]


def test_a_matrixs_rank_is_no_processes():
    lines = [
        "LoRA rank=16",
        "adapter: rank: 8, dropout: 0.1",
        "using rank=4, alpha=8",
        "exploration rank=3 ready",
    ]
    assert extract(lines).records["rank"].to_pylist() == [None, None, None, 3]


CLEAN = "step,loss,acc,note\n100,2.5,0.125,warm up\n1200,-1.5,1,steady\n"
UNTIDY = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "a decimal comma first": "loss;step;acc\n2,5;100;0,125\n-1,5;1200;1\n",
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing semicolons": CLEAN.replace("\n", ",\n").replace(",", ";"),
    "a comma after the header": CLEAN.replace("note", "note,"),
    "commas after the rows": CLEAN.replace("\n", ",\n").replace("note,", "note"),
    "notes first": "note,step,loss,acc\nwarm up,100,2.5,0.125\nsteady,1200,-1.5,1\n",
    "quoted thousands": CLEAN.replace("1200", '"1,200"'),
    "a semicolon in a note": CLEAN.replace("warm up", "warm; slow"),
    "a row with a cell too many": CLEAN + "7,1300,0.5,0.25,late\n",
}


@both_sizes
def test_an_untidy_table_reads_as_the_clean_one(archive_of, monkeypatch, sizes):
    expected = {"loss": [(100, 2.5), (1200, -1.5)], "acc": [(100, 0.125), (1200, 1)]}
    assert read_all(archive_of, monkeypatch, sizes, UNTIDY) == dict.fromkeys(UNTIDY, expected)


def test_a_row_whose_step_cannot_be_read_takes_none_from_above(archive_of):
    archive = archive_of({"a.csv": "step;loss\n100;2,5\n200;1,5\n1.300;0,5\n"})
    assert archive.metrics("loss")["step"].to_pylist() == [100, 200, None]


def test_a_header_with_one_wide_gap_is_found_wherever_that_stands():
    for width in range(2, 20):
        name = "x" * width
        found = extract([f"{name}  loss", "10  2.5", "20  2.25"]).metrics.to_pylist()
        assert [row["value"] for row in found if row["name"] == "loss"] == [2.5, 2.25], width
