import pytest

from logsearch import extract
from tests.metrics.logs import bar, both_sizes, read_all


def passes(line, epochs=(1, 2), counts=(50, 100), heading=""):
    return "".join(
        heading.format(e=e) + "".join(line.format(e=e, n=n) + " loss: 0.5\n" for n in counts) for e in epochs
    )


COUNTED = {
    "same-line": (passes("Epoch {e}/9, Step {n}/100,"), [50, 100, 150, 200]),
    "from-zero": (passes("Epoch: [{e}] [{n}/100]", (0, 1), (0, 99)), [0, 99, 100, 199]),
    "resumed": (passes("Epoch {e}/9, Step {n}/100,", (4, 5)), [350, 400, 450, 500]),
    "heading": (passes("{n}/100 [===>..] -", heading="Epoch {e}/9\n"), [50, 100, 150, 200]),
    "only-the-last": (passes("{n}/100 - 3s -", (1, 2, 3), (100,), "Epoch {e}/9\n"), [100, 200, 300]),
    "global-and-repeated": (
        "Epoch 1/2\nstep 1 loss: 0.5\nstep 2 loss: 0.5\nEpoch 2/2\nstep 3 loss: 0.5\nstep 3 loss: 0.5\n",
        [1, 2, 3, 3],
    ),
    "global-and-resumed": (
        "".join(
            f"Epoch {e}/9\nstep {n} loss: 0.5\n" for e, n in ((1, 7), (2, 14), (3, 21), (4, 28), (3, 21))
        ),
        [7, 14, 21, 28, 21],
    ),
    "last-again-in-the-next-epoch": (
        passes("Epoch {e} step {n}", (1,), (1, 2, 3)) + passes("Epoch {e} step {n}", (2,), (3,)),
        [1, 2, 3, 3],
    ),
    "on-its-own-line": ("".join(f"iter = {n}\nloss = 0.5\n" for n in (0, 10, 20)), [0, 10, 20]),
    "before-a-colon": ("".join(f"{n}: loss=0.5\n" for n in (0, 50, 100, 150)), [0, 50, 100, 150]),
    "tasks": ("".join(f"{n}: loss=0.5\n" for n in (0, 1, 2, 3, 4)), [None] * 5),
    "first-tasks-of-nodes": ("".join(f"{n}: loss=0.5\n" for n in (0, 8, 16, 24) * 2), [None] * 8),
    "summary-below": (
        passes("step {n}/100", (0,)) + "Epoch 1 done\n" + passes("step {n}/100", (0,)) + "Epoch 2 done\n",
        [50, 100, 150, 200],
    ),
    "ranks-out-of-turn": (
        passes("Epoch {e} step {n}/100", counts=(50, 100, 50, 100)),
        [50, 100] * 2 + [150, 200] * 2,
    ),
    "already-global": ("".join(f"Epoch {n // 3} step {n}/9 loss: 0.5\n" * 2 for n in (2, 4)), [2, 2, 4, 4]),
    "global-bar": (
        "".join(bar(n, 4, f"Epoch {e}: ", "2it/s, loss=0.5") for e, n in ((1, 1), (1, 2), (2, 2), (2, 4))),
        [1, 2, 2, 4],
    ),
    "no-total": (passes("Epoch {e}, Batch {n},"), [None] * 4),
    "every-batch": (passes("Epoch {e}, Batch {n},", counts=(1, 2)), [1, 2, 3, 4]),
    "relaunched": (passes("step {n}/100"), [50, 100, 50, 100]),
    "bars": (
        "".join(bar(n, 4, f"Epoch {e}: ", "2it/s, loss=0.5") for e in (0, 1) for n in (2, 4)),
        [2, 4, 6, 8],
    ),
    "epochs-alone": (passes("Epoch {e}/9", counts=(0,)), [1, 2]),
    "parts-of-epochs": ("{'loss': 0.5, 'epoch': 0.5}\n{'loss': 0.5, 'epoch': 1.0}\n", [None, None]),
    "leading": ("".join(f"s:{n} loss:0.5\n" for n in range(0, 50, 10)), [0, 10, 20, 30, 40]),
    "not-rising": ("".join(f"w:{n % 2} loss:0.5\n" for n in range(12)), [None] * 12),
    "above": ("Step 10\nloss: 0.5\nStep 20\n\nloss: 0.5\n", [10, 20]),
    "below": ("".join(f"loss: 0.5\nEpoch {e} total: 1.5\n" for e in (1, 2, 3)), [None] * 3),
    "bar-of-epochs": (
        "".join(f"{bar(e, 3, 'Training: ')}\nstep {e}00 lr 0.1\nloss: 0.5\n" for e in (1, 2, 3)),
        [100, 200, 300],
    ),
    "thousands": (
        "".join(f"step:{n} ep:{e} loss:0.5\n" for e, n in enumerate((900, "1K", "1K", "1K", "2K"))),
        [900, 1000, 1000, 1000, 2000],
    ),
    "out-of-reach": (
        "step 1 loss 0.5\nstep 2 loss 0.5\n" + "starting again\n" * 50 + "loss: 0.5\n",
        [1, 2, None],
    ),
    "a-setting": ("step: 50\nloss: 0.5\n", [None]),
    "mentioned": ("step 10 lr 0.1\nstep 20 lr 0.1\nremoved step 10\nloss: 0.5\nstep 30 lr 0.1\n", [20]),
}


@both_sizes
def test_the_steps_of_a_file(archive_of, monkeypatch, sizes):
    found = read_all(archive_of, monkeypatch, sizes, {name: text for name, (text, _) in COUNTED.items()})
    steps = {name: [step for step, _ in series["loss"]] for name, series in found.items()}
    assert steps == {name: wanted for name, (_, wanted) in COUNTED.items()}


@pytest.mark.parametrize(
    "line",
    [
        "Epoch 2 | Step 5/40 | Global Step 45 | loss 0.5",
        '{"loss": 0.5, "global_step/max_steps": "45/90"}',
        "| epoch 1 |  45/ 90 batches | loss 0.5",
        "Epoch[3] Batch [25-45] loss=0.5",
        "[1/25][45/90] loss: 0.5",
        "step 45 of 90, loss 0.5",
        "Step45 loss 0.5",
        "Round 45, loss 0.5",
    ],
)
def test_a_spelling(line):
    assert set(extract([line]).metrics["step"].to_pylist()) == {45}


@both_sizes
def test_an_evaluation_has_series_of_its_own(archive_of, monkeypatch, sizes):
    logs = {
        "titled": "".join(f"Epoch: [{e}][90/100] Loss 0.5\nTest: [1/2] Loss 0.75 Acc 9.5\n" for e in (1, 2)),
        "one-line": "Train: loss 0.5 | Val: loss 0.75\n",
        "indented": "loss: 0.5\nValidation:\n  acc: 0.25\n  loss: 0.75\n",
        "alone": "Test: [1/2] Loss 0.75\n * Acc@1 9.5\n",
    }
    found = read_all(archive_of, monkeypatch, sizes, logs)
    assert found["titled"]["Loss"] == [(90, 0.5), (190, 0.5)]
    assert [value for _, value in found["titled"]["test/Loss"]] == [0.75, 0.75] and "Acc" in found["titled"]
    assert found["one-line"] == {"loss": [(None, 0.5)], "val/loss": [(None, 0.75)]}
    assert list(found["indented"]) == ["loss", "acc", "val/loss"]
    assert list(found["alone"]) == ["Loss", "Acc@1"]


def test_the_printed_name_is_the_training_series(archive_of):
    archive = archive_of({"a.log": "step: 1 loss: 0.5\nvalidate step: 1 loss: 0.75\n"})
    assert archive.metrics("loss")["name"].to_pylist() == ["loss"]
    assert archive.metrics("val/loss")["value"].to_pylist() == [0.75]
    assert [archive.count(where=f"{name}>0.6") for name in ("loss", "val/loss", "*loss")] == [0, 1, 1]


def test_show_counts_steps_through_the_epochs(archive_of):
    def drawn(epoch, count):
        seconds = count + 40 * (epoch == 2 and count > 4)
        return f"\rEpoch {epoch}: 50%|#| {count}/8 [00:{seconds:02}<00:20, 1.00it/s, loss=0.5]"

    archive = archive_of({"a.log": "".join(drawn(epoch, count) for epoch in (1, 2) for count in range(1, 9))})
    (row,) = archive.show().to_pylist()
    assert (row["last_step"], row["seconds"], [stall["step"] for stall in row["stalls"]]) == (16, 56, [13])
